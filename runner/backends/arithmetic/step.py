"""The few kinds of step that the audit tells apart, whatever the language."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

# An operand of every load that may read the matrices, or a copy of them. Sizes and thread IDs do not come from it.
BUFFERS = "buffers"


class Kind(Enum):
    MULTIPLY = auto()
    ADD = auto()  # One that adds up the lanes of a vector, or threads, has its operand twice.
    CONVERT = auto()
    CLAMP = auto()  # A minimum or a maximum. What comes out is no longer a sum.
    COPY = auto()  # Anything else: a move, a shuffle, a choice, a load or a store.


class Step(NamedTuple):
    """Values go by name. A name may be assigned more than once, and a place in memory is a name too."""

    kind: Kind
    results: Sequence[str]
    operands: Sequence[str]  # Constants may be left out.
    type: str = ""  # Of the result: an element type's name, or `i64`. A copy needs none.
    text: str = ""  # Words that are on its line of code, in this order.


def memory_at(address: str) -> str:
    return f"*{address}"


def multiply_add(
    result: str, factors: Sequence[str], addends: Sequence[str], *, type: str, text: str, is_dot: bool = False
) -> Iterator[Step]:
    """A dot product has several products to add, even without an addend."""
    product = f"{result}'s product"
    yield Step(Kind.MULTIPLY, [product], factors, type, text)
    products = [product, product] if is_dot else [product]
    yield Step(Kind.ADD, [result], [*products, *addends], type, text)
