"""Lets a pattern that needs two free operands run on a problem with a symmetric one.

A block that lies off the diagonal is free: its mirror image takes no place of its own. With K cut in two,
the block has the rows of one half and the k of the other. The other operand is zero at the k of the mirror
image, so the block's rows have the pattern's sums, and the others have no products. Then the halves swap.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Rng
from runner.oracle.pool import Pool, Side

Pattern = Callable[[Pool, Rng], Iterator[Draw]]


def off_the_diagonal(pattern: Pattern) -> Pattern:
    """The pattern must draw no scales."""

    @wraps(pattern)
    def for_any_pool(pool: Pool, rng: Rng) -> Iterator[Draw]:
        if not pool.has_symmetric_side:
            yield from pattern(pool, rng)
            return
        first, second = range(pool.K // 2), range(pool.K // 2, pool.K)
        for rows, steps in ((first, second), (second, first)):
            block = replace(pool, lhs=_cut(pool.lhs, rows, steps), rhs=_cut(pool.rhs, rows, steps))
            for draw in pattern(block, rng):
                yield _embedded(pool, draw, slice(rows.start, rows.stop), slice(steps.start, steps.stop))

    return for_any_pool


def _cut(side: Side, rows: range, steps: range) -> Side:
    return replace(side, shape=(side.shape[0], len(rows) if side.symmetric else side.rows, len(steps)), triangle=None)


def _embedded(pool: Pool, draw: Draw, rows: slice, steps: slice) -> Draw:
    values = {side.name: np.zeros(side.shape) for side in pool.sides}
    for side in pool.sides:
        block = draw.values[side.name]
        if side.symmetric:
            values[side.name][:, rows, steps], values[side.name][:, steps, rows] = block, block.swapaxes(1, 2)
        else:
            values[side.name][:, :, steps] = block
    axis, place = ("M", np.s_[:, rows, :]) if pool.lhs.symmetric else ("N", np.s_[:, :, rows])
    for addend in (addend for addend in pool.addends if addend.name in draw.values):
        values[addend.name] = np.zeros(pool.shape_of(addend))
        values[addend.name][place if axis in addend.axes else ...] = draw.values[addend.name]
    return Draw(values)
