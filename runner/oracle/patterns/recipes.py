"""Sums spelled out term by term, to land on a chosen value.

A recipe is a few terms, each a digit times a power of two. The wide side holds the digits, one set
per row. A row of the thin side holds the powers of one recipe, and zeros at every other k. So each
result is the sum of one recipe's terms, all with their signs kept or all flipped, and each product is
a term exactly.

A term that the operand types cannot spell as normal values is left out. The proofs bound every subset
of a recipe's terms, so they hold without it.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from generators.element_types import ElementType
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng, clamp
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
    """Digits go to the side that can vary them most. A symmetric side is thin, and can only be a diagonal."""
    return max(pool.both_ways(), key=lambda way: (not way[0].symmetric, way[0].element.is_float, way[0].rows))


def least_exponent(pool: Pool) -> int:
    """Of the least term: a product of normal values that the accumulator keeps."""
    least_product = pool.lhs.element.min_exponent + pool.rhs.element.min_exponent
    return max(least_product, pool.contract.floor(pool.contract.accumulator))


def greatest_exponent(element: ElementType, digit: int) -> int:
    """The greatest at which `element` holds `digit`."""
    exponent = element.max_exponent + 1 - max(digit, 1).bit_length()
    return exponent - 1 if digit * 2.0**exponent > element.largest else exponent


def draw_recipes(pool: Pool, rng: Rng, wide: Side, thin: Side, recipes: Sequence[Recipe], *, copies: int = 1) -> Draw:
    """Rows of the thin side take the recipes in turn. Each copy of each has places of its own along K."""
    length = max(map(len, recipes))
    spellings = itertools.cycle([_spell(pool, wide, thin, recipe, length) for recipe in recipes])
    order = pool.ends_first(rng)
    if thin.symmetric:  # Its recipes have one term, which goes on the diagonal.
        places, turns = np.arange(pool.K)[:, None], np.arange(thin.rows)
    else:
        count = len(recipes) * copies
        places = np.sort(order[: count * length].reshape(count, length), axis=1)
        # Counted from the far corner, where tails live: the first recipe and digit are the most telling.
        turns = np.arange(thin.rows)[::-1] % count
    digits, powers = np.ones(wide.shape), np.zeros(places.shape)
    for number, spelled in enumerate(itertools.islice(spellings, len(places))):
        digits[:, :, places[number]] = spelled.digits
        powers[number] = spelled.powers
    selectors = np.zeros(thin.shape)
    selectors[:, np.arange(thin.rows)[:, None], places[turns]] = powers[turns]
    digits *= wide.signs(rng, (*wide.shape[:2], 1))
    return Draw.of(wide, digits, selectors * thin.signs(rng, (*thin.shape[:2], 1)))


def _spell(pool: Pool, wide: Side, thin: Side, recipe: Recipe, length: int) -> _Spelled:
    """Split each term's exponent between the two operands, as evenly as their ranges allow.

    A negative digit of an unsigned type is left out, like any term that the types cannot spell.
    """
    digits, powers = np.zeros((wide.rows, length)), np.zeros(length)
    last_row_first, least = np.arange(wide.rows)[::-1], least_exponent(pool)
    for slot, term in enumerate(recipe):
        values = term.digits if wide.element.signed else np.maximum(term.digits, 0)
        largest = int(np.abs(values).max())
        low = max(wide.element.min_exponent, term.exponent - greatest_exponent(thin.element, term.factor))
        high = min(greatest_exponent(wide.element, largest), term.exponent - thin.element.min_exponent)
        if low <= high and term.exponent >= least:
            exponent = clamp(term.exponent // 2, low, high)
            digits[:, slot] = values.take(last_row_first, mode="wrap") * 2.0**exponent
            powers[slot] = term.factor * 2.0 ** (term.exponent - exponent)
    return _Spelled(digits=digits, powers=powers)
