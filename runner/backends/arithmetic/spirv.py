"""MLIR's SPIR-V dialect, where an operation is `%result = spirv.Name operands : types`.

Regions that are not nested use the same names again, so each name is given the number of its region.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.backends.arithmetic.step import BUFFERS, Kind, Step, memory_at, multiply_add

_OPERATION = re.compile(r"(?:(%.*?) = )?(spirv\.[\w.]+)(.*)")
_BLOCK_ARGUMENTS = re.compile(r"(\^\w+)\((.*?)\)")
_VALUE = re.compile(r"%[\w#]+")
_TYPE = re.compile(r"(?:bf|f|i)\d+")

_KINDS = {
    **dict.fromkeys(("FMul", "IMul", "VectorTimesScalar"), Kind.MULTIPLY),
    **dict.fromkeys(("FAdd", "IAdd"), Kind.ADD),
    **dict.fromkeys(("FConvert", "SConvert", "UConvert"), Kind.CONVERT),
    **dict.fromkeys(("FMin", "FMax", "SMin", "SMax", "UMin", "UMax"), Kind.CLAMP),
}


class _Region(NamedTuple):
    number: int
    results: Sequence[str]  # Of the loop or the selection that it is the body of.
    names: dict[str, str]  # All that are visible in it, and what we call each.

    def define(self, text: str) -> list[str]:
        """`%name:2` defines `%name#0` and `%name#1`."""
        several = re.fullmatch(r"(%\w+):(\d+)", text)
        names = [f"{several[1]}#{n}" for n in range(int(several[2]))] if several else _VALUE.findall(text)
        self.names.update({name: f"{name} in {self.number}" for name in names})
        return [self.names[name] for name in names]

    def values(self, text: str) -> list[str]:
        return [self.names.get(name, name) for name in _VALUE.findall(text)]

    def block_argument(self, label: str, position: int) -> str:
        return f"{label}[{position}] in {self.number}"


def read_steps(code: str) -> Iterator[Step]:
    regions = [_Region(number=0, results=(), names={})]
    for number, line in enumerate(map(str.strip, code.splitlines()), start=1):
        region = regions[-1]
        if line.startswith("}") and len(regions) > 1:
            regions.pop()
        elif block := _BLOCK_ARGUMENTS.match(line):
            for position, argument in enumerate(region.define(block[2])):
                yield Step(Kind.COPY, [argument], [region.block_argument(block[1], position)])
        elif operation := _OPERATION.match(line):
            results = region.define(operation[1] or "")
            if line.endswith("{"):
                regions.append(_Region(number, results, dict(region.names)))
            else:
                yield from _operation(region, results, opcode=operation[2], rest=operation[3])


def _operation(region: _Region, results: list[str], *, opcode: str, rest: str) -> Iterator[Step]:
    name, operands = opcode.rpartition(".")[2], region.values(rest)
    type = ["", *_TYPE.findall(rest.rpartition(":")[2])][-1]
    text = f"{opcode} {type}"
    if name.startswith("Branch"):
        for label, arguments in _BLOCK_ARGUMENTS.findall(rest):
            for position, value in enumerate(region.values(arguments)):
                yield Step(Kind.COPY, [region.block_argument(label, position)], [value])
    elif name == "merge":
        for result, value in zip(region.results, operands, strict=False):
            yield Step(Kind.COPY, [result], [value])
    elif name == "Load":
        sources = [] if re.match(r' "(Input|PushConstant|Uniform)"', rest) else [BUFFERS]
        yield Step(Kind.COPY, results, [memory_at(operands[0]), *sources])
    elif name == "Store":
        yield Step(Kind.COPY, [memory_at(operands[0])], operands[1:])
    elif name == "Fma" or "Dot" in name:
        yield from multiply_add(results[0], operands[:2], operands[2:], type=type, text=text, is_dot=name != "Fma")
    elif re.fullmatch(r"Group\w*[FI]Add", name):
        yield Step(Kind.ADD, results, operands * 2, type, text)
    elif _KINDS.get(name) is Kind.CONVERT:
        yield Step(Kind.CONVERT, results, operands, type, f"{opcode} to {type}")
    else:
        yield Step(_KINDS.get(name, Kind.COPY), results, operands, type, text)
