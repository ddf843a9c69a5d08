"""Multiplies lists of field values into configs, for the command line and suite files alike."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from generators.errors import InputError

MAX_CASES = 250_000

Axis = Sequence[dict[str, Any]]  # Alternatives, each setting some fields.


def check_count(count: int) -> None:
    if count > MAX_CASES:
        raise InputError(f"this expands to {count:,} cases, past the limit of {MAX_CASES:,}")


def count(axes: Sequence[Axis]) -> int:
    return math.prod(map(len, axes))


def combinations(axes: Sequence[Axis]) -> Iterator[dict[str, Any]]:
    """One alternative from each axis, merged. Where two set the same field, the later axis wins."""
    for choice in itertools.product(*axes):
        yield {field: value for fields in choice for field, value in fields.items()}


def shape_fields(shape: Sequence[int]) -> dict[str, Any]:
    return dict(zip("MNK", shape, strict=True))


def variant_fields(variant: str) -> dict[str, Any]:
    return {"tA": variant[0], "tB": variant[1]}
