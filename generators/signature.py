"""The tensors that a kernel takes and returns. The emitter and the oracle share only this."""

import math
from dataclasses import dataclass, replace

from generators.config import GemmConfig, operations_of, problems, types_of
from generators.element_types import ELEMENT_TYPES, ElementType
from generators.sizes import ceil_div


@dataclass(frozen=True)
class Tensor:
    """`axes` has a letter per axis: B, M, N, K, or S for the blocks of K that share a scale."""

    name: str
    axes: str
    shape: tuple[int, ...]
    element: ElementType

    @property
    def nbytes(self) -> int:
        return ceil_div(math.prod(self.shape), self.element.per_byte) * ceil_div(self.element.bits, 8)

    @property
    def as_passed(self) -> "Tensor":
        """What a compiled kernel takes. It has the same bytes."""
        if not self.element.is_passed_as_bytes:
            return self
        *outer, last = self.shape
        shape = *outer, last // self.element.per_byte
        return replace(self, name=f"{self.name}_bytes", shape=shape, element=ELEMENT_TYPES["i8"])


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Tensor, ...]
    results: tuple[Tensor, ...]

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.arguments + self.results)


class Declarations:
    """The tensors of one problem, while its operations declare them."""

    def __init__(self, config: GemmConfig) -> None:
        self.types = types_of(config)
        # An axis whose size is None is left out of every tensor.
        self.sizes: dict[str, int | None] = {"B": None, "M": config.M, "N": config.N, "K": config.K}
        self.shared: set[str] = set()  # The operands that have no batch axis in a batch.
        self.added: list[Tensor] = []

    def batch_axis(self, operand: str) -> str:
        return "" if operand in self.shared else "B"

    def tensor(self, name: str, *, axes: str, element: ElementType, blocks: int | None = None) -> Tensor:
        sizes = self.sizes | {"S": blocks}
        present = {axis: size for axis in axes if (size := sizes[axis]) is not None}
        return Tensor(name=name, axes="".join(present), shape=tuple(present.values()), element=element)

    def add(self, name: str, *, axes: str, element: ElementType, blocks: int | None = None) -> None:
        """One more argument, after A and B and those added so far."""
        self.added.append(self.tensor(name, axes=axes, element=element, blocks=blocks))


def signature(config: GemmConfig) -> Signature:
    """Each problem takes `lhs`, `rhs` and what its operations declare, and has one result."""
    arguments: list[Tensor] = []
    results: list[Tensor] = []
    for problem in problems(config):
        tensors = Declarations(problem)
        for operation in operations_of(problem):
            operation.declare(tensors, problem)
        lhs_axes = tensors.batch_axis("lhs") + ("MK" if problem.tA == "N" else "KM")
        rhs_axes = tensors.batch_axis("rhs") + ("KN" if problem.tB == "N" else "NK")
        arguments.append(tensors.tensor("lhs", axes=lhs_axes, element=tensors.types.lhs))
        arguments.append(tensors.tensor("rhs", axes=rhs_axes, element=tensors.types.rhs))
        arguments += tensors.added
        results.append(tensors.tensor("result", axes="BMN", element=tensors.types.result))
    return Signature(arguments=tuple(arguments), results=tuple(results))
