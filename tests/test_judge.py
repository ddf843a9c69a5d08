from dataclasses import replace

import pytest

from generators import GemmConfig
from generators.errors import InputError
from runner.results.failure import Stage
from runner.results.judge import judge, judge_run
from runner.results.outcome import Outcome, Skip, SkipReason
from runner.results.run import Environment, Run
from tests.samples import error, wrong_values

CONFIG = GemmConfig(4, 5, 6)
UNTRIED = Outcome(id=CONFIG.id, target="cuda:sm_80", flags=("--iree-opt-level=O3",), iree="3.14.0", features=("fp16",))
PASSED = replace(UNTRIED, device="NVIDIA H200", reached=tuple(Stage), patterns=("dense", "non-finite"))
NAN_LOST = replace(PASSED, failures=(wrong_values("non-finite", due="nan"),))
NO_GPU = replace(UNTRIED, reached=(Stage.COMPILE, Stage.AUDIT), skip=Skip(SkipReason.NO_DEVICE, "no GPU"))
TOO_LARGE = replace(NO_GPU, device_required=True, skip=Skip(SkipReason.NOT_FOR_THIS_DEVICE, "too large"))
ENTRY = """[[failure]]
name = "nan"
reason = "It loses NaNs."
stage = "check"
patterns = ["non-finite"]
"""


@pytest.mark.parametrize(
    ("matching", "other"),
    [
        ('targets = "cuda"', 'targets = "cuda:sm_89"'),
        ('iree = ">=3.14"', 'iree = "<3.14"'),
        ('flags = ["--iree-opt-level"]', 'flags = ["--iree-opt-level=O2"]'),
        ('without_flags = ["--iree-opt-data-tiling"]', 'without_flags = ["--iree-opt-level=O3"]'),
        ('where = { K = { max = 6 }, types = "f16" }', "where = { K = { multiple_of = 4 } }"),
        (f'ids = ["{CONFIG.id}"]', 'ids = ["1x1x1_NN_f16_f32_f16"]'),
        ('diagnostic = "should be nan"', 'diagnostic = "should be inf"'),
        ('device = "NVIDIA"', 'device = "llvmpipe"'),
        ('features = ["+fp16", "-fp64"]', 'features = ["-fp16"]'),
    ],
)
def test_every_condition_counts(entries, matching, other):
    assert judge(NAN_LOST, entries(ENTRY + matching)).status == "known-failure"
    assert judge(NAN_LOST, entries(ENTRY + other)).status == "failed"


def test_a_known_failure_hides_no_other(entries):
    both = replace(NAN_LOST, failures=(*NAN_LOST.failures, wrong_values("dense")))
    result = judge(both, entries(ENTRY))
    assert (result.status, result.message, result.fails_run) == ("failed", wrong_values("dense").message, True)
    assert result.failure == wrong_values("dense")


def test_an_entry_is_strict_only_about_what_was_tried(entries):
    result = judge(PASSED, entries(ENTRY))
    assert (result.status, result.fails_run, result.stale_entries) == ("unexpected-pass", True, ("nan",))
    assert judge(NO_GPU, entries(ENTRY)).status == "compiled"
    assert judge(replace(PASSED, loosened=True), entries(ENTRY)).status == "verified"
    assert judge(replace(PASSED, patterns=("dense",)), entries(ENTRY)).status == "verified"


def test_a_known_failure_does_not_excuse_a_missing_device(entries):
    known = entries('[[failure]]\nname = "a"\nreason = "b"\nstage = "audit"\ndiagnostic = "TF32"')
    outcome = replace(NO_GPU, failures=(error("audit", "TF32"),))
    assert not judge(outcome, known).fails_run
    result = judge(replace(outcome, device_required=True), known)
    assert (result.status, result.fails_run, result.counted_as) == ("known-failure", True, "failed")
    assert "no GPU" in result.message


@pytest.mark.parametrize(
    ("outcomes", "is_complete", "exit_status"),
    [
        ([PASSED, NO_GPU], True, 0),
        ([PASSED, NAN_LOST], True, 1),
        ([PASSED], False, 1),
        ([replace(UNTRIED, skip=Skip(SkipReason.TARGET_LACKS_TYPE, ""))], True, 2),
        ([TOO_LARGE], True, 1),
        ([TOO_LARGE, PASSED], True, 0),
    ],
)
def test_the_verdict_on_a_run(outcomes, is_complete, exit_status):
    run = Run([judge(outcome, ()) for outcome in outcomes], Environment(complete=is_complete))
    assert judge_run(run).exit_status == exit_status


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('reason = "It loses NaNs."', "", ":1: .* needs a reason"),
        ('patterns = ["non-finite"]', "", ":4: .* needs `patterns`"),
        ('"non-finite"', '"nonfinite"', ":5: unknown pattern"),
        ('"check"', '"compile"', ":4: .* needs `diagnostic`"),
        ("stage", "stag", ":4: unknown key"),
    ],
)
def test_bad_entries(entries, old, new, message):
    with pytest.raises(InputError, match=message):
        entries(ENTRY.replace(old, new))
