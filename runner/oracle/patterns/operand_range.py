"""Operands from the whole range of their type."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Floats, Rng, clamp
from runner.oracle.patterns.side_inputs import side_inputs
from runner.oracle.patterns.window import off_the_diagonal
from runner.oracle.pool import Pool, Side

_SAMPLED_BINADES = 24  # Of a type that has too many values to try them all.
_SPARE_RESULT_BITS = 2  # What a count of subnormal products leaves free.
_SPARE_SUM_BITS = 3


def operand_range(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Every binade of each operand; subnormals in every sum; and addends and scales with all their bits.

    In the first and the last of these, a result has one nonzero term. In the second, it is a small count
    of equal terms. Each has its proof.
    """
    yield from _binades(pool, rng)
    yield from _subnormals(pool, rng)
    yield from side_inputs(pool, rng)


def _binades(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """One power of two per row selects a column of values, all of one binade, and scales it towards 1.

    A sum has one nonzero product, of an operand and a power of two. That has no more bits than the
    operand, and lies between it and the binade of 1. The accumulator holds the operand, so it holds the product,
    unless it may flush: a value whose product would be subnormal there is replaced by zero.
    """
    least_product = 2.0 ** pool.contract.floor(pool.contract.accumulator)
    for wide, thin in pool.both_ways():
        per_draw = min(pool.K, thin.rows)
        if wide.element.bits <= 8:
            columns = _every_value(rng, wide)
        else:
            columns = _sampled_values(pool, rng, wide, max(per_draw, _SAMPLED_BINADES))
        for number in pool.draws(ceil_div(len(columns), per_draw)):
            chosen = columns.take(np.arange(per_draw) + number * per_draw, axis=0, mode="wrap")
            places = np.arange(per_draw)[::-1] if thin.symmetric else pool.ends_first(rng)[:per_draw]
            exponents = 1 - np.frexp(np.abs(chosen).max(axis=1))[1]
            if wide.symmetric:  # Mirroring mixes the binades, and then only a selector of 1 suits them all.
                exponents[:] = 0
            powers = np.ldexp(1.0, exponents.clip(thin.element.min_exponent, pool.contract.ceiling(thin.element)))
            survives = np.abs(chosen) * powers[:, None] >= least_product
            values = np.ones(wide.shape)
            values[:, :, places] = np.where(survives, chosen, np.copysign(0, chosen)).T
            turns = places if thin.symmetric else np.arange(thin.rows) % per_draw
            selectors = np.zeros(thin.shape)
            signs = thin.signs(rng, thin.shape[:2])
            selectors[:, np.arange(thin.rows), places[turns]] = powers[turns] * signs
            yield Draw.of(wide, wide.mirrored(values), selectors)


@off_the_diagonal
def _subnormals(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Subnormals in every sum, so that a flush shows even if only one tile or the tail of K has it.

    A and B take turns along K to hold their least value, and the other holds a power of two that
    makes every product 2^unit. At most 2^count_bits steps of K have a product, so every partial sum is a
    count of units that the accumulator has the bits for, and the unit is one that it must keep.

    The result has the bits for the count too. If its least value can be the unit, every result is
    subnormal. If the sums are below its range, they all round to 0 and this draw shows nothing.
    """
    contract = pool.contract
    accumulator, result = contract.accumulator, contract.result
    ways = [
        (side, other) for side, other in pool.both_ways() if contract.floor(side.element) < side.element.min_exponent
    ]
    if not ways:
        return
    alpha_binade = math.frexp(contract.alpha)[1] - 1

    def subnormal(side: Side) -> int:
        """The exponent of its least value that a small alpha leaves in the accumulator's range."""
        survives = contract.floor(accumulator) - alpha_binade
        return clamp(survives, side.element.tiniest_exponent, side.element.min_exponent - 1)

    count_bits = min(result.precision - _SPARE_RESULT_BITS, contract.sum_bits - _SPARE_SUM_BITS)
    ranges = [(subnormal(side), other.element) for side, other in ways]
    unit = min(
        -count_bits // 2 - max(contract.alpha_size, 0),
        *(tiniest + contract.ceiling(other) for tiniest, other in ranges),
    )
    least = max(tiniest + other.min_exponent for tiniest, other in ranges)
    if unit < max(least, accumulator.min_exponent):
        return
    # Matrix units align subnormal addends in ways of their own, so their sums stay normal.
    least_sum = contract.floor(accumulator) if contract.adds_round_to_nearest else accumulator.min_exponent
    tiniest_result = result.tiniest_exponent - alpha_binade
    if not contract.may_flush(result) and max(least, least_sum) <= tiniest_result:
        unit = min(unit, tiniest_result)
    places = np.sort(pool.ends_first(rng)[: 2**count_bits])[::-1]
    values = {side.name: np.zeros(side.shape) for side in pool.sides}
    for turn, (side, other) in enumerate(ways):
        tiniest, own = subnormal(side), places[turn :: len(ways)]
        values[side.name][:, :, own] = 2.0**tiniest
        values[other.name][:, :, own] = 2.0 ** (unit - tiniest)
    yield Draw(values)


def _edges_first(rng: Rng, binades: range, side: Side) -> list[int]:
    """The first binade goes to the last k. In `_subnormals` that k is A's, so here B has its least there."""
    ends = (binades[-1], binades[0]) if side.is_lhs else (binades[0], binades[-1])
    largest_subnormal, least_normal = side.element.min_exponent - 1, side.element.min_exponent
    edges = (*ends, largest_subnormal, least_normal)
    others = (rng.permutation(len(binades)) + binades.start).tolist()
    return list(dict.fromkeys([*(edge for edge in edges if edge in binades), *others]))


def _every_value(rng: Rng, side: Side) -> Floats:
    """Columns that hold every finite bit pattern between them, the extremes first."""
    element = side.element
    values = np.arange(2**element.bits, dtype=np.uint8).view(element.dtype).astype(np.float64)
    values = values[np.isfinite(values)]
    values = values[np.argsort(-np.abs(values), kind="stable")]
    exponents = np.where(values == 0, element.tiniest_exponent, np.frexp(values)[1] - 1)
    binades = _edges_first(rng, range(element.tiniest_exponent, exponents.max() + 1), side)
    chunks = (
        [np.resize(members[start:], side.rows) for start in range(0, len(members), side.rows)]
        for members in (values[exponents == binade] for binade in binades)
    )
    interleaved = itertools.chain.from_iterable(itertools.zip_longest(*chunks))
    return np.array([column for column in interleaved if column is not None])


def _sampled_values(pool: Pool, rng: Rng, side: Side, count: int) -> Floats:
    """A column per binade, with random significands and, at one end, the largest."""
    element = side.element
    all_binades = range(pool.contract.floor(element), pool.contract.ceiling(element) + 1)
    binades = np.array(_edges_first(rng, all_binades, side)[:count])[:, None]
    units = np.maximum(binades + 1 - side.precision, element.tiniest_exponent)
    least = 2 ** (binades - units)
    significands = least + (rng.integers(2**element.precision, size=(len(binades), side.rows)) & (least - 1))
    significands[::2, -1:] = 2 * least[::2] - 1
    values: Floats = np.ldexp(significands * side.signs(rng, significands.shape), units)
    return values
