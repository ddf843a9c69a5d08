"""Instructions in which a lane reads a register of another lane of its wave. `docs/emulation.md` has the sources."""

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.constants import numbers, undefined
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.llvm.types import Kind
from runner.emulator.tape import Array
from runner.emulator.values import Numbers, Value, chosen
from runner.emulator.workgroups import Workgroups

NO_LANE = -1
_ROW = 16  # Lanes, on AMD.


def read_lanes(groups: Workgroups, value: Numbers, sources: Array, otherwise: Value) -> Value:
    """`sources` has a lane of the wave for each lane. For `NO_LANE` or an inactive one, it gets `otherwise`."""
    threads = groups.thread_numbers - groups.lanes_in_wave + sources
    is_there = (sources != NO_LANE) & (threads < groups.launch.threads)
    threads = np.where(is_there, threads, 0)
    if groups.mask is not None:
        is_there = (is_there & _of_threads(groups.mask, threads)) | ~groups.mask
    return chosen(groups.tape, is_there, groups.apply(_of_threads, value, threads), otherwise)


def _of_threads(values: Array, threads: Array) -> Array:
    if values.shape[2] == 1:
        return values
    if threads.shape[1] == 1:
        return values.take(threads.ravel(), axis=2)
    return np.take_along_axis(values, threads, axis=2)


def first_active_lanes(groups: Workgroups) -> Array:
    """For each lane, that of its wave."""
    if groups.mask is None:
        return np.zeros_like(groups.lanes_in_wave)
    wave_size = groups.launch.wave_size
    candidates = np.where(groups.mask, groups.lanes_in_wave, wave_size - 1)
    by_wave = np.minimum.reduceat(candidates, np.arange(0, groups.launch.threads, wave_size), axis=2)
    return by_wave.take(groups.thread_numbers.ravel() // wave_size, axis=2)


@defines(r"amdgcn\.readfirstlane")
def _read_first_lane(instruction: Instruction, _: Architecture) -> Operation:
    unknown = undefined(instruction.type)
    return lambda groups, value: read_lanes(groups, value, first_active_lanes(groups), unknown)


@defines(r"amdgcn\.readlane")
def _read_lane(instruction: Instruction, _: Architecture) -> Operation:
    unknown = undefined(instruction.type)

    def operation(groups: Workgroups, value: Numbers, lane: Numbers) -> Value:
        return read_lanes(groups, value, groups.steer_by(lane).astype(int) % groups.launch.wave_size, unknown)

    return operation


@defines(r"amdgcn\.update\.dpp")
def _data_parallel_primitive(instruction: Instruction, architecture: Architecture) -> Operation:
    control, row_mask, bank_mask, gives_zero = map(instruction.immediate, (2, 3, 4, 5))
    zero = numbers(instruction.type, "0")

    def operation(groups: Workgroups, old: Numbers, value: Numbers, *_immediates: Numbers) -> Value:
        lanes = groups.lanes_in_wave
        read = read_lanes(groups, value, dpp_sources(control, lanes, architecture), zero if gives_zero else old)
        is_enabled = (row_mask >> (lanes // _ROW)) & (bank_mask >> (lanes % _ROW // 4)) & 1
        return chosen(groups.tape, is_enabled.astype(bool), read, old)

    return operation


def dpp_sources(control: int, lanes: Array, architecture: Architecture) -> Array:
    in_row, amount = lanes % _ROW, control % _ROW
    row_start = lanes - in_row
    sources: Array
    if control < 0x100:  # quad_perm
        sources = lanes - lanes % 4 + (control >> 2 * (lanes % 4)) % 4
    elif 0x101 <= control <= 0x10F:  # row_shl
        sources = np.where(in_row + amount < _ROW, lanes + amount, NO_LANE)
    elif 0x111 <= control <= 0x11F:  # row_shr
        sources = np.where(in_row >= amount, lanes - amount, NO_LANE)
    elif 0x121 <= control <= 0x12F:  # row_ror
        sources = row_start + (in_row - amount) % _ROW
    elif control == 0x140:  # row_mirror
        sources = lanes ^ 15
    elif control == 0x141:  # row_half_mirror
        sources = lanes ^ 7
    elif control == 0x142 and architecture.is_cdna:  # row_bcast:15
        sources = np.where(lanes > 15, row_start - 1, NO_LANE)
    elif control == 0x143 and architecture.is_cdna:  # row_bcast:31
        sources = np.where(lanes > 31, 31, NO_LANE)
    else:
        raise Unsupported(f"the DPP control {control:#x} on {architecture.name}")
    return sources


@defines(r"amdgcn\.permlanex16")
def _permute_across_rows(instruction: Instruction, _: Architecture) -> Operation:
    reads_inactive_lanes, gives_zero = instruction.immediate(4), instruction.immediate(5)
    zero, unknown = numbers(instruction.type, "0"), undefined(instruction.type)

    def operation(groups: Workgroups, old: Numbers, value: Numbers, low: Numbers, high: Numbers, *_: Numbers) -> Value:
        lanes = groups.lanes_in_wave
        selectors = np.where(lanes % _ROW < 8, groups.steer_by(low), groups.steer_by(high))
        sources = ((lanes - lanes % _ROW) ^ _ROW) + (selectors >> 4 * (lanes % 8)) % _ROW
        if reads_inactive_lanes:
            return read_lanes(groups, value, sources, unknown)
        return read_lanes(groups, value, sources, zero if gives_zero else old)

    return operation


@defines(r"amdgcn\.permlane(16|32)\.swap")
def _swap_rows(instruction: Instruction, _: Architecture, width: str) -> Operation:
    """The odd rows of the first value change places with the even rows of the second."""
    unknown = undefined(instruction.types[0])

    def operation(groups: Workgroups, first: Numbers, second: Numbers, *_immediates: Numbers) -> Value:
        is_odd, partners = groups.lanes_in_wave & int(width) != 0, groups.lanes_in_wave ^ int(width)
        return (
            chosen(groups.tape, is_odd, read_lanes(groups, second, partners, unknown), first),
            chosen(groups.tape, is_odd, second, read_lanes(groups, first, partners, unknown)),
        )

    return operation


@defines(r"amdgcn\.ds\.bpermute")
def _permute(instruction: Instruction, _: Architecture) -> Operation:
    zero = numbers(instruction.type, "0")

    def operation(groups: Workgroups, address: Numbers, value: Numbers) -> Value:
        return read_lanes(groups, value, groups.steer_by(address).astype(int) // 4 % groups.launch.wave_size, zero)

    return operation


@defines(r"amdgcn\.ds\.swizzle")
def _swizzle(instruction: Instruction, _: Architecture) -> Operation:
    pattern, zero = instruction.immediate(1), numbers(instruction.type, "0")
    if pattern >= 0x8000:
        raise Unsupported(f"the swizzle pattern {pattern:#x}")
    and_mask, or_mask, xor_mask = (pattern >> shift & 31 for shift in (0, 5, 10))

    def operation(groups: Workgroups, value: Numbers, _pattern: Numbers) -> Value:
        lanes = groups.lanes_in_wave
        return read_lanes(groups, value, (lanes & 32) | ((lanes & and_mask | or_mask) ^ xor_mask), zero)

    return operation


@defines(r"nvvm\.shfl\.sync\.(up|down|bfly|idx)\.[if]32p?")
def _shuffle(instruction: Instruction, _: Architecture, mode: str) -> Operation:
    unknown = undefined(instruction.types[1])

    def operation(groups: Workgroups, members: Numbers, value: Numbers, operand: Numbers, limits: Numbers) -> Value:
        lanes = groups.lanes_in_wave
        sources, is_in_range = shuffle_sources(mode, lanes, groups.steer_by(operand), groups.steer_by(limits))
        is_member = (groups.steer_by(members) >> sources) & 1
        read = read_lanes(groups, value, np.where(is_member, sources, NO_LANE), unknown)
        return (read, is_in_range) if instruction.type.kind is Kind.STRUCT else read

    return operation


def shuffle_sources(mode: str, lanes: Array, operand: Array, limits: Array) -> tuple[Array, Array]:
    """Also whether each is in range. A lane whose source is not reads itself."""
    operand, clamp, segment_mask = operand.astype(int) & 31, limits.astype(int) & 31, limits.astype(int) >> 8 & 31
    bound = (lanes & segment_mask) | (clamp & ~segment_mask)
    sources = {
        "up": lanes - operand,
        "down": lanes + operand,
        "bfly": lanes ^ operand,
        "idx": (lanes & segment_mask) | (operand & ~segment_mask),
    }[mode]
    is_in_range = sources >= bound if mode == "up" else sources <= bound
    return np.where(is_in_range, sources, lanes), is_in_range
