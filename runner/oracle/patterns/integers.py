"""Integer GEMMs."""

import math
from collections.abc import Iterator

import numpy as np

from generators.element_types import ElementType
from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng, lowest
from runner.oracle.patterns.budget import addend_shares
from runner.oracle.patterns.side_inputs import selecting
from runner.oracle.patterns.zeros import with_zeros
from runner.oracle.pool import Pool, Side
from runner.oracle.zero_points import any_zero_points, centred

_FEWEST_RESULTS = 64  # A smaller matrix is drawn again, or a fault could pass by luck.

_KINDS_OF_ROW = 4
_ALL_LEAST, _ALL_GREATEST, _NEAR_GREATEST, _HALF_OF_EACH = range(_KINDS_OF_ROW)
_NEAR = 4
_SMALL_SUM_FACTOR = 4


def integers(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Odd values, so that every product counts in the lowest bit; the full range; extremes; and zeros in bulk.

    Sums wrap, and arithmetic modulo 2^n gives one answer in any order. A wider accumulator agrees with
    it in the low n bits, which are all that the result keeps. An activation reads the whole sum, so with
    one the values are confined until nothing wraps.
    """
    largest_sum, saturates_at = int(pool.contract.accumulator.largest), pool.epilogue.saturates_at
    # Most sums of this size fall short of saturating. It is never too small for a product times alpha.
    small_sum = _SMALL_SUM_FACTOR * max(saturates_at, abs(pool.contract.alpha))
    for lhs, rhs in _operands(pool, rng):
        yield _finish(pool, rng, lhs, rhs, largest_sum)
        if small_sum < largest_sum:  # That draw shows little but the sign of each sum.
            yield _finish(pool, rng, lhs, rhs, largest_sum=int(small_sum))
    if pool.has_products:
        lhs, rhs = (_anything(rng, side.shape, side.element) | 1 for side in pool.sides)
        draw = _finish(pool, rng, lhs, rhs, largest_sum)
        if pool.addends and not pool.epilogue.activations:  # Sums wrap with these: as signed numbers, or as unsigned.
            greatest = {
                addend.name: np.full(pool.shape_of(addend), float(addend.element.largest)) for addend in pool.addends
            }
            yield draw.changed(greatest)
            yield draw.changed({name: -values - 1 for name, values in greatest.items()})
            yield draw.changed({name: -np.ones_like(values) for name, values in greatest.items()})
        for side in pool.sides:
            yield from with_zeros(draw, side)
            # To a test that reads too few bits, these are zeros as well.
            values = draw.values[side.name]
            yield draw.changed({side.name: values - np.fmod(values, 2 ** (side.element.bits // 2))})
            if side.zero_point:  # What is stored as zeros is then no zero.
                zeros = np.zeros(side.shape)
                yield _finish(pool, rng, zeros if side.is_lhs else lhs, rhs if side.is_lhs else zeros, largest_sum)
        if pool.constant is not None and pool.epilogue.activations:  # It cannot be confined, but one value of it fits.
            for _ in pool.draws(ceil_div(pool.K, pool.lhs.rows)):
                yield Draw.of(pool.lhs, selecting(pool, rng, pool.lhs, np.ones(1)), np.zeros(pool.rhs.shape))


def _operands(pool: Pool, rng: Rng) -> Iterator[tuple[Array, Array]]:
    results = max(1, math.prod(pool.result_shape))
    for _ in pool.draws(ceil_div(_FEWEST_RESULTS, results)):
        for lowest_bit in (1, 0):
            lhs, rhs = (_anything(rng, side.shape, side.element) for side in pool.sides)
            yield lhs | lowest_bit, rhs | lowest_bit
    if not pool.has_products:
        return
    # With a row of every kind on each side, each kind meets each in one draw. Otherwise pairs take turns.
    has_every_kind = min(pool.lhs.rows, pool.rhs.rows) >= _KINDS_OF_ROW
    for turn in range(_KINDS_OF_ROW if has_every_kind else _KINDS_OF_ROW**2):
        yield _extremes(rng, pool.lhs, turn), _extremes(rng, pool.rhs, turn // _KINDS_OF_ROW + turn)


def _anything(rng: Rng, shape: tuple[int, ...], element: ElementType) -> Array:
    """Random values, among which a narrow type has each of its own if there is room."""
    values = rng.integers(lowest(element), int(element.largest) + 1, shape)
    if element.bits <= 8 and values.size >= 2**element.bits:
        places = rng.choice(values.size, 2**element.bits, replace=False)
        values.put(places, np.arange(2**element.bits) + lowest(element))
    return values


def _extremes(rng: Rng, side: Side, turn: int) -> Array:
    """Rows are runs of the least value, of the greatest, of values near it, or of half of each."""
    least, greatest = lowest(side.element), int(side.element.largest)
    kinds = (np.arange(side.rows) + turn) % _KINDS_OF_ROW
    values = np.full(side.shape, greatest)
    values[:, kinds == _ALL_LEAST] = least
    values[:, kinds == _NEAR_GREATEST] -= rng.integers(_NEAR, size=values[:, kinds == _NEAR_GREATEST].shape)
    values[:, kinds == _HALF_OF_EACH, side.shape[2] // 2 :] = least
    return values


def _finish(pool: Pool, rng: Rng, lhs: Array, rhs: Array, largest_sum: int) -> Draw:
    draw = Draw({"lhs": pool.lhs.mirrored(lhs.astype(np.float64)), "rhs": pool.rhs.mirrored(rhs.astype(np.float64))})
    for side in pool.sides:
        if side.zero_point:
            draw = centred(draw, side, any_zero_points(rng, side))
    for addend in pool.addends:
        draw.values[addend.name] = _anything(rng, pool.shape_of(addend), addend.element).astype(np.float64)
    if pool.epilogue.activations:
        _confine(pool, rng, draw, largest_sum)
    return draw


def _confine(pool: Pool, rng: Rng, draw: Draw, largest_sum: int) -> None:
    """Shrink the values until alpha·A·B is within half of `largest_sum`, and the addends within the rest.

    That leaves `room` for A·B. Operands up to sqrt(room / K) fit in it. If K is larger than the room, they
    are at most 1, and only `room` steps of K have products.
    """

    def shrink(name: str, limit: float) -> None:
        draw.values[name] = np.fmod(draw.values[name], int(limit) + 1)

    half = largest_sum // 4 * 2  # Rounded down to an even number, for two addends to share.
    room = int(half / abs(pool.contract.alpha))
    if room < pool.K:
        thinned = pool.lhs if pool.rhs.symmetric else pool.rhs
        draw.values[thinned.name][:, :, pool.ends_first(rng)[room:]] = 0
    for side in pool.sides:
        shrink(side.name, max(1, math.isqrt(room // max(pool.K, 1))))
    for addend in pool.addends:
        shrink(addend.name, half // addend_shares(pool) / abs(addend.factor))
