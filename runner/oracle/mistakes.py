"""Where the wrong elements of one result are, in a size that does not grow with their number."""

import numpy as np

from runner.oracle.numbers import Array

_MAP_SIZE = 32
_DARKEST = 9
_SAMPLE_SIZE = 512


class Mistakes:
    """A mask over each axis, a coarse map, and the first few places. It starts with none."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.batches, self.rows, self.columns = (np.zeros(size, bool) for size in shape)
        self.cells = np.zeros([min(size, _MAP_SIZE) for size in shape[1:]], np.int64)  # How many in each.
        self.count = 0
        self.sample: Array = np.zeros((3, 0), np.intp)  # Batches, rows and columns, from the first block that has any.

    def add(self, batch: Array, row: Array, column: Array) -> None:
        """Those of one block of the result."""
        self.batches[batch] = self.rows[row] = self.columns[column] = True
        height, width = self.cells.shape
        cells = row * height // len(self.rows) * width + column * width // len(self.columns)
        self.cells += np.bincount(cells, minlength=self.cells.size).reshape(height, width)
        if not self.count:
            self.sample = np.stack([batch[:_SAMPLE_SIZE], row[:_SAMPLE_SIZE], column[:_SAMPLE_SIZE]])
        self.count += len(batch)

    def picture(self) -> tuple[str, ...]:
        """A digit per cell: 0 if none of it is wrong, up to 9 if all is."""
        heights, widths = (
            np.bincount(np.arange(len(mask)) * cells // len(mask))
            for mask, cells in zip((self.rows, self.columns), self.cells.shape, strict=True)
        )
        digits = np.ceil(_DARKEST * self.cells / np.outer(heights, widths) / len(self.batches)).astype(int)
        return tuple("".join(map(str, line)) for line in digits.tolist())
