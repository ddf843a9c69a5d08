"""Sums spelled out term by term, to land on a chosen value.

A recipe is a few terms, each a digit times a power of two. The wide side holds the digits, one set
per row. A row of the thin side holds the powers of one recipe, and zeros at every other k. So each
result is the sum of one recipe's terms, all with their signs kept or all flipped, and each product is
a term exactly.

A term that the operand types cannot spell as normal values is left out. The proofs bound every subset
of a recipe's terms, so they hold without it. No side may be symmetric: see `window.py`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng, clamp, odd_part
from runner.oracle.pool import Pool, Side


class Term(NamedTuple):
    """digit·factor·2^exponent."""

    digits: Array  # Repeated along the rows of the wide side, from the last.
    exponent: int
    factor: int = 1  # Goes into the thin side, with the power.


Recipe = Sequence[Term]


class _Spelled(NamedTuple):
    digits: Array  # For the wide side: (rows, terms).
    powers: Array  # For a row of the thin side: (terms,).


def wide_and_thin(pool: Pool) -> tuple[Side, Side]:
    """Digits go to the side that can vary them most, or that has most bits if a sum has room for one term only."""

    def merit(side: Side) -> tuple[int, ...]:
        return side.element.signed, side.precision if pool.K == 1 else 0, side.element.is_float, side.rows

    return max(pool.both_ways(), key=lambda way: merit(way[0]))


def least_exponent(pool: Pool) -> int:
    """Of the least term: a product of normal values that the accumulator keeps."""
    least_product = pool.lhs.element.min_exponent + pool.rhs.element.min_exponent
    return max(least_product, pool.contract.floor(pool.contract.accumulator))


def greatest_exponent(pool: Pool) -> int:
    """Of the greatest product of two powers of two."""
    return sum(pool.contract.ceiling(side.element) for side in pool.sides)


def _highest_shift(pool: Pool, side: Side, digit: int) -> int:
    """The greatest exponent at which a side holds `digit`."""
    exponent = pool.contract.ceiling(side.element) + 1 - max(digit, 1).bit_length()
    return exponent - 1 if digit * 2.0**exponent > side.element.largest else exponent


def exponent_span(pool: Pool) -> tuple[int, int]:
    """The exponents of the lowest and the highest bit of a sum that fills the accumulator, or the operands' ranges.

    The lowest is a normal value of the accumulator's type, and twice the highest is finite. Where there is a
    choice, the same holds with alpha, and the lowest is near 1 in the result.
    """
    contract, accumulator = pool.contract, pool.contract.accumulator
    growth = max(contract.alpha_size, 0)
    lowest = max(least_exponent(pool), contract.result.min_exponent - growth, accumulator.min_exponent)
    highest = min(greatest_exponent(pool), accumulator.max_exponent - 1 - growth)
    low = max(lowest, min(-contract.alpha_size, highest - contract.sum_bits + 1))
    return low, min(low + contract.sum_bits - 1, highest)


def bit_fields(counts: Array, *, exponent: int, bits: int) -> list[Term]:
    """Terms that add up to counts·2^exponent, for counts that are not negative. The highest comes first."""
    terms, rest = [], counts.astype(np.int64)
    while all_bits := int(np.bitwise_or.reduce(rest)):
        shift = max(all_bits.bit_length() - bits, odd_part(all_bits).exponent)
        terms.append(Term(rest >> shift, exponent=exponent + shift))
        rest = rest % 2**shift
    return terms


def draw_in_turns(pool: Pool, rng: Rng, recipes: Sequence[Recipe]) -> Iterator[Draw]:
    """As many recipes in each draw as the thin side has room for. For both signs, each needs two of its rows."""
    if recipes:
        wide, thin = wide_and_thin(pool)
        per_draw = min(thin.rows, pool.K // max(map(len, recipes)))
        for number in pool.draws(ceil_div(len(recipes), per_draw)):
            chosen = recipes[number * per_draw :][:per_draw]
            yield (draw := draw_recipes(pool, rng, chosen))
            if wide.element.signed and (thin.rows < 2 * len(chosen) or not thin.element.signed):
                yield draw.changed({wide.name: -draw.values[wide.name]})


def draw_recipes(pool: Pool, rng: Rng, recipes: Sequence[Recipe], places: Array | None = None) -> Draw:
    """`places` has a row of k for each copy of a recipe, and the recipes take those rows in turn.

    By default each recipe has one copy. The rows of the thin side take the copies in turn, and change their
    sign with each round.
    """
    wide, thin = wide_and_thin(pool)
    if places is None:
        places = pool.ends_first(rng)[: len(recipes) * max(map(len, recipes))].reshape(len(recipes), -1)
    places = np.sort(places, axis=1)
    spellings = [_spell(pool, wide, thin, recipe, places.shape[1]) for recipe in recipes[: len(places)]]
    copies = np.arange(len(places)) % len(recipes)
    digits = np.ones(wide.shape)
    for number, spelled in enumerate(spellings):
        digits[:, :, places[number :: len(recipes)]] = spelled.digits[:, None]
    digits *= wide.signs(rng, (*wide.shape[:2], 1))
    # Counted from the far corner, where tails live: the first recipe and digit are the most telling.
    rounds, turns = np.divmod(np.arange(thin.rows)[::-1], len(places))
    powers = np.array([spelled.powers for spelled in spellings])
    selectors = np.zeros(thin.shape)
    signs = 1 - 2 * (rounds % 2) * thin.element.signed
    selectors[:, np.arange(thin.rows)[:, None], places[turns]] = powers[copies[turns]] * signs[:, None]
    return Draw.of(wide, digits, selectors)


def _spell(pool: Pool, wide: Side, thin: Side, recipe: Recipe, length: int) -> _Spelled:
    """Split each term's exponent between the two operands, as evenly as their ranges allow.

    A negative digit of an unsigned type is left out, like any term that the types cannot spell.
    """
    digits, powers = np.zeros((wide.rows, length)), np.zeros(length)
    last_row_first, least = np.arange(wide.rows - 1, -1, -1), least_exponent(pool)
    for slot, term in enumerate(recipe):
        values = term.digits if wide.element.signed else np.maximum(term.digits, 0)
        largest = max(map(abs, values.tolist()))
        low = max(wide.element.min_exponent, term.exponent - _highest_shift(pool, thin, term.factor))
        high = min(_highest_shift(pool, wide, int(largest)), term.exponent - thin.element.min_exponent)
        if low <= high and term.exponent >= least:
            exponent = clamp(term.exponent // 2, low, high)
            digits[:, slot] = values.take(last_row_first, mode="wrap") * 2.0**exponent
            powers[slot] = term.factor * 2.0 ** (term.exponent - exponent)
    return _Spelled(digits=digits, powers=powers)
