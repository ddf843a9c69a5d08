"""One instruction, and how each opcode is written."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from runner.emulator.errors import Unsupported
from runner.emulator.llvm import constants
from runner.emulator.llvm.reader import Reader
from runner.emulator.llvm.types import Kind, Type
from runner.emulator.tape import Array

ONLY_SHARED = "only_shared"  # The flag of a fence whose metadata confines it to shared memory.

_VOID = Type(Kind.VOID, "void")


@dataclass(eq=False)
class Argument:
    """A register or a global, a constant, or an expression of those. With none of them, an undefined pointer."""

    type: Type
    register: str = ""
    constant: Array | None = None
    members: tuple["Argument", ...] = ()  # Of a constant aggregate.
    expression: "Instruction | None" = None


@dataclass(eq=False)
class Instruction:
    text: str
    opcode: str
    result: str = ""  # The register that it defines.
    type: Type = _VOID  # Of the result. For `alloca`, of what it allocates.
    arguments: list[Argument] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)  # A comparison's predicate is the last.
    labels: list[str] = field(default_factory=list)  # Where a branch goes, or where a phi's arguments come from.
    indices: list[int] = field(default_factory=list)  # Into an aggregate.
    indexed_type: Type = _VOID  # What `getelementptr` steps over.
    callee: str = ""

    @property
    def alignment(self) -> int:
        """What it says of its address."""
        return alignment_in(self.text)

    @property
    def types(self) -> list[Type]:
        return [argument.type for argument in self.arguments]

    def immediate(self, position: int) -> int:
        constant = self.arguments[position].constant
        if constant is None:
            raise Unsupported(f"a variable as argument {position} of {self.callee or self.opcode}")
        return int(constant.item())


def alignment_in(text: str) -> int:
    match = re.search(r"\balign (\d+)", text)
    return int(match[1]) if match else 1


def parse_instruction(line: str) -> Instruction:
    reader = Reader(line)
    result = ""
    if reader.peek().startswith("%"):
        result = reader.take()
        reader.expect("=")
    reader.accept("tail")
    instruction = Instruction(text=re.sub(r", !\w.*", "", reader.line), opcode=reader.take(), result=result)
    if instruction.opcode not in _SYNTAX:
        raise Unsupported(f"the instruction {instruction.opcode}")
    _SYNTAX[instruction.opcode](reader, instruction)
    return instruction


def _typed_argument(reader: Reader) -> Argument:
    type = reader.type()
    reader.words_before_value()
    return _argument(reader, type)


def _argument(reader: Reader, type: Type) -> Argument:
    token = reader.take()
    if token.startswith(("%", "@")):
        return Argument(type, register=token)
    if token in ("getelementptr", "addrspacecast"):
        return Argument(type, expression=_expression(reader, token))
    if type.kind in (Kind.STRUCT, Kind.ARRAY):
        return _aggregate(reader, type, token)
    if token == "splat":
        reader.expect("(")
        reader.type()
        token = reader.take()
        reader.expect(")")
    return _constant(type, token)


def _constant(type: Type, text: str) -> Argument:
    if type.kind in (Kind.STRUCT, Kind.ARRAY):
        return Argument(type, members=tuple(_constant(member, text) for member in type.all_members))
    if type.kind is not Kind.POINTER:
        return Argument(type, constant=constants.numbers(type, text))
    if text not in constants.UNDEFINED:
        raise Unsupported(f"the pointer {text}")
    return Argument(type)


def _aggregate(reader: Reader, type: Type, first_token: str) -> Argument:
    if first_token not in ("{", "["):
        return _constant(type, first_token)
    members = _argument_list(reader)
    reader.expect("}" if first_token == "{" else "]")
    return Argument(type, members=tuple(members))


def _expression(reader: Reader, opcode: str) -> Instruction:
    expression = Instruction(text=reader.line, opcode=opcode)
    while not reader.accept("("):
        reader.take()
    _SYNTAX[opcode](reader, expression)
    reader.expect(")")
    return expression


def _argument_list(reader: Reader) -> list[Argument]:
    arguments = [_typed_argument(reader)]
    while reader.accept(",") and reader.is_at_type:
        arguments.append(_typed_argument(reader))
    return arguments


def _nothing(reader: Reader, instruction: Instruction) -> None:
    """What follows the opcode does not matter."""


def _fence(reader: Reader, instruction: Instruction) -> None:
    instruction.flags = instruction.text.split()[1:]


def _like_first_argument(reader: Reader, instruction: Instruction) -> None:
    instruction.flags = reader.words_before_type()
    instruction.arguments = _argument_list(reader)
    instruction.type = instruction.arguments[0].type


def _select(reader: Reader, instruction: Instruction) -> None:
    _like_first_argument(reader, instruction)
    instruction.type = instruction.arguments[-1].type


def _aggregate_access(reader: Reader, instruction: Instruction) -> None:
    _like_first_argument(reader, instruction)
    instruction.indices = [reader.number()]
    while reader.accept(",") and reader.peek().isdigit():
        instruction.indices.append(reader.number())


def _binary(reader: Reader, instruction: Instruction) -> None:
    """For a comparison, the type is that of the operands."""
    instruction.flags = reader.words_before_type()
    instruction.type = reader.type()
    left = _argument(reader, instruction.type)
    reader.expect(",")
    instruction.arguments = [left, _argument(reader, instruction.type)]


def _cast(reader: Reader, instruction: Instruction) -> None:
    instruction.flags = reader.words_before_type()
    instruction.arguments = [_typed_argument(reader)]
    reader.expect("to")
    instruction.type = reader.type()


def _load(reader: Reader, instruction: Instruction) -> None:
    instruction.flags = reader.words_before_type()
    instruction.type = reader.type()
    reader.expect(",")
    instruction.arguments = [_typed_argument(reader)]


def _alloca(reader: Reader, instruction: Instruction) -> None:
    instruction.type = reader.type()
    if reader.accept(",") and reader.is_at_type:
        instruction.arguments = [_typed_argument(reader)]


def _getelementptr(reader: Reader, instruction: Instruction) -> None:
    instruction.flags = reader.words_before_type()
    instruction.indexed_type = reader.type()
    reader.expect(",")
    instruction.arguments = _argument_list(reader)
    instruction.type = instruction.arguments[0].type


def _phi(reader: Reader, instruction: Instruction) -> None:
    reader.words_before_type()
    instruction.type = reader.type()
    while reader.accept("["):
        instruction.arguments.append(_argument(reader, instruction.type))
        reader.expect(",")
        instruction.labels.append(reader.take())
        reader.expect("]")
        reader.accept(",")


def _branch(reader: Reader, instruction: Instruction) -> None:
    if reader.is_at_type:
        instruction.arguments = _argument_list(reader)
    while reader.accept("label"):
        instruction.labels.append(reader.take())
        reader.accept(",")


def _switch(reader: Reader, instruction: Instruction) -> None:
    """The value goes with the default label, and each case with its own."""
    while not reader.accept("]"):
        instruction.arguments += _argument_list(reader)
        reader.expect("label")
        instruction.labels.append(reader.take())
        reader.accept("[")


def _call(reader: Reader, instruction: Instruction) -> None:
    """The arguments of `align` bundles follow the call's own, in pairs."""
    instruction.flags = reader.words_before_type()
    instruction.type = reader.type()
    callee = reader.take()
    if not callee.startswith("@"):
        raise Unsupported("inline assembly" if callee == "asm" else "indirect calls")
    instruction.callee = callee[1:]
    reader.expect("(")
    while not reader.accept(")"):
        if reader.accept("metadata"):
            reader.take()
        else:
            instruction.arguments.append(_typed_argument(reader))
        reader.accept(",")
    if reader.peek().startswith("#"):
        reader.take()
    if reader.accept("["):
        while not reader.accept("]"):
            reader.expect('"align"')
            reader.expect("(")
            instruction.arguments += _argument_list(reader)
            reader.expect(")")
            reader.accept(",")


_OPCODES_BY_SYNTAX: dict[Callable[[Reader, Instruction], None], str] = {
    _binary: "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv icmp fcmp",
    _cast: "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp bitcast addrspacecast",
    _like_first_argument: "store fneg freeze extractelement insertelement shufflevector",
    _aggregate_access: "extractvalue insertvalue",
    _nothing: "ret unreachable",
    _fence: "fence",
    _select: "select",
    _load: "load",
    _alloca: "alloca",
    _getelementptr: "getelementptr",
    _phi: "phi",
    _branch: "br",
    _switch: "switch",
    _call: "call",
}
_SYNTAX = {opcode: syntax for syntax, opcodes in _OPCODES_BY_SYNTAX.items() for opcode in opcodes.split()}
