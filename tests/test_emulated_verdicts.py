"""How the judge, `diff` and merging keep the emulator and a device apart."""

from dataclasses import replace
from pathlib import Path

import pytest

from generators.errors import InputError
from runner.results.diff import Change, compare
from runner.results.failure import Failure, Hazard, HazardRule, Stage
from runner.results.judge import judge
from runner.results.merge import merge
from runner.results.outcome import Outcome, Skip, SkipReason
from runner.results.run import Run
from tests.samples import wrong_values

ID = "4x5x6_NN_f32_f32_f32"
COMPILED = Outcome(id=ID, target="cuda:sm_80", reached=(Stage.COMPILE, Stage.AUDIT))
ON_GPU = replace(COMPILED, device="NVIDIA H200", reached=tuple(Stage), patterns=("dense", "non-finite"))
EMULATED = replace(ON_GPU, device="", emulated=True)
WRONG = wrong_values("dense")

WRONG_ON_A_GPU = 'stage = "check"\npatterns = ["dense"]\n'
RACE_IS_KNOWN = 'stage = "run"\ndiagnostic = "race in global memory"\n'


def hazard(rule):
    return Failure(Stage.RUN, Hazard(rule=HazardRule(rule), text="thread 0 does it"))


def failing(outcome, *failures):
    return replace(outcome, failures=failures)


def example(emulated):
    return f'examples = [{{ id = "{ID}", target = "cuda:sm_80", emulated = {str(emulated).lower()} }}]'


@pytest.fixture
def status(entries):
    def of(outcome, keys, format=1):
        return judge(outcome, entries(f'format = {format}\n[[failure]]\nname = "a"\nreason = "b"\n{keys}')).status

    return of


def test_an_emulated_pass_does_not_make_stale_what_a_device_showed(status):
    assert status(ON_GPU, WRONG_ON_A_GPU) == "unexpected-pass"
    assert status(EMULATED, WRONG_ON_A_GPU) == "compiled"
    assert status(EMULATED, RACE_IS_KNOWN + example(emulated=False), format=2) == "compiled"


def test_an_emulated_example_is_held_to_its_word_by_the_emulator_alone(status):
    keys = RACE_IS_KNOWN + example(emulated=True)
    assert status(EMULATED, keys, format=2) == "unexpected-pass"
    assert status(ON_GPU, keys, format=2) == "verified"
    given_up = replace(failing(EMULATED, hazard("misaligned")), skip=Skip(SkipReason.NOT_EMULATED, "too much"))
    other = '\n[[failure]]\nname = "c"\nreason = "d"\nstage = "run"\ndiagnostic = "misaligned"'
    assert status(given_up, keys + other, format=2) == "known-failure"


def test_an_entry_for_the_compiler_is_disproved_under_emulation_too(status):
    assert status(EMULATED, 'stage = "compile"\ndiagnostic = "error"') == "unexpected-pass"


@pytest.mark.parametrize(
    ("device", "due"),
    [("NVIDIA", "known-failure"), ("H200", "known-failure"), ("llvmpipe", "failed"), ("MI300X", "failed")],
)
def test_the_emulator_stands_for_every_gpu_of_its_vendor(status, device, due):
    assert status(failing(EMULATED, WRONG), f'{WRONG_ON_A_GPU}device = "{device}"') == due


@pytest.mark.parametrize(
    ("keys", "failures", "due"),
    [
        (WRONG_ON_A_GPU, [hazard("global-race")], "known-failure"),
        (WRONG_ON_A_GPU, [hazard("uninitialised"), WRONG], "known-failure"),
        (WRONG_ON_A_GPU, [hazard("illegal-launch")], "failed"),
        (WRONG_ON_A_GPU.replace("dense", "non-finite"), [hazard("global-race")], "failed"),
        ('stage = "check"\nfault = "relu-drops-nan"', [hazard("global-race")], "failed"),
        (
            'stage = "run"\ndiagnostic = "CUDA_ERROR_ILLEGAL_ADDRESS"',
            [hazard("read-out-of-bounds"), WRONG],
            "known-failure",
        ),
        ('stage = "run"\ndiagnostic = "CUDA_ERROR_ILLEGAL_ADDRESS"', [hazard("shared-race")], "failed"),
        (
            'stage = "run"\nsignal = "SIGABRT"\ndiagnostic = "Memory access fault"',
            [hazard("write-out-of-bounds")],
            "known-failure",
        ),
        ('stage = "run"\nsignal = "SIGABRT"', [hazard("write-out-of-bounds")], "known-failure"),
        ('stage = "run"\nsignal = "SIGABRT"', [hazard("write-out-of-bounds"), hazard("shared-race")], "failed"),
        ('stage = "run"\ndiagnostic = "read out of bounds"', [hazard("read-out-of-bounds"), WRONG], "failed"),
        (RACE_IS_KNOWN, [hazard("global-race"), WRONG], "failed"),
        (RACE_IS_KNOWN, [hazard("global-race"), hazard("shared-race")], "failed"),
    ],
)
def test_what_an_entry_excuses_under_emulation(status, keys, failures, due):
    assert status(failing(EMULATED, *failures), keys) == due


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (RACE_IS_KNOWN + example(True).replace("cuda:sm_80", "cpu"), "cpu is never emulated"),
        (RACE_IS_KNOWN + example(True).replace("true", '"yes"'), "true or false"),
        (RACE_IS_KNOWN.replace("run", "compile") + example(True), "nothing is emulated at stage compile"),
    ],
)
def test_bad_examples(status, keys, message):
    with pytest.raises(InputError, match=rf"known.toml:\d+: .*{message}"):
        status(EMULATED, keys, format=2)


def run_of(outcome):
    return Run([judge(outcome, ())])


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (ON_GPU, EMULATED, Change.NO_LONGER_EXECUTED),
        (EMULATED, COMPILED, Change.NO_LONGER_EMULATED),
        (COMPILED, EMULATED, Change.STATUS),
        (EMULATED, ON_GPU, Change.STATUS),
        (EMULATED, failing(EMULATED, WRONG), Change.NEWLY_FAILING),
        (failing(EMULATED, WRONG), EMULATED, Change.FIXED),
        (failing(ON_GPU, WRONG), EMULATED, Change.NO_LONGER_EXECUTED),
        (failing(EMULATED, hazard("global-race")), ON_GPU, Change.STATUS),
    ],
)
def test_diff(old, new, change):
    assert [each.change for each in compare([judge(old, ())], [judge(new, ())])] == [change]


@pytest.mark.parametrize(
    ("better", "worse"), [(ON_GPU, EMULATED), (EMULATED, COMPILED), (failing(EMULATED, hazard("global-race")), ON_GPU)]
)
def test_which_of_two_results_stands(better, worse):
    for outcomes in ((better, worse), (worse, better)):
        merged = merge({Path(f"{number}.json"): run_of(each) for number, each in enumerate(outcomes)})
        assert [replace(each, warnings=()) for each in merged.run.results] == [judge(better, ())]


def test_what_a_device_did_is_not_lost_beside_an_emulated_failure(entries):
    race = failing(EMULATED, hazard("global-race"))
    known = entries(f'[[failure]]\nname = "a"\nreason = "b"\n{RACE_IS_KNOWN}')

    def merged(*results):
        runs = {Path(f"{number}.json"): replace(run_of(ON_GPU), results=[each]) for number, each in enumerate(results)}
        (result,) = merge(runs).run.results
        return result.status, result.warnings[0].partition(",")[0]

    assert merged(judge(race, known), judge(ON_GPU, ())) == ("verified", "known-failure in another run")
    assert merged(judge(race, ()), judge(ON_GPU, ())) == ("failed", "verified in another run")
