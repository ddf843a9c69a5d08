"""Bytes, and the objects that kernels see in them."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from runner.emulator.errors import OverBudget
from runner.emulator.tape import Array, Operand, Tape

if TYPE_CHECKING:
    from runner.emulator.memory.races import RaceDetector

LARGEST_PIECE = 64  # Bytes that are moved as one. The length of a storage is a multiple.
FRESH_BYTE = 0xFF  # What memory holds before it is written: NaN in most float types.
_MOST_BYTES = 128 << 20


def padded(size: int) -> int:
    return -(-size // LARGEST_PIECE) * LARGEST_PIECE


@dataclass(eq=False)
class Storage:
    """One allocation. Steps on the tape change its bytes in place."""

    data: Operand
    written: Array | None = None  # A flag for each byte. None if all were written before the call.

    @classmethod
    def fresh(cls, tape: Tape, size: int) -> "Storage":
        if size > _MOST_BYTES:
            raise OverBudget(f"it allocates more than the emulator's {_MOST_BYTES >> 20} MiB at once")
        data = tape.record(partial(np.full, padded(size), FRESH_BYTE, np.uint8))
        return cls(data, written=np.zeros(padded(size), bool))


def padded_copy(data: Array) -> Array:
    copy = np.zeros(padded(len(data)), np.uint8)
    copy[: len(data)] = data
    return copy


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"  # Each workgroup has a copy.
    PRIVATE = "private"  # Each thread has one.


@dataclass(frozen=True, eq=False, kw_only=True)
class MemoryObject:
    """A binding, a variable in shared memory or an `alloca`."""

    name: str  # As a message gives it.
    space: Space
    storage: Storage
    starts: Array  # Where in the storage each lane's copy begins.
    size: int
    is_read_only: bool = False
    is_known_in_part: bool = False  # Whether the real one goes on past `size`.
    races: "RaceDetector | None" = None  # None if none can happen in it, or none is looked for.
