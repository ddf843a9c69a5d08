"""The bytes that one instruction touches, as a flat list of spans of one size."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runner.emulator.tape import Array


@dataclass(frozen=True, eq=False)
class Spans:
    """Each lane has the same number of slots, and each slot has a span unless it is masked off.

    A lane's slots make up the value that it loads or stores, in order.
    """

    shape: tuple[int, int, int]  # Workgroups, threads, and slots of a lane. 1 where all lanes do the same.
    slots: Array  # Of each span, counted through the shape.
    offsets: Array  # Of each span's first byte.
    size: int

    @classmethod
    def of(cls, offsets: Array, mask: Array | None, shape: tuple[int, int, int], size: int) -> "Spans":
        """`offsets` and `mask` are laid out as values are. Slots are adjacent unless each has an offset."""
        slots = np.arange(math.prod(shape)) if mask is None else np.flatnonzero(_by_lane(mask, shape))
        slots_of_lane = shape[2]
        if len(offsets) == slots_of_lane:
            of_every_slot = _by_lane(offsets, shape)
            return cls(shape, slots, of_every_slot if mask is None else of_every_slot.take(slots), size)
        lanes, steps = np.divmod(slots, slots_of_lane)
        return cls(shape, slots, _by_lane(offsets, (*shape[:2], 1)).take(lanes) + steps * size, size)

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def is_full(self) -> bool:
        return len(self) == math.prod(self.shape)

    @cached_property
    def indices(self) -> Array:
        """Into the storage, seen as an array of elements of their size. That must be a power of two."""
        return self.offsets >> (self.size.bit_length() - 1)

    @cached_property
    def lanes(self) -> Array:
        """Of each span, counted through the shape."""
        return self.slots if self.shape[2] == 1 else self.slots // self.shape[2]

    def lane_of(self, span: int, threads: int) -> int:
        """The first of the lanes that it stands for, among workgroups of so many threads."""
        workgroup, thread = divmod(int(self.lanes[span]), self.shape[1])
        return workgroup * threads + thread

    def of_each(self, scalar: Array) -> Array:
        """From a value that has one element in each lane. The result broadcasts against `offsets`."""
        return scalar.ravel() if scalar.size == 1 else _by_lane(scalar, (*self.shape[:2], 1)).take(self.lanes)

    def moved(self, scalar: Array) -> "Spans":
        return replace(self, offsets=self.offsets + self.of_each(scalar))

    def where(self, keep: Array) -> "Spans":
        return replace(self, slots=self.slots[keep], offsets=self.offsets[keep])

    def split(self, size: int) -> "Spans":
        parts = self.size // size
        if parts == 1:
            return self
        return Spans(
            shape=(*self.shape[:2], self.shape[2] * parts),
            slots=np.add.outer(self.slots * parts, np.arange(parts)).ravel(),
            offsets=np.add.outer(self.offsets, np.arange(parts) * size).ravel(),
            size=size,
        )


def _by_lane(value: Array, shape: tuple[int, int, int]) -> Array:
    spread = np.empty(shape, value.dtype)
    spread[...] = value.transpose(1, 2, 0)
    return spread.ravel()
