"""The values of a constant B. Stored modules hold them, so they must be the same in every release.

Only A can vary around a fixed B, so its columns are of several kinds, which take turns from the last column back.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from generators.config import GemmConfig, types_of
from generators.element_types import ElementType
from generators.signature import Tensor

# After so many, columns and matrices repeat. These are prime, so that no tile spans a period.
COLUMN_PERIOD = 131
MATRIX_PERIOD = 11

_FULL = 0  # Values with every bit of the type, which show a B that is rounded or unpacked wrongly.
_ONES = 1  # With one sign for each k. Against these A alone makes up a sum, as the patterns need.
_SHORT = 2  # Integers from −2 to 2, whose sums stay exact however deep K is.
_SPREAD = 3  # Full values, large and small.
_EXTREME = 4  # The integer of the greatest magnitude, for sums that wrap or saturate.
_KINDS_FOR_FLOAT_SUMS = (_FULL, _ONES, _SHORT, _SPREAD, _FULL, _SHORT, _FULL, _SHORT)
_KINDS_FOR_INTEGER_SUMS = (_FULL, _EXTREME, _SHORT, _FULL, _FULL)
_MOST_BINADES = 40  # To either side of 1. That is past the range of f16, and leaves products within that of f32.
_F64_FRACTION_BITS = 52  # The noise above these is free in every type.
_SIGN_OF_ONES = 1 << 61
_LONE_COLUMN_STRIDE = 8
_LONE_COLUMN_START = 5

Floats = NDArray[np.float64]


def distinct_values(config: GemmConfig, tensor: Tensor) -> Floats:
    """One period, as (matrices, columns, K)."""
    element, sizes = tensor.element, dict(zip(tensor.axes, tensor.with_margin(0).shape, strict=True))
    all_columns, steps = sizes.get("N", 1), sizes["K"]
    matrices, columns = min(sizes.get("B", sizes.get("E", 1)), MATRIX_PERIOD), min(all_columns, COLUMN_PERIOD)
    noise = _noise(f"{element.name} {all_columns} {steps} {tensor.problem}", (matrices, columns, steps))

    cycle = _KINDS_FOR_FLOAT_SUMS if types_of(config).accumulator.is_float else _KINDS_FOR_INTEGER_SUMS
    from_the_last = (all_columns - 1 - np.arange(columns)) % COLUMN_PERIOD
    kinds = np.take(cycle, np.add.outer(np.arange(matrices), from_the_last), mode="wrap")[:, :, None]
    if all_columns == 1:
        kinds = _of_a_lone_column(matrices, steps, has_ones=_ONES in cycle)
    ones = np.where(noise[:1, :1] & _SIGN_OF_ONES, -1.0, 1.0) if element.signed else 1.0
    short = (noise % 5).astype(np.float64) - 2 if element.signed else noise % 3
    full, extreme = _full(noise, element), -element.largest - 1 if element.signed else element.largest
    return np.array(np.choose(kinds, [full, ones, short, _spread(full, noise, element), extreme]), np.float64)


def _of_a_lone_column(matrices: int, steps: int, *, has_ones: bool) -> NDArray[np.int64]:
    """It has to show all. So the first matrix has ones with a few full values, or full values with a few extremes."""
    place, kinds = np.arange(steps) % _LONE_COLUMN_STRIDE, np.full((matrices, 1, steps), _FULL)
    if has_ones:
        kinds[:1, :, place != min(steps - 1, _LONE_COLUMN_START)] = _ONES
    else:
        kinds[:1, :, place // 2 == 1] = _EXTREME
    return kinds


def signs_of_ones(distinct: Floats, all_columns: int) -> Floats:
    """For each k, the sign that every column of ones has there."""
    signs: Floats = np.copysign(1, distinct[0, max(all_columns - 2, 0) % COLUMN_PERIOD])
    return signs


def stored_values(config: GemmConfig, tensor: Tensor) -> NDArray[Any]:
    """In the tensor's own shape and type, with poison in any margin."""
    distinct, inner = distinct_values(config, tensor), tensor.with_margin(0)
    places = dict(zip(inner.axes.replace("E", "B"), np.indices(inner.shape, sparse=True), strict=True))
    encoded = (distinct if tensor.element.is_float else distinct.astype(np.int64)).astype(tensor.element.dtype)
    values = encoded[places.get("B", 0) % MATRIX_PERIOD, places.get("N", 0) % COLUMN_PERIOD, places["K"]]
    return with_poisoned_margin(values, tensor)


def with_poisoned_margin(values: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    if not tensor.margin:
        return values
    whole = np.full(tensor.shape, tensor.element.poison, tensor.element.dtype)
    whole[tensor.inside] = values
    return whole


def _noise(seed: str, shape: tuple[int, int, int]) -> NDArray[np.int64]:
    """63 random bits for each value. numpy's own generators may change between its releases."""
    stream = hashlib.shake_256(seed.encode()).digest(8 * shape[0] * shape[1] * shape[2])
    return np.array(np.frombuffer(stream, "<u8") >> 1, np.int64).reshape(shape)


def _full(noise: NDArray[np.int64], element: ElementType) -> Floats:
    """Any integer of the type, or a float of either sign from 1 to 2."""
    if not element.is_float:
        return np.array(noise % 2**element.bits - (2**element.precision if element.signed else 0), np.float64)
    steps = 2 ** (element.precision - 1)
    values: Floats = (1 + noise % steps / steps) * (1 - 2 * (noise >> 62))
    return values


def _spread(full: Floats, noise: NDArray[np.int64], element: ElementType) -> Floats:
    """Of the floats, only those of a byte or less get subnormals: a target may flush those of the others."""
    if not element.is_float:
        return full
    if element.bits <= 8:
        every_value = np.arange(2**element.bits, dtype=np.uint8).view(element.dtype).astype(np.float64)
        return np.nan_to_num(every_value, posinf=0, neginf=0)[noise % len(every_value)]
    least, most = max(element.min_exponent, -_MOST_BINADES), min(element.max_exponent, _MOST_BINADES)
    values: Floats = np.ldexp(full, least + (noise >> _F64_FRACTION_BITS) % (most + 1 - least))
    return values
