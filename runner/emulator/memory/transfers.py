"""Loads and stores."""

import math
from functools import partial

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.llvm.types import Type, integer
from runner.emulator.memory.access import Access, Request, locate
from runner.emulator.numbers import WHOLE_WIDTHS, DType, reinterpreted
from runner.emulator.tape import Array, Operand, array_of
from runner.emulator.values import Numbers, Pointer
from runner.emulator.workgroups import Workgroups
from runner.results.failure import Hazard, HazardRule

_BYTE = np.dtype(np.uint8)


def load(groups: Workgroups, pointer: Pointer, type: Type, alignment: int, elements: Array | None = None) -> Operand:
    """With `elements`, a mask, each element is an access of its own. What is not read is zero."""
    if type.bits not in WHOLE_WIDTHS:
        data = load(groups, pointer, _as_bytes(type, elements), alignment)
        return groups.apply(partial(_from_bytes, type), data)
    access = locate(groups, _request(groups, pointer, type, alignment, elements, is_write=False))
    target, pieces = access.target, access.pieces
    loaded = groups.apply(partial(_take, access.dtype), target.storage.data, access.pieces.indices)
    if target.storage.written is not None:
        loaded = _with_unwritten_filled(groups, access, target.storage.written, loaded)
    if target.races and len(pieces):
        target.races.read(groups, access)
    if not pieces.is_full:
        loaded = groups.apply(partial(_spread, math.prod(pieces.shape)), loaded, pieces.slots)
    return groups.apply(partial(_as_value, pieces.shape[:2], type.dtype), loaded)


def store(
    groups: Workgroups, pointer: Pointer, type: Type, alignment: int, value: Numbers, elements: Array | None = None
) -> None:
    if type.bits not in WHOLE_WIDTHS:
        data = groups.apply(partial(reinterpreted, bits=type.bits, new_bits=8, dtype=_BYTE), value)
        store(groups, pointer, _as_bytes(type, elements), alignment, data)
        return
    access = locate(groups, _request(groups, pointer, type, alignment, elements, is_write=True))
    storage, races, pieces = access.target.storage, access.target.races, access.pieces
    if not len(pieces):
        return
    new = groups.apply(partial(_as_pieces, pieces.shape[:2], access.dtype), value)
    if not pieces.is_full:
        new = groups.apply(np.ndarray.take, new, pieces.slots)
    memory = array_of(storage.data).view(access.dtype)
    old = _before_store(access, array_of(new)) if races else memory
    groups.apply(_put, storage.data, access.pieces.indices, new)
    if races:
        races.write(groups, access, old=old, new=array_of(new), stored=memory.take(access.pieces.indices))
    if storage.written is not None:
        storage.written.view(access.dtype)[access.pieces.indices] = np.ones(pieces.size, bool).view(access.dtype)


def _before_store(access: Access, new: Array) -> Array:
    """The pieces as they are. A byte that nothing has written may be any, so it counts as unlike the new one."""
    storage = access.target.storage
    old = _take(access.dtype, array_of(storage.data), access.pieces.indices)
    if storage.written is None:
        return old
    is_written = _take(access.dtype, storage.written, access.pieces.indices).view(bool)
    return np.where(is_written, old.view(_BYTE), ~new.view(_BYTE)).view(access.dtype)


def _as_bytes(type: Type, elements: Array | None) -> Type:
    if elements is not None:
        raise Unsupported(f"masked accesses to {type.name}")
    return integer(8, type.stored_bytes)


def _request(
    groups: Workgroups, pointer: Pointer, type: Type, alignment: int, elements: Array | None, *, is_write: bool
) -> Request:
    slots, mask = (1, groups.mask) if elements is None else (type.count, groups.active(elements))
    size = type.stored_bytes // slots
    return Request(pointer=pointer, slots=slots, size=size, alignment=alignment, mask=mask, is_write=is_write)


def _with_unwritten_filled(groups: Workgroups, access: Access, written: Array, loaded: Operand) -> Operand:
    is_written = written.view(access.dtype).take(access.pieces.indices).view(bool)
    if is_written.all():
        return loaded

    def describe(position: int) -> Hazard:
        piece, byte = divmod(position, access.pieces.size)
        thread = groups.thread_name(access.pieces.lane_of(piece, groups.launch.threads))
        return groups.hazard(
            HazardRule.UNINITIALISED, f"{thread} reads {access.place(piece, byte)}, which nothing has written"
        )

    return groups.execution.unwritten.filled(loaded, np.flatnonzero(~is_written), describe)


def _take(dtype: DType, memory: Array, indices: Array) -> Array:
    return memory.view(dtype).take(indices)


def _put(memory: Array, indices: Array, pieces: Array) -> Array:
    memory.view(pieces.dtype).put(indices, pieces)
    return pieces


def _spread(count: int, pieces: Array, slots: Array) -> Array:
    spread = np.zeros(count, pieces.dtype)
    spread.put(slots, pieces)
    return spread


def _as_value(lanes: tuple[int, int], dtype: DType, pieces: Array) -> Array:
    return pieces.view(dtype).reshape(*lanes, -1).transpose(2, 0, 1)


def _as_pieces(lanes: tuple[int, int], dtype: DType, value: Array) -> Array:
    by_lane = value.transpose(1, 2, 0)
    if by_lane.shape[:2] != lanes:
        by_lane = np.broadcast_to(by_lane, (*lanes, len(value)))
    return by_lane.ravel().view(dtype)


def _from_bytes(type: Type, data: Array) -> Array:
    return reinterpreted(data, 8, type.bits, type.dtype)[: type.count]
