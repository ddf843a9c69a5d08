"""Workgroups of one launch that run together, in lockstep. Every instruction is given this."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from runner.emulator.execution import Execution
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.memory.storage import Space
from runner.emulator.tape import Array, Function, Operand
from runner.emulator.values import Numbers, Shuffled, gathered
from runner.results.failure import Hazard, HazardRule

Extent = tuple[int, int, int]  # Along x, y and z.

_LONGEST_QUOTE = 200


@dataclass(frozen=True, kw_only=True)
class Launch:
    kernel: str
    grid: Extent
    workgroup_size: Extent
    wave_size: int

    @cached_property
    def threads(self) -> int:
        """Of one workgroup."""
        return math.prod(self.workgroup_size)

    def thread_name(self, workgroup: int, thread: int) -> str:
        return f"thread {_position(thread, self.workgroup_size)} of workgroup {_position(workgroup, self.grid)}"


def coordinates(number: Any, extent: Extent) -> tuple[Any, Any, Any]:
    """Of a number or an array of them. x runs fastest."""
    x, y, _ = extent
    return number % x, number // x % y, number // (x * y)


def _position(number: int, extent: Extent) -> str:
    return str(number) if extent[1:] == (1, 1) else str(coordinates(number, extent))


class Workgroups:
    """A lane is one thread of one of them. Lanes are numbered by workgroup, then by thread."""

    def __init__(self, execution: Execution, launch: Launch, first: int, count: int) -> None:
        self.execution = execution
        self.tape = execution.tape
        self.launch = launch
        self.first = first  # Its number in the launch.
        self.count = count
        self.shape = (1, count, launch.threads)
        self.thread_numbers = np.arange(launch.threads).reshape(1, 1, -1)
        self.lanes_in_wave = self.thread_numbers % launch.wave_size

        # Each workgroup has a new epoch in a space after each barrier that orders it.
        self.epochs = dict.fromkeys((Space.SHARED, Space.GLOBAL), np.full(count, execution.new_epoch()))
        self.has_released_global = False  # Whether a fence for global memory has been passed since the last barrier.
        # Between the halves of a split barrier, what enters each access again once the new epoch has begun.
        self.since_signal: list[Callable[[], None]] | None = None

        # Once only some waves have passed a barrier: their lanes, and the hazards since. Those count only if the
        # other waves never catch up.
        self.ahead: Array | None = None
        self.doubts: list[Hazard] = []

        # What is being executed.
        self.instruction = Instruction(text="", opcode="")
        self.mask: Array | None = None  # The lanes that are active, or None for all.

        # For instructions to keep what they may need again.
        self.kept: dict[Hashable, Any] = {}
        self.kept_pieces = 0  # Of the accesses among those.
        self.kept_in_block: dict[Hashable, Operand] = {}

    def apply(self, function: Function, *arguments: Numbers) -> Operand:
        tape = self.tape
        operands = [each.gathered(tape) if isinstance(each, Shuffled) else each for each in arguments]
        return tape.apply(function, *operands)

    def operand(self, numbers: Numbers) -> Operand:
        return gathered(self.tape, numbers)

    def steer_by(self, numbers: Numbers) -> Array:
        return self.tape.steer_by(gathered(self.tape, numbers))

    def active(self, condition: Array) -> Array:
        """Where it holds in a lane that is active."""
        return condition if self.mask is None else condition & self.mask

    def first_lane(self, condition: Array) -> int | None:
        """The first active one in which it holds for some element."""
        holds = self.active(condition)
        if not holds.any():
            return None
        return int(np.broadcast_to(holds.any(axis=0), self.shape).argmax())

    def thread_name(self, lane: int) -> str:
        workgroup, thread = divmod(int(lane), self.launch.threads)
        return self.launch.thread_name(self.first + workgroup, thread)

    def hazard(self, rule: HazardRule, text: str) -> Hazard:
        return Hazard(rule=rule, text=text, kernel=self.launch.kernel, instruction=quoted(self.instruction))

    def report(self, rule: HazardRule, text: str) -> None:
        if self.ahead is None:
            self.execution.report(self.hazard(rule, text))
        elif all(doubt.rule is not rule for doubt in self.doubts):
            self.doubts.append(self.hazard(rule, text))

    def finish(self) -> None:
        for hazard in self.doubts:
            self.execution.report(hazard)


def quoted(instruction: Instruction) -> str:
    text = instruction.text
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]} ..."
