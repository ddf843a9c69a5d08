"""`gemmcheck known`: its proposals are put to the real judge, and its edits compared byte for byte."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from runner.cli.main import main
from runner.results.failure import Crash, Failure, Stage, Timeout
from runner.results.faults import Fit
from runner.results.judge import judge
from runner.results.known_failures import read_known_failures
from runner.results.outcome import Outcome
from runner.results.result import Status
from runner.results.results_file import read_run, write_run
from runner.results.run import Environment, Run
from tests.samples import as_stored_by_0_1, error, wrong_values

FILE = Path("known.toml")
A, B, C = (f"{m}x8x8_NN_f16_f32_f16" for m in (1, 2, 3))
BROKEN = error("compile", "error: no lowering")


pytestmark = pytest.mark.usefixtures("in_scratch_folder")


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


def examples(*ids):
    return "examples = [" + ", ".join(f'{{ id = "{id}", target = "cuda:sm_80" }}' for id in ids) + "]"


def test_a_proposal_for_a_hang_holds_whether_the_clock_or_the_memory_ends_it():
    early, late = (
        outcome(
            A, Failure(Stage.COMPILE, Timeout(process="the compiler", seconds=seconds, filled_memory=seconds < 300))
        )
        for seconds in (90, 300)
    )
    known([early], "--write")
    assert statuses([early, late]) == {Status.KNOWN_FAILURE}


def test_a_proposal_is_one_entry_for_a_bug_on_any_shape_and_no_wider(capsys):
    def illegal(id, m, target="cuda:sm_80"):
        text = f"/tmp/x{m}/in.mlir:{m}:3: error: 'a.b' op in @gemm_{id} has \"no\" layout\\ for vector<{m}xf16>"
        return outcome(id, error("compile", f"{text}\nnote: more"), target=target)

    outcomes = [illegal(f"{m}x8x8_NN_f16_f32_f16_bias", m) for m in (5, 4, 3, 2)]
    outcomes.append(illegal(f"{C}_bias_relu", 9, "rocm:gfx942"))
    known(outcomes)
    (printed,) = tomllib.loads(capsys.readouterr().out)["failure"]
    assert not FILE.exists()
    known(outcomes, "--write")
    assert tomllib.loads(FILE.read_text()) == {"format": 2, "failure": [printed]}
    assert printed == {
        "name": "compile-a-b-op-in-function-has",
        "reason": "Yet to be explained.",
        "stage": "compile",
        "diagnostic": 'has "no" layout\\ for vector',
        "targets": ["cuda:sm_80", "rocm:gfx942"],
        "iree": "==3.14",
        "where": [{"types": ["f16/f32/f16"], "bias": True}],
        "examples": [
            {"id": f"{B}_bias", "target": "cuda:sm_80"},
            {"id": f"{C}_bias_relu", "target": "rocm:gfx942"},
            {"id": f"{C}_bias", "target": "cuda:sm_80"},
        ],
    }
    assert statuses([*outcomes, illegal("70x9x3_TT_f16_f32_f16_bias", 70)]) == {Status.KNOWN_FAILURE}
    assert statuses([outcome("70x9x3_TT_f16_f32_f16_bias")]) == {Status.VERIFIED}
    others = [illegal(A, 1), illegal("1x8x8_NN_f32_f32_f32_bias", 1), outcome(f"{A}_bias", BROKEN)]
    assert statuses([*others, replace(outcomes[0], iree="3.15.0")]) == {Status.FAILED}


def test_a_crash_is_proposed_by_its_stack():
    def crashed(id, site):
        symptom = Crash(process="the compiler", signal="SIGSEGV", frames=("mlir::Type::getContext", site))
        return outcome(id, Failure(Stage.COMPILE, symptom))

    known([crashed(A, "a::tile")], "--write")
    assert [(each.signature.signal, each.signature.stack) for each in entries()] == [("SIGSEGV", ("a::tile",))]
    assert statuses([crashed(B, "a::tile")]) == {Status.KNOWN_FAILURE}
    assert statuses([crashed(B, "a::fuse")]) == {Status.FAILED}


def test_wrong_values_are_proposed_by_their_models_or_else_pinned():
    fitted = replace(wrong_values("dense"), fits=(Fit(faults=("rounds-through-f32", "relu-drops-nan")),))
    unfitted = replace(wrong_values("dense"), fits=())
    outcomes = [outcome(A, fitted), outcome(B, unfitted)]
    known(outcomes, "--write")
    assert [each.signature.fault for each in entries()] == ["relu-drops-nan", "rounds-through-f32", ""]
    assert statuses([*outcomes, outcome(C, fitted)]) == {Status.KNOWN_FAILURE}
    other_values = replace(wrong_values("dense", due="3"), fits=())
    others = [outcome(A, unfitted), outcome(B, other_values), replace(outcomes[1], device="another")]
    assert statuses(others) == {Status.FAILED}


def test_a_list_of_format_1_keeps_its_meaning_when_it_gains_an_entry():
    old = entry("old", "where = { M = 1 }")
    FILE.write_text(f"format = 1  # Mine.\n\n{old}")
    known([outcome(B, BROKEN)], "--write")
    assert FILE.read_text().startswith(f"format = 2  # Mine.\n\n{old}")
    assert statuses([outcome("1x5x5_NN_f32_f32_f32")]) == {Status.UNEXPECTED_PASS}


def test_stored_results_are_judged_again(capsys):
    save([outcome(A, BROKEN), outcome(B), outcome(C)])
    FILE.write_text(entry("e", examples(A, B)))
    assert main(["known", "r.json", "--file", str(FILE), "--json", "again.json"]) == 0
    again = read_run(Path("again.json")).results
    assert [each.status for each in again] == ["known-failure", "unexpected-pass", "verified"]
    assert "1 from failed to known-failure, 1 from verified to unexpected-pass" in capsys.readouterr().err
    assert main(["known", "again.json", "--file", "none.toml", "--json", "back.json"]) == 0
    assert read_run(Path("back.json")) == read_run(Path("r.json"))
    assert "[[failure]]" not in capsys.readouterr().out
    assert main(["known", "r.json", "--file", "none.toml", "--known-failures", str(FILE)]) == 0
    said = capsys.readouterr().err
    assert "none.toml: there is no such file" in said and "0 added" in said
    assert main(["known", "r.json", "--json", "r.json"]) == 2


def test_wrong_values_of_0_1_keep_their_status_where_only_a_model_could_judge(capsys):
    FILE.write_text(f'[[failure]]\nname = "a"\nreason = "r"\nstage = "check"\npatterns = "dense"\nids = {[A]}')
    as_stored_by_0_1(Path(save([outcome(A, wrong_values("dense"))])))
    assert main(["known", "r.json", "--json", "again.json"]) == 0
    assert read_run(Path("again.json")).results[0].status == "known-failure"
    assert "1 keep their status" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("outcomes", "note"),
    [
        ([outcome(A), outcome(B)], "nothing in it still fails"),
        ([outcome(A)], f"also try {B} on cuda:sm_80"),
        ([outcome(A), outcome(B), outcome(C, BROKEN)], f"Choose other examples: {C} still failed"),
    ],
)
def test_a_bug_goes_once_all_its_examples_pass_and_it_shows_nowhere(outcomes, note, capsys):
    FILE.write_text(entry("e", examples(A, B)))
    known(outcomes, "--write")
    assert note in capsys.readouterr().out
    assert bool(entries()) == ("nothing" not in note)


def test_writing_twice_adds_nothing_and_names_stay_distinct():
    known([outcome(A, BROKEN)], "--write", "--reason", "Reported.")
    first = FILE.read_text()
    assert main(["known", "r.json", "--file", str(FILE), "--write"]) == 0
    assert FILE.read_text() == first
    known([outcome(B, BROKEN, target="cpu")], "--write")
    assert FILE.read_text().startswith(first)
    assert [each.reason for each in entries()] == ["Reported.", "Yet to be explained."]


def test_flags_are_the_users_where_that_can_be_told():
    piped = outcome(f"{B}.tiled", BROKEN, flags=("--tile", "--user"))
    known([piped, outcome(A, flags=("--user",))], "--write")
    assert [each.scope.flags for each in entries()] == [("--user",)]
    FILE.unlink()
    known([piped], "--write")
    assert [each.scope.flags for each in entries()] == [("--tile", "--user")]


def test_each_release_gets_its_own_entry(capsys):
    files = [save([outcome(A, BROKEN, iree=iree)], f"{iree}.json") for iree in ("3.9.0", "3.14.0")]
    assert main(["known", *files, "--file", str(FILE), "--write"]) == 0
    assert {each.scope.iree for each in entries()} == {"==3.9", "==3.14"}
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
    assert [each.scope.ids for each in entries()] == [{B}, set(), set()]
    assert entries()[2].examples[0].id == C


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


def test_a_failed_result_that_has_lost_its_failures_is_refused(capsys):
    document = json.loads(Path(save([outcome(A, BROKEN)])).read_text())
    del document["results"][0]["failures"]
    Path("r.json").write_text(json.dumps(document))
    assert main(["known", "r.json", "--file", str(FILE)]) == 2
    assert f"r.json: result 1 is malformed: {A} has the status failed" in capsys.readouterr().err


def test_wrong_values_on_which_no_model_was_tried_get_no_proposal(capsys):
    known([outcome(A, replace(wrong_values("dense"), fits=None))])
    assert capsys.readouterr().out == f"# Run {A} on cuda:sm_80 again: no fault model was tried on its wrong values.\n"
