"""Pointers, and LLVM's own ways to load and store through them."""

import math
from dataclasses import replace

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.instruction import Instruction, alignment_in
from runner.emulator.llvm.types import Kind, Type, integer
from runner.emulator.memory.storage import MemoryObject, Space, Storage, padded
from runner.emulator.memory.transfers import load, store
from runner.emulator.numbers import as_signed
from runner.emulator.tape import Array
from runner.emulator.values import NO_OFFSET, Numbers, Pointer, Shuffled, Value, chosen, element_of
from runner.emulator.workgroups import Workgroups

_AMD_32_BIT_SPACES = (3, 5, 7)  # Shared and private memory, and the offset into a buffer resource.


@defines("getelementptr")
def _offset(instruction: Instruction, architecture: Architecture) -> Operation:
    strides = _strides(instruction.indexed_type, len(instruction.arguments) - 1)
    widths = [type.bits for type in instruction.types[1:]]
    wraps = not architecture.is_nvidia and instruction.type.address_space in _AMD_32_BIT_SPACES

    def moved(offsets: Array, *indices: Array) -> Array:
        for index, bits, stride in zip(indices, widths, strides, strict=True):
            offsets = offsets + as_signed(index, bits) * stride
        return offsets.astype(np.int32).astype(np.int64) if wraps else offsets

    def operation(groups: Workgroups, pointer: Pointer, *indices: Numbers) -> Value:
        offsets = groups.steer_by(groups.apply(moved, pointer.offsets, *indices))
        return Pointer(pointer.target, offsets, pointer.buffer)

    return operation


def _strides(type: Type, count: int) -> list[np.int64]:
    strides = [np.int64(type.stride)]
    while len(strides) < count:
        type = type.members[0] if type.kind is Kind.ARRAY else replace(type, count=1)
        strides.append(np.int64(type.stride))
    return strides


@defines("alloca")
def _allocate(instruction: Instruction, _: Architecture) -> Operation:
    size = instruction.type.stride * (instruction.immediate(0) if instruction.arguments else 1)

    def operation(groups: Workgroups, *_count: Numbers) -> Value:
        lanes = math.prod(groups.shape)
        target = MemoryObject(
            name=f"the private array {instruction.result}",
            space=Space.PRIVATE,
            storage=Storage.fresh(groups.tape, lanes * padded(size)),
            starts=np.arange(lanes).reshape(groups.shape) * padded(size),
            size=size,
        )
        return Pointer(target, NO_OFFSET)

    return operation


@defines(r"stacksave\.p5")
def _stack_pointer(_instruction: Instruction, _: Architecture) -> Operation:
    """Each `alloca` is an object of its own here, so there is nothing to go back to."""
    return lambda groups: Pointer(None, NO_OFFSET)


@defines("load")
def _load(instruction: Instruction, _: Architecture) -> Operation:
    type, alignment = instruction.type, _plain_alignment(instruction)
    return lambda groups, pointer: load(groups, pointer, type, alignment)


@defines("store")
def _store(instruction: Instruction, _: Architecture) -> Operation:
    type, alignment = instruction.type, _plain_alignment(instruction)
    return lambda groups, value, pointer: store(groups, pointer, type, alignment, value)


def _plain_alignment(instruction: Instruction) -> int:
    if instruction.flags:
        raise Unsupported(f"{' '.join(instruction.flags)} {instruction.opcode}s")
    return instruction.alignment


@defines(r"masked\.(?:load|gather)")
def _masked_load(instruction: Instruction, _: Architecture) -> Operation:
    type, alignment = instruction.type, _masked_alignment(instruction)

    def operation(groups: Workgroups, pointer: Pointer, mask: Numbers, otherwise: Numbers) -> Value:
        elements = groups.steer_by(mask)
        return chosen(groups.tape, elements, load(groups, pointer, type, alignment, elements), otherwise)

    return operation


@defines(r"masked\.(?:store|scatter)")
def _masked_store(instruction: Instruction, _: Architecture) -> Operation:
    type, alignment = instruction.types[0], _masked_alignment(instruction)

    def operation(groups: Workgroups, value: Numbers, pointer: Pointer, mask: Numbers) -> None:
        store(groups, pointer, type, alignment, value, groups.steer_by(mask))

    return operation


def _masked_alignment(instruction: Instruction) -> int:
    if len(instruction.arguments) != 3:
        raise Unsupported(f"{instruction.callee} as LLVM wrote it before version 22")
    return instruction.alignment


@defines("memset")
def _fill(instruction: Instruction, _: Architecture) -> Operation:
    type, alignment = integer(8, instruction.immediate(2)), instruction.alignment

    def operation(groups: Workgroups, pointer: Pointer, byte: Numbers, *_rest: Numbers) -> None:
        store(groups, pointer, type, alignment, Shuffled([element_of(byte, 0)] * type.count))

    return operation


@defines("memcpy")
def _copy(instruction: Instruction, _: Architecture) -> Operation:
    type = integer(8, instruction.immediate(2))
    target_alignment, source_alignment = map(alignment_in, instruction.text.split("ptr ", 2)[1:])

    def operation(groups: Workgroups, target: Pointer, source: Pointer, *_rest: Numbers) -> None:
        store(groups, target, type, target_alignment, load(groups, source, type, source_alignment))

    return operation
