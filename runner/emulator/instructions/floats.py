"""Arithmetic on floats, as IEEE 754 has it. That is one of the results that any fast-math flag allows."""

import ml_dtypes
import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.integers import COMPARISONS
from runner.emulator.instructions.table import Operation, defines, elementwise
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.numbers import DType, bits_of, rounded, widened
from runner.emulator.tape import Array, Function


def _fused_multiply_add(left: Array, right: Array, addend: Array) -> Array:
    if left.dtype != np.float64:
        return _summed_in(np.dtype(np.float64), left, right, addend)
    # Long doubles are slow, and on Intel's CPUs ten times slower yet on NaN and infinity. So they get only what rounds.
    left, right, addend = np.broadcast_arrays(left, right, addend)
    has_product = np.isfinite(left) & np.isfinite(right) & (left != 0) & (right != 0)
    result = np.where(has_product, addend, left * right + addend)
    may_round = has_product & np.isfinite(addend)
    result[may_round] = _summed_in(np.dtype(np.longdouble), left[may_round], right[may_round], addend[may_round])
    return result


def _summed_in(wide: DType, left: Array, right: Array, addend: Array) -> Array:
    """The sum is rounded to the wider type first, which can move a result that is within 2^-11 ulp of a tie."""
    return rounded(widened(left, wide) * widened(right, wide) + widened(addend, wide), left.dtype)


def _maximum(left: Array, right: Array) -> Array:
    """A NaN wins, and 0 is above -0."""
    return np.where(left == right, (bits_of(left) & bits_of(right)).view(left.dtype), np.maximum(left, right))


def _minimum(left: Array, right: Array) -> Array:
    return np.where(left == right, (bits_of(left) | bits_of(right)).view(left.dtype), np.minimum(left, right))


def _maximum_number(left: Array, right: Array) -> Array:
    """A NaN loses."""
    return _maximum(np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right))


def _minimum_number(left: Array, right: Array) -> Array:
    return _minimum(np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right))


def _median(first: Array, second: Array, third: Array) -> Array:
    """AMD's `v_med3`: with a NaN among them, the least of the others."""
    lower, upper = _minimum_number(first, second), _maximum_number(first, second)
    has_nan = np.isnan(first) | np.isnan(second) | np.isnan(third)
    return np.where(has_nan, _minimum_number(lower, third), _maximum_number(lower, _minimum_number(upper, third)))


def _is_of_class(values: Array, classes: Array) -> Array:
    """The bits of `classes` are two kinds of NaN, and then run from -inf through the zeros to +inf."""
    limits = ml_dtypes.finfo(values.dtype)
    is_quiet = (bits_of(values) >> (limits.nmant - 1)) & 1
    steps_from_zero = np.select([np.isinf(values), np.abs(values) >= limits.tiny, values != 0], [3, 2, 1], 0)
    bit = np.where(np.signbit(values), 5 - steps_from_zero, 6 + steps_from_zero)
    return np.asarray((classes.astype(np.int64) >> np.where(np.isnan(values), is_quiet.astype(int), bit)) & 1, bool)


_FUNCTIONS: dict[str, Function] = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "fneg": np.negative,
    "fabs": np.abs,
    "copysign": np.copysign,
    "fma": _fused_multiply_add,
    "fmuladd": _fused_multiply_add,
    "maximum": _maximum,
    "minimum": _minimum,
    "maxnum": _maximum_number,
    "minnum": _minimum_number,
    "maximumnum": _maximum_number,
    "minimumnum": _minimum_number,
    "amdgcn.fmed3": _median,
    "is.fpclass": _is_of_class,
}


@defines(f"({'|'.join(_FUNCTIONS)})")
def _arithmetic(_instruction: Instruction, _: Architecture, name: str) -> Operation:
    return elementwise(_FUNCTIONS[name])


@defines("fcmp")
def _compare(instruction: Instruction, _: Architecture) -> Operation:
    predicate = instruction.flags[-1]
    if predicate in ("true", "false"):
        raise Unsupported(f"fcmp {predicate}")

    def compare(left: Array, right: Array) -> Array:
        is_unordered: Array = np.isnan(left) | np.isnan(right)
        if predicate in ("ord", "uno"):
            return is_unordered if predicate == "uno" else ~is_unordered
        holds = COMPARISONS[predicate[1:]](left, right)
        result: Array = holds | is_unordered if predicate.startswith("u") else holds & ~is_unordered
        return result

    return elementwise(compare)


@defines(r"vector\.reduce\.fadd")
def _sum(_instruction: Instruction, _: Architecture) -> Operation:
    return elementwise(_sum_in_order)


def _sum_in_order(start: Array, vector: Array) -> Array:
    total: Array = start + vector[:1]
    for element in vector[1:]:
        total += element
    return total
