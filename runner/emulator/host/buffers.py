"""Buffers as the host code sees them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from runner.emulator.errors import Refused
from runner.emulator.memory.storage import Storage
from runner.emulator.tape import Array, Tape
from runner.results.failure import Diagnostic

_WHOLE_BUFFER = 2**64 - 1


@dataclass(frozen=True)
class Buffer:
    storage: Storage
    start: int
    size: int
    name: str = ""

    @property
    def bytes(self) -> slice:
        return slice(self.start, self.start + self.size)

    def part(self, offset: int, size: int) -> "Buffer":
        size = max(0, self.size - offset) if size == _WHOLE_BUFFER else size
        if offset + size > self.size:
            raise Refused(Diagnostic(f"OUT_OF_RANGE; {size} bytes at {offset} are not within a buffer of {self.size}"))
        return replace(self, start=self.start + offset, size=size)

    def read(self, tape: Tape) -> int:
        """As one integer, on the host. What the call does from here on may depend on it."""
        return int.from_bytes(tape.steer_by(self.storage.data)[self.bytes].tobytes(), "little")

    def fill(self, tape: Tape, pattern: Array) -> None:
        tape.apply(partial(_assign, self.bytes), self.storage.data, np.resize(pattern, self.size))
        if self.storage.written is not None:
            self.storage.written[self.bytes] = True

    def copy_from(self, tape: Tape, source: "Buffer") -> None:
        data = tape.apply(partial(_copied, source.bytes), source.storage.data)
        tape.apply(partial(_assign, self.bytes), self.storage.data, data)
        if self.storage.written is not None:
            written = source.storage.written
            self.storage.written[self.bytes] = True if written is None else written[source.bytes]


def _copied(place: slice, memory: Array) -> Array:
    return memory[place].copy()


def _assign(place: slice, memory: Array, data: Array) -> Array:
    memory[place] = data
    return data


@dataclass(frozen=True)
class BufferView:
    buffer: Buffer
    shape: tuple[int, ...]
    element_type: str  # As MLIR spells it.
