"""Addends and scales, with all their bits. In a sum's budget they get only a few."""

from collections.abc import Iterator

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Floats, Rng, ceil_log2, odd_part, round_to
from runner.oracle.operations import Addend
from runner.oracle.pool import Pool, Side

_FEWEST_EXACT_BITS = 4  # If its factor leaves an addend fewer, it takes all of its own and the product may round.


def side_inputs(pool: Pool, rng: Rng) -> Iterator[Draw]:
    """One input at a time is the result's only nonzero term, so nothing is added to it and rounded."""
    for addend in pool.addends:
        yield _lone_addend(pool, rng, addend)
    for side, other in pool.both_ways():
        if side.scale:
            yield _lone_scale(pool, rng, side, other)


def _full(rng: Rng, shape: tuple[int, ...], bits: int) -> Floats:
    """Values from 1 to 2 that need exactly this many bits."""
    return np.ldexp((rng.integers(2 ** (bits - 1), 2**bits, shape) | 1).astype(np.float64), 1 - bits)


def _lone_addend(pool: Pool, rng: Rng, addend: Addend) -> Draw:
    """Values from all over the result's range, beside operands that are zero.

    A value leaves as many of the S bits free as the odd part of its factor takes, and has an exponent at
    which their product is a normal, finite value of the accumulator's type. So that product is exact.
    A factor of too many bits, such as 0.1, leaves no such room. The draw then says so, and gets a bound.
    """
    contract, accumulator = pool.contract, pool.contract.accumulator
    shape, factor = pool.shape_of(addend), odd_part(addend.factor)
    draw = Draw({side.name: np.zeros(side.shape) for side in pool.sides}, exact_epilogue=True)
    factor_size = factor.exponent + factor.odd.bit_length()  # abs(factor) < 2^factor_size
    low = max(contract.floor(contract.result), accumulator.min_exponent - factor_size + 1)
    high = min(contract.result.max_exponent, accumulator.max_exponent - factor_size) - 1
    if low > high:
        draw.values[addend.name] = np.zeros(shape)
        return draw
    spare_bits = contract.sum_bits - ceil_log2(factor.odd)
    draw.exact_epilogue = spare_bits >= _FEWEST_EXACT_BITS
    bits = min(addend.element.precision, spare_bits) if draw.exact_epilogue else addend.element.precision
    values = _full(rng, shape, bits) * rng.choice([-1.0, 1.0], shape)
    exponents = rng.integers(low, high + 1, shape)
    exponents.flat[1:3] = low, high
    draw.values[addend.name] = round_to(np.ldexp(values, exponents), addend.element, np.trunc)
    return draw


def _lone_scale(pool: Pool, rng: Rng, side: Side, other: Side) -> Draw:
    """The operand is all ones, and each row of the other selects one k of it. So a sum is one scale.

    A result that is too narrow for the scale would hide its being rounded early. Selecting with 3 bares
    that. The scale then leaves two of the S bits free, so the product is still exact.
    """
    contract = pool.contract
    selector = 1 if contract.result.holds(contract.dequantized) else 3
    bits = min(contract.dequantized.precision, contract.sum_bits - ceil_log2(selector))
    for operand in (contract.lhs, contract.rhs):
        if operand.is_rounded_on_use:  # A kernel may scale before it rounds.
            bits = min(bits, operand.precision)
    rows = np.arange(other.rows)
    places = rows if other.symmetric else pool.ends_first(rng).take(rows, mode="wrap")
    selectors = np.zeros(other.shape)
    selectors[:, rows, places] = selector
    draw = Draw.of(side, np.ones(side.shape), selectors)
    draw.values[side.scale_name] = _full(rng, side.scale_shape, bits)
    return draw
