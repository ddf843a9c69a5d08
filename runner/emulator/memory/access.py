"""Where an access lands, and whether it may."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.memory.spans import Spans
from runner.emulator.memory.storage import LARGEST_PIECE, MemoryObject, Space
from runner.emulator.numbers import DType
from runner.emulator.tape import Array
from runner.emulator.values import BufferRange, Pointer
from runner.emulator.workgroups import Workgroups
from runner.results.failure import HazardRule

_WIDEST_MACHINE_ACCESS = 16
_DWORD = 4
_MOST_KEPT_PIECES = 2**22  # About 100 MiB.
_LOW_32_BITS = 0xFFFFFFFF


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """What an instruction asks for in each lane: so many slots of `size` bytes."""

    pointer: Pointer
    slots: int
    size: int
    alignment: int  # That it claims for each slot.
    mask: Array | None  # Of the lanes, or of their slots.
    is_write: bool

    @property
    def verb(self) -> str:
        return "writes" if self.is_write else "reads"

    def is_same_as(self, other: "Request") -> bool:
        return self.pointer is other.pointer and self.mask is other.mask and self.slots == other.slots


@dataclass(frozen=True, eq=False)
class Access:
    """The part of a request that touches memory, in pieces that are aligned to their size."""

    target: MemoryObject
    pieces: Spans  # Their offsets are in the storage.

    @cached_property
    def dtype(self) -> DType:
        return piece_dtype(self.pieces.size)

    def place(self, piece: int, byte_in_piece: int = 0) -> str:
        start = np.broadcast_to(self.pieces.of_each(self.target.starts), len(self.pieces))[piece]
        return f"byte {self.pieces.offsets[piece] - start + byte_in_piece} of {self.target.name}"


def piece_dtype(size: int) -> DType:
    return np.dtype(f"u{size}" if size <= 8 else f"V{size}")


def locate(groups: Workgroups, request: Request) -> Access:
    """In a loop, an instruction often has the very pointer that it had the last time."""
    key = groups.instruction, request.is_write
    kept: tuple[Request, Access] | None = groups.kept.get(key)
    if kept and kept[0].is_same_as(request):
        return kept[1]
    access = _locate(groups, request)
    if access.target.space is not Space.GLOBAL and (kept or groups.kept_pieces < _MOST_KEPT_PIECES):
        groups.kept_pieces += len(access.pieces) - (len(kept[1].pieces) if kept else 0)
        groups.kept[key] = request, access
    return access


def _locate(groups: Workgroups, request: Request) -> Access:
    pointer, target = request.pointer, request.pointer.target
    if target is None:
        raise Unsupported("an access through an undefined pointer")
    spans = Spans.of(pointer.offsets, request.mask, _shape(groups, request, target), request.size)
    groups.execution.budget.spend(len(spans), in_every_call=not groups.tape.is_recording)
    if len(spans):
        _check_request(groups, request, target, spans)
    if len(spans) and pointer.buffer:
        spans = _within_buffer(spans, pointer.buffer)
    if len(spans):
        spans = _within_object(groups, request, target, spans)
    spans = spans.moved(target.starts)
    any_offset = int(np.bitwise_or.reduce(spans.offsets))
    return Access(target, spans.split(math.gcd(spans.size, any_offset, LARGEST_PIECE)))


def _shape(groups: Workgroups, request: Request, target: MemoryObject) -> tuple[int, int, int]:
    """Lanes that read the same need not be told apart, unless they may be in a race."""
    if request.is_write or target.races:
        return groups.count, groups.launch.threads, request.slots
    varying = [request.pointer.offsets, target.starts, *(request.pointer.buffer or ())]
    if request.mask is not None:
        varying.append(request.mask)
    return max(each.shape[1] for each in varying), max(each.shape[2] for each in varying), request.slots


def _described(groups: Workgroups, request: Request, target: MemoryObject, spans: Spans, span: int) -> str:
    thread = groups.thread_name(spans.lane_of(span, groups.launch.threads))
    return f"{thread} {request.verb} {spans.size} bytes at byte {spans.offsets[span]} of {target.name}"


def _check_request(groups: Workgroups, request: Request, target: MemoryObject, spans: Spans) -> None:
    if request.is_write and target.is_read_only:
        groups.report(HazardRule.WRITE_TO_READ_ONLY, _described(groups, request, target, spans, 0))
    if groups.execution.architecture.is_nvidia:
        widest, outcome = _WIDEST_MACHINE_ACCESS, "a GPU stops with CUDA_ERROR_MISALIGNED_ADDRESS"
    elif _may_be_scalar_load(request, target):
        widest, outcome = _DWORD, "a scalar load ignores the low bits of its address"
    else:  # AMD's other accesses take any address.
        return
    needed = min(request.alignment, 1 << (request.size.bit_length() - 1), widest)
    if (misaligned := spans.moved(target.starts).offsets & (needed - 1)).any():
        access = _described(groups, request, target, spans, int(np.flatnonzero(misaligned)[0]))
        groups.report(HazardRule.MISALIGNED, f"{access}, which is not aligned to {needed}; {outcome}")


def _may_be_scalar_load(request: Request, target: MemoryObject) -> bool:
    is_uniform = request.pointer.offsets.shape[2] == 1
    return is_uniform and target.space is Space.GLOBAL and not (request.is_write or request.pointer.buffer)


def _within_buffer(spans: Spans, buffer: BufferRange) -> Spans:
    """What is outside a buffer resource reads as zero and is not written. Kernels rely on that.

    Offsets are unsigned. An access is made of dwords, then a short and a byte, and each of these is in range only
    if all of it is. That is the rule in LLVM's AMDGPUUsage, "Buffer Fat Pointer out of bounds handling".
    """
    spans = replace(spans, offsets=spans.offsets & _LOW_32_BITS)
    if spans.offsets.max() + spans.size > buffer.size.min():
        size = spans.size
        spans = spans.split(math.gcd(size, _DWORD))
        starts = np.arange(0, size, spans.size)
        in_dwords, in_shorts = size - size % _DWORD, size - size % 2
        ends = np.select([starts < in_dwords, starts < in_shorts], [(starts | 3) + 1, in_shorts], size)
        reach = (spans.offsets.reshape(-1, len(starts)) + (ends - starts)).ravel()
        spans = spans.where(reach <= spans.of_each(buffer.size))
    return spans.moved(buffer.base)


def _within_object(groups: Workgroups, request: Request, target: MemoryObject, spans: Spans) -> Spans:
    last_start = target.size - spans.size
    if spans.offsets.min() >= 0 and spans.offsets.max() <= last_start:
        return spans
    if target.is_known_in_part:
        raise Unsupported(f"{target.name} past byte {target.size}")
    is_outside = (spans.offsets < 0) | (spans.offsets > last_start)
    text = f"{_described(groups, request, target, spans, int(is_outside.argmax()))}, which has {target.size}"
    error = "CUDA_ERROR_ILLEGAL_ADDRESS" if groups.execution.architecture.is_nvidia else "a Memory access fault"
    text += f"; a GPU may stop with {error}"
    groups.report(HazardRule.WRITE_OUT_OF_BOUNDS if request.is_write else HazardRule.READ_OUT_OF_BOUNDS, text)
    # The bytes inside are moved as ever, so that only values which depend on the rest suffer.
    single_bytes = spans.split(1)
    return single_bytes.where((single_bytes.offsets >= 0) & (single_bytes.offsets < target.size))
