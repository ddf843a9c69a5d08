"""A function, made ready to run: an operation for each instruction, and what is live on which edge."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions import Operation, operation_for
from runner.emulator.llvm.instruction import Argument, Instruction
from runner.emulator.llvm.loops import Loop, enclosing_loops, nested_order
from runner.emulator.llvm.module import Function
from runner.emulator.values import Pointer, Value


class Step(NamedTuple):
    instruction: Instruction
    operation: Operation
    arguments: list[str]  # Registers. Constants have one too.
    result: str
    last_uses: list[str]  # Registers that no later step reads.


class Edge(NamedTuple):
    target: str
    phi_arguments: list[str]
    leaves: list[Loop]


@dataclass(kw_only=True)
class Block:
    phis: list[str]  # Their registers.
    steps: list[Step]
    terminator: Instruction
    deciders: list[str]  # The terminator's arguments.
    edges: list[Edge] = field(default_factory=list)  # One for each of its labels.


class Kernel:
    def __init__(self, function: Function, architecture: Architecture) -> None:
        self.function = function
        self.constants: dict[str, Value] = {}
        self.prologue: list[Step] = []  # It computes the constant expressions.
        self._architecture = architecture
        self.order = nested_order({label: block[-1].labels for label, block in function.blocks.items()})
        self._loops = enclosing_loops(self.order)
        self.blocks = {label: self._block(function.blocks[label]) for label in self._loops}
        for label, block in self.blocks.items():
            block.edges = [self._edge(label, target) for target in block.terminator.labels]
        self.outliving: dict[Loop, set[str]] = {}  # The registers that a loop defines and that are read after it.
        self._find_lifetimes()

    @cached_property
    def loop_bounds(self) -> list[int]:
        """The constants that a loop may count up to, or down from."""
        in_loops = (each for label, loops in self._loops.items() if loops for each in self.function.blocks[label])
        arguments = (argument for each in in_loops if each.opcode in ("icmp", "phi") for argument in each.arguments)
        constants = (argument.constant for argument in arguments if argument.constant is not None)
        return [int(constant.max()) for constant in constants if constant.dtype.kind == "u"]

    def _block(self, instructions: list[Instruction]) -> Block:
        *body, terminator = instructions
        return Block(
            phis=[each.result for each in body if each.opcode == "phi"],
            steps=[self._step(each, each.result) for each in body if each.opcode != "phi"],
            terminator=terminator,
            deciders=[self._register(argument) for argument in terminator.arguments],
        )

    def _step(self, instruction: Instruction, result: str) -> Step:
        operation = operation_for(instruction, self._architecture)
        return Step(instruction, operation, [self._register(each) for each in instruction.arguments], result, [])

    def _edge(self, source: str, target: str) -> Edge:
        phis = [each for each in self.function.blocks[target] if each.opcode == "phi"]
        return Edge(
            target=target,
            phi_arguments=[self._register(phi.arguments[phi.labels.index(source)]) for phi in phis],
            leaves=[loop for loop in self._loops[source] if target not in loop.labels],
        )

    def _register(self, argument: Argument) -> str:
        if (
            argument.register.startswith("@")
            and argument.register not in self.function.shared_sizes | self.function.tables
        ):
            raise Unsupported(f"the global {argument.register}")
        if argument.register:
            return argument.register
        if argument.expression:
            name = f"expression {id(argument)}"
            self.prologue.append(self._step(argument.expression, name))
        else:
            name = f"constant {id(argument if argument.constant is None else argument.constant)}"
            self.constants[name] = _constant(argument)
        return name

    def _find_lifetimes(self) -> None:
        """A register is dropped after its last step, unless an edge or another round of a loop may need it."""
        homes = {name: label for label, block in self.blocks.items() for name in _defined_in(block)}
        last_steps: dict[str, Step | None] = {}
        for label, block in self.blocks.items():
            on_edges = [*block.deciders, *(name for edge in block.edges for name in edge.phi_arguments)]
            uses = [(name, step) for step in block.steps for name in step.arguments]
            for name, step in [*uses, *((name, None) for name in on_edges)]:
                if name not in homes:
                    continue
                loops_of_home = self._loops[homes[name]]
                last_steps[name] = step if loops_of_home == self._loops[label] else None
                for loop in loops_of_home:
                    if label not in loop.labels:
                        self.outliving.setdefault(loop, set()).add(name)
        for name, step in last_steps.items():
            if step:
                step.last_uses.append(name)


def _defined_in(block: Block) -> list[str]:
    return [*block.phis, *(step.result for step in block.steps if step.result)]


def _constant(argument: Argument) -> Value:
    if argument.constant is not None:
        return argument.constant
    if argument.members:
        return tuple(map(_constant, argument.members))
    return Pointer(None, np.zeros((argument.type.count, 1, 1), np.int64))
