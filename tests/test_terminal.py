"""What a run prints: each cause once, known bugs by name, and colour only where it is wanted."""

import io

import pytest

from runner.reports.colour import Painter
from runner.reports.summary import summary
from runner.results.outcome import Skip, SkipReason
from runner.results.result import Excuse
from runner.version import VERSION
from tests.samples import error, result
from tests.support import START_SUMS_AT_ONE, f32

ESCAPE = "\x1b["


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_failures_of_one_cause_are_described_once_and_listed(check, wrapped_compiler):
    cases, compiler = f32("2x2x2", "3x3x3", "4x4x4"), wrapped_compiler('echo "error: no luck" >&2; exit 1')
    out = check(*cases, "--iree", compiler).out
    assert out.count("FAILED") == out.count("rerun:") == 1
    assert "3 × compile: no luck\n" + "".join(f"        {case} on cpu\n" for case in cases) in out
    assert check(*cases, "--iree", compiler, "-v").out.count("rerun:") == 3


def test_known_bugs_are_named_with_their_count_and_link(check):
    cases = [f"{shape}_NN_f32_f32_f32_accumulate" for shape in ("5x7x9", "3x4x5")]
    quiet, verbose = check(*cases, *f32("2x2x2")), check(*cases, *f32("2x2x2"), "-v")
    assert quiet.status == 0 and "2 × outs-overwritten  https://github.com/iree-org/iree/issues/16168\n" in quiet.out
    assert cases[1] not in quiet.out and ESCAPE not in quiet.out
    assert f"KNOWN-FAILURE {cases[1]} on cpu at stage check: outs-overwritten" in verbose.out
    assert "VERIFIED 2x2x2_NN_f32_f32_f32 on cpu" in verbose.out


def test_a_second_fault_in_a_known_bugs_case_is_red_and_says_what_it_resembles(check, wrapped_compiler):
    case, target = "2x2x9_NN_ui4_i32_i32", ("--target", "cpu:x86-64-v3")
    if check(case, *target).statuses[case] == "compiled":
        pytest.skip("needs a CPU with AVX2")
    assert check(case, *target).statuses == {case: "known-failure"}
    ran = check(
        case, *target, "--iree", wrapped_compiler(START_SUMS_AT_ONE.replace("0.0", "0 :").replace("1.0", "1 :"))
    )
    assert ran.status == 1 and "resembles known failure i4-rows-misread" in ran.out


def test_a_long_list_is_cut_unless_verbose():
    failed = [
        result(f"{m}x1x1", "cpu", "failed", "run", fails_run=True, failures=(error("run", "x"),)) for m in range(11)
    ]
    assert "and 3 more, which -v lists" in summary(failed)
    assert summary(failed, verbose=True).count(" on cpu") == 11


def test_a_missing_gpu_is_said_once():
    skip = Skip(SkipReason.NO_DEVICE, "no AMD GPU")
    results = [result(id, target, "compiled", skip=skip) for id in "ab" for target in ("rocm:gfx942", "rocm:gfx950")]
    assert summary(results).endswith("\nrocm:gfx942, rocm:gfx950: 4 not executed: no AMD GPU")
    assert summary(results).count("no AMD GPU") == 1


def test_a_lists_text_cannot_steer_the_terminal():
    excuse = Excuse("a", f"{ESCAPE}2J", upstream=f"{ESCAPE}1m")
    assert "\x1b" not in summary([result("a", "cpu", "known-failure", excuses=(excuse,))], verbose=True)


@pytest.mark.parametrize(
    ("stream", "variables", "is_on"),
    [
        (Terminal, {}, True),
        (Terminal, {"NO_COLOR": "1"}, False),
        (Terminal, {"NO_COLOR": ""}, True),
        (Terminal, {"TERM": "dumb"}, False),
        (io.StringIO, {}, False),
        (io.StringIO, {"FORCE_COLOR": "1"}, True),
        (io.StringIO, {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
    ],
)
def test_who_gets_colour(monkeypatch, stream, variables, is_on):
    for name in ("NO_COLOR", "FORCE_COLOR", "TERM"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Painter.of(stream()).is_on == is_on


def test_colour_reaches_the_output_and_not_the_files(check, tmp_path):
    ran = check(*f32("2x2x2"), "--junit=j.xml", env={"FORCE_COLOR": "1", "NO_COLOR": ""})
    assert f"{ESCAPE}32m1 result, none failing" in ran.out
    assert "001b" not in (tmp_path / "results.json").read_text() and "\x1b" not in (tmp_path / "j.xml").read_text()


def test_version(gemmcheck):
    ran = gemmcheck("--version")
    assert (ran.status, ran.out) == (0, f"gemmcheck {VERSION}\n")
