"""From an instruction to the function that executes it."""

import re
from collections.abc import Callable
from functools import cache

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.tape import Function
from runner.emulator.values import Numbers, Value
from runner.emulator.workgroups import Workgroups

# It is given the `Workgroups` and the value of each argument. It computes in all lanes, active or not, but has
# effects only in the active ones.
Operation = Callable[..., Value | None]
# It is given the instruction and the architecture, and then what each group of its pattern matched.
Definition = Callable[..., Operation]

_TYPE_SUFFIXES = r"(?:\.(?:v\d+)?(?:i|f|bf|p)\d+)*"

_DEFINITIONS: list[tuple[re.Pattern[str], Definition]] = []


def defines(pattern: str) -> Callable[[Definition], Definition]:
    """The pattern matches an opcode, or an intrinsic's name without `llvm.` and the types that end it."""

    def enter(definition: Definition) -> Definition:
        _DEFINITIONS.append((re.compile(f"(?:{pattern}){_TYPE_SUFFIXES}"), definition))
        return definition

    return enter


def operation_for(instruction: Instruction, architecture: Architecture) -> Operation:
    if instruction.callee and not instruction.callee.startswith("llvm."):
        raise Unsupported(f"the function {instruction.callee}")
    definition, parts = _definition(instruction.callee or instruction.opcode)
    return definition(instruction, architecture, *parts)


@cache
def _definition(name: str) -> tuple[Definition, tuple[str, ...]]:
    for pattern, definition in _DEFINITIONS:
        if match := pattern.fullmatch(name.removeprefix("llvm.")):
            return definition, match.groups(default="")
    raise Unsupported(name)


def elementwise(function: Function) -> Operation:
    """For an instruction that is a function of its arguments' arrays."""

    def operation(groups: Workgroups, *arguments: Numbers) -> Value:
        return groups.apply(function, *arguments)

    return operation
