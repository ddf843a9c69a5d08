"""Integers that fill the accumulator yet add exactly.

One side is *wide*: nonzero throughout, with as many bits as fit. The other is *thin*: `terms` nonzeros
per row, with the bits that remain. So a sum has `terms` nonzero products, and `BitBudget` chooses sizes
for which that many cannot outgrow the accumulator. `Room` extends the proof to scales, alpha and
addends. Each pattern runs both ways round, and in each room.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, Rng, normal_values
from runner.oracle.patterns.budget import BitBudget, Room, leading_bits
from runner.oracle.patterns.full_products import full_products
from runner.oracle.patterns.zeros import with_zeros
from runner.oracle.pool import Pool, Side

_DENSE_PRODUCT_BITS = 2  # What `dense` leaves for each product, however deep K is.
_LONE_ADDEND_BITS = 6  # The size of addends when there are no products to match.
_ADDENDS_BELOW_SUMS = 2  # Otherwise they are this many bits smaller than the largest likely sum.
_ALWAYS_WHOLE_BITS = 11  # `selection` takes no bit from an operand that has no more than these.
_FEW_DRAWS = 4
_FEWEST_RESULTS = 8  # A smaller matrix is drawn again, or a fault could pass by luck.
_LARGEST_STEP = 3  # Up from the base of a row that is nearly constant.


class _Sums(NamedTuple):
    """What the sums of a draw are made of."""

    room: Room
    wide: Side
    thin: Side
    terms: int
    cancel: bool = False


def dense(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Every product nonzero, or as many as the accumulator has room for. Shows indexing and tails.

    Exact because the budget is for all `terms` products having one sign. With no products, the result is
    the addends alone. Each side is then drawn again with zeros in bulk.
    """
    rooms = Room.each(pool)
    if not pool.has_products:
        for wide, thin in pool.both_ways():
            draw = Draw.of(wide, wide.mirrored(wide.signs(rng, wide.shape)), np.ones(thin.shape))
            yield _with_addends(pool, rng, draw, rooms[0], sum_unit=0, bits=_LONE_ADDEND_BITS)
        return
    for room, (wide, thin) in itertools.product(rooms, pool.both_ways()):
        terms = min(pool.K, 2 ** max(room.bits - _DENSE_PRODUCT_BITS, 1))
        for draw in _covering(pool, rng, _Sums(room, wide, thin, terms), pool.ends_first(rng)):
            yield draw
        if room is rooms[0]:
            yield from with_zeros(draw, wide)
    if pool.epilogue.saturates_at < math.inf:  # Those sums stay below that point, and some must pass it.
        yield from dense(replace(pool, epilogue=pool.epilogue._replace(activations=[])), rng)


def cancelling(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Large products that cancel in pairs, leaving a small result.

    A lost product or a rounded partial sum then shows however narrow the result type is.

    A thin row holds each of its values once with each sign, and a wide row has one sign throughout. So
    just half of the products have each sign, and the budget for `terms / 2` keeps the sum exact.
    """
    ways = [(wide, thin) for wide, thin in pool.both_ways() if thin.element.signed]
    for room in Room.each(pool):
        terms = min(pool.K, 2 ** max(room.bits - 1, 1)) // 2 * 2
        if not terms:
            return
        # Of an odd K, one k has no partner. No element may lose the same one in every draw.
        unpaired: list[tuple[int | None, tuple[Side, Side]]] = [(None, way) for way in ways]
        if terms == pool.K - 1:
            pairing = zip if len(ways) == 2 and not pool.has_symmetric_side else itertools.product
            unpaired = list(pairing((0, pool.K // 2), ways))
        for k, (wide, thin) in unpaired:
            order = pool.ends_first(rng)
            yield from _covering(pool, rng, _Sums(room, wide, thin, terms, cancel=True), order[order != k])


def selection(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Few products per sum, so that an operand can use all its bits. Shows operands that lose some.

    First with the fewest terms and every bit; then with enough terms to reach every k, for as long
    as more than half of the bits remain. Into a narrower result, pairs cancel to bare the low bits.

    Exact as `dense` is, or as `cancelling` is: only the number of terms differs, and the budget follows it.
    Last come products whose factors share the bits.
    """
    contract = pool.contract
    for room, (wide, thin) in itertools.product(Room.each(pool), pool.both_ways()):
        cancel = contract.result != contract.accumulator and thin.element.signed and pool.K > 1
        fewest = 2 if cancel else 1  # Every number of terms is a multiple of this.
        precision = wide.precision
        bits_to_keep = precision if precision <= _ALWAYS_WHOLE_BITS else precision // 2 + 1
        affordable = fewest * 2 ** max(room.bits - bits_to_keep, 0)
        to_reach_every_k = ceil_div(pool.K, thin.rows * fewest) * fewest
        terms = min(to_reach_every_k, affordable, pool.K // fewest * fewest)
        keeps_all_bits = terms * 2**precision <= fewest * 2**room.bits
        if not keeps_all_bits and to_reach_every_k <= fewest * len(pool.draws(_FEW_DRAWS)):
            terms = fewest  # A few draws with the fewest terms reach every k, and with every bit.
        if terms > fewest and not keeps_all_bits:
            yield _draw(pool, rng, _Sums(room, wide, thin, fewest, cancel), pool.ends_first(rng))
        yield from _covering(pool, rng, _Sums(room, wide, thin, terms, cancel), pool.ends_first(rng))
    yield from full_products(pool, rng)


def _covering(pool: Pool, rng: Rng, sums: _Sums, order: Array) -> Iterator[Draw]:
    """Draw until every k of `order` has counted in some row, or the pool allows no more draws."""
    reach = sums.terms * sums.thin.rows
    results = pool.lhs.rows * pool.rhs.rows
    needed = max(ceil_div(len(order), reach), ceil_div(_FEWEST_RESULTS, results))
    for number in pool.draws(needed, budgets=sums.room.budgets):
        start = number * reach % len(order)
        yield _draw(pool, rng, sums, np.concatenate([order[start:], order[:start]]))


def _draw(pool: Pool, rng: Rng, sums: _Sums, order: Array) -> Draw:
    room, wide, thin, terms, cancel = sums
    budget = BitBudget.of(pool, room, wide, thin, terms=terms // 2 if cancel else terms, cancel=cancel)
    thin_values = _thin(rng, thin, terms=terms, largest=budget.thin, cancel=cancel, order=order)
    if cancel:
        wide_values = _nearly_constant(rng, wide, terms=terms, largest=budget.wide)
        if wide.element.signed and not pool.has_symmetric_side:
            # The products stay as they are, but reading the wrong k now flips one.
            flips = wide.signs(rng, (pool.K,))
            wide_values *= flips
            thin_values *= flips
    else:
        wide_values = _magnitudes(rng, wide.shape, largest=budget.wide, full=terms < pool.K or terms == 1)
        wide_values *= wide.signs(rng, wide.shape)
    draw = Draw.of(wide, wide.mirrored(wide_values), thin_values)
    for side, exponent in ((wide, budget.wide_exponent), (thin, budget.thin_exponent)):
        if side.scale:  # The scales carry the exponent, since the operand may be an integer.
            exponents = exponent + rng.integers(room.scale_spread + 1, size=side.scale_shape)
            signs = 1.0 if cancel else rng.choice([-1.0, 1.0], side.scale_shape)
            draw.values[side.scale_name] = np.ldexp(signs, exponents)
        elif exponent:
            draw.values[side.name] = draw.values[side.name] * 2.0**exponent
    sum_unit = budget.wide_exponent + budget.thin_exponent
    return _with_addends(pool, rng, draw, room, sum_unit=sum_unit, bits=budget.result_bits - _ADDENDS_BELOW_SUMS)


def _magnitudes(rng: Rng, shape: tuple[int, ...], *, largest: int, full: bool) -> Floats:
    """Integers from 1 to `largest`, which is odd. A full one is odd, and more than half of `largest`."""
    if largest == 1:
        return np.ones(shape)
    values = rng.integers(largest // 2 + 1 if full else 1, largest + 1, shape)
    return (values | 1 if full else values).astype(np.float64)


def _nearly_constant(rng: Rng, side: Side, *, terms: int, largest: int) -> Floats:
    """A sign and a large base per row, and a small step up at about two of any `terms` places.

    No value passes `largest`. The rows of a symmetric side share one base and sign, which mirroring keeps.
    """
    batch, rows, k = side.shape
    step = min(_LARGEST_STEP, max(1, largest // 4)) if largest > 1 else 0
    row_shape = (batch, 1 if side.symmetric else rows, 1)
    values = np.empty(side.shape)
    values[:] = base = rng.integers(max(2 * step, (largest + 1) // 2), largest - step + 1, row_shape)
    places = rng.integers(k, size=(batch, rows, 2 * k // terms))
    np.put_along_axis(values, places, base + rng.integers(min(step, 1), step + 1, places.shape), axis=2)
    return values * side.signs(rng, row_shape)


def _thin(rng: Rng, side: Side, *, terms: int, largest: int, cancel: bool, order: Array) -> Floats:
    """`terms` nonzeros in each row. Rows take their places from `order` in turn, the last row first."""
    batch, rows, k = side.shape
    count = batch if side.symmetric else batch * rows
    if cancel:
        half = _magnitudes(rng, (count, terms // 2), largest=largest, full=True) * side.signs(rng, (count, 1))
        nonzeros = np.concatenate([half, -half], axis=1)
    else:
        nonzeros = _magnitudes(rng, (count, terms), largest=largest, full=terms == 1)
        nonzeros *= side.signs(rng, nonzeros.shape)
    if terms == k and not cancel:
        values = nonzeros
    else:
        places = order.take(np.arange(count * terms).reshape(count, terms)[::-1] % len(order))
        if cancel:  # In every other row all products of one sign come first, so that the sum peaks.
            places[::2].sort(axis=1)
        values = np.zeros((count, k))
        np.put_along_axis(values, places, nonzeros, axis=1)
    if side.symmetric:  # Constant antidiagonals are symmetric, and give each row the same values.
        return values[:, np.add.outer(np.arange(k), np.arange(k)) % k]
    return values.reshape(side.shape)


def _with_addends(pool: Pool, rng: Rng, draw: Draw, room: Room, *, sum_unit: int, bits: int) -> Draw:
    """Add addends of about `bits` bits to a draw whose sums are whole multiples of 2^sum_unit.

    Times its factor, each is a whole number of the units of alpha times a sum, within `room.addend_bits`.
    Rounding it to its own type keeps both.
    """
    if not room.addend_bits:
        return draw
    alpha = leading_bits(pool, pool.contract.alpha)
    for addend in pool.addends:
        factor, shape = leading_bits(pool, addend.factor), pool.shape_of(addend)
        size = min(bits + alpha.cost, room.addend_bits) - factor.cost
        values = _magnitudes(rng, shape, largest=2 ** max(size, 1) - 1, full=False) * rng.choice([-1.0, 1.0], shape)
        exponent = sum_unit + alpha.exponent - factor.exponent
        draw.values[addend.name] = normal_values(np.ldexp(values, exponent), addend.element)
    return draw
