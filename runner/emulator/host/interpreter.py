"""Runs host functions: their branches, calls and globals."""

from typing import Any

from runner.emulator.errors import Refused, Unsupported
from runner.emulator.execution import Execution
from runner.emulator.host import arith
from runner.emulator.host.hal import Hal
from runner.emulator.host.module import ENTRY, Body, HostModule, Op
from runner.results.failure import Diagnostic


class Interpreter:
    def __init__(self, module: HostModule, hal: Hal) -> None:
        self._module = module
        self._hal = hal
        self._globals: dict[str, Any] = {}
        self._is_initialised = False

    def initialise(self, execution: Execution) -> None:
        for body in self._module.initializers:
            self._run(body, [], execution)
        self._is_initialised = True

    def call(self, function: str, arguments: list[Any], execution: Execution) -> list[Any]:
        body = self._module.function(function)
        if len(arguments) != (due := len(body[ENTRY].arguments)):
            raise Refused(Diagnostic(f"INVALID_ARGUMENT; {function} takes {due} arguments, and got {len(arguments)}"))
        return self._run(body, arguments, execution)

    def _run(self, body: Body, arguments: list[Any], execution: Execution) -> list[Any]:
        values: dict[str, Any] = {}
        label = ENTRY
        while True:
            execution.budget.check()
            block = body[label]
            values.update(zip(block.arguments, arguments, strict=True))
            *ops, terminator = block.ops
            for op in ops:
                result = self._evaluate(op, [values[name] for name in op.operands], execution)
                values.update(zip(op.results, result if len(op.results) > 1 else [result], strict=False))
            arguments = [values[name] for name in terminator.operands]
            if terminator.name == "util.return":
                return arguments
            label, arguments = _branch(terminator, arguments)

    def _evaluate(self, op: Op, operands: list[Any], execution: Execution) -> Any:
        """Several results come as a list."""
        match op.name, operands:
            case "arith.select", [condition, if_true, if_false]:
                return if_true if condition else if_false
            case "util.null", []:
                return None
            case "util.cmp.eq", [left, right]:
                return int(left is right)
            case "util.align", [value, alignment]:
                return -(-value // alignment) * alignment
            case "util.assume.int" | "util.optimization_barrier", _:
                return operands if len(operands) > 1 else operands[0]
            case "util.global.load", []:
                return self._globals[op.attribute("global")]
            case "util.global.store", [value]:
                if self._is_initialised:  # Replaying the first call would then not give what later ones do.
                    raise Unsupported("functions that change a global")
                self._globals[op.attribute("global")] = value
                return None
            case "util.call", _:
                results = self.call(op.attribute("callee")[1:], operands, execution)
                return results[0] if len(results) == 1 else results
            case "util.status.check_ok", [status]:
                if status:
                    raise Refused(Diagnostic(op.attribute("message")[:200]))
                return None
        if op.name.startswith("arith."):
            return arith.evaluate(op, operands)
        return self._hal.evaluate(op, operands, execution)


def _branch(op: Op, operands: list[Any]) -> tuple[str, list[Any]]:
    """The block to go to, and its arguments."""
    if op.name == "cf.br":
        return op.successors[0], operands
    if op.name != "cf.cond_br":
        raise Unsupported(op.name)
    first_if_false = 1 + op.segment_sizes[1]
    if operands[0]:
        return op.successors[0], operands[1:first_if_false]
    return op.successors[1], operands[first_if_false:]
