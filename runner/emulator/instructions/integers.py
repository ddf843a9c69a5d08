"""Arithmetic on integers. Where LLVM says that a result is poison, as on overflow, any is right: these wrap."""

from functools import partial

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.table import Operation, defines, elementwise
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.llvm.types import Kind
from runner.emulator.numbers import WHOLE_WIDTHS, as_signed, wrapped
from runner.emulator.tape import Array, Function

COMPARISONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _divided_towards_zero(left: Array, right: Array) -> Array:
    quotient: Array = (left - np.fmod(left, right)) // right
    return quotient


_UNSIGNED: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "udiv": np.floor_divide,
    "urem": np.remainder,
    "shl": np.left_shift,
    "lshr": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "umin": np.minimum,
    "umax": np.maximum,
    "usub.sat": lambda left, right: left - np.minimum(left, right),
}
_SIGNED: dict[str, Function] = {
    "sdiv": _divided_towards_zero,
    "srem": np.fmod,
    "ashr": np.right_shift,
    "smin": np.minimum,
    "smax": np.maximum,
    "abs": lambda value, _is_minimum_poison: np.abs(value),
}


def _function(name: str, bits: int) -> Function:
    if name in _SIGNED:
        return lambda left, right: wrapped(_SIGNED[name](as_signed(left, bits), as_signed(right, bits)), bits)
    if bits in WHOLE_WIDTHS or name in ("and", "or", "xor"):
        return _UNSIGNED[name]
    return lambda left, right: wrapped(_UNSIGNED[name](left.astype(np.uint64), right.astype(np.uint64)), bits)


@defines(f"({'|'.join([*_UNSIGNED, *_SIGNED])})")
def _binary(instruction: Instruction, _: Architecture, name: str) -> Operation:
    return elementwise(_function(name, instruction.type.bits))


@defines("icmp")
def _compare(instruction: Instruction, _: Architecture) -> Operation:
    if instruction.type.kind is Kind.POINTER:
        raise Unsupported("comparisons of pointers")
    predicate, bits = instruction.flags[-1], instruction.type.bits
    compare = COMPARISONS[predicate[-2:]]
    if predicate.startswith("s"):
        return elementwise(lambda left, right: compare(as_signed(left, bits), as_signed(right, bits)))
    return elementwise(compare)


@defines("fsh(l|r)")
def _funnel_shift(instruction: Instruction, _: Architecture, direction: str) -> Operation:
    bits = instruction.type.bits

    def shifted(high: Array, low: Array, amount: Array) -> Array:
        left = amount % bits if direction == "l" else bits - amount % bits
        return wrapped(high << left | low >> (bits - left), bits)  # numpy shifts all bits out, where C need not.

    return elementwise(shifted)


@defines(r"vector\.reduce\.(add|mul|and|or|xor|umin|umax|smin|smax)")
def _reduce(instruction: Instruction, _: Architecture, name: str) -> Operation:
    return elementwise(partial(_folded, _function(name, instruction.type.bits)))


def _folded(function: Function, vector: Array) -> Array:
    """In halves, since the order does not matter."""
    while len(vector) > 1:
        half = len(vector) // 2
        pairs = function(vector[:half], vector[half : 2 * half])
        vector = np.concatenate([pairs, vector[-1:]]) if len(vector) % 2 else pairs
    return vector


@defines("stepvector")
def _step_vector(instruction: Instruction, _: Architecture) -> Operation:
    steps = wrapped(np.arange(instruction.type.count), instruction.type.bits).reshape(-1, 1, 1)
    return lambda groups: steps
