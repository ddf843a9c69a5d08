"""Calls the functions of a module."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.emulator.architectures import architecture_named
from runner.emulator.budget import Budget
from runner.emulator.errors import NoVerdict
from runner.emulator.execution import Execution
from runner.emulator.host.buffers import Buffer, BufferView
from runner.emulator.host.hal import Hal
from runner.emulator.host.interpreter import Interpreter
from runner.emulator.host.module import HostModule
from runner.emulator.llvm.module import Module
from runner.emulator.memory.storage import Storage, padded_copy
from runner.emulator.memory.unwritten import Filling, UnwrittenReads
from runner.emulator.tape import Array, Diverged, Replay, Tape, Traced, array_of
from runner.results.failure import Hazard, HazardRule

# What unwritten bytes are tried with, besides the fresh byte: zero, the NaN of the f8 types that have no -0, and a
# large finite number.
_OTHER_FILLINGS = (0x00, 0x80, 0x7B)


class Tensor(NamedTuple):
    data: Array  # Its bytes.
    shape: tuple[int, ...]
    element_type: str  # As MLIR spells it.


class Returned(NamedTuple):
    results: list[Tensor]
    arguments: list[Array]  # The bytes of each after the call.


class Program:
    """A loaded module. All of its methods raise what `errors.py` has."""

    @np.errstate(all="ignore")
    def __init__(self, *, host: str, kernels: Sequence[str], architecture: str, seconds: float) -> None:
        """`host` is MLIR in its generic form, `kernels` is LLVM IR, and `seconds` is the limit for one call."""
        self._architecture = architecture_named(architecture)
        self._seconds = seconds
        module = HostModule(host)
        self._hal = Hal(module, [Module(text) for text in kernels], self._architecture)
        self._interpreter = Interpreter(module, self._hal)
        execution = self.new_execution([], Filling(), is_first=True)
        self._interpreter.initialise(execution)
        self._hal.finish_loading()
        for hazard in execution.hazards.values():  # It could be that of any function in the module.
            raise NoVerdict(f"loading the module broke a rule: {hazard.message}")

    def function(self, name: str) -> "Function":
        self._hal.forget_kernels()
        return Function(self, lambda arguments, execution: self._interpreter.call(name, arguments, execution))

    def new_execution(self, arguments: Sequence[Tensor], filling: Filling, *, is_first: bool) -> Execution:
        budget = Budget(seconds=self._seconds)
        budget.expect_rounds(*(len(argument.data) for argument in arguments))
        tape = Tape(budget, is_recording=is_first)
        return Execution(
            architecture=self._architecture,
            budget=budget,
            tape=tape,
            unwritten=UnwrittenReads(tape, filling),
            looks_for_races=is_first,
        )


@dataclass(frozen=True, kw_only=True)
class _FirstCall:
    """What it showed of all calls with the same shapes."""

    shapes: list[tuple[int, ...]]
    results: list[BufferView]
    replay: Replay | None
    was_steered: bool  # By its data. Then a call that goes another way is checked anew.


class Function:
    """The first call is interpreted and checked. Later ones replay its tape where they can."""

    def __init__(self, program: Program, interpret: Callable[[list[BufferView], Execution], list[BufferView]]) -> None:
        self._program = program
        self._interpret_host = interpret
        self._first: _FirstCall | None = None
        self._hazards: dict[HazardRule, Hazard] = {}
        self.work = 0  # Of the first call, as the budget counts it.

    @property
    def hazards(self) -> list[Hazard]:
        """The first that broke each rule, in all calls so far."""
        return list(self._hazards.values())

    @np.errstate(all="ignore")
    def call(self, arguments: Sequence[Tensor]) -> Returned:
        shapes = [argument.shape for argument in arguments]
        if self._first and self._first.shapes == shapes:
            if not self._first.was_steered:
                return self._call_again(arguments, Filling())
            if replayed := self._replayed(arguments, Filling()):
                return replayed
        self._first = None
        execution = self._program.new_execution(arguments, Filling(), is_first=True)
        results, outputs = self._interpret(arguments, execution)
        self.work = execution.budget.spent
        self._first = _FirstCall(
            shapes=shapes,
            results=results,
            replay=execution.tape.replay_of(outputs),
            was_steered=execution.tape.was_steered,
        )
        returned = _returned(arguments, results, [array_of(output) for output in outputs])
        self._check_results_are_written(results)
        self._check_unwritten_reads(arguments, returned, execution.unwritten.count)
        return returned

    def _replayed(self, arguments: Sequence[Tensor], filling: Filling) -> Returned | None:
        if not self._first or not self._first.replay:
            return None
        inputs = [np.array(filling), *(padded_copy(argument.data) for argument in arguments)]
        try:
            return _returned(arguments, self._first.results, self._first.replay(inputs))
        except Diverged:
            return None

    def _call_again(self, arguments: Sequence[Tensor], filling: Filling) -> Returned:
        if replayed := self._replayed(arguments, filling):
            return replayed
        results, outputs = self._interpret(arguments, self._program.new_execution(arguments, filling, is_first=False))
        return _returned(arguments, results, [array_of(output) for output in outputs])

    def _interpret(self, arguments: Sequence[Tensor], execution: Execution) -> tuple[list[BufferView], list[Traced]]:
        """Gives the results, and the storage of each result and then of each argument."""
        views = []
        for number, argument in enumerate(arguments):
            storage = Storage(execution.tape.input(padded_copy(argument.data)))
            buffer = Buffer(storage, start=0, size=len(argument.data), name=f"argument {number}")
            views.append(BufferView(buffer, argument.shape, argument.element_type))
        try:
            results = self._interpret_host(views, execution)
        finally:
            self._hazards = self._hazards | execution.hazards | self._hazards
        storages = [view.buffer.storage.data for view in (*results, *views)]
        return results, [each for each in storages if isinstance(each, Traced)]

    def _check_results_are_written(self, results: list[BufferView]) -> None:
        for number, result in enumerate(results):
            written = result.buffer.storage.written
            if written is not None and len(unwritten := np.flatnonzero(~written[result.buffer.bytes])):
                text = f"nothing writes byte {unwritten[0]} of result {number}, nor {len(unwritten) - 1} more"
                self._hazards.setdefault(HazardRule.UNINITIALISED, Hazard(rule=HazardRule.UNINITIALISED, text=text))

    def _check_unwritten_reads(self, arguments: Sequence[Tensor], returned: Returned, count: int) -> None:
        """Of `count` bytes that were read unwritten, reports the first whose value reaches a result."""
        if not count or HazardRule.UNINITIALISED in self._hazards:
            return

        def changes_results(filling: Filling) -> bool:
            pairs = zip(returned.results, self._call_again(arguments, filling).results, strict=True)
            return any(not np.array_equal(one.data, other.data) for one, other in pairs)

        telling = next((byte for byte in _OTHER_FILLINGS if changes_results(Filling(byte, count))), None)
        if telling is None:
            return
        length = bisect.bisect_left(range(count), True, key=lambda length: changes_results(Filling(telling, length)))
        execution = self._program.new_execution(arguments, Filling(telling, length), is_first=False)
        self._interpret(arguments, execution)
        if hazard := execution.unwritten.last_filled:
            self._hazards[hazard.rule] = replace(hazard, text=f"{hazard.text}, and a result depends on its value")


def _returned(arguments: Sequence[Tensor], results: list[BufferView], storages: list[Array]) -> Returned:
    of_results, of_arguments = storages[: len(results)], storages[len(results) :]
    return Returned(
        results=[
            Tensor(storage[view.buffer.bytes], view.shape, view.element_type)
            for view, storage in zip(results, of_results, strict=True)
        ],
        arguments=[storage[: len(argument.data)] for argument, storage in zip(arguments, of_arguments, strict=True)],
    )
