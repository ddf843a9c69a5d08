"""Sums that need every bit of the accumulator on the way, and few at the end."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng
from runner.oracle.patterns.budget import widths
from runner.oracle.patterns.exponents import also_by_blocks
from runner.oracle.patterns.recipes import Term, draw_recipes, exponent_span, wide_and_thin
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool

_TERMS = 3
_F4_BITS = 4
_SHORTEST_BLOCK = 16
_FEWEST_PLACEMENTS = 4  # Along K, since a kernel that adds the two large terms first loses nothing.
_MOST_PLACEMENTS = 16  # In one draw.


def accumulator(pool: Pool, rng: Rng) -> Iterator[Draw]:
    yield from _three_terms(pool, rng)
    yield from _piled_up(pool, rng)


@off_the_diagonal
def _piled_up(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """f4 has too little range for one product to be big. So its big term is a run of the largest products.

    The small one is the least product, and lies in the first block of that run. A run has no more products than
    keep it within 2^S of those. First it is alone, and may fill K. Then as many at the end of K cancel it.
    """
    if not any(side.element.is_float and side.element.bits == _F4_BITS for side in pool.sides):
        return
    signed, other = pool.sides if pool.lhs.element.signed else pool.sides[::-1]
    least = {side.name: 2.0 ** pool.contract.floor(side.element) for side in pool.sides}
    units = math.prod(side.element.largest / least[side.name] for side in pool.sides)
    for runs in (1, 2):
        run = int(min((pool.K - 1) // runs, (2**pool.contract.sum_bits - 1) / units))
        if run < 2:
            return
        signs = np.zeros(pool.K)
        signs[pool.K - run * (runs - 1) :], signs[: run + 1] = -1, 1
        values = np.ones(signed.shape) * signs * signed.element.largest
        others = np.ones(other.shape) * np.abs(signs) * other.element.largest
        small_k = rng.integers(min(run, _SHORTEST_BLOCK))
        values[:, :, small_k], others[:, :, small_k] = least[signed.name], least[other.name]
        yield Draw.of(signed, values, others)


@also_by_blocks
@off_the_diagonal
def _three_terms(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """`big + small − big`, where `big + small` takes every bit of the accumulator and no more.

    In units of 2^small, the small term is 1 or 3, and the big one is 2^(S−1), or less if the operands'
    ranges are too short for that. So no partial sum passes 2^(S−1) + 3 units, which is within 2^S.
    `exponent_span` keeps the unit and twice the big term in range.

    Sums may be narrow only within a block of k, or within a lane that takes every 2^j-th k. So the small term is
    next to a big one in every sum, and then at each such distance in some. The other big one is far from both.
    """
    wide, thin = wide_and_thin(pool)
    if pool.K < _TERMS or not wide.element.signed:
        return
    small, highest = exponent_span(pool)
    copies = min(thin.rows, pool.K // _TERMS, _MOST_PLACEMENTS)
    strides = [2**j for j in range((pool.K // 2 - 2).bit_length() - 1, 0, -1)] or [1]
    stride_draws = pool.draws(ceil_div(max(len(strides), _FEWEST_PLACEMENTS), copies))
    layouts = [[1], *(np.roll(strides, -number * copies).tolist() for number in stride_draws)]
    one = np.ones(1)
    for big in dict.fromkeys(min(small + bits - 1, highest) for bits in widths(pool)):
        if big > small + 1:
            recipe = [Term(one, big), Term(rng.choice([1, 3], wide.rows), small), Term(-one, big)]
            for distances in layouts:
                yield draw_recipes(pool, rng, [recipe], _triples(pool, rng, distances, copies))


def _triples(pool: Pool, rng: Rng, distances: Sequence[int], count: int) -> Array:
    """Up to `count` sets of three k that share none. Two are the next distance apart, in one aligned block."""
    triples: list[list[int]] = []
    taken: set[int] = set()
    for k in pool.ends_first(rng)[: 4 * count].tolist():
        far = (k + pool.K // 2) % pool.K
        if far % 2 == k % 2:  # Then it is in no lane with k.
            far ^= 1
        triple = {k, k ^ distances[len(triples) % len(distances)], far}
        if len(triple) == _TERMS and max(triple) < pool.K and taken.isdisjoint(triple):
            triples.append(list(triple))
            taken |= triple
        if len(triples) == count:
            break
    return np.array(triples or [list(range(_TERMS))])
