"""Colour in a terminal."""

import os
from enum import IntEnum
from typing import NamedTuple, TextIO

from runner.results.result import Shown


class Colour(IntEnum):
    """As ANSI numbers them."""

    RED = 31
    GREEN = 32
    YELLOW = 33
    BLUE = 34
    CYAN = 36


STATUS_COLOURS = {
    Shown.VERIFIED: Colour.GREEN,
    Shown.EMULATED: Colour.BLUE,
    Shown.COMPILED: Colour.CYAN,
    Shown.FAILED: Colour.RED,
    Shown.KNOWN_FAILURE: Colour.YELLOW,
    Shown.UNEXPECTED_PASS: Colour.RED,
    Shown.UNSUPPORTED: Colour.CYAN,
}


class Painter(NamedTuple):
    is_on: bool

    @classmethod
    def of(cls, stream: TextIO) -> "Painter":
        """A terminal gets colour, and with FORCE_COLOR so does a log. NO_COLOR overrules both."""
        is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        return cls(not os.environ.get("NO_COLOR") and (is_terminal or bool(os.environ.get("FORCE_COLOR"))))

    def __call__(self, text: str, colour: Colour) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if self.is_on else text


PLAIN = Painter(is_on=False)
