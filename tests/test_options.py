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
NEED_ANOTHER_B = {
    "subnormals flushed in B's last k",
    "f32 subnormals flushed in B",
    "one f8 value decoded wrongly",
    "infinity in B clamped",
    "zeros of A skipped",
    "B is cached between calls",
    "a zero scale hides a NaN",
    "a zero block of i8 ends the loop",
    "a zero block of 32 k ends the loop",
    "a zero block is skipped, beside a NaN",
    "a zero A hides an infinity",
    "NaN lost in lane 11 of B",
    "infinity clamped in lane 7 of B",
    "B cached by its address",
    "B cached by a sample",
    "B cached by its address and a sample",
    "unscaled f4 with f16 sums",
    "a stored row of zeros is skipped",
    "a stored row of zeros is skipped, under floats",
    "the whole table is multiplied",
}
ROUND_A_STEP = {
    "alpha rounded to f16",
    "beta rounded to f16",
    "beta·C rounded to f16",
    "beta·C overflows f16",
    "it is added after the truncation",
}

# Under an option, these kernels are right, since the problem lacks the place that has their fault.
NEED_THREE_BLOCKS = {"a gap in A is closed"}
NEED_TWO_ROWS = {
    "two rows swapped",
    "NaN lost in one row of A",
    "zero points taken along K",
    "it runs along the columns",
}
IN_THE_MARGIN = {"f4 nibbles swapped in B's last row"}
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
    "vectorA": NEED_TWO_ROWS,
    "vectorB": {"the mask by multiplying", "its zeros folded away"},  # A constant of one column has no zero.
    "scaleArow": set(),
    "scaleB16": set(),
    "scaleB16_scaleE8M0": set(),
    "group4x5x20": set(),
    "sharedA_group{m}x5x{k}": set(),
    "batch3_sharedA_sliceA1_sliceB2_gatherB2_rowbias_resultT_dynM_assume1": IN_THE_MARGIN,
    "constB": NEED_ANOTHER_B,
    "zeroArow": set(),
    "zeroBtensor": set(),
    "bias_viaTorch": ROUND_A_STEP,
}
# The least share of the faults that an option goes with, where that is not most of them.
FEWER = {"vectorB": 0.6, "scaleB16_scaleE8M0": 0.35, "zeroArow": 0.1, "zeroBtensor": 0.1, "bias_viaTorch": 0.5}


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
    assert tried > len(FAULTS) * FEWER.get(words, 0.65)


def test_every_option_is_tried():
    plain = [next(each for each in FAULTS if each.case == case) for case in ("NN_f16_f32_f16", "NN_i8_i32_i32")]
    configs = [config for entry in plain for words in MAY_PASS if (config := with_option(entry, words))]
    assert [each.field for each in OPTIONS if all(getattr(c, each.field) == each.default for c in configs)] == []
