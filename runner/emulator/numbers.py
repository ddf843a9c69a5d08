"""LLVM's numbers as numpy arrays, whose first axis runs over the elements of a vector.

An integer is held unsigned in the smallest dtype that has room, with its spare bits clear. `i1` is `bool`.
"""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.tape import Array

DType = np.dtype[Any]

BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
WHOLE_WIDTHS = (8, 16, 32, 64)


@cache
def integer_dtype(bits: int) -> DType:
    if bits == 1:
        return np.dtype(bool)
    for width in WHOLE_WIDTHS:
        if bits <= width:
            return np.dtype(f"uint{width}")
    raise Unsupported(f"integers of {bits} bits")


def bits_of(values: Array) -> Array:
    return values.view(integer_dtype(8 * values.itemsize))


def as_signed(values: Array, bits: int) -> Array:
    if bits == 1:
        return -values.astype(np.int8)
    signed = values.view(f"i{values.itemsize}")
    spare = 8 * values.itemsize - bits
    return (signed << spare) >> spare if spare else signed


def wrapped(values: Array, bits: int) -> Array:
    """The low bits of any integers."""
    if bits == 1:
        return np.asarray(values & 1, bool)
    values = values.astype(integer_dtype(bits), copy=False)
    return values if bits in WHOLE_WIDTHS else values & ((1 << bits) - 1)


def rounded(values: Array, dtype: DType) -> Array:
    """To nearest even, once. ml_dtypes goes to bf16 by way of f32, and would round twice."""
    if dtype == BFLOAT16 and values.dtype != np.float32:
        return _rounded_to_odd_f32(values.astype(np.float64)).astype(dtype)
    if values.dtype == np.float16:
        return widened(values, dtype)
    return values.astype(dtype)


def _rounded_to_odd_f32(values: Array) -> Array:
    """An inexact result has its last bit set, which keeps a second rounding from seeing a tie."""
    nearest = values.astype(np.float32)
    towards_zero: Array = bits_of(nearest) - (np.abs(nearest) > np.abs(values))
    is_inexact: Array = (nearest != values) & ~np.isnan(values)
    return (towards_zero | is_inexact).view(np.float32)


def widened(values: Array, dtype: DType) -> Array:
    """For narrow floats, looking up is several times faster than numpy's conversion."""
    if values.itemsize > 2 or values.dtype.kind in "iub":
        return values.astype(dtype, copy=False)
    return _all_values(values.dtype, dtype).take(bits_of(values))


@cache
def _all_values(narrow: DType, wide: DType) -> Array:
    bits = 8 * narrow.itemsize
    return np.arange(2**bits, dtype=integer_dtype(bits)).view(narrow).astype(wide)


def reinterpreted(values: Array, bits: int, new_bits: int, dtype: DType) -> Array:
    """Elements of `bits`, laid end to end with the first lowest, and cut into elements of `new_bits`."""
    if bits == new_bits:
        return values.view(dtype)
    by_lane = np.ascontiguousarray(values.transpose(1, 2, 0))
    if bits not in WHOLE_WIDTHS:
        by_lane = _packed(by_lane, bits)
    if new_bits not in WHOLE_WIDTHS:
        by_lane = _unpacked(by_lane.view(np.uint8), new_bits, count=len(values) * bits // new_bits)
    return by_lane.view(dtype).transpose(2, 0, 1)


def _packed(values: Array, bits: int) -> Array:
    """Along the last axis, into bytes."""
    lanes = values.shape[:-1]
    single_bits = np.unpackbits(values[..., None].view(np.uint8), axis=-1, count=bits, bitorder="little")
    return np.packbits(single_bits.reshape(*lanes, -1), axis=-1, bitorder="little")


def _unpacked(data: Array, bits: int, count: int) -> Array:
    """Along the last axis, from bytes into as many as hold each element."""
    lanes = data.shape[:-1]
    if bits == 4:  # The usual case, and many times faster.
        return np.ascontiguousarray(np.stack([data & 15, data >> 4], axis=-1).reshape(*lanes, -1)[..., :count])
    single_bits = np.unpackbits(data, axis=-1, count=count * bits, bitorder="little").reshape(*lanes, count, bits)
    padded = np.zeros((*lanes, count, 8 * integer_dtype(bits).itemsize), np.uint8)
    padded[..., :bits] = single_bits
    return np.packbits(padded.reshape(*lanes, -1), axis=-1, bitorder="little")
