"""How far a right kernel can be from the reference, for the draws on which it may round.

`size` is the sum of the magnitudes of all that is added up for an element. An infinite bound means that
a right kernel may overflow on the way, so any result is accepted.
"""

import numpy as np

from generators.config import types_of
from generators.element_types import ELEMENT_TYPES
from runner.oracle.draw import Draw
from runner.oracle.numbers import Floats
from runner.oracle.pool import Pool, Side
from runner.oracle.products import float_product

_EXTRA_ROUNDINGS = 8  # Beyond one for each k: for the products, the scales and the epilogue.
_TF32_ERROR = 2.0**-10  # Of an f32 operand that is cut to TF32.
_HOPELESS_GROWTH = 500  # An exponent of e, past which the bound is infinite.
_LINEAR_GROWTH = 1e-9  # Below this, f64 cannot tell (1 + u)^n from 1 well enough, and 2nu bounds the difference.
_DRIFT = 2.0**-20  # Of `size`: 16 unit roundoffs of f32.


def drift_slack(pool: Pool, lhs: Floats, rhs: Floats, addends_size: Floats) -> Floats:
    """For an exact sum: how far RDNA3's WMMA can move it, with the roundings that this causes in the epilogue.

    WMMA adds two products at a time to the running sum. It aligns the three on a grid of at most 2^-24 of the
    larger product, or an eighth of the sum's last place, and a term whose sign is not the sum's loses one step.
    While the sum is much larger than the products, rounding takes that loss back. Otherwise it stays, as a few
    times 2^-24 of those products. So the total grows with `size`, and not with K besides. Zero products move nothing.

    A bf16 accumulator is cut toward zero after each step, so there any product can cost its whole last place.
    """
    contract, f32 = pool.contract, ELEMENT_TYPES["f32"]
    products_size = float_product(_as_aligned(pool, pool.lhs, lhs), _as_aligned(pool, pool.rhs, rhs))
    flushed = 2.0**f32.min_exponent if contract.may_flush(f32) else 0.0  # The least normal sum can drift below that.
    drift: Floats | float = _DRIFT
    if contract.accumulator.name == "bf16":
        counts = float_product(np.abs(np.sign(lhs)), np.abs(np.sign(rhs)))
        drift = _DRIFT + counts * 2.0 ** (1 - contract.accumulator.precision)
    size = abs(contract.alpha) * products_size + addends_size
    slack = drift * size + abs(contract.alpha) * flushed
    return np.where((products_size > 0) & np.isfinite(slack), slack, 0.0)


def _as_aligned(pool: Pool, side: Side, values: Floats) -> Floats:
    """Magnitudes. The grid follows an operand's exponent field, so a subnormal counts as the least normal value."""
    element = pool.contract.dequantized if side.scale else side.element
    return np.where(values == 0, 0.0, np.maximum(np.abs(values), 2.0**element.min_exponent))


def summation_slack(pool: Pool, draw: Draw, size: Floats, products_size: Floats) -> Floats:
    """The worst case of any order: ((1 + u)^n − 1)·size for n roundings, the reference's among them.

    `products_size` is |A||B|, before alpha.
    """
    contract, stored = pool.contract, types_of(pool.config)
    reference = ELEMENT_TYPES[contract.reference]
    steps = pool.K + _EXTRA_ROUNDINGS
    u = contract.add_roundoff + 2.0**-reference.precision
    narrowed = [kept for kept, given in ((contract.lhs, stored.lhs), (contract.rhs, stored.rhs)) if kept != given]
    growth = np.inf
    if steps * u < _HOPELESS_GROWTH:
        growth = np.exp(steps * np.log1p(u) + len(narrowed) * np.log1p(_TF32_ERROR))
    relative = 2 * steps * u if steps * u < _LINEAR_GROWTH and not narrowed else growth - 1
    underflow = 2.0 ** max(contract.floor(contract.accumulator), reference.tiniest_exponent)
    if pool.scaled_sides:
        underflow = max(underflow, 2.0 ** contract.floor(contract.dequantized))
    if pool.scaled_sides or contract.alpha != 1:  # What underflows may yet be multiplied by an operand, or by both.
        for side in pool.sides:
            factors = draw.values[side.name], draw.scaled(side)
            underflow *= max(np.abs(values).max(initial=1, where=np.isfinite(values)) for values in factors)
    slack = size * relative + 2 * steps * underflow * growth * max(1, abs(contract.alpha))
    may_overflow = ~(np.maximum(size, products_size) * growth <= contract.accumulator.largest)
    return np.where(may_overflow, np.inf, slack)
