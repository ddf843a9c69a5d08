"""NaNs and infinities."""

import itertools
from collections.abc import Iterator

import numpy as np

from generators.element_types import ElementType
from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, Rng
from runner.oracle.pool import Pool, Side

_PLACES = 4  # Along K.
_PAIRS = 12  # Of one of the three specials and one of the places.
_ZERO_EVERY = 3  # At each place, every third row is zero.
_ZEROS_AMONG_SPECIALS = 5  # In an addend.


def non_finite(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """A special value in every other row of A and column of B, then in the remaining ones.

    Its clean neighbours show a leak through padding. Last come specials in the addends.

    A sum is NaN if a product is NaN or two are infinities of opposite sign, and otherwise it is infinite
    if a product is. No order changes that, since the finite products cannot overflow: one side is zero
    except at four places, where both hold integers up to 2. Their sum, at most 16, is exact.
    """
    sides = [side for side in pool.sides if side.element.has_nan]
    fewest = min(pool.lhs.rows, pool.rhs.rows)
    if fewest > 1 and sides:
        yield from _in_operands(pool, rng, sides, rounds=pool.draws(ceil_div(_PAIRS // 2, fewest)))
    else:
        # Beside a single row, there would be no clean neighbour for the other side's specials to meet.
        for side in sides:
            yield from _in_operands(pool, rng, [side], rounds=pool.draws(ceil_div(_PAIRS, side.rows)))
    if pool.addends:
        draw, _ = _finite_draw(pool, rng, phase=0)
        for addend in pool.addends:
            choices = np.concatenate([_specials(addend.element), np.zeros(_ZEROS_AMONG_SPECIALS)])
            draw.values[addend.name] = rng.choice(choices, pool.shape_of(addend))
        yield draw


def _in_operands(pool: Pool, rng: Rng, sides: list[Side], *, rounds: range) -> Iterator[Draw]:
    """The specials and the places take turns, so that twelve rows have every pair of them."""
    parities = range(min(2, sides[0].rows))
    turns_taken = {side.name: 0 for side in sides}
    for number, (_, parity) in enumerate(itertools.product(rounds, parities)):
        draw, places = _finite_draw(pool, rng, phase=number // 2)
        for side in sides:
            values = draw.values[side.name]
            rows = np.arange(parity, side.rows, 2)
            turns = turns_taken[side.name] + np.arange(len(rows))
            turns_taken[side.name] += len(rows)
            values[:, rows, places.take(turns, mode="wrap")] = _specials(side.element).take(turns, mode="wrap")
            if side.symmetric:  # A special survives the mirroring, whichever triangle it fell in.
                values[:] = side.mirrored(np.where(np.isfinite(values), values.swapaxes(1, 2), values))
        yield draw


def _specials(element: ElementType) -> Floats:
    if element.has_infinity:
        return np.array([np.nan, np.inf, -np.inf])
    return np.array([np.nan] if element.has_nan else [])


def _finite_draw(pool: Pool, rng: Rng, *, phase: int) -> tuple[Draw, Array]:
    """Also returns the places along K. Some rows of either side are zero at each, since 0 × ∞ is NaN."""
    full, sparse = (pool.rhs, pool.lhs) if pool.rhs.symmetric else (pool.lhs, pool.rhs)
    places = pool.ends_first(rng)[:_PLACES]
    values, others = np.ones(full.shape), np.zeros(sparse.shape)
    for side, array in ((full, values), (sparse, others)):
        phases = np.add.outer(np.arange(side.rows), np.arange(len(places))) + phase
        choices = [1.0, 2.0, -1.0, -2.0] if side.element.signed else [1.0, 2.0]
        small = rng.choice(choices, (*side.shape[:2], len(places)))
        array[:, :, places] = np.where(phases % _ZERO_EVERY == _ZERO_EVERY - 1, 0, small)
    return Draw.of(full, full.mirrored(values), others), places
