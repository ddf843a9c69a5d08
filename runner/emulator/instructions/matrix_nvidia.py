"""NVIDIA's `mma.sync`."""

from collections.abc import Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions import layouts
from runner.emulator.instructions.matrix import Factor, multiply_add
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.values import Numbers, Shuffled, Value, elements_of
from runner.emulator.workgroups import Workgroups

_M, _N = 16, 8
_REGISTER_BYTES = 4


class _Operands(NamedTuple):
    a: type
    b: type


# By the end of the intrinsic's name. With f16 operands, that has only the types of D and C.
_OPERANDS = {
    "f32.f32": _Operands(np.float16, np.float16),
    "f16.f16": _Operands(np.float16, np.float16),
    "bf16": _Operands(ml_dtypes.bfloat16, ml_dtypes.bfloat16),
    "tf32": _Operands(np.float32, np.float32),
    "s8": _Operands(np.int8, np.int8),
    "u8": _Operands(np.uint8, np.uint8),
    "s8.u8": _Operands(np.int8, np.uint8),
    "u8.s8": _Operands(np.uint8, np.int8),
    "f32.e4m3.e4m3.f32": _Operands(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fn),
    "f32.e4m3.e5m2.f32": _Operands(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
    "f32.e5m2.e4m3.f32": _Operands(ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn),
    "f32.e5m2.e5m2.f32": _Operands(ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2),
}


@defines(r"nvvm\.mma\.m16n8k(4|8|16|32)\.row\.col\.(.+)")
def _mma(instruction: Instruction, _: Architecture, k: str, types: str) -> Operation:
    """Its arguments are the registers of A, then of B, then of C."""
    if types not in _OPERANDS:
        raise Unsupported(instruction.callee)
    a_factor = _factor(_M, int(k), _OPERANDS[types].a)
    b_factor = _factor(_N, int(k), _OPERANDS[types].b)
    of_a = slice(_registers(a_factor))
    of_b = slice(of_a.stop, of_a.stop + _registers(b_factor))
    per_member = instruction.type.members[0].count

    def operation(groups: Workgroups, *registers: Numbers) -> Value:
        a = a_factor.matrices(groups, instruction.arguments[of_a], _joined(registers[of_a]))
        b = b_factor.matrices(groups, instruction.arguments[of_b], _joined(registers[of_b]))
        sums = elements_of(multiply_add(groups, layouts.MMA_RESULT, a, b, _joined(registers[of_b.stop :])))
        return tuple(Shuffled(sums[first : first + per_member]) for first in range(0, len(sums), per_member))

    return operation


def _factor(rows: int, k: int, element: type) -> Factor:
    dtype = np.dtype(element)
    return Factor(layouts.mma_operand(rows, k, _REGISTER_BYTES // dtype.itemsize), dtype, is_tf32=dtype == np.float32)


def _registers(factor: Factor) -> int:
    return factor.layout.elements * factor.dtype.itemsize // _REGISTER_BYTES


def _joined(registers: Sequence[Numbers]) -> Shuffled:
    return Shuffled([element for register in registers for element in elements_of(register)])
