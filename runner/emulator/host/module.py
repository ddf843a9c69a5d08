"""Reads host code in MLIR's generic form, which has an operation on each line and is alike in all releases."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runner.emulator.errors import Unsupported
from runner.emulator.host.exports import Export, read_exports

ENTRY = "^bb0"

_TOP_LEVEL = re.compile(r'^  "([\w.]+)"\(\)(.*)\(\{\n((?:(?!  \}\)).*\n)*)', re.MULTILINE)
_COMPOSITE = re.compile(r"^(#\w+) = (#util.composite<.*\n(?: .*\n)*)", re.MULTILINE)
_LOCATION = re.compile(r" loc\(.*\)$")
_OPERATION = re.compile(r'\s*(?:(%\w+)(?::(\d+))? = )?"([\w.]+)"\(([^)]*)\)(?:\[([^\]]*)\])?(.*)')


@dataclass(frozen=True, kw_only=True)
class Op:
    name: str
    results: list[str]
    operands: list[str]
    successors: list[str]
    rest: str  # Its attributes and its type.

    def attribute(self, name: str) -> str:
        return _attribute(name, self.rest)

    @cached_property
    def segment_sizes(self) -> list[int]:
        """How many of the operands belong to each of its parameters."""
        sizes = re.search(r"operandSegmentSizes = array<i32: ([^>]*)>", self.rest)
        return [int(size) for size in sizes[1].split(",")] if sizes else []

    @property
    def operand_types(self) -> list[str]:
        return self.rest.rpartition(" : (")[2].partition(")")[0].split(", ")

    @property
    def result_type(self) -> str:
        return self.rest.rpartition("-> ")[2]


class Block(NamedTuple):
    arguments: list[str]
    ops: list[Op]


Body = dict[str, Block]


class HostModule:
    """A function is parsed when it is first called."""

    def __init__(self, text: str) -> None:
        self.initializers: list[Body] = []
        self._texts: dict[str, str] = {}  # Of the functions and the executables, by name.
        self._functions: dict[str, Body] = {}
        self._composites: dict[str, str] = dict(_COMPOSITE.findall(text))
        for name, attributes, body in _TOP_LEVEL.findall(text):
            if name == "util.initializer":
                self.initializers.append(_body(body))
            else:
                self._texts[_attribute("sym_name", attributes)] = body

    def function(self, name: str) -> Body:
        if name not in self._texts:
            raise Unsupported(f"the function {name}")
        if name not in self._functions:
            self._functions[name] = _body(self._texts[name])
        return self._functions[name]

    def value_of(self, constant: Op) -> str:
        """Its attribute, spelled out."""
        return self._composites.get(constant.attribute("value"), constant.rest)

    def exports(self, executable: str) -> list[Export]:
        binaries = re.findall(r'"hal.executable.binary".*?dense<"0x(\w+)"', self._texts[executable])
        if len(binaries) != 1:
            raise Unsupported(f"executables with {len(binaries)} variants")
        return read_exports(bytes.fromhex(binaries[0]))


def _attribute(name: str, text: str) -> str:
    """Without the quotes of a string, or the type of a number."""
    match = re.search(rf'\b{name} = (?:"([^"]*)"|([^,}}\s]+))', text)
    if not match:
        raise Unsupported(f"host code without the attribute {name}")
    return match[1] or match[2] or ""


def _body(text: str) -> Body:
    block = Block([], [])
    body = {ENTRY: block}
    for line in text.splitlines():
        if label := re.match(r"\s*(\^\w+)", line):
            block = body[label[1]] = Block(re.findall(r"%\w+", line), [])
        else:
            block.ops.append(_op(line))
    return body


def _op(line: str) -> Op:
    match = _OPERATION.fullmatch(_LOCATION.sub("", line))
    if not match or line.endswith("({"):
        raise Unsupported(f"the host code `{line.strip()[:80]}`")
    result, count, name, operands, successors, rest = match.groups(default="")
    results = [f"{result}#{number}" for number in range(int(count))] if count else [result] if result else []
    return Op(
        name=name,
        results=results,
        operands=re.findall(r"%[\w#]+", operands),
        successors=re.findall(r"\^\w+", successors),
        rest=rest,
    )
