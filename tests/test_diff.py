"""`gemmcheck diff`: which changes are regressions."""

from dataclasses import replace
from pathlib import Path

import pytest

from runner.cli.main import main
from runner.results.codegen import Decisions
from runner.results.diff import Change, compare
from runner.results.results_file import write_run
from runner.results.run import Run
from runner.results.timing import Timing
from tests.samples import as_stored_by_0_1, error, result


def state(status, stage=None, **fields):
    if status in ("failed", "known-failure"):
        fields |= {"failures": (error(stage, f"error: broken at {stage}"),), "message": f"error: broken at {stage}"}
    return result("8x8x8_NN_f16_f32_f16", "cpu", status, stage, **fields)


def timed(*samples, **fields):
    return state("verified", timing=Timing(samples, 1, 1), **fields)


VERIFIED, COMPILED, UNSUPPORTED = state("verified"), state("compiled"), state("unsupported")
WRONG, BROKEN = state("failed", "check"), state("failed", "compile")
KNOWN_WRONG, KNOWN_BROKEN = state("known-failure", "check"), state("known-failure", "compile")
PASSED = state("unexpected-pass", "check", patterns=("dense",))
MMA = state("compiled", matrix_instructions=("mma.sync",), code_hash="a")


pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(
    ("old", "new", "change", "status"),
    [
        (VERIFIED, VERIFIED, None, 0),
        (WRONG, WRONG, None, 0),
        (VERIFIED, WRONG, Change.NEWLY_FAILING, 1),
        (COMPILED, WRONG, Change.NEWLY_FAILING, 1),
        (None, WRONG, Change.NEWLY_FAILING, 1),
        (KNOWN_BROKEN, WRONG, Change.NEWLY_FAILING, 1),
        (VERIFIED, KNOWN_WRONG, Change.NEWLY_FAILING, 1),
        (PASSED, KNOWN_WRONG, Change.NEWLY_FAILING, 1),
        (COMPILED, KNOWN_BROKEN, Change.NEWLY_FAILING, 1),
        (COMPILED, KNOWN_WRONG, Change.STATUS, 0),
        (WRONG, KNOWN_WRONG, Change.STATUS, 0),
        (PASSED, VERIFIED, Change.STATUS, 0),
        (VERIFIED, PASSED, Change.STATUS, 0),
        (BROKEN, UNSUPPORTED, Change.STATUS, 0),
        (WRONG, BROKEN, Change.FAILING_DIFFERENTLY, 0),
        (WRONG, VERIFIED, Change.FIXED, 0),
        (BROKEN, COMPILED, Change.FIXED, 0),
        (KNOWN_WRONG, PASSED, Change.FIXED, 0),
        (KNOWN_BROKEN, state("unexpected-pass", "compile"), Change.FIXED, 0),
        (VERIFIED, COMPILED, Change.NO_LONGER_EXECUTED, 1),
        (VERIFIED, UNSUPPORTED, Change.NO_LONGER_EXECUTED, 1),
        (WRONG, COMPILED, Change.NO_LONGER_EXECUTED, 1),
        (VERIFIED, None, Change.MISSING, 1),
        (None, KNOWN_WRONG, Change.NEW, 0),
        (MMA, replace(MMA, matrix_instructions=()), Change.OFF_MATRIX_INSTRUCTIONS, 1),
        (MMA, replace(MMA, code_hash="b"), Change.CODE, 0),
        (MMA, COMPILED, None, 0),
        (timed(100, 102), timed(150, 151), Change.SLOWER, 1),
        (timed(100, 140), timed(150, 151), None, 0),
        (timed(150, 151), timed(100, 102), None, 0),
        (timed(100, device="a"), timed(200, device="b"), Change.OTHER_DEVICE, 0),
    ],
)
def test_transition(old, new, change, status, capsys):
    sides = [[side] if side else [] for side in (old, new)]
    assert [each.change for each in compare(*sides)] == ([change] if change else [])
    write_run(Path("old.json"), Run(sides[0]))
    write_run(Path("new/shard.json"), Run(sides[1]))
    for _ in ("of today", "of gemmcheck 0.1"):
        assert main(["diff", "old.json", "new", "--markdown", "diff.md"]) == status
        for text in (capsys.readouterr().out, Path("diff.md").read_text()):
            assert (change.title if change else "No changes") in text
        as_stored_by_0_1(Path("old.json"))


def decided(base=COMPILED, tuned=False, **facts):
    usual = {"pipeline": "TileAndFuse", "tile_sizes": {"workgroup": (64, 64, 0)}, "registers": 64, "spills": 0}
    return replace(base, codegen=(Decisions(**usual | facts),), tuned=tuned)


@pytest.mark.parametrize(
    ("old", "new", "said", "status"),
    [
        (decided(), decided(), ["No changes"], 0),
        (COMPILED, decided(spills=9), ["No changes"], 0),
        (decided(), decided(spills=851), ["New spills (1): regression", "0 -> 851 spilled registers"], 1),
        (decided(spills=3), decided(spills=4), ["3 -> 4 spilled registers"], 1),
        (decided(spills=4), decided(), ["Decisions changed", "spills 4 -> 0", "No regressions"], 0),
        (decided(spills=None), decided(spills=4), ["spills none -> 4"], 0),
        (
            decided(),
            decided(pipeline="VectorDistribute", intrinsic="MFMA_F32_16x16x4_F32", shared_memory=512),
            [
                "pipeline TileAndFuse -> VectorDistribute",
                "intrinsic none -> MFMA_F32_16x16x4_F32",
                "memory none -> 512",
            ],
            0,
        ),
        (
            decided(),
            decided(tile_sizes={"workgroup": (128, 32, 0)}, registers=96),
            ["workgroup tile 64x64x0 -> 128x32x0, registers 64 -> 96"],
            0,
        ),
        (decided(), replace(COMPILED, codegen=decided().codegen * 2), ["dispatches 1 -> 2"], 0),
        (decided(), decided(tuned=True), ["Matched by a tuning spec", "its decisions are as before"], 0),
        (decided(tuned=True), decided(), ["No longer matched"], 0),
        (decided(WRONG), decided(VERIFIED, spills=2), ["Fixed", "What a fix cost", "No regressions"], 0),
        (decided(WRONG), decided(WRONG, spills=2), ["New spills"], 1),
        (decided(WRONG), decided(state("failed", "run"), spills=2), ["New spills"], 1),
    ],
)
def test_decisions_are_told_in_words_and_numbers(old, new, said, status, capsys):
    write_run(Path("old.json"), Run([old]))
    write_run(Path("new.json"), Run([new]))
    assert main(["diff", "old.json", "new.json"]) == status
    text = capsys.readouterr().out
    assert all(words in text for words in said), text


def test_results_are_paired_by_their_flags_only_where_there_are_several():
    tuned_right, tuned_wrong = (replace(each, flags=("--tuned",)) for each in (VERIFIED, WRONG))
    assert [each.change for each in compare([VERIFIED], [tuned_wrong])] == [Change.NEWLY_FAILING]
    assert compare([VERIFIED, tuned_wrong], [tuned_wrong, VERIFIED]) == []
    assert [each.change for each in compare([WRONG, tuned_right], [WRONG, tuned_wrong])] == [Change.NEWLY_FAILING]


def test_targets_are_compared_apart():
    changes = {each.change for each in compare([VERIFIED], [replace(VERIFIED, target="vulkan:default")])}
    assert changes == {Change.MISSING, Change.NEW}


def test_the_first_night(capsys):
    write_run(Path("new.json"), Run([WRONG]))
    Path("empty").mkdir()
    Path("damaged.json").write_text("{")
    for old in ("absent", "empty"):
        assert main(["diff", old, "new.json"]) == 2
        assert main(["diff", old, "new.json", "--allow-missing-old", "--markdown", "diff.md"]) == 0
        assert "nothing was compared" in capsys.readouterr().out
        assert "nothing was compared" in Path("diff.md").read_text()
    assert main(["diff", "damaged.json", "new.json", "--allow-missing-old"]) == 2
    assert main(["diff", "absent", "absent", "--allow-missing-old"]) == 2
