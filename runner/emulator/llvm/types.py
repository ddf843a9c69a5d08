"""LLVM's types."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.numbers import BFLOAT16, DType, integer_dtype

FLOATS: dict[str, DType] = {
    "half": np.dtype(np.float16),
    "bfloat": BFLOAT16,
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}


class Kind(Enum):
    INTEGER = auto()
    FLOAT = auto()
    POINTER = auto()
    ARRAY = auto()
    STRUCT = auto()
    VOID = auto()


@dataclass(frozen=True)
class Type:
    """A vector has the kind and the name of its elements. A scalar is treated as a vector of one."""

    kind: Kind
    name: str
    bits: int = 0  # Of one number.
    count: int = 1  # Of a vector's or an array's elements.
    members: tuple["Type", ...] = ()  # A struct's. An array has one, which stands for all.
    address_space: int = 0

    @cached_property
    def dtype(self) -> DType:
        if self.kind is Kind.INTEGER:
            return integer_dtype(self.bits)
        if self.kind is Kind.FLOAT:
            return FLOATS[self.name]
        raise Unsupported(f"{self.name} where a number is usual")

    @property
    def stored_bytes(self) -> int:
        """Those that a load or a store touches."""
        if self.kind not in (Kind.INTEGER, Kind.FLOAT):
            raise Unsupported(f"{self.name} in memory")
        return -(-self.bits * self.count // 8)

    @property
    def stride(self) -> int:
        """Bytes from one to the next in an array. Both back ends pad a number or a vector to a power of two."""
        if self.kind is Kind.ARRAY:
            return self.count * self.members[0].stride
        return 1 << (self.stored_bytes - 1).bit_length()

    @property
    def all_members(self) -> tuple["Type", ...]:
        return self.members * self.count


def integer(bits: int, count: int = 1) -> Type:
    return Type(Kind.INTEGER, f"i{bits}", bits, count)
