"""A·B as AMD's matrix instructions compute it. docs/numerics.md names the sources of both models."""

import numpy as np

from tests.catalogue import orders
from tests.catalogue.damage import flush, keep
from tests.catalogue.gemm import matmul

_LEAST_F32 = 2.0**-126
_LEAST_NORMAL = {"f16": 2.0**-14, "bf16": _LEAST_F32}


def _binade(values):
    """The greatest power of two that is not above the magnitude, and 0 for 0."""
    return np.where(values == 0, 0, np.ldexp(0.5, np.frexp(values)[1]))


def _in_steps(a, b, count):
    """Yields arrays of (count, batch, M, N): the products of `count` values of k. K is padded with zeros."""
    padding = -a.shape[2] % count
    a, b = np.pad(a, [(0, 0), (0, 0), (0, padding)]), np.pad(b, [(0, 0), (0, padding), (0, 0)])
    for start in range(0, a.shape[2], count):
        yield orders.products(a[:, :, start : start + count], b[:, start : start + count])


def _rdna3_step(total, products, exponents):
    """The running sum plus two products, before it is rounded. `exponents` are 2^(sum of the operands' exponents)."""
    terms = np.concatenate([total[None], products])
    grid = np.maximum(exponents.max(axis=0) * 2.0**-24, _binade(terms).max(axis=0) * 2.0**-26)
    steps = np.floor(np.abs(terms) / np.where(grid == 0, 1, grid))
    opposes = np.signbit(terms) != np.signbit(total)
    return np.where(opposes, -steps - 1, steps).sum(axis=0) * np.copysign(grid, total) + 0.0


def _stored(total, dtype):
    """An f16 is rounded once. A bf16 is the upper half of the f32."""
    if dtype == np.float16:
        return total.astype(dtype)
    rounded = flush(_LEAST_F32)(keep(24)(total)).astype(np.float32)
    return rounded if dtype == np.float32 else keep(8, np.trunc)(rounded)


def rdna3_sums(a, b, operand, start=None):
    """A term whose sign is not that of the running sum is negated without the carry, so it is one step too large."""
    least, dtype = _LEAST_NORMAL[operand], a.dtype
    a, b = (flush(_LEAST_F32)(values.astype(np.float64)) for values in (a, b))
    plain = matmul(a, b) + (0 if start is None else start)
    a, b = (np.where(np.isfinite(values), values, 0) for values in (a, b))
    fields = (np.where(values == 0, 0, np.maximum(_binade(values), least)) for values in (a, b))
    total = np.zeros(plain.shape) if start is None else flush(_LEAST_F32)(start.astype(np.float64))
    for products, exponents in zip(_in_steps(a, b, 2), _in_steps(*fields, 2), strict=True):
        total = _stored(_rdna3_step(total, products, exponents), dtype).astype(np.float64)
    return np.where(np.isfinite(plain) & np.isfinite(total), total, plain).astype(dtype)


def rdna3_wmma(operand):
    return lambda a, b: rdna3_sums(a, b, operand)


def mi200_mfma(operand):
    """Four products are added in pairs, and then to the running sum. Every subnormal on the way becomes zero."""
    flushed = flush(_LEAST_F32)

    def dot(a, b):
        a, b = (flush(_LEAST_NORMAL[operand])(values) for values in (a, b))
        total = np.zeros((*a.shape[:2], b.shape[2]), np.float32)
        for products in map(flushed, _in_steps(a, b, 4)):
            pairs = flushed(products[0::2] + products[1::2])
            total = flushed(total + flushed(pairs[0] + pairs[1]))
        return total

    return dot


def rounding_to_odd(terms):
    """A running sum in f32, as Arm's BFDOT and BFMMLA make it."""
    total = np.zeros(terms.shape[1:], np.float32)
    for term in terms:
        exact = total.astype(np.float64) + term
        near = exact.astype(np.float32)
        other = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype(np.float32))
        total = np.where(np.isfinite(near) & (near != exact) & (near.view(np.uint32) % 2 == 0), other, near)
    return total
