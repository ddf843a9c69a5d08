"""Takes one line of LLVM IR apart, from left to right."""

import re
from dataclasses import replace
from functools import cache

from runner.emulator.errors import Unsupported
from runner.emulator.llvm.types import FLOATS, Kind, Type, integer

_NUMBER_TYPE = r"(?:i\d+|half|bfloat|float|double)"
_TOKEN = re.compile(
    rf"""
      <\d+\ x\ {_NUMBER_TYPE}>          # A vector of numbers is one token, both its type
    | <{_NUMBER_TYPE}\ [^<>]*>          # and its value, since a kernel has thousands that are alike.
    | [-+]?s?nan\(\w+\)
    | [%@]?"[^"]*"
    | [%@!\#]?[-+\w.$]+
    | \S
    """,
    re.VERBOSE,
)
_TYPE_START = re.compile(rf"{_NUMBER_TYPE}|ptr|void|<\d.*|[<\[{{]")
_VALUE_START = re.compile(
    r"[%@<\[{].*|[-+]?\d.*|f0x.*|[-+]?(inf|[qs]?nan.*)"
    r"|true|false|poison|undef|zeroinitializer|null|splat|getelementptr|addrspacecast"
)
_END = ""


class Reader:
    def __init__(self, line: str) -> None:
        self.line = line.strip()
        self._tokens: list[str] = [*_TOKEN.findall(line), _END]
        self._position = 0

    def unknown(self) -> Unsupported:
        return Unsupported(f"the syntax of `{self.line[:120]}`")

    def peek(self) -> str:
        return self._tokens[self._position]

    def take(self) -> str:
        token = self._tokens[self._position]
        if token == _END:
            raise self.unknown()
        self._position += 1
        return token

    def accept(self, token: str) -> bool:
        if self._tokens[self._position] != token:
            return False
        self._position += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unknown()

    def number(self) -> int:
        token = self.take()
        if not token.isascii() or not token.isdigit():
            raise self.unknown()
        return int(token)

    @property
    def is_at_type(self) -> bool:
        return bool(_TYPE_START.fullmatch(self.peek()))

    def words_before_type(self) -> list[str]:
        return self._words_before(_TYPE_START)

    def words_before_value(self) -> list[str]:
        return self._words_before(_VALUE_START)

    def _words_before(self, end: re.Pattern[str]) -> list[str]:
        """Flags and attributes, without their arguments."""
        words = []
        while not end.fullmatch(self.peek()):
            words.append(self.take())
            if words[-1] == "align":
                self.take()
            elif self.accept("("):
                self._skip_arguments()
        return words

    def _skip_arguments(self) -> None:
        depth = 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take(), 0)

    def type(self) -> Type:
        token = self.take()
        if token == "ptr":
            return self._pointer_type()
        if token in ("<", "["):
            return self._sequence_type(token)
        if token == "{":
            members = [self.type()]
            while self.accept(","):
                members.append(self.type())
            self.expect("}")
            return Type(Kind.STRUCT, "a struct", members=tuple(members))
        return _simple_type(token)

    def _pointer_type(self) -> Type:
        address_space = 0
        if self.accept("addrspace"):
            self.expect("(")
            address_space = self.number()
            self.expect(")")
        return Type(Kind.POINTER, "a pointer", address_space=address_space)

    def _sequence_type(self, bracket: str) -> Type:
        count = self.number()
        self.expect("x")
        element = self.type()
        if bracket == "<":
            self.expect(">")
            return replace(element, count=count)
        self.expect("]")
        return Type(Kind.ARRAY, "an array", count=count, members=(element,))


@cache
def _simple_type(token: str) -> Type:
    if vector := re.fullmatch(r"<(\d+) x (\w+)>", token):
        return replace(_simple_type(vector[2]), count=int(vector[1]))
    if token in FLOATS:
        return Type(Kind.FLOAT, token, bits=8 * FLOATS[token].itemsize)
    if re.fullmatch(r"i[1-9][0-9]*", token):
        return integer(int(token[1:]))
    if token == "void":
        return Type(Kind.VOID, token)
    raise Unsupported(f"the type {token}")
