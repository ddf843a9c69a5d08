"""What passes between the process that loads IREE and the one that started it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from generators.importers.model.formats import Format
from generators.importers.reading import Fields


class Request(NamedTuple):
    descriptor: int  # Of the open model, which can be read at any offset.
    format: Format
    folder: Path
    tokens: tuple[int, ...]


class Remark(NamedTuple):
    text: str
    place: str = ""


class Variant(NamedTuple):
    """A GEMM at one number of tokens."""

    gemm: int  # Which of the model's it is.
    place: str
    fields: Fields


@dataclass
class Findings:
    variants: list[Variant] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)


class Refusal(NamedTuple):
    """The arguments of a LineError, which does not survive pickling."""

    line: int
    cause: str


def counted(remarks: list[Remark]) -> list[str]:
    """A line for each text, with how often it occurs and where first."""
    first_places = {remark.text: remark.place for remark in reversed(remarks)}
    lines = []
    for text, count in Counter(remark.text for remark in remarks).items():
        place = first_places[text]
        details = place if count == 1 else f"{count} times, first {place}" if place else f"{count} times"
        lines.append(f"{text} ({details})" if details else text)
    return lines
