"""A·B for the reference, by BLAS where that is safe. Both operands are (batch, rows, K)."""

import numpy as np

from runner.oracle.numbers import Array, Floats

_LIMB_BITS = 16
_STEPS_AT_ONCE = 2**20  # So many products below 2^32 add up to less than 2^53, which f64 holds.


def float_product(lhs: Floats, rhs: Floats) -> Floats:
    """A BLAS may skip zeros, and so lose 0 × NaN. The steps of K that have specials go without it."""
    plain = np.isfinite(lhs).all(axis=(0, 1)) & np.isfinite(rhs).all(axis=(0, 1))
    total: Floats = np.einsum("...ik,...jk->...ij", lhs.compress(~plain, axis=2), rhs.compress(~plain, axis=2))
    total += lhs.compress(plain, axis=2) @ rhs.compress(plain, axis=2).swapaxes(1, 2)
    return total


def integer_product(lhs: Floats, rhs: Floats, *, product_bits: int) -> Array:
    """Right modulo 2^32. Wide operands are split into two limbs, whose high ones multiply to 0 modulo that."""
    if product_bits <= 2 * _LIMB_BITS:
        return _exact_product(lhs, rhs)
    lhs_high, lhs_low = np.divmod(lhs, 2**_LIMB_BITS)
    rhs_high, rhs_low = np.divmod(rhs, 2**_LIMB_BITS)
    middle = _exact_product(lhs_high, rhs_low) + _exact_product(lhs_low, rhs_high)
    total: Array = _exact_product(lhs_low, rhs_low) + (middle << _LIMB_BITS)
    return total


def _exact_product(lhs: Floats, rhs: Floats) -> Array:
    total = np.zeros((*np.broadcast_shapes(lhs.shape[:1], rhs.shape[:1]), lhs.shape[1], rhs.shape[1]), np.int64)
    for start in range(0, lhs.shape[2], _STEPS_AT_ONCE):
        piece = np.s_[:, :, start : start + _STEPS_AT_ONCE]
        total += (lhs[piece] @ rhs[piece].swapaxes(1, 2)).astype(np.int64)
    return total
