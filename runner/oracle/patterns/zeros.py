"""Zeros in bulk, for kernels that skip a tile, a block of K or a pair when they find it empty."""

from collections.abc import Iterator

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats
from runner.oracle.pool import Side


def with_zeros(draw: Draw, side: Side) -> Iterator[Draw]:
    """Of one operand, a little is left on both sides of a long run of zeros; then only the last k; then nothing.

    The first keeps every other k, in the last half of the rows and batches. Its values are negative, so the greatest
    of any block is 0. The draw's budget must be for products that all have one sign. Then it holds for fewer of
    them, and with any signs.
    """
    values = draw.values[side.name]
    batch, rows, steps = side.shape
    k = np.arange(steps)

    def keeping(source: Floats, kept_steps: Array, *, first_batch: int = 0, first_row: int = 0) -> Draw:
        kept_rows = kept_steps if side.symmetric else np.arange(rows) >= first_row
        kept = np.where(np.outer(kept_rows, kept_steps), source, 0.0)
        kept[:first_batch] = 0
        return draw.changed({side.name: kept})

    negative = -np.abs(values) if side.element.signed else values
    around_a_gap = ((4 * k < steps) & (k % 2 == steps % 2)) | (k == steps - 2)
    yield keeping(negative, around_a_gap, first_batch=batch // 2, first_row=rows // 2)
    yield keeping(values, k == steps - 1)
    yield draw.changed({side.name: np.zeros(side.shape)})
