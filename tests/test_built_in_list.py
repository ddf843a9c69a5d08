"""The built-in known failures: one entry for each bug, held to examples that the suites run."""

import pytest

from generators import GemmConfig
from generators.suite.suite_file import built_in_suites, read_suite
from runner.backends.targets import Target, target_names
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.results.failure import Stage
from runner.results.known_failures import BUILT_IN_FILE, read_known_failures
from runner.results.outcome import Outcome
from tests import findings

ENTRIES = read_known_failures([BUILT_IN_FILE])


def test_no_entry_is_strict_or_lists_ids():
    assert [entry.name for entry in ENTRIES if entry.is_strict or entry.scope.ids] == []


def test_crashes_are_told_by_their_stack():
    signatures = [entry.signature for entry in ENTRIES]
    assert all(signature.stack for signature in signatures if signature.signal)
    assert not any("died of" in text for signature in signatures for text in signature.diagnostics)


def test_the_suites_run_every_example():
    suites = [read_suite(path) for path in built_in_suites().values()]
    offer_of = Machine(Settings(), print).offer
    missing = []
    for example in (example for entry in ENTRIES for example in entry.examples):
        cases = [case for suite in suites for case in suite.cases]
        if "." in example.id:
            offer = offer_of(Target.parse(example.target))
            cases += [case for suite in suites for block in suite.pin_blocks for case in block.cases(offer, ())]
        runs = (
            Outcome(id=case.id, target=example.target, flags=case.pipeline.flags)
            for case in cases
            if example.id in (case.id, case.config.id) and case.is_for(target_names(example.target))
        )
        if not any(outcome.flags == example.flags and (outcome.flags or outcome.id == example.id) for outcome in runs):
            missing.append(str(example))
    assert missing == []


@pytest.mark.parametrize("target", ["cpu", "cuda:sm_80", "rocm:gfx942", "rocm:gfx1100"])
@pytest.mark.parametrize("types", ["f16_f32_f16", "bf16_f32_bf16", "f32_f32_f32", "i8_i32_i32"])
def test_nothing_excuses_a_plain_matmul(target, types):
    config = GemmConfig.parse(f"256x512x1024_NT_{types}")
    outcome = Outcome(id=config.id, target=target, iree="3.14.0", features=(), device="NVIDIA llvmpipe")
    covering = [entry for entry in ENTRIES if entry.scope.covers(outcome) and not entry.signature.fault]
    assert [entry.name for entry in covering] == []


def test_few_bugs_lack_a_model():
    wrong_values = [entry for entry in ENTRIES if entry.signature.stage is Stage.CHECK]
    assert {entry.name for entry in wrong_values if not entry.signature.fault} == {
        "rdna-tile-of-c-shared",
        "rocm-i4-copy-race",
        "rocm-i4-packing-race",
        "rocm-ukernel-one-tile",
        "spirv-missing-barrier",
        "spirv-nonwritable",
        "sve-one-tile-of-c",
        "vulkan-staging-aliased",
    }


def test_the_findings_page_is_the_list():
    page = findings.page()
    assert findings.PAGE.read_text("utf-8") == page, "run `python -m tests.findings`"
    assert all(f"`{entry.name}`" in page for entry in ENTRIES)


def test_a_race_in_copying_i4_excuses_no_copy_of_another_type():
    (entry,) = (entry for entry in ENTRIES if entry.name == "rocm-i4-copy-race")
    ids = (
        "8x8x16_TN_i4_i32_i32_dynM_sliceA1",
        "8x8x16_NN_i4_i32_i32_batch2_gatherB2",
        "8x8x16_TN_f16xi4_f32_f32_dynM_sliceA1",
    )
    outcomes = (Outcome(id=id, target="rocm:gfx942", iree="3.14.0", device="AMD") for id in ids)
    assert [entry.scope.covers(outcome) for outcome in outcomes] == [True, True, False]
