"""`gemmcheck known`: its proposals are put to the real judge, and its edits compared byte for byte."""

import tomllib
from pathlib import Path

import pytest

from runner.cli.main import main
from runner.results.failure import Stage
from runner.results.judge import judge
from runner.results.known_failures import read_known_failures
from runner.results.outcome import Outcome
from runner.results.result import Status
from runner.results.results_file import write_run
from runner.results.run import Environment, Run
from tests.samples import as_stored_by_0_1, error, wrong_values

FILE = Path("known.toml")
A, B, C = (f"{m}x8x8_NN_f16_f32_f16" for m in (1, 2, 3))
BROKEN = error("compile", "error: no lowering")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome(id, *failures, target="cuda:sm_80", flags=(), iree="3.14.0rc20261115", features=()):
    return Outcome(
        id=id,
        target=target,
        flags=flags,
        iree=iree,
        device="GPU\n0",
        features=features,
        reached=(Stage.COMPILE,) if failures and failures[0].stage == "compile" else tuple(Stage),
        failures=failures,
        patterns=("dense", "selection"),
    )


def entries():
    return read_known_failures([FILE] if FILE.exists() else [])


def save(outcomes, name="r.json"):
    environment = Environment(iree_compiler=outcomes[0].iree)
    write_run(Path(name), Run([judge(each, entries()) for each in outcomes], environment))
    return name


def known(outcomes, *options):
    assert main(["known", save(outcomes), "--file", str(FILE), *options]) == 0


def statuses(outcomes):
    return {judge(each, entries()).status for each in outcomes}


def entry(name, body):
    return f'[[failure]]\nname = "{name}"\nreason = "r"\nstage = "compile"\ndiagnostic = "no lowering"\n{body}\n'


def test_proposals_excuse_what_was_seen_and_no_more(capsys):
    def illegal(id, m):
        text = f"/tmp/x{m}/in.mlir:{m}:3: error: 'a.b' op in @gemm_{id} has \"no\" layout\\ for vector<{m}xf16>"
        return outcome(id, error("compile", f"{text}\nnote: more"))

    wrong = [wrong_values(pattern) for pattern in ("dense", "selection")]
    outcomes = [
        illegal(A, 1),
        illegal(B, 22),
        outcome(C, error("audit", "uses a narrower accumulator"), *wrong),
        outcome(A, error("run", "exit 11"), target="cpu"),
    ]
    known(outcomes)
    printed = tomllib.loads(capsys.readouterr().out)["failure"]
    assert not FILE.exists()
    known(outcomes, "--write")
    assert tomllib.loads(FILE.read_text())["failure"] == printed
    assert statuses(outcomes) == {Status.KNOWN_FAILURE}
    by_stage = {each["stage"]: each for each in printed}
    assert len(printed) == 4
    assert by_stage["compile"]["ids"] == [A, B]
    assert by_stage["compile"]["diagnostic"] == 'has "no" layout\\ for vector'
    assert by_stage["check"]["patterns"] == ["dense", "selection"]
    assert {(each["iree"], each["reason"]) for each in printed} == {("==3.14", "Yet to be explained.")}
    others = [illegal(C, 3), outcome(A, BROKEN), outcome(C, wrong[0], iree="3.15.0")]
    assert statuses(others) == {Status.FAILED}


def test_writing_twice_adds_nothing_and_names_stay_distinct():
    known([outcome(A, BROKEN)], "--write", "--reason", "Reported.")
    first = FILE.read_text()
    assert main(["known", "r.json", "--file", str(FILE), "--write"]) == 0
    assert FILE.read_text() == first
    known([outcome(B, BROKEN)], "--write")
    assert FILE.read_text().startswith(first)
    assert [each.reason for each in entries()] == ["Reported.", "Yet to be explained."]


def test_flags_are_the_users_where_that_can_be_told():
    piped = outcome(f"{B}.tiled", BROKEN, flags=("--tile", "--user"))
    known([piped, outcome(A, flags=("--user",))], "--write")
    assert [each.flags for each in entries()] == [("--user",)]
    FILE.unlink()
    known([piped], "--write")
    assert [each.flags for each in entries()] == [("--tile", "--user")]


def test_each_release_gets_its_own_entry(capsys):
    files = [save([outcome(A, BROKEN, iree=iree)], f"{iree}.json") for iree in ("3.9.0", "3.14.0")]
    assert main(["known", *files, "--file", str(FILE), "--write"]) == 0
    assert {each.iree for each in entries()} == {"==3.9", "==3.14"}
    main(["report", *files, "--json", "all.json"])
    assert main(["known", "all.json", "--file", str(FILE)]) == 0
    as_stored_by_0_1(Path("all.json"))
    assert main(["known", "all.json", "--file", str(FILE)]) == 2
    assert "give the files it was made from" in capsys.readouterr().err


def test_a_failure_without_a_message_is_reported_and_gets_no_entry(capsys):
    known([outcome(A, error("run", ""))], "--write")
    assert f"# No entry can excuse {A}" in capsys.readouterr().out
    assert not FILE.exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f'ids = ["{A}", "{B}"]  # "{A}"', f'ids = ["{B}"]  # "{A}"'),
        (f"'ids'=[ '{B}', '{A}' ]", f"'ids'=[ '{B}']"),
        (f'ids = [\n  "{A}",\n\n  "{B}",  # ]\n]', f'ids = [\n\n  "{B}",  # ]\n]'),
        (f'ids = [\n  "{B}",\n  "{A}"  # why\n]', f'ids = [\n  "{B}",\n  # why\n]'),
        (f'ids = ["{A}", "{B}", "{C}"]', f'ids = ["{B}", "{C}"]'),
        (f'ids = "{A}"\n[[failure.where]]\nM = 2', "[[failure.where]]\nM = 2"),
    ],
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_stale_id_leaves_and_every_other_byte_stays(before, after, mark, newline):
    def content(body):
        other = entry("other", 'targets = "rocm"').replace('"r"', '"""é\n[[failure]]\nids = [ ""x"""""')
        return f"{mark}# Mine.\n\n{other}\n# About e.\n{entry('e', body)}# End".replace("\n", newline).encode()

    FILE.write_bytes(content(before))
    outcomes = [outcome(A), outcome(B, BROKEN)]
    known(outcomes)
    assert FILE.read_bytes() == content(before)
    known(outcomes, "--write")
    assert FILE.read_bytes() == content(after)
    assert statuses(outcomes) == {Status.VERIFIED, Status.KNOWN_FAILURE}


@pytest.mark.parametrize("body", [f'ids = ["{A}"]', "where = { M = 1 }", "[[failure.where]]\nM = 1", "iree = ''"])
def test_a_disproved_entry_goes_wholly(body):
    head, tail = "format = 1\n\n", f"# About the next.\n{entry('next', f'ids = {[C]}')}"
    FILE.write_text(f"{head}{entry('e', body)}\n{tail}")
    known([outcome(A)], "--write")
    assert FILE.read_text() == head + tail


@pytest.mark.parametrize(
    ("body", "failing"),
    [
        (f'ids = ["{A}"]', outcome(A, BROKEN, target="rocm:gfx942")),
        ("where = { N = 8 }", outcome(B, BROKEN)),
    ],
)
def test_what_still_fails_elsewhere_is_reported_and_not_changed(body, failing, capsys):
    FILE.write_text(entry("e", body))
    known([outcome(A), failing], "--write")
    assert FILE.read_text() == entry("e", body)
    assert f"# Stale entry e: narrow it by hand: {A} passed on cuda:sm_80" in capsys.readouterr().out


@pytest.mark.parametrize("store", [lambda path: None, as_stored_by_0_1], ids=["today", "0.1"])
def test_entries_for_features_are_matched_as_the_run_matched_them(store):
    FILE.write_text(entry("with", f"features = '+avx2'\nids = {[A, B]}") + entry("without", "features = '-avx2'"))
    outcomes = [outcome(*each, target="cpu", features=("avx2",)) for each in ([A], [B, BROKEN], [C, BROKEN])]
    store(Path(save(outcomes)))
    assert main(["known", "r.json", "--file", str(FILE), "--write"]) == 0
    assert [each.ids for each in entries()] == [{B}, set(), {C}]


def test_an_id_that_was_not_tried_stays():
    FILE.write_text(entry("e", f"ids = {[A, B]}"))
    known([outcome(A)], "--write")
    assert FILE.read_text() == entry("e", f"ids = {[B]}")


@pytest.mark.parametrize("text", ["[[failure]\n", "failure = []\n"])
def test_a_file_that_cannot_be_edited_is_left_alone(text, capsys):
    save([outcome(A, BROKEN)])
    FILE.write_text(text)
    assert main(["known", "r.json", "--file", str(FILE), "--write"]) == 2
    assert "error: known.toml" in capsys.readouterr().err
    assert FILE.read_text() == text
