"""A reproducer's `issue.md` stands by itself, and agrees with `run.sh`."""

import re

import pytest

from tests.support import DEMOTION, f32


def blocks(issue, language):
    return re.findall(rf"^```{language}\n(.*?)\n```$", issue, re.DOTALL | re.MULTILINE)


def test_after_reduce_it_tells_of_the_reduced_case_and_its_commands_show_that(gemmcheck, shell, tmp_path):
    assert gemmcheck("reduce", *f32("6x5x9"), "--target=cpu", *DEMOTION, "--out=out").status == 0
    issue = (tmp_path / "out/issue.md").read_text()
    actual, expected, counts = re.search(r"C\[.*\] = (\S+), should be (\S+); (.*wrong)", issue).groups()
    printed = shell("out/run.sh").out
    assert counts in printed and "of 30 elements" not in counts and actual != expected
    assert f"| {actual} | {expected} | {re.search('element .*(?=, should)', printed)[0]} |" in issue
    # A reader has nothing but the text.
    (tmp_path / "repro.mlir").write_text(*blocks(issue, "mlir"))
    (commands,) = blocks(issue, "sh")
    typed = shell("sh", "-ec", commands)
    assert typed.status == 0, typed.err
    shown = re.findall(r"-?[\d.]+(?:[eE][-+]?\d+)?", typed.out.rpartition("xf32=")[2])
    assert pytest.approx(float(actual), rel=1e-5) in list(map(float, shown))
    assert "No, it is not among" in issue and "pipeline DoubleTilingExpert" in issue
    for text in (commands, (tmp_path / "out/run.sh").read_text()):
        assert "--iree-llvmcpu-target-cpu=" in text and "=host" not in text and text.count("+") < 10


def test_a_range_is_a_range_in_both(gemmcheck, shell, tmp_path):
    gemmcheck("repro", "2x3x4_NN_f32_f32_f32_alpha0p1_beta0_viaTorch", "--target=cpu", "--out=out")
    issue = (tmp_path / "out/issue.md").read_text()
    assert "should be from " in issue and "the whole range is accepted" in issue
    assert "should be from 0x" in shell("out/run.sh").out


def test_an_overwritten_input_is_explained(gemmcheck, shell, tmp_path):
    gemmcheck("repro", "2x3x4_NN_f32_f32_f32_accumulate", "--target=cpu", "--out=out")
    assert "back as `result[1]`. It should still hold" in (tmp_path / "out/issue.md").read_text()
    assert "result[0]:\n0 of 6 elements are wrong\nresult[1]:\nelement 0 is" in shell("out/run.sh").out


def test_a_crash_has_its_frames_and_its_entry_even_with_the_list_turned_off(gemmcheck, tmp_path):
    gemmcheck("repro", *f32("4x5x0"), "--target=cpu", "--known-failures=none", "--out=out")
    issue = (tmp_path / "out/issue.md").read_text()
    assert "crashes the compiler" in issue and "#0 mlir::iree_compiler::IREE::Flow::summarizeDispatchRegion" in issue
    assert "Yes, gemmcheck lists it as known failure static-empty-k" in issue


def test_a_case_is_taken_from_a_bundle(gemmcheck, shell, tmp_path):
    case, other = f32("6x5x9", "2x2x2")
    gemmcheck("bundle", case, other, "--target=cpu", *DEMOTION, "--out=b.zip")
    assert gemmcheck("repro", "b.zip", "--out=out").refused("--only ID")
    for command, title in (("repro", "# 6x5x9 "), ("reduce", "# 1x1x")):
        assert gemmcheck(command, "b.zip", "--only", case, f"--out={command}").status == 0
        assert (tmp_path / command / "issue.md").read_text().startswith(title)
        assert shell(f"{command}/run.sh").status == 1


def test_a_bug_that_only_the_bundles_compiler_has_is_reproduced_but_not_reduced(gemmcheck, crashing_compiler, tmp_path):
    gemmcheck("bundle", *f32("3x3x3"), "--target=cpu", "--iree", crashing_compiler, "--out=b.zip")
    assert gemmcheck("repro", "b.zip", "--out=out").status == 0
    assert "compiled elsewhere" in (tmp_path / "out/issue.md").read_text()
    assert gemmcheck("reduce", "b.zip", "--out=small").refused("needs a compiler that has the bug")
