"""Sums at, just under and just over the result type's rounding boundaries, and at the edges of its range."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from generators.element_types import ElementType
from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng, odd_part
from runner.oracle.patterns.recipes import Recipe, Term, draw_recipes, least_exponent, wide_and_thin
from runner.oracle.pool import Pool, Side

# A nudge: the least step that the accumulator can take off a value.
_UNDER, _AT, _OVER = -1, 0, 1


class _Recipes(NamedTuple):
    everywhere: list[Recipe]  # Each gets a draw of its own, so that every element meets it.
    edges: list[Recipe]  # These share draws.


def result_range(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Into a narrower result, the sums are exact and the truncation rounds. Otherwise a single add does.

    `_truncation_recipes` and `_addition_recipes` have the two proofs.
    """
    wide, thin = wide_and_thin(pool)
    if pool.contract.result != pool.contract.accumulator:
        everywhere, edges = _truncation_recipes(pool, rng, wide, thin)
    else:
        everywhere, edges = _addition_recipes(pool, rng, wide, thin)
    for recipe in everywhere:
        yield draw_recipes(pool, rng, wide, thin, [recipe])
    if edges:
        per_draw = min(thin.rows, pool.K // max(map(len, edges)))
        for number in pool.draws(ceil_div(len(edges), per_draw)):
            yield draw_recipes(pool, rng, wide, thin, edges[number * per_draw :][:per_draw])


def _truncation_recipes(pool: Pool, rng: Rng, wide: Side, thin: Side) -> _Recipes:
    """Each sum is a count of *halves*, which are half units in the result's last place, and a nudge.

    An odd count is a tie. A count is below 2^bits, where bits is the result's precision plus one, and
    its terms are disjoint bit fields of it. The nudge is at most half of a half, and no finer than 2^(bits−S)
    of one. So any subset of the terms adds up to a whole number of nudges, fewer than 2^S, and is exact.
    A recipe that would overflow the accumulator is dropped. Where a sum has room for one term only, that is
    a digit times 3, which is no more than the count.
    """
    contract, result = pool.contract, pool.contract.result
    bits = result.precision + 1
    if bits > contract.sum_bits:
        return _Recipes(everywhere=[], edges=[])

    # Ties that are multiples of 3: 12q + 9 halves lie above an even value, and 12q + 3 above an odd one.
    twelves = 12 * rng.integers(2 ** (bits - 1) // 12, max(2**bits // 12, 1), wide.rows)
    above_even, above_odd = twelves + 9, twelves + 3
    above_odd[0] = 2**bits - 1  # Carries into the next binade.
    # The third recipe nudges each tie toward its odd neighbour, which rounding twice would miss.
    even_rows = np.arange(wide.rows) % 2 == 0
    ties, toward_odd = np.where(even_rows, above_even, above_odd), np.where(even_rows, _OVER, _UNDER)
    # Near 1, unless the finest nudge cannot be spelled there or the result's range is too short.
    middle = min(max(-bits, least_exponent(pool) + contract.sum_bits - bits), result.max_exponent - bits)
    everywhere = [
        _in_halves(pool, wide, thin, halves=above_even, nudges=np.array([_AT]), exponent=middle),
        _in_halves(pool, wide, thin, halves=above_odd, nudges=np.array([_AT]), exponent=middle),
        _in_halves(pool, wide, thin, halves=ties, nudges=toward_odd, exponent=middle),
    ]

    def a_sum_per_row(exponent: int, sums: list[tuple[int, int]]) -> Iterator[Recipe]:
        for start in range(0, len(sums), wide.rows):
            halves, nudges = np.array(sums[start : start + wide.rows]).T
            yield _in_halves(pool, wide, thin, halves=halves, nudges=nudges, exponent=exponent)

    # Interleaved, so that the first few draws touch every edge.
    rounds = itertools.zip_longest(*itertools.starmap(a_sum_per_row, _edges(result)))
    return _Recipes(
        everywhere=[recipe for recipe in everywhere if recipe],
        edges=[recipe for recipes in rounds for recipe in recipes if recipe],
    )


def _edges(result: ElementType) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """For each edge of the range, the exponent of a half, and sums as (halves, nudge), the most telling first."""
    top_half = result.max_exponent - result.precision
    largest = int(result.largest / 2.0**top_half)
    tie_past_largest, tie_below_largest = largest + 1, largest - 1
    around_overflow = [
        (tie_past_largest, _OVER),
        (tie_past_largest, _AT),
        (tie_past_largest, _UNDER),
        (largest, _AT),
        (largest, _OVER),
        (tie_below_largest, _AT),
    ]
    yield top_half, around_overflow

    bottom_half = result.tiniest_exponent - 1
    zero, tiniest, least_normal = 0, 2, 2**result.precision
    tie_above_zero, tie_above_tiniest, tie_above_twice_tiniest = zero + 1, tiniest + 1, 2 * tiniest + 1
    largest_subnormal, tie_below_normal, tie_above_normal = least_normal - 2, least_normal - 1, least_normal + 1
    around_underflow = [
        (tie_above_tiniest, _AT),
        (tie_above_zero, _OVER),
        (tie_above_zero, _AT),
        (tie_below_normal, _AT),
        (tiniest, _AT),
        (tie_above_zero, _UNDER),
        (tie_above_tiniest, _UNDER),
        (tie_above_twice_tiniest, _AT),
        (tie_above_twice_tiniest, _OVER),
        (zero, _OVER),
        (tie_below_normal, _UNDER),
        (largest_subnormal, _AT),
        (least_normal, _AT),
        (tie_above_normal, _AT),
        (tie_above_normal, _OVER),
    ]
    yield bottom_half, around_underflow

    times_eight = top_half + 3
    yield times_eight, [(largest, _AT)]

    eighth_of_tiniest = result.tiniest_exponent - 3
    rounds_to_zero, rounds_to_tiniest = 3, 6
    yield eighth_of_tiniest, [(rounds_to_zero, _AT), (rounds_to_tiniest, _AT)]


def _in_halves(pool: Pool, wide: Side, thin: Side, *, halves: Array, nudges: Array, exponent: int) -> Recipe:
    """Terms that add up to halves·2^exponent and a nudge, once alpha's leading bit has multiplied them.

    Where K has too few places for them all, the lowest are left out.
    """
    contract = pool.contract
    bits, digit_bits = contract.result.precision + 1, wide.element.precision
    alpha = odd_part(contract.alpha)
    exponent -= alpha.exponent + alpha.odd.bit_length() - 1
    if exponent + bits - 1 > contract.accumulator.max_exponent:
        return []
    places = 1 if thin.symmetric else pool.K
    shifts = range(0, bits, digit_bits)[::-1]
    if places == 1 and len(shifts) > 1:  # One product is a tie only if both factors have bits.
        return [Term(np.minimum(halves // 3, 2**digit_bits - 1), exponent=exponent, factor=3)]
    terms = [Term((halves >> shift) % 2**digit_bits, exponent=exponent + shift) for shift in shifts]
    nudge_exponent = max(exponent + bits - contract.sum_bits, least_exponent(pool))
    if nudge_exponent < exponent:
        terms.append(Term(nudges, exponent=nudge_exponent))
    return terms[:places]


def _addition_recipes(pool: Pool, rng: Rng, wide: Side, thin: Side) -> _Recipes:
    """The result has the accumulator's type, so only an add can round. Each sum has at most two terms.

    Each term is a value of the accumulator's type, and adding zeros to it is exact. So in any order there
    is one add of two nonzeros, with one rounding, and a wider accumulator rounds the same sum once at
    the end. The lone product that overflows does so in any kernel. Where adds need not round to nearest,
    only the single terms that are in range are drawn.
    """
    contract, result = pool.contract, pool.contract.result
    digit_bits = wide.element.precision
    all_ones = 2**digit_bits - 1
    full_digits = rng.integers(2 ** (digit_bits - 1), 2**digit_bits, wide.rows)
    tiny = Term(np.array([1, 3, all_ones, 2]), exponent=contract.floor(result))  # Multiples of the least value.
    huge = Term(np.array([all_ones]), exponent=result.max_exponent + 1 - digit_bits)
    edges: list[Recipe] = [[tiny], [huge]]
    if not contract.adds_round_to_nearest:
        return _Recipes(everywhere=[], edges=edges)
    has_two_places = pool.K > 1 and not thin.symmetric
    if contract.alpha == 1 and not pool.scaled_sides:  # A wider sum would scale back into range.
        overflow = [huge, huge] if has_two_places else [huge._replace(factor=3)]
        edges.append(overflow)
    if not has_two_places:
        return _Recipes(everywhere=[], edges=edges)
    # The small term counts quarters of a unit in the large one's last place.
    quarter = max(-result.precision, least_exponent(pool), result.min_exponent)
    large = Term(full_digits, exponent=quarter + 2 + result.precision - digit_bits)
    under_tie, tie, over_tie, next_tie = 1, 2, 3, 6
    smalls = [Term(np.resize(pair, wide.rows), exponent=quarter) for pair in ([tie, over_tie], [next_tie, under_tie])]
    return _Recipes(everywhere=[[large, small] for small in smalls], edges=edges)
