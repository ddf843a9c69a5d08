"""What a register holds, for all the lanes that run together.

Numbers are arrays of the shape (elements, workgroups, threads). Along either of the last two axes the length
is 1 where all have the same value.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.memory.storage import MemoryObject
from runner.emulator.tape import Array, Operand, Tape, Traced, array_of

Element = tuple[Operand, int]  # Which row of which array.


class Shuffled:
    """A vector whose elements still lie in other vectors.

    Most of a kernel's instructions only move elements about. Those change this list alone, and the elements are
    copied together once, when something computes with them.
    """

    __slots__ = ("_gathered", "elements")

    def __init__(self, elements: list[Element]) -> None:
        self.elements = elements
        self._gathered: Operand | None = None

    def gathered(self, tape: Tape) -> Operand:
        if self._gathered is None:
            self._gathered = _gather(tape, self.elements)
        return self._gathered


class BufferRange(NamedTuple):
    """What an AMD buffer resource covers."""

    base: Array  # Its first byte in the object. A pointer's offsets count from there.
    size: Array


@dataclass(frozen=True, eq=False)
class Pointer:
    """It knows what it points into, so an access is checked against that object and not against all memory."""

    target: MemoryObject | None  # None if it is undefined.
    offsets: Array  # In bytes, as int64.
    buffer: BufferRange | None = None


Numbers = Operand | Shuffled
Value = Numbers | Pointer | tuple["Value", ...]

NO_OFFSET = np.zeros((1, 1, 1), np.int64)
_NUMBERS = (np.ndarray, Traced, Shuffled)


def elements_of(numbers: Numbers) -> list[Element]:
    if isinstance(numbers, Shuffled):
        return numbers.elements
    return [(numbers, row) for row in range(len(array_of(numbers)))]


def element_of(numbers: Numbers, row: int) -> Element:
    return numbers.elements[row] if isinstance(numbers, Shuffled) else (numbers, row)


def gathered(tape: Tape, numbers: Numbers) -> Operand:
    return numbers.gathered(tape) if isinstance(numbers, Shuffled) else numbers


def _gather(tape: Tape, elements: list[Element]) -> Operand:
    first, first_row = elements[0]
    if all(source is first for source, _ in elements):
        rows = [row for _, row in elements]
        if rows != list(range(first_row, first_row + len(rows))):
            return tape.apply(partial(_rows, np.array(rows)), first)
        if len(rows) == len(array_of(first)):
            return first
        return tape.apply(partial(_rows, slice(first_row, first_row + len(rows))), first)
    sources: list[Operand] = []
    runs: list[slice] = []
    for source, row in elements:
        if sources and source is sources[-1] and row == runs[-1].stop:
            runs[-1] = slice(runs[-1].start, row + 1)
        else:
            sources.append(source)
            runs.append(slice(row, row + 1))
    lanes = {array_of(source).shape[1:] for source in sources}
    if len(lanes) == 1:
        return tape.apply(partial(_joined, runs), *sources)
    return tape.apply(partial(_joined_and_spread, runs, np.broadcast_shapes(*lanes)), *sources)


def _rows(rows: slice | Array, source: Array) -> Array:
    return source[rows]


def _joined(runs: list[slice], *sources: Array) -> Array:
    return np.concatenate([source[run] for source, run in zip(sources, runs, strict=True)])


def _joined_and_spread(runs: list[slice], lanes: tuple[int, ...], *sources: Array) -> Array:
    joined = np.empty((sum(run.stop - run.start for run in runs), *lanes), sources[0].dtype)
    start = 0
    for source, run in zip(sources, runs, strict=True):
        stop = start + run.stop - run.start
        joined[start:stop] = source[run]
        start = stop
    return joined


def chosen(tape: Tape, condition: Operand, if_true: Value, if_false: Value) -> Value:
    """Lane by lane, and element by element if the condition is a vector."""
    if if_true is if_false:
        return if_true
    if isinstance(condition, np.ndarray):
        count = np.count_nonzero(condition)
        if count in (0, condition.size):
            return if_true if count else if_false
    if isinstance(if_true, tuple) and isinstance(if_false, tuple):
        return tuple(chosen(tape, condition, *pair) for pair in zip(if_true, if_false, strict=True))
    if isinstance(if_true, Pointer) and isinstance(if_false, Pointer):
        return _chosen_pointer(tape.steer_by(condition), if_true, if_false)
    assert isinstance(if_true, _NUMBERS) and isinstance(if_false, _NUMBERS)
    return tape.apply(np.where, condition, gathered(tape, if_true), gathered(tape, if_false))


def _chosen_pointer(condition: Array, if_true: Pointer, if_false: Pointer) -> Pointer:
    if if_true.target is None or if_false.target is None:
        return if_true if if_true.target else if_false
    if if_true.target is not if_false.target or if_true.buffer is not if_false.buffer:
        raise Unsupported("a pointer that leads into another object in some lanes")
    return replace(if_true, offsets=np.where(condition, if_true.offsets, if_false.offsets))
