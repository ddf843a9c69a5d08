"""The promise: a wrong kernel never passes, and a right one never fails."""

import pytest

from runner import verify
from tests.catalogue import FAULTY, RIGHT, SHAPES, Gemm
from tests.catalogue.checking import is_caught

FAULTS = [entry for entries in FAULTY.values() for entry in entries]


@pytest.mark.parametrize("entry", FAULTS, ids=lambda entry: entry.name)
def test_a_faulty_kernel_fails(entry):
    config = entry.config("small")
    verdict = verify(config, entry.gemm.kernel(config))
    assert not verdict
    # A mistake in the catalogue itself would fail too, but for another reason.
    assert "elements are wrong" in verdict.message or "overwrote" in verdict.message
    assert "the kernel raised" not in verdict.message


@pytest.mark.parametrize("shape", ["large", "deep"])
@pytest.mark.parametrize("entry", FAULTS, ids=lambda entry: entry.name)
def test_it_fails_at_other_shapes(entry, shape):
    """All that follows the first mistake takes most of the time, and has no say in the verdict."""
    config = entry.config(shape)
    assert is_caught(config, entry.gemm.kernel(config))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("entry", RIGHT, ids=lambda entry: entry.name)
def test_a_right_kernel_passes(entry, shape):
    config = entry.config(shape)
    verdict = verify(config, entry.gemm.kernel(config))
    assert verdict, verdict.message
    assert "weak check" not in verdict.message


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("entry", {e.case: e for e in FAULTS}.values(), ids=lambda entry: entry.case)
def test_a_faulty_kernel_passes_without_its_fault(entry, shape):
    config = entry.config(shape)
    verdict = verify(config, Gemm().kernel(config))
    assert verdict, verdict.message
