"""An option must not weaken a check in silence: every fault of the catalogue, under every option."""

from dataclasses import replace

import pytest

from generators.errors import InputError
from generators.options import OPTIONS
from tests.catalogue import FAULTY
from tests.catalogue.checking import is_caught

FAULTS = [entry for entries in FAULTY.values() for entry in entries]

# The exceptions of docs/numerics.md, "Under options".
NEED_THE_LAST_BIT = {"adds round toward zero", "low × low dropped, into bf16"}
NEED_A_TIE = {
    "ties away from zero",
    "ties to odd",
    "MX ties away from zero",
    "ties away in one element",
    "ties away, with ReLU",
    "ties away, with scaled i4",
    "ties away, with a symmetric A",
    "the sticky bit ignored",
}
NEED_THE_LEAST_PRODUCTS = {"subnormals rounded twice"}
NEED_THE_LARGEST_SCALE = {"E8M0's largest read as infinity"}
NEED_SUMS_THAT_WRAP = {"i32 sums in f64", "an integer bias saturates"}

# Under an option, these kernels are right, since the problem lacks the place that has their fault.
NEED_THREE_BLOCKS = {"a gap in A is closed"}
IN_ROW_2_COLUMN_3 = {
    "TF32 in one element of C",
    "f16 sums in one element",
    "ties away in one element",
    "one product left out of one element",
    "ReLU skips one element",
}

MAY_PASS = {
    "alpham0p5": set(),
    "alpha1024": NEED_THE_LEAST_PRODUCTS | NEED_THE_LARGEST_SCALE,
    "alpha5": NEED_THE_LAST_BIT | NEED_THE_LARGEST_SCALE,
    "alpha0p1": NEED_THE_LAST_BIT | NEED_A_TIE,
    "beta0p3": set(),
    "accumulate": set(),
    "bias": set(),
    "relu": NEED_SUMS_THAT_WRAP,
    "causal": IN_ROW_2_COLUMN_3,
    "symmLU": NEED_THREE_BLOCKS,
    "symmRL": NEED_THREE_BLOCKS,
    "batch3_sharedB": set(),
    "vectorA": {"two rows swapped", "NaN lost in one row of A"},
    "vectorB": {"the mask by multiplying"},
    "scaleArow": set(),
    "scaleB16": set(),
    "scaleB16_scaleE8M0": set(),
    "dynMNK": set(),
    "group4x5x20": set(),
    "sharedA_group{m}x5x{k}": set(),
    "batch3_sharedA_sliceA1_sliceB2_gatherB2_rowbias_resultT_dynM_assume1": set(),
    "constB": set(),
    "zeroArow": set(),
    "zeroBtensor": set(),
    "bias_viaTorch": set(),
}


def with_option(entry, words):
    try:
        return replace(entry, case=f"{entry.case}_{words}").config("small")
    except InputError:  # The case has that option already, or one that excludes it.
        return None


@pytest.mark.parametrize("words", MAY_PASS)
def test_every_fault_is_still_caught(words):
    tried, passed = 0, set()
    for entry in FAULTS:
        if config := with_option(entry, words):
            caught = is_caught(config, entry.gemm.kernel(config))
            tried += caught is not None
            if caught is False:
                passed.add(entry.name)
    assert passed <= MAY_PASS[words]
    assert tried > len(FAULTS) * (0.4 if "E8M0" in words else 0.65)  # That scales only the narrow floats.


def test_every_option_is_tried():
    in_f16 = next(entry for entry in FAULTS if entry.case == "NN_f16_f32_f16")
    configs = [with_option(in_f16, words) for words in MAY_PASS]
    assert [each.field for each in OPTIONS if all(getattr(c, each.field) == each.default for c in configs)] == []
