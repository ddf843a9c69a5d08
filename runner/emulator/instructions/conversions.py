"""From one type of number to another."""

from functools import partial

import ml_dtypes
import numpy as np

from runner.emulator.architectures import Architecture, Family
from runner.emulator.instructions.table import Operation, defines, elementwise
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.numbers import DType, as_signed, bits_of, reinterpreted, rounded, widened, wrapped
from runner.emulator.tape import Array
from runner.emulator.values import Numbers, Value
from runner.emulator.workgroups import Workgroups

_CDNA3_F8: dict[str, DType] = {"fp8": np.dtype(ml_dtypes.float8_e4m3fnuz), "bf8": np.dtype(ml_dtypes.float8_e5m2fnuz)}
_STANDARD_F8: dict[str, DType] = {"fp8": np.dtype(ml_dtypes.float8_e4m3fn), "bf8": np.dtype(ml_dtypes.float8_e5m2)}


def f8_dtype(name: str, architecture: Architecture) -> DType:
    """What AMD's instructions mean by `fp8` and `bf8`."""
    return (_CDNA3_F8 if architecture.family is Family.CDNA3 else _STANDARD_F8)[name]


@defines("trunc|zext")
def _resize(instruction: Instruction, _: Architecture) -> Operation:
    return elementwise(partial(wrapped, bits=instruction.type.bits))


@defines("sext")
def _sign_extend(instruction: Instruction, _: Architecture) -> Operation:
    bits, new_bits = instruction.types[0].bits, instruction.type.bits
    return elementwise(lambda values: wrapped(as_signed(values, bits), new_bits))


@defines("fptrunc|fpext|uitofp")
def _round(instruction: Instruction, _: Architecture) -> Operation:
    return elementwise(partial(rounded, dtype=instruction.type.dtype))


@defines("sitofp")
def _signed_to_float(instruction: Instruction, _: Architecture) -> Operation:
    bits, dtype = instruction.types[0].bits, instruction.type.dtype
    return elementwise(lambda values: rounded(as_signed(values, bits), dtype))


@defines("fpto(s|u)i")
def _float_to_integer(instruction: Instruction, _: Architecture, sign: str) -> Operation:
    bits, widest = instruction.type.bits, np.int64 if sign == "s" else np.uint64
    return elementwise(lambda values: wrapped(values.astype(np.float64).astype(widest), bits))


@defines("bitcast")
def _bitcast(instruction: Instruction, _: Architecture) -> Operation:
    old, new = instruction.types[0], instruction.type
    return elementwise(partial(reinterpreted, bits=old.bits, new_bits=new.bits, dtype=new.dtype))


@defines(r"amdgcn\.cvt\.(?:pk\.)?f32\.(fp8|bf8)")
def _from_f8(instruction: Instruction, architecture: Architecture, name: str) -> Operation:
    """One byte of a dword, or one half of it."""
    dtype, count = f8_dtype(name, architecture), instruction.type.count
    first = instruction.immediate(1) * count

    def convert(dword: Array) -> Array:
        return widened(reinterpreted(dword, 32, 8, dtype)[first : first + count], np.dtype(np.float32))

    return lambda groups, dword, _selector: groups.apply(convert, dword)


@defines(r"amdgcn\.cvt\.pk\.(fp8|bf8)\.f32")
def _to_f8(instruction: Instruction, architecture: Architecture, name: str) -> Operation:
    """Into one half of a dword. It does not saturate (CDNA3 ISA 7.2, CDNA4 ISA 7.3; not checked for RDNA4)."""
    dtype, shift = f8_dtype(name, architecture), 16 * instruction.immediate(3)

    def convert(first: Array, second: Array, old: Array) -> Array:
        low, high = (bits_of(each.astype(dtype)).astype(np.uint32) for each in (first, second))
        dword: Array = old & (0xFFFF0000 >> shift) | (high << 8 | low) << shift
        return dword

    def operation(groups: Workgroups, first: Numbers, second: Numbers, old: Numbers, _half: Numbers) -> Value:
        return groups.apply(convert, first, second, old)

    return operation
