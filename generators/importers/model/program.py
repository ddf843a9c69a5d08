"""A lowered model as plain Python values, so that reading it needs no IREE."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNNAMED_SOURCE = "-"  # What MLIR calls the file of a text that it is handed.

Size = int | None  # None if it is dynamic.


class Subscript(NamedTuple):
    """One result of an indexing map: `loop floordiv divisor`, or the constant 0 if there is no loop."""

    loop: int | None
    divisor: int = 1


IndexingMap = list[Subscript | None]  # None for any other expression, such as a convolution's `d1 + d4`.


@dataclass(eq=False)
class Value:
    element: str  # MLIR's name of its type, or of its elements' type.
    shape: tuple[Size, ...] | None  # None for a scalar.
    op: Op | None = None  # None for the argument of a block.
    users: list[Op] = field(default_factory=list, repr=False)
    is_constant: bool = False  # It depends on no input of the model.

    @property
    def sizes(self) -> tuple[Size, ...]:
        return self.shape or ()

    @property
    def is_input(self) -> bool:
        return self.op is None or self.op.name == "hal.tensor.import"


@dataclass(eq=False)
class Op:
    name: str
    operands: list[Value] = field(repr=False)
    attributes: dict[str, Any]
    position: int  # It comes after those of its operands.
    place: str  # For a message: "on line 3", or "at 'encoder/MatMul'". It may be empty.
    results: list[Value] = field(default_factory=list, repr=False)
    # Of a linalg op's body:
    arguments: list[Value] = field(default_factory=list, repr=False)
    yielded: list[Value] = field(default_factory=list, repr=False)

    @property
    def is_generic(self) -> bool:
        return self.name == "linalg.generic"

    @property
    def is_elementwise(self) -> bool:
        return self.is_generic and len(self.results) == 1 and not any(self.reductions)

    @property
    def maps(self) -> list[IndexingMap]:
        """One for each operand."""
        maps: list[IndexingMap] = self.attributes["indexing_maps"]
        return maps

    @property
    def reductions(self) -> list[bool]:
        """For each loop, whether it is one."""
        return ["reduction" in kind for kind in self.attributes["iterator_types"]]

    def reads(self, value: Value) -> bool:
        """Whether it needs the value's elements, and not merely its shape."""
        if self.is_generic:
            pairs = zip(self.operands, self.arguments, strict=True)
            return any(operand is value and argument.users for operand, argument in pairs)
        return self.name != "tensor.dim"


def readers(value: Value) -> list[Op]:
    return [op for op in dict.fromkeys(value.users) if op.reads(value)]
