"""Single products that fill the accumulator, with the bits shared between their factors."""

from collections.abc import Iterator

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Rng
from runner.oracle.patterns.budget import widths
from runner.oracle.patterns.recipes import Recipe, Term, bit_fields, draw_recipes, exponent_span, wide_and_thin
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool

_SPARE_RESULT_BITS = 2  # What is left of a product still fits the result when alpha is 3.


@off_the_diagonal
def full_products(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Shows a multiplier that is right whenever one factor is short, as a split or a logarithmic one is.

    Both factors are odd, and their widths add up to at most S, so the product is below 2^S units. Into a narrower
    result, further terms take its high bit fields away again. Together they are no larger than it.
    """
    unit, _ = exponent_span(pool)
    for bits in widths(pool):
        if unit + bits <= pool.contract.accumulator.max_exponent + 1:
            recipes = [_recipe(pool, rng, bits, thin_bits, unit) for thin_bits in _thin_widths(pool, bits)]
            length = max(map(len, recipes))
            copies = min(wide_and_thin(pool)[1].rows, pool.K // length)
            for number in pool.draws(ceil_div(len(recipes), copies)):
                places = pool.ends_first(rng)[: copies * length].reshape(copies, length)
                yield draw_recipes(pool, rng, recipes[number * copies :], places)


def _thin_widths(pool: Pool, bits: int) -> list[int]:
    """Half of the bits twice, and a third and two thirds of them, as far as the types have so many."""
    wide, thin = wide_and_thin(pool)
    shares = bits // 2, bits // 3, 2 * bits // 3
    half, *uneven = dict.fromkeys(min(thin.precision, max(share, bits - wide.precision, 1)) for share in shares)
    return [half, half, *uneven]


def _recipe(pool: Pool, rng: Rng, bits: int, thin_bits: int, unit: int) -> Recipe:
    contract, (wide, _) = pool.contract, wide_and_thin(pool)
    factor = int(_odd(rng, thin_bits, count=1)[0])
    digits = _odd(rng, min(wide.precision, max(bits - thin_bits, 1)), count=wide.rows)
    fields = []
    if contract.result != contract.accumulator:
        kept = 2 ** (contract.result.precision - _SPARE_RESULT_BITS)
        fields = bit_fields(digits * factor // kept * kept, exponent=unit, bits=wide.precision)[: pool.K - 1]
    return [*(Term(-field.digits, field.exponent) for field in fields), Term(digits, exponent=unit, factor=factor)]


def _odd(rng: Rng, bits: int, *, count: int) -> Array:
    return np.asarray(rng.integers(2 ** (bits - 1), 2**bits, count) | 1)
