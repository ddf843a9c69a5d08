"""Which lane holds what, against the vendors' own descriptions."""

import zlib

import numpy as np
import pytest

from runner.emulator.instructions import layouts
from tests.kernels import launch


def places(layout):
    """The row and column of each slot, lane by lane."""
    return [divmod(int(cell), layout.shape[1]) for cell in layout.cells]


# The CRC-32 of what `places` should give, from AMD's matrix instruction calculator at 2ef9189, run as
# `matrix_calculator.py -a ARCHITECTURE -i INSTRUCTION --matrix-layout -A` and `-D`. B's is A's, transposed.
CALCULATED = {
    "cdna3 16x16x4_f32": (layouts.mfma_operand(16, 4), 0xCA5A4AA7, layouts.mfma_result(16, 1), 0x271C25A1),
    "cdna3 32x32x2_f32": (layouts.mfma_operand(32, 2), 0xC826D07A, layouts.mfma_result(32, 1), 0x485B46A4),
    "cdna3 16x16x16_f16": (layouts.mfma_operand(16, 16), 0x59F445B4, layouts.mfma_result(16, 1), 0x271C25A1),
    "cdna3 32x32x8_f16": (layouts.mfma_operand(32, 8), 0x93D9243B, layouts.mfma_result(32, 1), 0x485B46A4),
    "cdna3 16x16x32_i8": (layouts.mfma_operand(16, 32), 0x3BEFA669, layouts.mfma_result(16, 1), 0x271C25A1),
    "cdna3 32x32x16_i8": (layouts.mfma_operand(32, 16), 0x31D0F508, layouts.mfma_result(32, 1), 0x485B46A4),
    "cdna3 4x4x4_16b_f16": (layouts.mfma_operand(64, 4), 0xC02DFA1D, layouts.mfma_result(4, 16), 0xA0295E07),
    "cdna3 16x16x4_4b_f16": (layouts.mfma_operand(64, 4), 0xC02DFA1D, layouts.mfma_result(16, 4), 0x1A38EEBA),
    "cdna3 16x16x4_f64": (layouts.mfma_operand(16, 4), 0xCA5A4AA7, layouts.MFMA_F64_RESULT, 0x5B0E0003),
    "rdna3 16x16x16_f16": (layouts.RDNA3_OPERAND, 0x3866273E, layouts.RDNA3_RESULT, 0xF951143C),
    "rdna4 16x16x16_f16": (layouts.RDNA4_16_BIT_OPERAND, 0x606C93A9, layouts.RDNA4_RESULT, 0x134A9164),
    "rdna4 16x16x16_iu8": (layouts.RDNA4_8_BIT_OPERAND, 0x5B99D7E7, layouts.RDNA4_RESULT, 0x134A9164),
}


@pytest.mark.parametrize("instruction", CALCULATED)
def test_amd_layouts_are_the_calculators(instruction):
    operand, operand_sum, result, result_sum = CALCULATED[instruction]
    assert [zlib.crc32(str(places(layout)).encode()) for layout in (operand, result)] == [operand_sum, result_sum]


def cutlass_places(rows, thread_strides, value_sizes, value_strides):
    """A layout of CUTLASS's `mma_traits_sm80.hpp`: strides into a column-major matrix, for threads as 4 by 8."""
    values = [np.unravel_index(value, value_sizes, order="F") for value in range(np.prod(value_sizes))]
    threads = [(lane % 4, lane // 4) for lane in range(32)]
    cells = [
        int(np.dot(thread, thread_strides) + np.dot(value, value_strides)) for thread in threads for value in values
    ]
    return [(cell % rows, cell // rows) for cell in cells]


@pytest.mark.parametrize(
    ("layout", "description"),
    [
        (layouts.mma_operand(16, 16, 2), (16, (32, 1), (2, 2, 2), (16, 8, 128))),
        (layouts.mma_operand(8, 16, 2), (8, (16, 1), (2, 2), (8, 64))),
        (layouts.mma_operand(16, 8, 1), (16, (16, 1), (2, 2), (8, 64))),
        (layouts.mma_operand(16, 32, 4), (16, (64, 1), (4, 2, 2), (16, 8, 256))),
        (layouts.mma_operand(8, 32, 4), (8, (32, 1), (4, 2), (8, 128))),
        (layouts.MMA_RESULT, (16, (32, 1), (2, 2), (16, 8))),
    ],
)
def test_nvidia_layouts_are_those_of_cutlass(layout, description):
    assert places(layout) == cutlass_places(*description)


def dpp(control, rows=15, gives_zero="false"):
    return f"@llvm.amdgcn.update.dpp.i32(i32 -1, i32 %t, i32 {control}, i32 {rows}, i32 15, i1 {gives_zero})"


def shuffle(mode, operand, limits):
    return f"@llvm.nvvm.shfl.sync.{mode}.i32(i32 -1, i32 %t, i32 {operand}, i32 {limits})"


@pytest.mark.parametrize(
    ("architecture", "intrinsic", "source_of"),
    [
        ("gfx942", dpp(0b10110001), lambda t: t ^ 1),
        ("gfx942", dpp(0x111), lambda t: t - 1 if t % 16 else -1),
        ("gfx942", dpp(0x111, gives_zero="true"), lambda t: t - 1 if t % 16 else 0),
        ("gfx942", dpp(0x102), lambda t: t + 2 if t % 16 < 14 else -1),
        ("gfx942", dpp(0x140), lambda t: t // 16 * 16 + 15 - t % 16),
        ("gfx942", dpp(0x142, rows=0b1010), lambda t: t // 16 * 16 - 1 if t // 16 % 2 else -1),
        ("gfx942", dpp(0x143, rows=0b1100), lambda t: t // 64 * 64 + 31 if t % 64 >= 32 else -1),
        ("gfx942", "@llvm.amdgcn.readlane.i32(i32 %t, i32 63)", lambda t: t | 63),
        ("gfx1100", "@llvm.amdgcn.readfirstlane.i32(i32 %t)", lambda t: t // 32 * 32),
        ("gfx1100", "@llvm.amdgcn.permlanex16.i32(i32 0, i32 %t, i32 -1, i32 -1, i1 1, i1 0)", lambda t: t ^ 16 | 15),
        ("gfx942", "@llvm.amdgcn.ds.swizzle(i32 %t, i32 4127)", lambda t: t ^ 4),
        ("sm_80", shuffle("bfly", 8, 31), lambda t: t ^ 8),
        ("sm_80", shuffle("down", 3, 31), lambda t: t + 3 if t % 32 < 29 else t),
        ("sm_80", shuffle("up", 3, 0), lambda t: t - 3 if t % 32 >= 3 else t),
        ("sm_80", shuffle("idx", 2, 24 << 8 | 31), lambda t: t // 8 * 8 + 2),
    ],
)
def test_which_lane_a_lane_reads(architecture, intrinsic, source_of):
    body = f"%value = call i32 {intrinsic}\nstore i32 %value, ptr addrspace(1) %mine, align 4"
    assert list(launch(body, architecture, threads=128).out) == [source_of(t) for t in range(128)]
