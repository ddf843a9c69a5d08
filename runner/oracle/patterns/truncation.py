"""Exact sums that alpha takes to the places where the truncation to a narrower result has to decide.

Such a place is a count of *halves*, which are half units in the result's last place, and a nudge. An odd count
is a tie. A count is below 2^bits, where bits is the result's precision plus one.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from generators.element_types import ElementType
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng, clamp, odd_part
from runner.oracle.patterns.recipes import (
    Recipe,
    Term,
    bit_fields,
    draw_in_turns,
    draw_recipes,
    greatest_exponent,
    least_exponent,
    wide_and_thin,
)
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool

# A nudge: the least step that the accumulator can take off a value.
_UNDER, _AT, _OVER = -1, 0, 1
_PAST_THE_RANGE = 9 / 8  # Times the largest value of any type, this overflows.
_COARSER_NUDGE_BITS = 4  # For an alpha whose products round: a nudge must outweigh those roundings.


@off_the_diagonal
def truncation(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Ties in every element; the edges of the range; and sums past it, which an addend brings back.

    A sum is a whole number of steps, fewer than 2^S. Its terms are disjoint bit fields of that number, and one
    step more or less. So any subset of them is exact. A recipe that would overflow the accumulator is dropped.
    Where a sum has room for one term only, that is a digit times 3, which is no more than the number.
    """
    if _bits(pool) > pool.contract.sum_bits:
        return
    for recipe in filter(None, _ties(pool, rng)):
        yield draw_recipes(pool, rng, [recipe])
    rows = wide_and_thin(pool)[0].rows

    def a_sum_per_row(exponent: int, sums: list[tuple[int, int]]) -> Iterator[Recipe]:
        for start in range(0, len(sums), rows):
            halves, nudges = np.array(sums[start : start + rows]).T
            yield _aimed(pool, halves, nudges, exponent)

    # Interleaved, so that the first few draws touch every edge.
    rounds = itertools.zip_longest(*itertools.starmap(a_sum_per_row, _edges(pool.contract.result)))
    edges = [recipe for recipes in rounds for recipe in recipes if recipe]
    yield from draw_in_turns(pool, rng, edges)
    yield from _brought_back(pool, rng)


def _bits(pool: Pool) -> int:
    return pool.contract.result.precision + 1


def _ties(pool: Pool, rng: Rng) -> list[Recipe]:
    """Above an even value; above an odd one; and nudged toward the odd neighbour, which rounding twice would miss."""
    contract, bits, rows = pool.contract, _bits(pool), wide_and_thin(pool)[0].rows
    # A sum can reach only the multiples of alpha's odd part. A single product needs a factor besides.
    divisor = odd_part(contract.alpha).odd
    if divisor == 1 and pool.K == 1:
        divisor = 3

    def can_spell_any(nudges: int) -> bool:
        """Whether the terms, less those for nudges, have the bits for any count. With under two, no choice helps."""
        terms = pool.K - nudges
        return terms < 2 or terms * wide_and_thin(pool)[0].precision >= bits

    def ties(remainder: int, divisor: int, nudges: int = 0) -> Array:
        """Counts of full width that leave this remainder by 4. If there are such, multiples of the divisor."""
        if divisor == 1 and not can_spell_any(nudges):
            return np.full(rows, 2 ** (bits - 1) + remainder)
        step = divisor if divisor < 2**bits else 1
        counts = range(step * (step * remainder % 4), 2**bits, 4 * step)
        full = counts[math.ceil((2 ** (bits - 1) - counts.start) / counts.step) :]
        full = full or range(2 ** (bits - 1) + remainder, 2**bits, 4)
        return np.asarray(full.start + full.step * rng.integers(len(full), size=rows))

    above_even, above_odd = ties(1, divisor), ties(3, divisor)
    if (2**bits - 1) % divisor == 0 and can_spell_any(nudges=0):
        above_odd[0] = 2**bits - 1  # Carries into the next binade.
    even_rows = np.arange(rows) % 2 == 0
    # Beside a tie that it cannot reach, a sum comes closer than by a whole step.
    either = np.where(even_rows, ties(1, divisor=1, nudges=1), ties(3, divisor=1, nudges=1))
    toward_odd = np.where(even_rows, _OVER, _UNDER)
    # Near 1, unless the finest nudge or the highest bit cannot be spelled there, or the result's range is too short.
    for_nudge = least_exponent(pool) + contract.alpha_size + contract.sum_bits - bits
    exponent = min(max(-bits, for_nudge), greatest_exponent(pool) + contract.alpha_size - bits + 1)
    exponent = clamp(exponent, contract.result.min_exponent - bits + 1, contract.result.max_exponent - bits)
    return [
        _aimed(pool, above_even, np.array([_AT]), exponent),
        _aimed(pool, above_odd, np.array([_AT]), exponent),
        _aimed(pool, either, toward_odd, exponent),
    ]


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


def _brought_back(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Each addend, and then all of them, at ± the largest result, against a sum that alone would overflow.

    One whose type is wider than the result's also comes past that.
    """
    result, bits = pool.contract.result, _bits(pool)
    overflows_from = result.largest + 2.0 ** (result.max_exponent - result.precision)
    cases = [
        ((addend,), times)
        for addend in pool.addends
        for times in (1, _PAST_THE_RANGE)
        if addend.element.largest >= times * result.largest
    ]
    for addends, times in dict.fromkeys([*cases, (tuple(pool.addends), 1)]):
        size = times * overflows_from * max(sum(abs(addend.factor) for addend in addends), 1)
        if not addends or size > pool.contract.accumulator.largest:
            continue
        fraction, exponent = math.frexp(size)
        if recipe := _aimed(pool, np.array([int(fraction * 2**bits)]), np.array([_AT]), exponent - bits):
            draw = draw_recipes(pool, rng, [recipe])
            signs = np.sign(pool.contract.alpha * draw.values["lhs"] @ draw.values["rhs"].swapaxes(1, 2))
            for addend in addends:
                # One that does not vary along an axis suits the last entry of it.
                suited = signs[tuple(slice(-size, None) for size in pool.shape_of(addend))]
                draw.values[addend.name] = -suited * math.copysign(times * result.largest, addend.factor)
            yield draw


class _Sums(NamedTuple):
    """steps·2^exponent, and one step more or less."""

    steps: Array
    nudges: Array
    exponent: int


def _before_alpha(pool: Pool, halves: Array, nudges: Array, exponent: int) -> _Sums:
    """The sums that alpha takes to halves·2^exponent and a nudge, or as near as it can on the nudge's side."""
    contract = pool.contract
    spare_bits = contract.sum_bits - _bits(pool)
    odd, alpha_exponent = odd_part(contract.alpha)
    reaches_ties = odd < 2 ** _bits(pool)
    if not reaches_ties:  # Then it is taken as a fraction from 1 to 2.
        alpha_exponent += odd.bit_length() - 1
        spare_bits = max(spare_bits - _COARSER_NUDGE_BITS, 0)
    finer = clamp(exponent - alpha_exponent - least_exponent(pool), 0, spare_bits)  # Than a half, in bits.
    target, divisor = halves * 2.0**finer, math.ldexp(abs(contract.alpha), -alpha_exponent)
    if reaches_ties:  # Steps that fall short of the target are under it already.
        steps, nudges = target // divisor, np.where(target % divisor == 0, nudges, nudges != _UNDER)
    else:
        steps = np.rint(target / divisor)
    return _Sums(steps.astype(np.int64), nudges if finer else 0 * nudges, exponent - alpha_exponent - finer)


def _aimed(pool: Pool, halves: Array, nudges: Array, exponent: int) -> Recipe:
    """The terms of those sums. Where K has too few places for them all, the lowest are left out."""
    steps, nudges, step = _before_alpha(pool, halves, nudges, exponent)
    width, digit_bits = int(steps.max()).bit_length(), wide_and_thin(pool)[0].precision
    if step + width - 1 > pool.contract.accumulator.max_exponent:
        return []
    if pool.K == 1 and width <= digit_bits:  # One digit has room for the nudge too.
        return bit_fields(np.maximum(steps + nudges, 0), exponent=step, bits=digit_bits)[:1]
    terms = bit_fields(steps, exponent=step, bits=digit_bits)
    if pool.K == 1 and len(terms) > 1:  # One product is a tie only if both factors have bits.
        digits = steps >> (terms[-1].exponent - step)
        return [Term(np.minimum(digits // 3, 2**digit_bits - 1), exponent=terms[-1].exponent, factor=3)]
    if nudges.any():
        terms.append(Term(nudges, exponent=step))
    return terms[: pool.K]
