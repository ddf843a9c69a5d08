"""Takes the lanes of some workgroups through a kernel together.

Lanes that part at a branch wait at the blocks that they go to. Blocks run in an order in which all that can lead
to one have run before it, each for the lanes that wait there. A loop runs until none waits at its header.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.emulator.kernel import Block, Edge, Kernel, Step
from runner.emulator.llvm.loops import Loop
from runner.emulator.tape import Array
from runner.emulator.values import Pointer, Value, chosen
from runner.emulator.workgroups import Workgroups
from runner.results.failure import HazardRule

_EVERY_LANE = np.ones((1, 1, 1), bool)


class _Arrival(NamedTuple):
    lanes: Array
    phi_values: list[Value]


class Lockstep:
    def __init__(self, kernel: Kernel, groups: Workgroups, registers: dict[str, Value]) -> None:
        self._kernel = kernel
        self._groups = groups
        self._registers = kernel.constants | registers
        self._waiting: dict[str, _Arrival] = {}  # By label.
        self._taken_out: dict[Loop, dict[str, Value]] = {}  # Registers, as each lane had them when it left.

    def run(self) -> None:
        self._run_steps(self._kernel.prologue)
        self._waiting[next(iter(self._kernel.blocks))] = _Arrival(_EVERY_LANE, [])
        self._run_in_order(self._kernel.order)

    def _run_in_order(self, order: Sequence[str | Loop]) -> None:
        for item in order:
            if isinstance(item, Loop):
                self._run_loop(item)
            elif item in self._waiting:
                self._run_block(self._kernel.blocks[item], self._waiting.pop(item))

    def _run_loop(self, loop: Loop) -> None:
        budget = self._groups.execution.budget
        with budget.loop() as rounds:
            while loop.header in self._waiting:
                self._run_in_order(loop.body)
                rounds.count += 1
                budget.check()
        self._registers |= self._taken_out.pop(loop, {})

    def _run_block(self, block: Block, arrival: _Arrival) -> None:
        groups = self._groups
        groups.mask = None if arrival.lanes is _EVERY_LANE or arrival.lanes.all() else arrival.lanes
        groups.kept_in_block.clear()
        self._registers.update(zip(block.phis, arrival.phi_values, strict=True))
        self._run_steps(block.steps)
        groups.instruction = block.terminator
        if block.terminator.opcode == "unreachable":
            thread = groups.thread_name(groups.first_lane(_EVERY_LANE) or 0)
            groups.report(HazardRule.BROKEN_ASSUMPTION, f"{thread} gets there")
        for edge, condition in zip(block.edges, self._conditions(block), strict=True):
            if condition.size == 1:
                if condition.item():
                    self._follow(edge, arrival.lanes)
            elif (lanes := groups.active(condition)).any():
                self._follow(edge, lanes)

    def _run_steps(self, steps: list[Step]) -> None:
        groups, registers = self._groups, self._registers
        for instruction, operation, arguments, result, last_uses in steps:
            groups.instruction = instruction
            value = operation(groups, *[registers[name] for name in arguments])
            if value is not None:
                registers[result] = value
            for name in last_uses:
                del registers[name]

    def _conditions(self, block: Block) -> list[Array]:
        """On which a lane takes each edge."""
        if not block.deciders:
            return [_EVERY_LANE] * len(block.edges)
        decider, *cases = (self._number(name) for name in block.deciders)
        if block.terminator.opcode == "br":
            return [decider, ~decider]
        matches = [decider == case for case in cases]
        return [~np.any([np.zeros(decider.shape, bool), *matches], axis=0), *matches]

    def _number(self, register: str) -> Array:
        value = self._registers[register]
        assert not isinstance(value, Pointer | tuple)
        return self._groups.steer_by(value)

    def _follow(self, edge: Edge, lanes: Array) -> None:
        tape, registers = self._groups.tape, self._registers
        for loop in edge.leaves:
            taken_out = self._taken_out.setdefault(loop, {})
            for name in sorted(self._kernel.outliving.get(loop, set()) & registers.keys()):
                taken_out[name] = chosen(tape, lanes, registers[name], taken_out.get(name, registers[name]))
        values = [registers[name] for name in edge.phi_arguments]
        if earlier := self._waiting.get(edge.target):
            values = [chosen(tape, lanes, *pair) for pair in zip(values, earlier.phi_values, strict=True)]
            lanes = lanes | earlier.lanes
        self._waiting[edge.target] = _Arrival(lanes, values)
