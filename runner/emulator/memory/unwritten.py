"""Reads of memory that nothing has written.

Such a read is harmless if its value is thrown away, and kernels do that. So these bytes are only numbered, in
the order in which they are read. The call is then repeated with other values in them, and if its results
change, `program.py` searches for the first byte that changes them.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from runner.emulator.memory.storage import FRESH_BYTE
from runner.emulator.tape import Array, Operand, Tape
from runner.results.failure import Hazard


class Filling(NamedTuple):
    """The first so many unwritten bytes that a call reads have this value."""

    byte: int = FRESH_BYTE
    length: int = 0


class UnwrittenReads:
    def __init__(self, tape: Tape, filling: Filling) -> None:
        self.count = 0  # Of bytes.
        self.last_filled: Hazard | None = None  # The read of the last byte that the filling covers.
        self._tape = tape
        self._filled_length = filling.length
        self._filling = tape.input(np.array(filling))

    def filled(self, loaded: Operand, positions: Array, describe: Callable[[int], Hazard]) -> Operand:
        """`positions` are those of the unwritten bytes in what was loaded. `describe` is given one of them."""
        first = self.count
        self.count += len(positions)
        if first < self._filled_length <= self.count:
            self.last_filled = describe(int(positions[self._filled_length - 1 - first]))
        return self._tape.apply(partial(_fill, first), loaded, positions, self._filling)


def _fill(first: int, loaded: Array, positions: Array, filling: Array) -> Array:
    byte, length = filling
    if length <= first:
        return loaded
    filled = loaded.copy()
    filled.view(np.uint8)[positions[: length - first]] = byte
    return filled
