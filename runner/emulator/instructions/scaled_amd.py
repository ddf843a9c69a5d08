"""gfx950's instructions on MX types, whose scales are E8M0 exponents."""

from functools import partial

import ml_dtypes
import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions import layouts
from runner.emulator.instructions.conversions import f8_dtype
from runner.emulator.instructions.matrix import Factor, by_lane, multiply_add
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.numbers import DType, bits_of, reinterpreted, rounded, widened
from runner.emulator.tape import Array, Operand
from runner.emulator.values import Numbers, Value
from runner.emulator.workgroups import Workgroups

_F4: DType = np.dtype(ml_dtypes.float4_e2m1fn)
_F64: DType = np.dtype(np.float64)
_FORMATS = {0: "fp8", 1: "bf8", 4: "fp4"}  # By their numbers in an MFMA. 2 and 3 have six bits.
_BLOCK = 32  # Of k, with one scale.
_F32_FRACTION_BITS = 23

# The arguments of a scaled MFMA that are about A. Each is followed by B's, or for scales by its own value and then B's.
_VALUES, _FORMAT, _BYTE_OF_SCALE = 0, 3, 5


def _powers(exponents: Array) -> Array:
    """0 is 2^-127, and 255 is NaN."""
    return widened(exponents.astype(np.uint8).view(ml_dtypes.float8_e8m0fnu), _F64)


@defines(r"amdgcn\.mfma\.scale\.f32\.(\d+)x\d+x(\d+)\.f8f6f4")
def _scaled_mfma(instruction: Instruction, architecture: Architecture, m: str, k: str) -> Operation:
    """Where both scales are the constant 0, LLVM picks the instruction that has none."""
    rows, depth = int(m), int(k)
    factors = [_factor(instruction, architecture, _FORMAT + side, rows, depth) for side in (0, 1)]
    constants = [instruction.arguments[_BYTE_OF_SCALE + 2 * side + 1].constant for side in (0, 1)]
    has_scales = any(constant is None or constant.any() for constant in constants)
    scale_layout = layouts.mfma_operand(rows, depth // _BLOCK)

    def operand(groups: Workgroups, side: int, arguments: tuple[Numbers, ...]) -> Operand:
        values, position = arguments[_VALUES + side], _BYTE_OF_SCALE + 2 * side
        if factors[side].dtype == _F4:
            values = groups.apply(partial(_nibbles, count=factors[side].layout.elements), values)
        matrices = factors[side].matrices(groups, instruction.arguments[side : side + 1], values)
        if not has_scales:
            return matrices
        scale = partial(_scaled, scale_layout, groups.shape[1:], instruction.immediate(position))
        return groups.apply(scale, matrices, arguments[position + 1])

    def operation(groups: Workgroups, *arguments: Numbers) -> Value:
        a, b = (operand(groups, side, arguments) for side in (0, 1))
        return multiply_add(groups, layouts.mfma_result(rows, blocks=1), a, b, addend=arguments[2])

    return operation


def _factor(instruction: Instruction, architecture: Architecture, position: int, rows: int, k: int) -> Factor:
    """A lane has one block of f4, but half of each of two blocks of f8."""
    name = _FORMATS.get(instruction.immediate(position))
    if name is None:
        raise Unsupported(f"{instruction.callee} with f6 operands")
    if name == "fp4":
        return Factor(layouts.mfma_operand(rows, k), _F4)
    return Factor(layouts.mfma_operand(rows, k, halves=2), f8_dtype(name, architecture))


def _nibbles(dwords: Array, count: int) -> Array:
    """An operand may have more registers than its format uses."""
    return reinterpreted(dwords, 32, 4, np.dtype(np.uint8))[:count]


def _scaled(layout: layouts.Layout, lanes: tuple[int, ...], byte: int, matrices: Array, scales: Array) -> Array:
    by_wave = by_lane(scales, lanes).reshape(-1, layout.lanes).take(layout.slots, axis=1)
    powers = _powers(by_wave >> 8 * byte).reshape(-1, *layout.shape)
    scaled: Array = matrices * powers.repeat(_BLOCK, axis=2)
    return scaled


@defines(r"amdgcn\.cvt\.scalef32\.(?:pk\.)?(?:f32|f16|bf16)\.(fp4|fp8|bf8)")
def _widen_scaled(instruction: Instruction, architecture: Architecture, name: str) -> Operation:
    """One or two values of a dword. Only the exponent field of the f32 scale counts."""
    if len(instruction.arguments) != 3:
        raise Unsupported(instruction.callee)
    dtype, bits = (_F4, 4) if name == "fp4" else (f8_dtype(name, architecture), 8)
    count = instruction.type.count
    first = instruction.immediate(2) * count

    def convert(dword: Array, scale: Array) -> Array:
        values = widened(reinterpreted(dword, 32, bits, dtype)[first : first + count], _F64)
        return rounded(values * _powers(bits_of(scale) >> _F32_FRACTION_BITS), instruction.type.dtype)

    return lambda groups, dword, scale, _selector: groups.apply(convert, dword, scale)
