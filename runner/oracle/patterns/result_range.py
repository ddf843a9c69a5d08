"""Sums at, just under and just over the result type's rounding boundaries, and at the edges of its range."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Rng
from runner.oracle.patterns.exponents import also_by_blocks
from runner.oracle.patterns.recipes import Recipe, Term, draw_in_turns, draw_recipes, least_exponent, wide_and_thin
from runner.oracle.patterns.side_inputs import scale_type, scales_alone
from runner.oracle.patterns.truncation import truncation
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool


@also_by_blocks
def result_range(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Into a narrower result, the sums are exact and the truncation rounds. Otherwise a single add does.

    `truncation` and `_addition` have the two proofs.
    """
    contract = pool.contract
    if contract.result == contract.accumulator:
        yield from _addition(pool, rng)
        return
    yield from truncation(pool, rng)
    has_wide_scales = (
        not contract.scale.is_exponent and max(side.element.bits for side in pool.sides) < contract.scale.bits
    )
    if pool.scaled_sides and has_wide_scales:
        yield from _in_scales(pool, rng)


def _in_scales(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Operands that are narrower than their scales can spell few sums. So a scale stands in for one, with K = 1."""
    side, other = next(way for way in pool.both_ways() if way[0].scale)
    element = scale_type(pool)
    as_operand = replace(side, element=element, precision=min(element.precision, pool.contract.sum_bits))
    one_step = {each.name: replace(each, shape=(*each.shape[:2], 1), triangle=None) for each in (as_operand, other)}
    for draw in truncation(replace(pool, lhs=one_step["lhs"], rhs=one_step["rhs"]), rng):
        scales, selectors = draw.values[side.name], draw.values[other.name][:, :, 0]
        yield draw.changed(scales_alone(pool, rng, side, other, scales=scales, selectors=selectors).values)


@off_the_diagonal
def _addition(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """The result has the accumulator's type, so only an add can round. Each sum has at most two terms.

    Each term is a value of the accumulator's type, and adding zeros to it is exact. So in any order there
    is one add of two nonzeros, with one rounding, and a wider accumulator rounds the same sum once at
    the end. The lone product that overflows does so in any kernel. Where adds need not round to nearest,
    only the single terms that are in range are drawn.
    """
    contract, result = pool.contract, pool.contract.result
    wide, _ = wide_and_thin(pool)
    all_ones = 2**wide.precision - 1
    # Multiples of the least product that a small alpha leaves in range.
    tiniest = max(contract.floor(result) - min(contract.alpha_size, 0), least_exponent(pool))
    tiny = Term(np.array([all_ones // 16 | 1, 1, all_ones, 2]), exponent=tiniest)
    huge = Term(np.array([all_ones]), exponent=result.max_exponent + 1 - wide.precision)
    edges: list[Recipe] = [[tiny], [huge]]
    # With a small alpha, a wider sum would come back into range.
    if contract.adds_round_to_nearest and abs(contract.alpha) >= 1:
        edges.append([huge, huge] if pool.K > 1 else [huge._replace(factor=3)])
    if contract.adds_round_to_nearest and pool.K > 1:
        # The small term counts quarters of a unit in the large one's last place.
        quarter = max(-result.precision, least_exponent(pool), result.min_exponent)
        full_digits = rng.integers(2 ** (wide.precision - 1), 2**wide.precision, wide.rows)
        large = Term(full_digits, exponent=quarter + 2 + result.precision - wide.precision)
        under_tie, tie, over_tie, next_tie = 1, 2, 3, 6
        for pair in ([tie, over_tie], [next_tie, under_tie]):
            yield draw_recipes(pool, rng, [[large, Term(np.array(pair), exponent=quarter)]])
    yield from draw_in_turns(pool, rng, edges)
