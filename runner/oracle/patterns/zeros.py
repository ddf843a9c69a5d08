"""Zeros in bulk, for kernels that skip a tile, a block of K or a pair when they find it empty."""

from collections.abc import Iterator

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats
from runner.oracle.pool import Side


def with_zeros(draw: Draw, side: Side) -> Iterator[Draw]:
    """Of one operand only the last k is left; then a little before a long run of zeros; then nothing.

    The second has every other k of the first half, in the last half of the rows. Its values are negative, so the
    greatest of any block is 0. The draw's budget must be for products that all have one sign. Then it holds for
    fewer of them, and with any signs.
    """
    values = draw.values[side.name]
    _, rows, steps = side.shape
    k = np.arange(steps)

    def keeping(source: Floats, kept_steps: Array, first_row: int) -> Draw:
        kept_rows = kept_steps if side.symmetric else np.arange(rows) >= first_row
        return draw.changed({side.name: np.where(np.outer(kept_rows, kept_steps), source, 0.0)})

    yield keeping(values, k == steps - 1, first_row=0)
    negative = -np.abs(values) if side.element.signed else values
    yield keeping(negative, (2 * k < steps) & (k % 2 == steps % 2), first_row=rows // 2)
    yield draw.changed({side.name: np.zeros(side.shape)})
