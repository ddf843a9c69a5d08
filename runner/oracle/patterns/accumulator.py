"""Sums that need every bit of the accumulator on the way, and few at the end."""

from collections.abc import Iterator

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Rng
from runner.oracle.patterns.recipes import Term, draw_recipes, greatest_exponent, least_exponent, wide_and_thin
from runner.oracle.pool import Pool

_TERMS = 3
_PLACEMENTS = 4  # Along K, since a kernel that adds the two large terms first loses nothing.


def accumulator(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """`big + small − big`, where `big + small` takes every bit of the accumulator and no more.

    In units of 2^small, the small term is 1 or 3, and the big one is 2^(S−1), or less if the operands'
    ranges are too short for that. So no partial sum passes 2^(S−1) + 3 units, which is within 2^S. The
    unit is a normal value of the accumulator's and the result's types, and twice the big term is finite.
    """
    if pool.K < _TERMS or pool.has_symmetric_side:
        return
    wide, thin = wide_and_thin(pool)
    if not wide.element.signed:
        wide, thin = thin, wide
    contract = pool.contract
    lowest = max(least_exponent(pool), contract.result.min_exponent, contract.accumulator.min_exponent)
    greatest_product = greatest_exponent(wide.element, 1) + greatest_exponent(thin.element, 1)
    highest = min(greatest_product, contract.accumulator.max_exponent - 1)
    small = max(lowest, min(0, highest - contract.sum_bits + 1))
    big = min(small + contract.sum_bits - 1, highest)
    one = np.ones(1)
    recipe = [Term(one, exponent=big), Term(rng.choice([1, 3], wide.rows), exponent=small), Term(-one, exponent=big)]
    if wide.element.signed and big > small + 1:
        copies = min(thin.rows, pool.K // _TERMS)
        for _ in pool.draws(ceil_div(_PLACEMENTS, copies)):
            yield draw_recipes(pool, rng, wide, thin, [recipe], copies=copies)
