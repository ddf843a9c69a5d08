"""Records what a call does with its data, so that the next call need not be interpreted.

A kernel's addresses and branches nearly always follow from the shapes alone. So all but a few of its
instructions give the same in every call, and so do the checks. While the first call is interpreted, every
operation on arrays goes through `Tape.apply`. Those with an operand that derives from the call's inputs are
recorded, with their other operands as constants. Replaying them on other inputs gives just what interpreting
would, as long as whatever data steered the call is the same. So the tape checks that.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner.emulator.budget import Budget

Array = NDArray[Any]
Function = Callable[..., Array]

_MOST_BYTES = 256 << 20
_BYTES_PER_STEP = 600


class Traced:
    """An array that derives from the call's inputs. A plain array is the same in every call."""

    __slots__ = ("array", "slot")

    def __init__(self, array: Array, slot: int) -> None:
        self.array = array
        self.slot = slot


Operand = Array | Traced


def array_of(operand: Operand) -> Array:
    """Its value in this call. What is computed from that is not recorded."""
    return operand.array if isinstance(operand, Traced) else operand


class Diverged(Exception):
    """Other data steers this call another way than the one on the tape."""


def _same_as(recorded: Array, values: Array) -> Array:
    if not np.array_equal(recorded, values):
        raise Diverged
    return values


class _Step(NamedTuple):
    function: Function
    sources: list[int]
    target: int


class Tape:
    def __init__(self, budget: Budget, *, is_recording: bool = True) -> None:
        self.is_recording = is_recording
        self.was_steered = False
        self._budget = budget
        self._steps: list[_Step] = []
        self._inputs: list[int] = []
        self._constants: dict[int, Array] = {}  # By slot.
        self._slots_of_constants: dict[int, int] = {}  # By `id`, which is safe while `_constants` holds them.
        self._slot_count = 0
        self._bytes = 0

    def input(self, array: Array) -> Traced:
        traced = Traced(array, self._new_slot())
        self._inputs.append(traced.slot)
        return traced

    def apply(self, function: Function, *operands: Operand) -> Operand:
        """The function must depend on its operands alone, and may change none but the bytes of a `Storage`."""
        for operand in operands:
            if isinstance(operand, Traced):
                return self.record(function, *operands)
        result = function(*operands)
        self._budget.spend(result.size, in_every_call=not self.is_recording)
        return result

    def record(self, function: Function, *operands: Operand) -> Traced:
        """As `apply`, but it is done anew in every call, whatever its operands."""
        result = Traced(function(*map(array_of, operands)), self._new_slot())
        self._budget.spend(result.array.size, in_every_call=True)
        if self.is_recording:
            self._steps.append(_Step(function, [self._slot_of(operand) for operand in operands], result.slot))
            self._count_bytes(_BYTES_PER_STEP)
        return result

    def steer_by(self, operand: Operand) -> Array:
        """For a value that decides an address, a branch or a lane."""
        if isinstance(operand, Traced):
            self.was_steered = True
            if self.is_recording:
                self._steps.append(_Step(partial(_same_as, operand.array.copy()), [operand.slot], self._new_slot()))
                self._count_bytes(_BYTES_PER_STEP + operand.array.nbytes)
        return array_of(operand)

    def replay_of(self, outputs: Sequence[Traced]) -> "Replay | None":
        if not self.is_recording:
            return None
        start = [self._constants.get(slot) for slot in range(self._slot_count)]
        return Replay(self._steps, start, self._inputs, [output.slot for output in outputs])

    def _count_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > _MOST_BYTES:
            self._drop()

    def _new_slot(self) -> int:
        self._slot_count += 1
        return self._slot_count - 1

    def _slot_of(self, operand: Operand) -> int:
        if isinstance(operand, Traced):
            return operand.slot
        if id(operand) not in self._slots_of_constants:
            slot = self._slots_of_constants[id(operand)] = self._new_slot()
            self._constants[slot] = operand
            self._bytes += operand.nbytes
        return self._slots_of_constants[id(operand)]

    def _drop(self) -> None:
        self.is_recording = False
        self._steps, self._constants, self._slots_of_constants = [], {}, {}


class Replay:
    """A finished tape, as a function from inputs to outputs."""

    def __init__(self, steps: list[_Step], start: list[Array | None], inputs: list[int], outputs: list[int]) -> None:
        self._start = start
        self._inputs = inputs
        self._outputs = outputs
        self._steps: list[tuple[_Step, set[int]]] = []  # Each with the slots that no later step needs.
        needed = set(outputs)
        for step in reversed(steps):
            self._steps.append((step, {*step.sources, step.target} - needed))
            needed.update(step.sources)
        self._steps.reverse()

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        slots: list[Any] = self._start.copy()
        for slot, array in zip(self._inputs, inputs, strict=True):
            slots[slot] = array
        for (function, sources, target), spent in self._steps:
            slots[target] = function(*[slots[source] for source in sources])
            for slot in spent:
                slots[slot] = None
        return [slots[slot] for slot in self._outputs]
