"""A module's kernels. Each is parsed when it is first launched, so one that is not understood spoils no other."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from runner.emulator.errors import Unsupported
from runner.emulator.llvm.instruction import ONLY_SHARED, Instruction, parse_instruction
from runner.emulator.llvm.reader import Reader
from runner.emulator.llvm.tables import table_bytes
from runner.emulator.llvm.types import Type
from runner.emulator.tape import Array

_DEFINITION = re.compile(r'^define [^@\n]*_kernel [^@\n]*@"?([^"(]+)"?\(', re.MULTILINE)
_LABEL = re.compile(r'("[^"]*"|[-\w.$]+):')
_SHARED_GLOBAL = re.compile(r"^(@\S+) = [^\n]*addrspace\(3\) global (.*)", re.MULTILINE)
_TABLE = re.compile(r"^(@\S+) = [^\n]*addrspace\([14]\) constant (.*)", re.MULTILINE)
_ANNOTATED_FENCE = re.compile(r"^(  fence [^,\n]*),.*!mmra !\d+.*", re.MULTILINE)
_FLUSHES_SUBNORMALS = re.compile(r"preserve-?sign|positive-?zero")


class Parameter(NamedTuple):
    register: str
    type: Type
    is_read_only: bool


@dataclass(frozen=True, kw_only=True)
class Function:
    name: str
    parameters: list[Parameter]
    blocks: dict[str, list[Instruction]]  # By label, with its `%`. The entry is first.
    shared_sizes: dict[str, int]  # Of the globals in shared memory that it names. 0 if the launch gives the size.
    tables: dict[str, Array]  # The bytes of the constant globals that it names.
    wave_size: int | None  # If it asks for one.
    required_size: tuple[int, ...]  # Of its workgroups. Empty if it does not say.
    most_threads: tuple[int, ...]  # In a workgroup: the product of these. Empty if it does not say.


class Module:
    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = {match[1]: match.start() for match in _DEFINITION.finditer(text)}

    def __contains__(self, kernel: str) -> bool:
        return kernel in self._starts

    def function(self, name: str) -> Function:
        definition = self._text[self._starts[name] :].partition("\n}")[0]
        header, _, body = definition.partition("\n")
        parameters = _parameters(header)
        attributes = self._referenced(header, r" (#\d+)", "attributes ")
        if _FLUSHES_SUBNORMALS.search(attributes):
            raise Unsupported("kernels that flush subnormals")
        wave_size = re.search(r"\+wavefrontsize(\d+)", attributes)
        most_threads = re.search(r'"nvvm.(?:max|req)ntid"="([\d,]+)"', attributes)
        required_size = self._referenced(header, r"!reqd_work_group_size (!\d+)")
        return Function(
            name=name,
            parameters=parameters,
            blocks=_blocks(_ANNOTATED_FENCE.sub(self._with_flag, body), parameters),
            shared_sizes={name: Reader(rest).type().stride for name, rest in self._globals(_SHARED_GLOBAL, body)},
            tables={name: table_bytes(rest) for name, rest in self._globals(_TABLE, body)},
            wave_size=int(wave_size[1]) if wave_size else None,
            required_size=tuple(map(int, re.findall(r"i32 (\d+)", required_size))),
            most_threads=tuple(map(int, most_threads[1].split(","))) if most_threads else (),
        )

    def _referenced(self, line: str, reference: str, prefix: str = "") -> str:
        """The text of the attributes or the metadata that a line refers to."""
        name = re.search(reference, line)
        definition = name and re.search(rf"^{prefix}{name[1]} = (.*)", self._text, re.MULTILINE)
        return definition[1] if definition else ""

    def _with_flag(self, fence: re.Match[str]) -> str:
        tags = self._referenced(fence[0], r"!mmra (!\d+)")
        return f"{fence[1]} {ONLY_SHARED}" if '"local"' in tags else fence[1]

    def _globals(self, kind: re.Pattern[str], body: str) -> list[tuple[str, str]]:
        """Those that the body names, each with the rest of its definition."""
        named = set(re.findall(r"@[-\w.$]+", body))
        return [(name, rest) for name, rest in kind.findall(self._text) if name in named]


def _parameters(header: str) -> list[Parameter]:
    reader = Reader(header[header.index("@") :])
    reader.take()
    reader.expect("(")
    parameters = []
    while not reader.accept(")"):
        type = reader.type()
        attributes = reader.words_before_value()
        parameters.append(Parameter(reader.take(), type, is_read_only="readonly" in attributes))
        reader.accept(",")
    return parameters


def _blocks(body: str, parameters: list[Parameter]) -> dict[str, list[Instruction]]:
    """An entry without a label has the number that follows those of the parameters."""
    label = f"%{sum(parameter.register[1:].isdigit() for parameter in parameters)}"
    blocks: dict[str, list[Instruction]] = {}
    one_line_each = re.sub(r"\n {4}|\n {2}(?=\])", " ", body)  # A switch has a line for each case.
    for line in one_line_each.splitlines():
        if match := _LABEL.match(line):
            label = f"%{match[1]}"
        elif line.strip() and not line.lstrip().startswith((";", "#dbg_")):
            blocks.setdefault(label, []).append(parse_instruction(line))
    return blocks
