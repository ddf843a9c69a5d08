"""Counts what a file lost on the way in, so that nothing is lost silently."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_MAX_KINDS = 100  # Kinds quote the file, so a damaged log could have a million.


@dataclass
class _Kind:
    note: str
    first_line: int | None
    count: int = 0

    def describe(self) -> str:
        if self.first_line is None:
            return self.note
        times = "time" if self.count == 1 else "times"
        return f"{self.note} ({self.count} {times}, first on line {self.first_line})"


class Tally:
    """Notes that differ only in their numbers are one kind, worded as the first of them."""

    def __init__(self) -> None:
        self._kinds: dict[str, _Kind] = {}
        self._by_note: dict[str, _Kind] = {}

    def add(self, line: int | None, notes: Iterable[str]) -> None:
        for note in notes:
            kind = self._by_note.get(note) or self._kind(line, note)
            kind.count += 1

    def _kind(self, line: int | None, note: str) -> _Kind:
        key = re.sub(r"\b\d+\b", "", note)
        if key not in self._kinds and len(self._kinds) >= _MAX_KINDS:
            key = note.partition(" ")[0] + " other kinds"
            return self._kinds.setdefault(key, _Kind(note=key, first_line=line))
        if key not in self._kinds:
            self._kinds[key] = self._by_note[note] = _Kind(note=note, first_line=line)
        return self._kinds[key]

    def report(self) -> list[str]:
        return [kind.describe() for kind in self._kinds.values()]
