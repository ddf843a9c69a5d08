"""What the audit reads out of a kernel's code. Bundles store it; the verdict on it is never stored."""

from dataclasses import dataclass
from typing import NamedTuple

from runner.backends.instruction_set import MatrixInstruction
from runner.compiler.cache import digest

HASH_LENGTH = 16
_WIDER_THAN_F8 = ("f16", "bf16", "tf32", "f32", "f64")  # Each instruction set has names of its own for f8.


@dataclass(frozen=True, kw_only=True)
class SumType:
    """A type that sums of products are kept in, outside matrix instructions."""

    type: str
    text: str  # The instruction that shows it.
    is_add: bool  # Otherwise it converts sums between two adds.


@dataclass(frozen=True, kw_only=True)
class Dispatch:
    name: str  # Without the function's, which may be another case's after merging.
    code_hash: str
    matrix: tuple[MatrixInstruction, ...]
    multiplies_f64: bool
    narrows_f64: str  # An instruction that converts f64 to a shorter float, if there is one.
    narrows_f32: str
    sums: tuple[SumType, ...] = ()  # A bundle of gemmcheck 0.1 has none.
    lines: int = 0  # Of its code. Likewise.
    computes_in_f16: bool = False  # Known only where that flushes subnormals, as matrix instructions do.


class Evidence(NamedTuple):
    dispatches: tuple[Dispatch, ...] = ()
    unreadable: str = ""  # Why no code was found.

    @property
    def matrix(self) -> list[MatrixInstruction]:
        return sorted({instruction for dispatch in self.dispatches for instruction in dispatch.matrix})

    @property
    def matrix_operands(self) -> set[str] | None:
        """The float types that matrix instructions take, with `f8` for any of 8 bits. None if no code was found."""
        if self.unreadable:
            return None
        names = {instruction.operand for instruction in self.matrix if "f" in instruction.accumulator}
        if any(dispatch.computes_in_f16 for dispatch in self.dispatches):
            names.add("f16")
        return {name if name in _WIDER_THAN_F8 else "f8" for name in names}

    @property
    def code_hash(self) -> str:
        return digest("".join(dispatch.code_hash for dispatch in self.dispatches).encode())[:HASH_LENGTH]
