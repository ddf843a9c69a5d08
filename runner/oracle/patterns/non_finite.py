"""NaNs and infinities."""

import itertools
from collections.abc import Iterator

import numpy as np

from generators.element_types import ElementType
from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, Rng, clamp
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool, Side

_PLACES = 4  # Along K.
_PAIRS = 12  # Of one of the three specials and one of the places.
_ZERO_EVERY = 3  # At each place, every third row is zero.
_FEWEST_LANES, _MOST_LANES = 16, 64  # That a lattice meets. Both are powers of two.
_STEPS_PER_LANE = 8  # A lattice has a place for every so many k, within those limits.
_LATTICE_BUDGETS = 16  # A row holds one special, so few rows need many draws.


def non_finite(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """A special value in every other row of A and column of B, then in the remaining ones.

    Its clean neighbours show a leak through padding. Then come specials all along K, and in the scales and addends.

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
    if pool.contract.keeps_non_finite:
        yield from _along_k(pool, rng)
    yield from _in_scales(pool, rng)
    yield from _in_addends(pool, rng)


def _in_scales(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """A NaN in one block of every other row, and then of the rest. Last, scales of 0, which do not hide a NaN."""
    for side in pool.scaled_sides:
        draw, _ = _finite_draw(pool, rng, phase=0)
        for parity in range(min(2, side.rows)):
            scales, rows = np.ones(side.scale_shape), np.arange(parity, side.rows, 2)[::-1]
            scales[:, rows, -1 - np.arange(len(rows)) % side.scale_shape[2]] = np.nan
            yield draw.changed({side.scale_name: scales})
        if pool.contract.scale.is_exponent:
            yield _nan_scale_on_ones(pool, side)
        for with_nan in (each for each in pool.sides if each.element.has_nan):
            values = draw.values[with_nan.name].copy()
            values[:, -1, -1] = np.nan
            yield draw.changed({with_nan.name: values, side.scale_name: np.zeros(side.scale_shape)})


def _nan_scale_on_ones(pool: Pool, side: Side) -> Draw:
    """E8M0's NaN has the bits of an f32's infinity. Beside a zero, or both signs, that would give NaN too."""
    scales = np.ones(side.scale_shape)
    scales[:, :, -1] = np.nan
    return Draw.of(pool.lhs, np.ones(pool.lhs.shape), np.ones(pool.rhs.shape)).changed({side.scale_name: scales})


def _in_addends(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Each value of one addend at a time is each special in turn, and 0. Its neighbours are the others."""
    for addend in pool.addends:
        draw, _ = _finite_draw(pool, rng, phase=0)
        cycle, turns = np.append(_specials(addend.element), 0), np.indices(pool.shape_of(addend)).sum(axis=0)
        for number in range(len(cycle)):
            yield draw.changed({addend.name: cycle.take(turns + number, mode="wrap")})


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


@off_the_diagonal
def _along_k(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """One special in every row of one side, which is otherwise 0. So it alone decides each sum.

    A NaN meets zeros, which a kernel may not skip however many there are. So does an infinity, and then the one
    of the other sign meets ±1.
    """
    wanted = min(pool.K, clamp(pool.K // _STEPS_PER_LANE, _FEWEST_LANES, _MOST_LANES))
    for side, other in pool.both_ways():
        draws = len(pool.draws(ceil_div(wanted, side.rows), budgets=_LATTICE_BUDGETS))
        rows, lattice = np.arange(side.rows), _lattice(pool.K, draws * side.rows).reshape(draws, side.rows)
        zeros, ones = np.zeros(other.shape), np.ones(other.shape) * other.signs(rng, (other.rows, 1))
        for places in lattice:
            signs = side.signs(rng, side.shape[:2])
            for special, others in zip(_specials(side.element), (zeros, zeros, ones), strict=False):
                values = np.zeros(side.shape)
                values[:, rows, places[::-1]] = special * signs
                yield Draw.of(side, values, others)


def _lattice(steps: int, count: int) -> Array:
    """So many k, from the last to about the first. Each lies in the lane before that of the one before."""
    backward: Array = (steps - 1 - np.arange(count)) % steps
    if count >= steps:
        return backward
    lanes = 2 ** (min(count, max(steps // _STEPS_PER_LANE, _FEWEST_LANES)).bit_length() - 1)
    evenly = np.linspace(steps - 1, 0, count).astype(int)
    places = evenly - (evenly - backward) % lanes
    places[places < 0] += lanes
    return np.asarray(places)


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
