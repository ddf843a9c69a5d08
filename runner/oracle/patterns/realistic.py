"""Normally distributed data: the one pattern whose sums round."""

from collections.abc import Iterator

import numpy as np

from generators.config import types_of
from generators.element_types import ElementType
from runner.oracle.draw import Draw
from runner.oracle.numbers import Floats, Rng, lowest, normal_values
from runner.oracle.pool import Pool, Side

_DEVIATIONS = 3  # An integer type's largest value is this many standard deviations.
_BINADES_ABOVE_SUBNORMAL = 3  # The standard deviation is at least so far above the values that are zeroed.
_SCALE_FRACTION_BITS = 2
_EXPONENT_SPREAD = 3  # Of scales that have no fraction.


def realistic(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Scaled so that sums are near 1. Operands have every bit of the type that they are stored in.

    The sums are not exact. The reference accepts the worst case of any order: see `bounds.summation_slack`.
    """
    stored = types_of(pool.config)
    operands = [(side, side.element if side.zero_point else stored.operand(side.name)) for side in pool.sides]
    # Integers keep their size, so floats and scales make up for them.
    deviations = [1 if element.is_float else element.largest / _DEVIATIONS for _, element in operands]
    natural_sum = np.sqrt(max(pool.K, 1)) * np.prod(deviations)
    adjustable = [side for side, element in operands if element.is_float or side.scale]
    shrink = float(natural_sum ** (-1 / len(adjustable))) if adjustable else 1.0
    values = {}
    for side, element in operands:
        values[side.name] = side.mirrored(_normal(rng, side.shape, element, deviation=1 if side.scale else shrink))
    for side in pool.scaled_sides:
        values[side.scale_name] = _scales(pool, rng, side, size=shrink)
    for addend in pool.addends:
        values[addend.name] = _normal(rng, pool.shape_of(addend), addend.element, deviation=1)
    yield Draw(values, exact_sums=False)


def _normal(rng: Rng, shape: tuple[int, ...], element: ElementType, *, deviation: float) -> Floats:
    """`deviation` is for floats. Integers fill their range."""
    values = rng.standard_normal(shape)
    if element.is_float:
        least_deviation = min(2.0 ** (element.min_exponent + _BINADES_ABOVE_SUBNORMAL), element.largest / _DEVIATIONS)
        return normal_values(values * max(deviation, least_deviation), element)
    if not element.signed:
        values = np.abs(values)
    return np.rint(values * element.largest / _DEVIATIONS).clip(lowest(element), element.largest)


def _scales(pool: Pool, rng: Rng, side: Side, *, size: float) -> Floats:
    """With two bits of fraction, where scaling stays exact: a kernel must not take them for exponents."""
    if pool.contract.scale.is_exponent:
        powers: Floats = np.ldexp(1.0, round(np.log2(size)) - rng.integers(_EXPONENT_SPREAD, size=side.scale_shape))
        return powers
    dequantized, steps = pool.contract.dequantized, 2**_SCALE_FRACTION_BITS
    has_room = side.element.precision + 1 + _SCALE_FRACTION_BITS <= dequantized.precision
    fractions = rng.integers(steps if has_room else 1, size=side.scale_shape) / steps
    scales: Floats = np.ldexp(1 + fractions, max(round(np.log2(size)), dequantized.min_exponent))
    return scales
