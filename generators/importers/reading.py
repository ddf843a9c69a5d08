"""What a parser makes of one record of a file, before flags and validation have their say."""

import math
from typing import Any, NamedTuple

from generators.errors import InputError

Fields = dict[str, Any]  # Of a GemmConfig. What the file does not say is left out.

MAX_SIZE_DIGITS = 19  # Of a 64-bit integer.
EXCERPT_LENGTH = 40


class Reading(NamedTuple):
    """Row-major GEMMs, and notes that begin with "skipped", "dropped" or "assumed"."""

    gemms: list[Fields]
    notes: list[str]

    @classmethod
    def skipped(cls, what: object) -> "Reading":
        return cls(gemms=[], notes=[f"skipped {what}"])


class Skip(Exception):
    """A record that gives no case. Logs are untidy, so this is counted and ends nothing."""


def excerpt(text: object) -> str:
    """A piece of a user's file, short and free of control characters, for a message."""
    return repr(str(text)[:EXCERPT_LENGTH])


def logged_size(name: str, text: str | None) -> int:
    if text is None:
        raise Skip(f"a record without {name}")
    if not text.isdecimal() or len(text) > MAX_SIZE_DIGITS:
        raise Skip(f"a record whose {name} is not a size")
    return int(text)


def logged_number(name: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Skip(f"a record whose {name} is not a finite number")
    return number


class LineError(InputError):
    """A fault that makes the whole file untrustworthy. The caller adds the file's name."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(cause)
        self.line = line
