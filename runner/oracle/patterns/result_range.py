"""Sums at, just under and just over the result type's rounding boundaries, and at the edges of its range."""

from collections.abc import Iterator

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Rng
from runner.oracle.patterns.recipes import Recipe, Term, draw_in_turns, draw_recipes, least_exponent, wide_and_thin
from runner.oracle.patterns.truncation import truncation
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool


@off_the_diagonal
def result_range(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Into a narrower result, the sums are exact and the truncation rounds. Otherwise a single add does.

    `truncation` and `_addition` have the two proofs.
    """
    is_narrower = pool.contract.result != pool.contract.accumulator
    return truncation(pool, rng) if is_narrower else _addition(pool, rng)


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
    yield from draw_in_turns(pool, rng, edges, both_signs=True)
