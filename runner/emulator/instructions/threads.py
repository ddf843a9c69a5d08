"""Who a thread is, how it waits for the others, and what it may take for granted."""

import re

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.instruction import ONLY_SHARED, Instruction
from runner.emulator.memory.storage import Space
from runner.emulator.tape import Array, array_of
from runner.emulator.values import Numbers, Pointer, Value
from runner.emulator.workgroups import Workgroups, coordinates
from runner.results.failure import HazardRule

_WORKGROUP_BARRIER = 0xFFFFFFFF  # Its number among RDNA4's.


@defines(r"lifetime\.\w+|stackrestore\.p5|experimental\.noalias\.scope\.decl")
@defines(r"amdgcn\.(?:sched\.barrier|sched\.group\.barrier|iglp\.opt|s\.setprio|s\.waitcnt|s\.wait\.\w+|wave\.barrier)")
@defines(r"amdgcn\.(?:wait\.)?asyncmark")
def _no_effect(_instruction: Instruction, _: Architecture) -> Operation:
    """Hints, and waits for a thread's own accesses, which are complete here as soon as they are made."""
    return lambda groups, *arguments: None


@defines(r"(?:amdgcn|nvvm\.read\.ptx\.sreg)\.(workitem\.id|workgroup\.id|tid|ctaid|ntid|nctaid)\.([xyz])")
def _identity(instruction: Instruction, _: Architecture, register: str, axis_name: str) -> Operation:
    axis = "xyz".index(axis_name)

    def numbers(groups: Workgroups) -> Array | int:
        launch = groups.launch
        if register in ("ntid", "nctaid"):
            return (launch.workgroup_size if register == "ntid" else launch.grid)[axis]
        if register in ("tid", "workitem.id"):
            return np.asarray(coordinates(groups.thread_numbers, launch.workgroup_size)[axis])
        workgroups = np.arange(groups.first, groups.first + groups.count).reshape(1, -1, 1)
        return np.asarray(coordinates(workgroups, launch.grid)[axis])

    def operation(groups: Workgroups) -> Value:
        values = np.array(numbers(groups), np.uint32, ndmin=3)
        _check_range(groups, values)
        return values[:, :1, :1] if values.min() == values.max() else values

    return operation


def _check_range(groups: Workgroups, values: Array) -> None:
    """LLVM has optimised the code for the range that the call declares. Its end is outside, and may wrap."""
    if declared := re.search(r"range\(i32 (-?\d+), (-?\d+)\)", groups.instruction.text):
        start, end = int(declared[1]), int(declared[2])
        is_outside = (values.astype(np.int64) - start) % 2**32 >= (end - start) % 2**32
        if (lane := groups.first_lane(is_outside)) is not None:
            value = np.broadcast_to(values, groups.shape).flat[lane]
            groups.report(HazardRule.BROKEN_ASSUMPTION, f"{groups.thread_name(lane)} gets {value}, outside its range")


@defines(r"nvvm\.read\.ptx\.sreg\.laneid")
def _lane(_instruction: Instruction, _: Architecture) -> Operation:
    return lambda groups: groups.lanes_in_wave.astype(np.uint32)


@defines(r"amdgcn\.mbcnt\.(lo|hi)")
def _count_lower_lanes(_instruction: Instruction, _: Architecture, half: str) -> Operation:
    def count(lanes: Array, bits: Array, addend: Array) -> Array:
        lower_lanes = (1 << np.clip(lanes - (32 if half == "hi" else 0), 0, 32)) - 1
        total: Array = addend + np.bitwise_count(bits & lower_lanes)
        return total

    return lambda groups, bits, addend: groups.apply(count, groups.lanes_in_wave, bits, addend)


@defines("assume")
def _assume(_instruction: Instruction, _: Architecture) -> Operation:
    def operation(groups: Workgroups, condition: Numbers, *alignments: Value) -> None:
        if (lane := groups.first_lane(~groups.steer_by(condition))) is not None:
            groups.report(HazardRule.BROKEN_ASSUMPTION, f"the condition is false in {groups.thread_name(lane)}")
        for pointer, alignment in zip(alignments[::2], alignments[1::2], strict=True):
            if not (isinstance(pointer, Pointer) and isinstance(alignment, np.ndarray)):
                raise Unsupported("this form of an `align` bundle")
            _check_aligned(groups, pointer, int(array_of(alignment).item()))

    return operation


def _check_aligned(groups: Workgroups, pointer: Pointer, alignment: int) -> None:
    if pointer.target is None or pointer.buffer:
        return
    if (lane := groups.first_lane((pointer.target.starts + pointer.offsets) % alignment != 0)) is not None:
        text = f"the pointer into {pointer.target.name} is not aligned to {alignment} in {groups.thread_name(lane)}"
        groups.report(HazardRule.BROKEN_ASSUMPTION, text)


@defines("fence")
def _fence(instruction: Instruction, _: Architecture) -> Operation:
    releases_global = "acquire" not in instruction.flags and ONLY_SHARED not in instruction.flags

    def operation(groups: Workgroups) -> None:
        groups.has_released_global |= releases_global

    return operation


@defines(r"amdgcn\.s\.barrier|nvvm\.barrier0|nvvm\.barrier\.cta\.sync\.aligned\.all")
def _barrier(_instruction: Instruction, _: Architecture) -> Operation:
    return lambda groups, *_number: _synchronise(groups)


@defines(r"amdgcn\.s\.barrier\.(signal|wait)")
def _split_barrier(instruction: Instruction, _: Architecture, half: str) -> Operation:
    if instruction.immediate(0) != _WORKGROUP_BARRIER % 2 ** instruction.types[0].bits:
        raise Unsupported("named barriers")

    def operation(groups: Workgroups, _number: Numbers) -> None:
        between, groups.since_signal = groups.since_signal, [] if half == "signal" else None
        if half == "signal":
            _workgroups_that_arrive(groups)
        elif between is not None:
            _synchronise(groups)
            for enter_again in between:  # The barrier orders these neither before it nor after it.
                enter_again()
        elif (lane := groups.first_lane(np.ones((1, 1, 1), bool))) is not None:
            groups.report(HazardRule.DIVERGENT_BARRIER, f"{groups.thread_name(lane)} waits, but none has signalled")

    return operation


def _synchronise(groups: Workgroups) -> None:
    """RDNA spreads a workgroup over two caches, so a barrier orders its global writes only after a fence."""
    architecture = groups.execution.architecture
    orders_global = groups.has_released_global or architecture.is_nvidia or architecture.is_cdna
    arrive, epoch = _workgroups_that_arrive(groups), groups.execution.new_epoch()
    for space in (Space.SHARED, Space.GLOBAL) if orders_global else (Space.SHARED,):
        groups.epochs[space] = np.where(arrive, epoch, groups.epochs[space])
    groups.has_released_global = False


def _workgroups_that_arrive(groups: Workgroups) -> Array:
    if groups.mask is None:
        return np.ones(groups.count, bool)
    if parted := parted_lanes(groups, groups.launch.threads):
        if not (groups.execution.architecture.is_nvidia or parted_lanes(groups, groups.launch.wave_size)):
            _note_waves_ahead(groups, groups.mask)
        groups.report(HazardRule.DIVERGENT_BARRIER, parted)
    return np.asarray(np.broadcast_to(groups.mask, groups.shape)[0].any(axis=1))


def _note_waves_ahead(groups: Workgroups, arriving: Array) -> None:
    """AMD's barrier counts waves, wherever they are. A ping-pong schedule keeps half of them one barrier ahead.

    That is right if the others pass one more in the end, but lockstep is then no order that a GPU could take.
    """
    if groups.ahead is None:
        groups.ahead = arriving
    elif not (groups.ahead & arriving).any():
        raise Unsupported("waves that meet at different barriers")


def parted_lanes(groups: Workgroups, size: int) -> str:
    """Names two of `size` adjacent lanes of which only one is active. Empty if there are none."""
    if groups.mask is None:
        return ""
    teams = np.broadcast_to(groups.mask, groups.shape).reshape(-1, size)
    is_parted = np.asarray(teams.any(axis=1) & ~teams.all(axis=1))
    if not is_parted.any():
        return ""
    team = int(is_parted.argmax())
    present, absent = (team * size + int(lane) for lane in (teams[team].argmax(), teams[team].argmin()))
    return f"{groups.thread_name(present)} gets there without {groups.thread_name(absent)}"
