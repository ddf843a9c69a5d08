"""What the audit has to know of an instruction set: where its code is dumped, and how to read it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runner.backends.arithmetic.step import Step


@dataclass(frozen=True, order=True, kw_only=True)
class MatrixInstruction:
    text: str
    operand: str  # An element type's name, or whatever the instruction set calls it.
    accumulator: str


class Listing(NamedTuple):
    """One kind of file that the compiler dumps."""

    suffix: str
    function: str  # A regular expression whose groups are a function's name and its body.


class Resources(NamedTuple):
    """What a kernel takes of its GPU, as far as its code says."""

    registers: int | None = None
    spills: int | None = None
    shared_memory: int | None = None


def grep_literal(text: str) -> str:
    return re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", text)


@dataclass(frozen=True, kw_only=True)
class InstructionSet:
    """The patterns for instructions are regular expressions that `grep -E` reads too, for reproducers."""

    dump_flag: str
    code: Listing
    hashed_code: Listing  # What `code_hash` is taken from, and `read_steps` reads: its values have names.
    labels: str  # Names that are numbered across a module, and so vary with the batch.

    matrix: str
    multiplies_f64: str
    narrows_f64: str
    narrows_f32: str
    computes_in_f16: str | None = None  # Where that flushes subnormals as the matrix instructions do.

    read_steps: Callable[[str], Iterable[Step]]
    read_matrix: Callable[[str], MatrixInstruction]
    # The pattern that finds a `MatrixInstruction.text` in the code.
    matrix_pattern: Callable[[str], str] = grep_literal
    # The instructions that a `compilation_info` attribute pins.
    pinned_by: Callable[[str], Sequence[str]] = lambda _: ()
    # From the dumps, by function. Those are the files of `code`, and the IR after each of `dumped_passes`, by its name.
    read_resources: Callable[[Mapping[str, str]], dict[str, Resources]] = lambda _: {}
    dumped_passes: tuple[str, ...] = ()
