"""Draws for scales that are powers of two, as those of the MX formats are.

Such an operand has few bits and a short range, and its scales have no bits to add. All its range is in them.
A kernel may scale each operand, or multiply the two scales and apply that to a block's sum. Every draw here keeps
both ways in range.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import wraps

import numpy as np

from generators.sizes import ceil_div
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, Rng
from runner.oracle.patterns.window import Pattern
from runner.oracle.pool import Pool, Side

_EVERY_SCALE_BUDGETS = 4
_SPARE_BINADES = 4  # Of the result's range, for the operand's own value and for alpha.


def exponent_range(pool: Pool) -> range:
    """Of the scales that a kernel must keep. It may flush the least, which is subnormal in f32."""
    contract = pool.contract
    return range(
        max(contract.scale.min_exponent, contract.floor(contract.accumulator)), contract.ceiling(contract.scale) + 1
    )


def also_by_blocks(pattern: Pattern) -> Pattern:
    """After its own draws, the pattern gets an operand with the range of its scales, and one k for each block.

    Its terms are then as far apart as it likes, and its proof holds as it stands. It must draw no scales.
    """

    @wraps(pattern)
    def for_any_pool(pool: Pool, rng: Rng) -> Iterator[Draw]:
        yield from pattern(pool, rng)
        if not pool.contract.scale.is_exponent:
            return
        ranged = max(pool.scaled_sides, key=lambda side: side.scale_shape[2])
        sides = {side.name: _by_blocks(pool, side, ranged) for side in pool.sides}
        for draw in pattern(replace(pool, lhs=sides["lhs"], rhs=sides["rhs"]), rng):
            yield _spread_out(pool, rng, draw, ranged)

    return for_any_pool


def _by_blocks(pool: Pool, side: Side, ranged: Side) -> Side:
    element = side.element
    if side is ranged:
        least = max(exponent_range(pool).start, pool.contract.accumulator.min_exponent)
        largest = (2 - 2.0 ** (1 - element.precision)) * pool.contract.scale.largest
        element = replace(element, min_exponent=least, largest=largest)
    return replace(side, element=element, shape=(*side.shape[:2], ranged.scale_shape[2]), scale=None)


def _spread_out(pool: Pool, rng: Rng, draw: Draw, ranged: Side) -> Draw:
    """Each of the draw's steps goes to one k of its block. `ranged` has it as a value below 2, and a scale."""
    places, values = _one_k_of_each_block(pool, rng, ranged), {}
    for side in pool.sides:
        steps = draw.values[side.name]
        if side is ranged:
            values[side.scale_name] = np.ldexp(1.0, np.where(steps == 0, 0, np.frexp(steps)[1] - 1))
            steps = steps / values[side.scale_name]
        values[side.name] = np.zeros(side.shape)
        values[side.name][:, :, places] = steps
    return draw.changed(values)


def _one_k_of_each_block(pool: Pool, rng: Rng, side: Side) -> Array:
    starts = np.arange(0, pool.K, side.scale if isinstance(side.scale, int) else pool.K)
    return rng.integers(starts, np.append(starts[1:], pool.K))


def every_scale(pool: Pool, rng: Rng, side: Side, other: Side) -> Iterator[Draw]:
    """A block has a run of exponents down its rows. Each row of the other operand selects one k of one block.

    So a sum has one nonzero product, of an operand's value and powers of two. The other operand's scale, or else
    its selector, takes the middle of the run towards 1, so that a narrow result shows it too. The operands are
    the same in every draw but near the ends of the range, so only the scales tell the draws apart.
    """
    runs, places = _runs(pool, rng, side), _one_k_of_each_block(pool, rng, side)
    # Blocks that share a scale of the other operand cannot be taken towards 1 separately.
    per_draw = min(len(places), other.rows) if other.scale in (None, side.scale) else 1
    selected = rng.permutation(len(places))[:per_draw]
    operand = _nonzero_values(rng, side)
    turns = np.arange(other.rows) % per_draw
    for number in pool.draws(ceil_div(len(runs), per_draw), budgets=_EVERY_SCALE_BUDGETS):
        exponents = np.empty(side.scale_shape, int)
        chosen = runs.take(np.arange(per_draw) + number * per_draw, axis=0, mode="wrap")
        exponents[:] = chosen[0][:, None]
        exponents[:, :, selected] = chosen.T
        middles = (exponents[0].min(axis=0) + exponents[0].max(axis=0)) // 2
        draw = Draw.of(side, operand, np.zeros(other.shape)).changed({side.scale_name: np.ldexp(1.0, exponents)})
        selectors = np.ones(other.rows)
        if other.scale:
            inverses = _towards_one(pool, middles if other.scale == side.scale else middles[:1])
            draw.values[other.scale_name] = np.ones(other.scale_shape) * inverses
        elif other.element.is_float:
            limits = other.element.min_exponent, pool.contract.ceiling(other.element)
            selectors = np.ldexp(1.0, (-middles[selected[turns]]).clip(*limits))
        draw.values[other.name][:, np.arange(other.rows), places[selected[turns]]] = selectors
        yield _within_range(pool, draw, side)


def _runs(pool: Pool, rng: Rng, side: Side) -> Array:
    """Exponents for a block's rows, as many at a time as the result's range has room for. The ends come first."""
    exponents, result = exponent_range(pool), pool.contract.result
    length = max(min(side.rows, result.max_exponent - result.min_exponent - _SPARE_BINADES), 1)
    runs = [np.resize(exponents[start : start + length], side.rows) for start in range(0, len(exponents), length)]
    inner = (rng.permutation(max(len(runs) - 2, 0)) + 1).tolist()
    return np.array([runs[number] for number in dict.fromkeys(itertools.chain([len(runs) - 1, 0], inner))])


def _towards_one(pool: Pool, exponents: Array) -> Floats:
    """Scales that are normal values of the accumulator's type."""
    allowed = exponent_range(pool)
    least = max(allowed.start, pool.contract.accumulator.min_exponent)
    scales: Floats = np.ldexp(1.0, (-exponents).clip(least, allowed[-1]))
    return scales


def _nonzero_values(rng: Rng, side: Side) -> Floats:
    """From 1 to below 4."""
    bits = min(side.precision, 2)
    significands = rng.integers(2 ** (bits - 1), 2**bits, side.shape) * side.signs(rng, side.shape)
    values: Floats = np.ldexp(significands, rng.integers(2, size=side.shape) + 1 - bits)
    return values


def _within_range(pool: Pool, draw: Draw, side: Side) -> Draw:
    """A value that its scale would take past the accumulator's range becomes ±1."""
    values, scaled = draw.values[side.name], np.abs(draw.scaled(side))
    is_too_large = scaled / 2 >= 2.0 ** pool.contract.ceiling(pool.contract.accumulator)
    return draw.changed({side.name: np.where(is_too_large, np.sign(values), values)})
