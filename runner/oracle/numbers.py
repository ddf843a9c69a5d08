"""Arithmetic on element types. Values are carried in f64, which holds those of every type."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from generators.element_types import ELEMENT_TYPES, ElementType

Floats = NDArray[np.float64]
Array = NDArray[Any]
Rng = np.random.Generator

QUIET_NANS = 4  # How many of `nan_encodings` are quiet, in a type of 16 bits or more.

_F64 = ELEMENT_TYPES["f64"]
_F64_EXPONENT_FIELD = np.uint64(0x7FF << 52)


def spacing(values: Floats, element: ElementType) -> Floats:
    """The unit in the last place of `element` at each value."""
    binade = (np.asarray(values, np.float64).view(np.uint64) & _F64_EXPONENT_FIELD).view(np.float64)
    unit: Floats = binade * 2.0 ** (1 - element.precision)
    return np.minimum(np.maximum(unit, 2.0**element.tiniest_exponent), 2.0**_F64.max_exponent)


def round_to(values: Floats, element: ElementType, direction: Callable[[Floats], Floats] = np.rint) -> Floats:
    """Round once, by default to nearest even. Overflow gives infinity, or else NaN, or else the largest value.

    As in IEEE 754, a direction that points toward zero stops at the largest finite value instead.
    Only numpy's own casts will do: ml_dtypes takes f64 through f32, and so rounds twice.
    """
    if element.precision == _F64.precision:
        return values
    if direction is np.rint and element.name in ("f32", "f16"):
        return values.astype(element.dtype).astype(np.float64)
    unit = spacing(values, element)
    rounded: Floats = direction(values / unit) * unit
    over = np.abs(rounded) > element.largest
    if not over.any():
        return rounded
    signs = np.sign(values)
    inward = (direction(0.75 * signs) == 0) & np.isfinite(values)  # To nearest or outward, ±0.75 gives ±1.
    beyond = np.where(inward, element.largest, _overflow(element))
    return np.where(over, signs * beyond, rounded)


def _overflow(element: ElementType) -> float:
    if element.has_infinity:
        return np.inf
    return np.nan if element.has_nan else element.largest


def same_values(first: Floats, second: Floats) -> bool:
    """+0 equals −0, and any NaN equals any NaN."""
    return bool(np.array_equal(first, second, equal_nan=True))


def normal_values(values: Floats, element: ElementType) -> Floats:
    """The nearest values of `element`, with zero for any that is not finite and normal."""
    rounded = round_to(values, element)
    return np.where(np.isfinite(rounded) & (np.abs(rounded) >= 2.0**element.min_exponent), rounded, 0.0)


def lowest(element: ElementType) -> int:
    """The most negative value of an integer type."""
    return -int(element.largest) - 1 if element.signed else 0


def ceil_log2(number: int) -> int:
    return (number - 1).bit_length()


def clamp(number: int, low: int, high: int) -> int:
    """`high` wins if the two cross."""
    return min(max(number, low), high)


class OddPart(NamedTuple):
    """A magnitude as odd·2^exponent. Multiplying by it adds at most ceil(log2(odd)) bits to an integer."""

    odd: int
    exponent: int


def odd_part(value: float) -> OddPart:
    numerator, denominator = abs(value).as_integer_ratio()
    zeros = (numerator & -numerator).bit_length() - 1
    return OddPart(odd=numerator >> zeros, exponent=zeros - denominator.bit_length() + 1)


def lowest_bits(values: Floats) -> Floats:
    """For finite values, the greatest power of two that divides each. It is infinite for 0."""
    fractions, exponents = np.frexp(values)
    significands = (fractions * 2.0**_F64.precision).astype(np.int64)
    return np.where(values == 0, np.inf, np.ldexp(significands & -significands, exponents - _F64.precision))


def bits_of(array: Array) -> Array:
    """The same memory as unsigned integers, which numpy moves and compares fastest."""
    return array.view(f"u{array.itemsize}")


def encode(values: Floats, element: ElementType) -> Array:
    """Store values that `element` holds exactly, as a contiguous array."""
    return (values if element.is_float else values.astype(np.int64)).astype(element.dtype, order="C")


@cache
def nan_encodings(element: ElementType) -> Array:
    """Every NaN of an 8-bit type. Of a wider one, those that bit tricks make numbers, quiet ones first."""
    if element.bits == 8:
        patterns = np.arange(256, dtype=np.uint8)
        return patterns[np.isnan(patterns.view(element.dtype).astype(np.float32))]
    infinity, quiet = bits_of(np.array([np.inf, np.nan]).astype(element.dtype)).tolist()
    sign = 1 << (element.bits - 1)
    all_ones, least_signalling = sign - 1, infinity + 1
    quiet_ones = [quiet, all_ones, sign | quiet, sign | all_ones]
    return np.array([*quiet_ones, least_signalling, sign | least_signalling], f"u{element.bits // 8}")
