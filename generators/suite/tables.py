"""TOML tables whose errors name the file, the line and the cause."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from generators.errors import InputError, unknown
from generators.files import format_problem, read_text
from generators.suite.versions import in_range

# `tomllib` takes time and memory by the square of a key's parts: gigabytes for a line of 60 kB.
_MOST_KEY_PARTS = 32
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{_MOST_KEY_PARTS}}}", re.MULTILINE)

_LONGEST_LIST = 100  # On one line, in characters.


class _LocatedError(InputError):
    """Already names its line."""


@dataclass(frozen=True)
class Table:
    """`tomllib` keeps no positions, so a table remembers the lines on which to look for its keys."""

    values: dict[str, Any]
    path: Path
    lines: list[str]
    span: range

    @classmethod
    def read(cls, path: Path, newest_format: int) -> Table:
        text = read_text(path)
        lines = text.split("\n")
        if long_key := _LONG_KEY.search(text):
            number = text.count("\n", 0, long_key.start()) + 1
            raise InputError(f"{path}:{number}: a key has more dotted parts than the limit of {_MOST_KEY_PARTS}")
        try:
            table = cls(tomllib.loads(text), path, lines, range(len(lines)))
        except (ValueError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            raise InputError(f"{path}:{line[1] if line else len(lines)}: not valid TOML: {error}") from None
        with table.at("format"):
            if problem := format_problem(table.values.get("format", 1), newest_format):
                raise InputError(problem)
        return table

    def place(self, key: str | None = None) -> str:
        pattern = re.compile(rf"(^|[{{,\[])\s*[\"']?{re.escape(key or '')}[\"']?\s*[=.\]]")
        found = (n for n in self.span if key and pattern.search(self.lines[n].partition("#")[0]))
        return f"{self.path}:{next(found, self.span.start) + 1}"

    @contextmanager
    def at(self, key: str | None = None) -> Iterator[None]:
        """Give errors raised inside the line of `key`, or else that of the table."""
        try:
            yield
        except _LocatedError:
            raise
        except InputError as error:
            raise _LocatedError(f"{self.place(key)}: {error}") from None

    def allow_keys(self, known: Iterable[str]) -> None:
        known = list(known)
        for key in self.values:
            if key not in known:
                with self.at(key):
                    raise unknown("key", key, known)

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            with self.at(key):
                raise InputError(f"{key} must be a string, not {value!r}")
        return value

    def list_of(self, key: str) -> list[Any]:
        """A list, for which one bare value may stand."""
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]

    def texts(self, key: str) -> tuple[str, ...]:
        if not all(isinstance(value, str) for value in self.list_of(key)):
            with self.at(key):
                raise InputError(f"{key} must be a list of strings")
        return tuple(self.list_of(key))

    def versions(self, key: str) -> str:
        with self.at(key):
            in_range("0.0", self.text(key))
        return self.text(key)

    def tables(self, key: str) -> list[Table]:
        """The tables of `[[key]]`, or of an inline list."""
        values = self.list_of(key)
        if not all(isinstance(value, dict) for value in values):
            with self.at(key):
                raise InputError(f"{key} must be tables, each under a [[{key}]] line")
        header = re.compile(rf"\s*\[\[\s*{key}\s*\]\]")
        starts = [n for n in self.span if header.match(self.lines[n])] or self._lines_of_items(key)
        if len(starts) != len(values):
            return [Table(value, self.path, self.lines, self._from(key)) for value in values]
        spans = map(range, starts, [*starts[1:], self.span.stop])
        return [Table(value, self.path, self.lines, span) for value, span in zip(values, spans, strict=True)]

    def table(self, key: str) -> Table:
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            with self.at(key):
                raise InputError(f"{key} must be a table")
        return Table(value, self.path, self.lines, self._from(key))

    def _lines_of_items(self, key: str) -> list[int]:
        """Of an inline list that opens on the line of `key`, and gives each of its tables a line."""
        later = (n for n in self._from(key)[1:] if self.lines[n].partition("#")[0].strip())
        return list(takewhile(lambda n: self.lines[n].lstrip().startswith("{"), later))

    def _from(self, key: str) -> range:
        """The lines from where `key` is given a value or a header."""
        header = re.compile(rf"\s*(\[+(\w+\.)?{re.escape(key)}[\].]|{re.escape(key)}\s*[=.])")
        return range(next((n for n in self.span if header.match(self.lines[n])), self.span.start), self.span.stop)


def toml_string(text: str) -> str:
    """JSON's escapes are TOML's too, but for DEL and for characters that JSON splits in two."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_value(value: object) -> str:
    """A list of tables, or one too long for a line, gets a line for each item."""
    if isinstance(value, str):
        return toml_string(value)
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list) and (
        any(isinstance(item, dict) for item in value) or len(_inline(value)) > _LONGEST_LIST
    ):
        return "".join(["[\n", *(f"    {toml_value(item)},\n" for item in value), "]"])
    return _inline(value)


def _inline(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return toml_string(value) if isinstance(value, str) else json.dumps(value)
