"""AMD's own ways to reach memory."""

from dataclasses import replace
from functools import partial

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.cross_lane import first_active_lanes
from runner.emulator.instructions.matrix import require_whole_waves
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.llvm.types import Type, integer
from runner.emulator.memory.storage import MemoryObject, Space, Storage, padded_copy
from runner.emulator.memory.transfers import load, store
from runner.emulator.numbers import reinterpreted
from runner.emulator.tape import Array
from runner.emulator.values import NO_OFFSET, BufferRange, Numbers, Pointer, Value
from runner.emulator.workgroups import Workgroups
from runner.results.failure import HazardRule

# The last word of a buffer resource whose range is checked in bytes, as MLIR writes it for CDNA and for RDNA.
_CDNA_BUFFER_FLAGS = 0x00027000
_RDNA_BUFFER_FLAGS = 0x31027000
_CACHE_SWIZZLE = 0x4000  # With this bit, the stride only spreads accesses over the cache.
_ROW = 16


@defines(r"amdgcn\.implicitarg\.ptr")
def _hidden_arguments(_instruction: Instruction, _: Architecture) -> Operation:
    """They start with the number of workgroups along each axis, and then the size of one."""

    def operation(groups: Workgroups) -> Value:
        launch = groups.launch
        known = np.array(launch.grid, np.uint32).tobytes() + np.array(launch.workgroup_size, np.uint16).tobytes()
        target = MemoryObject(
            name="the hidden arguments",
            space=Space.GLOBAL,
            storage=Storage(padded_copy(np.frombuffer(known, np.uint8))),
            starts=NO_OFFSET,
            size=len(known),
            is_read_only=True,
            is_known_in_part=True,
        )
        return Pointer(target, NO_OFFSET)

    return operation


@defines(r"amdgcn\.make\.buffer\.rsrc")
def _buffer_resource(instruction: Instruction, architecture: Architecture) -> Operation:
    if instruction.immediate(3) != (_CDNA_BUFFER_FLAGS if architecture.is_cdna else _RDNA_BUFFER_FLAGS):
        raise Unsupported(f"buffer resources with the flags {instruction.immediate(3):#x}")

    def operation(groups: Workgroups, pointer: Pointer, stride: Numbers, size: Numbers, _flags: Numbers) -> Value:
        strides = groups.steer_by(stride)
        if ((strides != 0) & (strides & _CACHE_SWIZZLE == 0)).any() or pointer.buffer:
            raise Unsupported("buffer resources with a stride")
        sizes = groups.steer_by(size).astype(np.uint32).astype(np.int64)
        return Pointer(pointer.target, NO_OFFSET, BufferRange(base=pointer.offsets, size=sizes))

    return operation


@defines(r"amdgcn\.load\.(?:async\.)?to\.lds")
def _load_to_shared(instruction: Instruction, _: Architecture) -> Operation:
    """The wave has one address in shared memory, and its lanes write one after another from there.

    LLVM takes the first lane's address. So another lane may also name the place that it gets anyway.
    """
    size = instruction.immediate(2)
    if size not in (4, 12, 16) or instruction.immediate(3):
        raise Unsupported(f"{instruction.callee} with an offset, or of less than a dword")
    type, stride = integer(32, size // 4), 4 if size == 4 else 16

    def operation(groups: Workgroups, source: Pointer, target: Pointer, *_immediates: Numbers) -> None:
        offsets = np.broadcast_to(target.offsets, groups.shape)
        first_threads = groups.thread_numbers - groups.lanes_in_wave + first_active_lanes(groups)
        bases = np.take_along_axis(offsets, first_threads, axis=2)
        places = bases + groups.lanes_in_wave * stride
        if (lane := groups.first_lane((offsets != bases) & (offsets != places))) is not None:
            text = f"the address in shared memory must be one for the wave, and {groups.thread_name(lane)} has another"
            groups.report(HazardRule.BROKEN_ASSUMPTION, text)
        store(groups, replace(target, offsets=places), type, 4, load(groups, source, type, 4))

    return operation


@defines(r"amdgcn\.ds\.read\.tr(8|16)\.b64")
def _transposing_read(instruction: Instruction, _: Architecture, bits: str) -> Operation:
    """What 16 lanes read is a block of 16 columns, row by row. Each lane gets one column."""
    read = integer(int(bits), 64 // int(bits))

    def operation(groups: Workgroups, pointer: Pointer) -> Value:
        require_whole_waves(groups)
        transpose = partial(_transposed, groups.shape[1:], instruction.type)
        return groups.apply(transpose, load(groups, pointer, read, alignment=8))

    return operation


def _transposed(lanes: tuple[int, ...], type: Type, values: Array) -> Array:
    rows = len(values)
    blocks = np.broadcast_to(values, (rows, *lanes)).transpose(1, 2, 0).reshape(-1, rows, _ROW)
    columns = blocks.transpose(0, 2, 1).reshape(*lanes, rows).transpose(2, 0, 1)
    return reinterpreted(columns, 8 * values.itemsize, type.bits, type.dtype)
