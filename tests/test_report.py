"""`gemmcheck report`: merging, gaps and the Markdown summary."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from runner.cli.main import main
from runner.reports.markdown import markdown_report
from runner.reports.overview import overview
from runner.results.result import Excuse
from runner.results.results_file import read_run, write_run
from runner.results.run import Environment, Run
from runner.results.timing import Timing
from tests.samples import as_stored_by_0_1, error, result

MARKUP = "<img src=x> **b** `c` ``` [d](e) a|b \\| $x$ ~~f~~ &amp;\n# g"


pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def case(m=1, status="verified", target="cpu", types="f16_f32_f16", **fields):
    return result(f"{m}x8x8_NN_{types}", target, status, **fields)


def failed(m=1, message="error: no lowering", stage="compile", **fields):
    failures = (error(stage, message),)
    return case(m, "failed", stage=stage, message=message, failures=failures, fails_run=True, **fields)


def known(m=1, **fields):
    return case(m, "known-failure", stage="compile", failures=(error("compile", "error: old"),), **fields)


def save(name, results, **environment):
    write_run(
        Path(name), Run(results, Environment(**{"iree_compiler": "3.14.0", "devices": {"cpu": "Zen"}} | environment))
    )
    return name


@pytest.fixture
def report(capsys):
    def run(*words):
        status = main(["report", *words])
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return run


def test_shards_in_nested_folders_merge_and_a_repeated_one_counts_once(report):
    save("in/a/1.json", [case(1)], shard="1/2")
    save("in/b/1.json", [case(1)], shard="1/2")
    save("in/b/c/2.json", [case(2)], shard="2/2")
    status, text = report("in", "in/a/1.json", "--expect-shards", "2", "--json", "all.json")
    assert status == 0
    assert "✓ 2 verified" in text
    assert read_run(Path("all.json")).results == [case(1), case(2)]


@pytest.mark.parametrize(
    "other",
    [{"shard": "1/2"}, {"iree_compiler": "3.15.0rc1"}, {"devices": {"cpu": None}}, {"shard": "2/3"}],
    ids=["same shard", "other compiler", "compile-only", "other split"],
)
def test_a_shard_of_another_run_does_not_stand_in(report, other):
    save("in/1.json", [case(1)], shard="1/2")
    save("in/2.json", [case(2)], **{"shard": "2/2"} | other)
    status, text = report("in", "--html", "page.html")
    gap = "Shard 2/2 is missing (cpu with IREE 3.14.0)"
    assert status == 1
    assert gap in text.partition("##")[0]
    assert gap in Path("page.html").read_text()


def test_suites_sharded_one_by_one_each_need_every_shard(report):
    save("in/a1.json", [case(1, suite="a")], shard="1/2")
    save("in/a2.json", [case(2, suite="a")], shard="2/2")
    save("in/b1.json", [case(3, suite="b")], shard="1/2")
    assert report("in")[0] == 1
    save("in/b2.json", [case(4, suite="b")], shard="2/2")
    assert report("in")[0] == 0


@pytest.mark.parametrize(
    ("environment", "options", "gap"),
    [
        ({"complete": False}, [], "is incomplete"),
        ({"planned": 3}, [], "1 of 3 results"),
        ({}, ["--expect-target", "cpu", "--expect-target", "rocm:gfx942"], "no results for rocm:gfx942"),
        ({}, ["--expect-shards", "2"], "no file is a shard"),
        ({"shard": "1/1"}, ["--expect-shards", "2"], "split into 1"),
    ],
)
def test_gaps_fail_after_the_reports_are_written(report, environment, options, gap):
    assert report(save("r.json", [case()], **environment), "--markdown", "s.md", *options)[0] == 1
    assert gap in Path("s.md").read_text().partition("##")[0]


def test_a_merged_file_keeps_its_gap_until_the_shard_comes(report):
    report(save("1.json", [case(1)], shard="1/2"), "--json", "all.json")
    assert "Shard 2/2 is missing" in report("all.json")[1]
    assert report("all.json", save("2.json", [case(2)], shard="2/2"))[0] == 0


def test_an_earlier_merge_in_the_folder_is_not_read_back(report):
    for each in (failed(), case()):
        save("in/r.json", [each])
        report("in", "--json", "in/all.json")
        assert read_run(Path("in/all.json")).results == [each]


def test_a_merged_file_can_be_added_to_in_place(report):
    report(save("1.json", [case(1)]), "--json", "all.json")
    assert report("all.json", save("2.json", [case(2)]), "--json", "all.json")[0] == 0
    assert read_run(Path("all.json")).results == [case(1), case(2)]


def test_a_runs_own_file_in_the_folder_is_not_replaced_by_the_merge(report):
    save("in/a.json", [failed()])
    save("in/b.json", [case(2)])
    assert report("in", "--json", "in/a.json")[0] == 2
    assert read_run(Path("in/a.json")).results == [failed()]


def test_runs_of_0_1_that_differ_in_flags_are_counted_apart(report):
    files = [save("a.json", [case(status="compiled")]), save("b.json", [case(flags=("--tuned",))])]
    for name in files:
        as_stored_by_0_1(Path(name))
    _, text = report(*files)
    assert "✓ 1 verified, ○ 1 compiled only" in text
    assert "none; --tuned" in text


def test_failures_set_the_status_only_on_request(report):
    save("r.json", [failed()])
    assert report("r.json")[0] == 0
    assert report("r.json", "--fail-on-failures")[0] == 1
    assert report(save("ok.json", [case()]), "--fail-on-failures")[0] == 0


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (failed(), case()),
        (known(), case()),
        (case(status="unexpected-pass", fails_run=True), case()),
        (case(), case(status="compiled", fails_run=True)),
        (case(status="compiled", fails_run=True), case(status="compiled")),
        (case(timing=Timing((1.0,), 1, 1)), case()),
    ],
)
def test_which_of_two_results_stands_does_not_depend_on_order(report, winner, loser):
    files = [save("a.json", [winner]), save("b.json", [loser])]
    for order in (files, files[::-1]):
        report(*order, "--json", "all.json")
        assert read_run(Path("all.json")).results == [winner]


def test_a_second_failure_of_one_case_is_shown_too(report):
    _, text = report(save("a.json", [failed()]), save("b.json", [failed(message="hung", stage="run")]))
    assert "no lowering" in text
    assert "hung" in text
    assert "✗ 1 failed" in text


def test_what_was_not_executed_is_said_plainly(report):
    gpu = [case(1, "compiled", "cuda:sm_80"), failed(2, target="cuda:sm_80", device="A100")]
    assert "✓" not in report(save("gpu.json", gpu))[1]
    save("r.json", [case(), case(target="vulkan:default", device="llvmpipe")])
    _, text = report("r.json", "gpu.json", "--not-executed", "rocm", "--not-executed", "vulkan")
    assert "cuda was not executed: 1 case compiled, and none verified." in text
    assert "rocm was not executed." in text
    assert "vulkan was not executed, except for 1 case on llvmpipe." in text
    assert "cpu was not executed" not in text


def test_failures_are_grouped_by_cause_and_known_ones_stand_apart(report):
    results = [failed(m, f"error: size {m} is odd", rerun=f"gemmcheck run {m}") for m in (1, 3)]
    results.append(known(5, types="i8_i32_i32", excuses=(Excuse("old", "reported upstream"),)))
    failures, _, excused = report(save("r.json", results))[1].partition("## Known failures (1)")
    assert "### `compile: size # is odd`: 2 cases" in failures
    assert "```\ngemmcheck run 1\n```" in failures
    assert "| i8/i32/i32 | △ 1 known to fail |" in failures
    assert "reported upstream" in excused


def test_users_text_stays_text():
    def structure(text):
        results = [
            replace(failed(message=text, rerun=text, stage="run", device=text), id=text, target=text),
            known(excuses=(Excuse("", text),)),
        ]
        content = overview(Run(results, Environment(started=text)), text, [text])
        tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(markdown_report(content))
        flat = [each for token in tokens for each in (token, *(token.children or ()))]
        return [each.type for each in flat if each.type != "text"], [each.content for each in flat]

    kinds, contents = structure("z" + MARKUP)
    assert kinds == structure("z")[0]
    assert "z" + MARKUP.replace("\n", " ") in contents


def test_the_summary_of_20000_distinct_failures_fits_github():
    def word(number):
        return "".join(chr(97 + int(digit)) for digit in str(number))

    results = [failed(1, word(n) + "é" * 400, rerun="x" * 3000, target=f"cpu:{n % 40}") for n in range(20_000)]
    text = markdown_report(overview(Run(results), "Report"))
    assert len(text.encode()) < 1 << 19
    assert "19,970 more groups" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.json"], "absent.json: No such file"),
        (["empty"], "empty: the folder holds no results file"),
        (["other.json"], "other.json: not a results file"),
        (["shard.json"], "shard.json: the environment is malformed: shard must be I/N"),
        (["devices.json"], "devices.json: the environment is malformed: devices"),
        (["r.json", "--html", "empty"], "is a folder"),
        (["r.json", "--markdown", "r.json"], "would overwrite the input"),
        (["r.json", "--json", "r.json"], "would overwrite the input"),
        (["r.json", "--html", "x", "--markdown", "x"], "are one file"),
        (["r.json", "--not-executed", "cdua"], "did you mean 'cuda'"),
        (["r.json", "--expect-target", "gpu"], "unknown target"),
        (["r.json", "--expect-shards", "0"], "at least 1"),
    ],
)
def test_bad_input(report, words, cause):
    Path("empty").mkdir()
    Path("other.json").write_text(json.dumps({"name": "x"}))
    save("r.json", [case()])
    save("shard.json", [], shard="3/2")
    save("devices.json", [], devices="cpu")
    status, text = report(*words)
    assert status == 2
    assert cause in text
