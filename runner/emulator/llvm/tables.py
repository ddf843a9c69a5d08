"""The bytes of a constant array that a module defines as a global."""

import re

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.llvm.constants import numbers
from runner.emulator.llvm.reader import Reader
from runner.emulator.tape import Array

_ROW = re.compile(
    r'\[(?P<count>\d+) x (?P<type>\w+)\] (?:zeroinitializer|c"(?P<string>[^"]*)"|\[(?P<values>(?P=type) [^\]]*)\])'
)
_ESCAPE = re.compile(r"\\(\\|[0-9A-F]{2})")


def table_bytes(definition: str) -> Array:
    """`definition` is its type and its value."""
    rows = [_row(match) for match in _ROW.finditer(definition)]
    if not rows or sum(map(len, rows)) != Reader(definition).type().stride:
        raise Unsupported(f"the constant {definition[:80]}")
    return np.concatenate(rows)


def _row(row: re.Match[str]) -> Array:
    if row["string"] is not None:
        text = _ESCAPE.sub(lambda escape: "\\" if escape[1] == "\\" else chr(int(escape[1], 16)), row["string"])
        return np.frombuffer(text.encode("latin-1"), np.uint8)
    element = Reader(row["type"]).type()
    texts = [each.split()[1] for each in row["values"].split(",")] if row["values"] else ["0"] * int(row["count"])
    return np.concatenate([numbers(element, text).ravel() for text in texts]).view(np.uint8)
