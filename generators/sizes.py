"""Sizes and shapes, as users write them."""

import numbers
import re

from generators.errors import InputError

MAX_SIZE = 2**31 - 1

Shape = tuple[int, int, int]


class ShapeError(InputError):
    """The other fields go together, and would with another shape."""


def size(value: object) -> int:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value.strip()):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        raise InputError(f"a size must be a whole number from 0 to {MAX_SIZE}, not {value!r}")
    if not 0 <= int(value) <= MAX_SIZE:
        raise InputError(f"a size must be from 0 to {MAX_SIZE}, not {value}")
    return int(value)


def shape(value: object) -> Shape:
    """Read `MxNxK`, or three sizes."""
    parts = re.split("[xX×]", value) if isinstance(value, str) else value
    try:
        if not isinstance(parts, list | tuple) or len(parts) != 3:
            raise InputError("it needs three sizes, as in 128x256x64")
        return size(parts[0]), size(parts[1]), size(parts[2])
    except InputError as error:
        raise InputError(f"malformed shape {value!r}: {error}") from None


def ceil_div(count: int, per_piece: int) -> int:
    """How many pieces it takes to hold `count` things."""
    return -(-count // per_piece)
