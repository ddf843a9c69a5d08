"""Addends, scales and zero points, with all their bits and range. In a sum's budget they get little of either."""

from collections.abc import Iterator

import numpy as np

from generators.element_types import ElementType
from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Floats, Rng, ceil_log2, lowest, round_to
from runner.oracle.operations import Addend
from runner.oracle.patterns.exponents import every_scale
from runner.oracle.pool import Pool, Side
from runner.oracle.zero_points import any_zero_points, centred

_DIFFERENCE_DRAWS = 4


def side_inputs(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """One input at a time is the result's only nonzero term, so nothing is added to it and rounded."""
    for addend in pool.addends:
        yield from _lone_addends(pool, rng, addend)
    for side, other in pool.both_ways():
        if side.zero_point:
            yield from _every_difference(pool, rng, side, other)
        if side.scale and pool.contract.scale.is_exponent:
            yield from every_scale(pool, rng, side, other)
        elif side.scale:
            yield _full_scales(pool, rng, side, other)
            yield from _extreme_scales(pool, rng, side, other)
            yield from _unlike_blocks(pool, rng, side, other)


def _full(rng: Rng, shape: tuple[int, ...], bits: int) -> Floats:
    """Values of either sign, from 1 to 2, that need exactly this many bits."""
    significands = rng.integers(2 ** (bits - 1), 2**bits, shape) | 1
    values: Floats = np.ldexp(significands * rng.choice([-1.0, 1.0], shape), 1 - bits)
    return values


def _edges_and_others(pool: Pool, rng: Rng, element: ElementType, *, bits: int, top: int, count: int) -> Floats:
    """At least `count` values of up to `bits` bits: the edges of the range up to binade `top`, and then any."""
    least, least_normal = 2.0 ** pool.contract.floor(element), 2.0**element.min_exponent
    largest = min(element.largest, (2 - 2.0 ** (1 - bits)) * 2.0**top)
    edges = [largest, least, 0.0, -largest, -max(0.75 * least_normal, least)]
    exponents = rng.integers(pool.contract.floor(element), top + 1, max(count - len(edges), 0))
    others = np.ldexp(_full(rng, exponents.shape, bits), exponents)
    return np.concatenate([edges, others.clip(-largest, largest)])


def _lone_addends(pool: Pool, rng: Rng, addend: Addend) -> Iterator[Draw]:
    """Beside operands that are zero: values near 1 with every bit, and then from all over the result's range."""
    shape, bits = pool.shape_of(addend), min(addend.element.precision, pool.contract.sum_bits)
    zeros = Draw({side.name: np.zeros(side.shape) for side in pool.sides})
    near_one = _full(rng, shape, bits)
    result = pool.contract.result
    anywhere = _edges_and_others(pool, rng, result, bits=bits, top=result.max_exponent, count=near_one.size)
    rounds = [
        np.roll(anywhere, -number * near_one.size) for number in pool.draws(ceil_div(len(anywhere), near_one.size))
    ]
    for values in (near_one, *(each[: near_one.size][::-1].reshape(shape) for each in rounds)):
        yield zeros.changed({addend.name: round_to(values, addend.element, np.trunc)})


def scales_alone(pool: Pool, rng: Rng, side: Side, other: Side, *, scales: Floats, selectors: Floats) -> Draw:
    """The operand is all ones, and each row of the other selects one k of it. So a sum is a scale times a selector."""
    draw = Draw.of(side, np.ones(side.shape), selecting(pool, rng, other, selectors))
    return draw.changed({side.scale_name: np.broadcast_to(scales, side.scale_shape)})


def selecting(pool: Pool, rng: Rng, side: Side, selectors: Floats) -> Floats:
    """An operand with one of the selectors in each row, and zeros at every other k."""
    rows = np.arange(side.rows)
    places = rows if side.symmetric else pool.ends_first(rng).take(rows, mode="wrap")
    values = np.zeros(side.shape)
    values[:, rows, places] = selectors.take(rows, axis=-1, mode="wrap")
    return values


def _every_difference(pool: Pool, rng: Rng, side: Side, other: Side) -> Iterator[Draw]:
    """Values and zero points from all of their type. A sum is one difference, which the accumulator holds.

    At each end of the range, the difference needs one bit more than the type has. Last, every stored value is 0.
    """
    least, most = lowest(side.stored), int(side.stored.largest)
    ends = [(most, least), (least, most)]
    for values, zero_points in (
        *(
            (rng.integers(least, most + 1, side.shape), any_zero_points(rng, side))
            for _ in pool.draws(_DIFFERENCE_DRAWS)
        ),
        *((np.full(side.shape, value), np.full(side.zero_point_shape, zero_point)) for value, zero_point in ends),
        (np.zeros(side.shape), np.full(side.zero_point_shape, most)),
    ):
        draw = Draw.of(side, side.mirrored(values.astype(np.float64)), selecting(pool, rng, other, np.ones(1)))
        yield centred(draw, side, zero_points.astype(np.float64))


def scale_type(pool: Pool) -> ElementType:
    """That of a scaled operand. A kernel may scale before it rounds to TF32."""
    contract = pool.contract
    rounded = [operand for operand in (contract.lhs, contract.rhs) if operand.is_rounded_on_use]
    return min([contract.dequantized, *rounded], key=lambda element: element.precision)


def _full_scales(pool: Pool, rng: Rng, side: Side, other: Side) -> Draw:
    """A result that is too narrow for the scale would hide its being rounded early. Selecting with 3 bares that.

    The scale then leaves two of the S bits free, so the product is still exact.
    """
    contract = pool.contract
    selector = 1 if contract.result.holds(contract.dequantized) else 3
    bits = min(scale_type(pool).precision, contract.sum_bits - ceil_log2(selector))
    return scales_alone(
        pool, rng, side, other, scales=_full(rng, side.scale_shape, bits), selectors=np.array([selector])
    )


def _extreme_scales(pool: Pool, rng: Rng, side: Side, other: Side) -> Iterator[Draw]:
    """Zero, subnormal and the largest, but not infinite: right kernels differ on inf × 0.

    The selectors are powers of two: 1, and the other operand's extremes, which bring a scale back into range.
    """
    element, count = scale_type(pool), side.scale_shape[0] * side.rows
    bits, top = min(element.precision, pool.contract.sum_bits), pool.contract.ceiling(element)
    values = _edges_and_others(pool, rng, element, bits=bits, top=top, count=count)
    values = round_to(values, element, np.trunc)
    selectors = np.ldexp(1.0, [0, pool.contract.ceiling(other.element), other.element.min_exponent])
    scale_rounds = ceil_div(len(values), count)
    for number in pool.draws(scale_rounds * ceil_div(len(selectors), other.rows)):
        of_rows = np.roll(values, -number * count)[:count][::-1].reshape(-1, side.rows, 1)
        turned = np.roll(selectors, -(number // scale_rounds) * other.rows)
        yield scales_alone(pool, rng, side, other, scales=of_rows, selectors=turned)


def _unlike_blocks(pool: Pool, rng: Rng, side: Side, other: Side) -> Iterator[Draw]:
    """Along a row, the extremes take turns with scales near 1. No block says anything of the next."""
    _, rows, blocks = side.scale_shape
    if blocks > 1:
        element = scale_type(pool)
        bits, top = min(element.precision, pool.contract.sum_bits), pool.contract.ceiling(element)
        edges = round_to(_edges_and_others(pool, rng, element, bits=bits, top=top, count=0), element, np.trunc)
        cycle = np.stack([edges, _full(rng, edges.shape, bits)], axis=1).ravel()
        for number in pool.draws(ceil_div(len(cycle), rows)):
            scales = cycle.take(np.add.outer(np.arange(rows) + number * rows, np.arange(blocks)), mode="wrap")
            yield scales_alone(pool, rng, side, other, scales=scales, selectors=np.ones(1))
