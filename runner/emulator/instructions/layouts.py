"""Which lane holds which element of a matrix instruction's operands.

None comes from IREE, whose layouts are what is under test. `docs/emulation.md` says where each is from, and
which were not checked. Each function takes an element's position in a lane's vector and the lane, and gives its
row and column. B is described as A is: a row for each n, and a column for each k. Where an instruction
multiplies several blocks, they lie one below the other.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from runner.emulator.tape import Array

Place = Callable[[Array, Array], tuple[Array, Array]]


class Layout:
    """A slot is one element of one lane. They are counted lane by lane."""

    def __init__(self, *, lanes: int, elements: int, place: Place) -> None:
        lane, element = np.indices((lanes, elements))
        rows, columns = np.broadcast_arrays(*place(element, lane))
        self.lanes = lanes
        self.elements = elements
        self.shape = (int(rows.max()) + 1, int(columns.max()) + 1)
        self.cells: Array = (rows * self.shape[1] + columns).ravel()  # For each slot.
        self.slots: Array = np.unique(self.cells, return_index=True)[1]  # For each cell, the first that holds it.
        assert len(self.slots) == self.shape[0] * self.shape[1]


@cache
def mfma_operand(rows: int, k: int, halves: int = 1) -> Layout:
    """Lanes run down the rows, and each holds a run of k. gfx950's longest operands have a run in each half of k."""
    elements = rows * k // 64
    run = elements // halves
    return Layout(
        lanes=64,
        elements=elements,
        place=lambda e, lane: (lane % rows, e // run * (k // halves) + lane // rows * run + e % run),
    )


@cache
def mfma_result(size: int, blocks: int) -> Layout:
    """Lanes run along the columns, and each holds runs of four rows."""
    return Layout(
        lanes=64,
        elements=blocks * size * size // 64,
        place=lambda e, lane: (e // 4 * (256 // size) + lane // size * 4 + e % 4, lane % size),
    )


MFMA_F64_RESULT = Layout(lanes=64, elements=4, place=lambda e, lane: (4 * e + lane // 16, lane % 16))
MFMA_F64_BLOCKS_RESULT = Layout(lanes=64, elements=1, place=lambda _, lane: (lane % 16 // 4 * 4 + lane // 16, lane % 4))

# Both halves of the wave hold all of an operand.
RDNA3_OPERAND = Layout(lanes=32, elements=16, place=lambda e, lane: (lane % 16, e))
RDNA3_RESULT = Layout(lanes=32, elements=8, place=lambda e, lane: (2 * e + lane // 16, lane % 16))

RDNA4_16_BIT_OPERAND = Layout(
    lanes=32, elements=8, place=lambda e, lane: (lane % 16, e // 4 * 8 + lane // 16 * 4 + e % 4)
)
RDNA4_8_BIT_OPERAND = Layout(lanes=32, elements=8, place=lambda e, lane: (lane % 16, lane // 16 * 8 + e))
RDNA4_RESULT = Layout(lanes=32, elements=8, place=lambda e, lane: (lane // 16 * 8 + e, lane % 16))


@cache
def mma_operand(rows: int, k: int, per_register: int) -> Layout:
    """Four lanes share a row, with one register each. Further registers go eight rows down, and then along k."""
    registers_down = rows // 8

    def place(e: Array, lane: Array) -> tuple[Array, Array]:
        along, down = np.divmod(e // per_register, registers_down)
        return lane // 4 + 8 * down, (4 * along + lane % 4) * per_register + e % per_register

    return Layout(lanes=32, elements=rows * k // 32, place=place)


MMA_RESULT = Layout(lanes=32, elements=4, place=lambda e, lane: (lane // 4 + e // 2 * 8, lane % 4 * 2 + e % 2))
