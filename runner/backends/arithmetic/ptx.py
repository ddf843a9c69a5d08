"""PTX, where an instruction is `opcode.modifiers.type result, operands;`. It has no 8-bit arithmetic."""

import re
from collections.abc import Iterator
from functools import cache

from runner.backends.arithmetic.step import BUFFERS, Kind, Step, memory_at, multiply_add

_INSTRUCTION = re.compile(r"^\s*(?:@\S+\s+)?([a-z][\w.:]*)\s+(\{.*?\}|[^,;]+),([^;]*);", re.MULTILINE)
_REGISTER = re.compile(r"%\w+")
_UPPER_HALF = "-65536"  # A mask that leaves the bf16 in an f32.

_KINDS = {
    "mul": Kind.MULTIPLY,
    "mul24": Kind.MULTIPLY,
    "add": Kind.ADD,
    "cvt": Kind.CONVERT,
    "min": Kind.CLAMP,
    "max": Kind.CLAMP,
}


def read_steps(code: str) -> Iterator[Step]:
    for opcode, first, rest in _INSTRUCTION.findall(code):
        name, type = _name_and_type(opcode)
        results, operands = _REGISTER.findall(first), _REGISTER.findall(rest)
        if name == "ld":
            sources = [] if ".param" in opcode else [BUFFERS]
            yield Step(Kind.COPY, results, [memory_at(rest.strip()), *sources])
        elif name == "st":
            yield Step(Kind.COPY, [memory_at(first.strip())], operands)
        elif name in ("fma", "mad", "mad24") and results:
            factors, _, addend = rest.rpartition(",")
            yield from multiply_add(
                results[0], _REGISTER.findall(factors), _REGISTER.findall(addend), type=type, text=opcode
            )
        elif name == "and" and rest.endswith(_UPPER_HALF):
            yield Step(Kind.CONVERT, results, operands, "bf16", f"{opcode} {_UPPER_HALF}")
        else:
            yield Step(_KINDS.get(name, Kind.COPY), results, operands, type, opcode)


@cache
def _name_and_type(opcode: str) -> tuple[str, str]:
    """The first type is the result's, but a wide multiply names that of its factors."""
    name = opcode.partition(".")[0]
    match = re.search(r"\.(tf|bf|f|s|u)(\d+)", opcode)
    if not match:
        return name, ""
    family = "i" if match[1] in ("s", "u") else match[1]
    bits = 2 * int(match[2]) if ".wide" in opcode else int(match[2])
    return name, f"{family}{bits}"
