"""The tensors that a kernel takes and returns. The emitter and the oracle share only this, and a constant's values."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from generators.config import GemmConfig, operations_of, problems, types_of
from generators.element_types import ELEMENT_TYPES, ElementType
from generators.sizes import ceil_div

TENSORS_OF_LHS = ("lhs", "lhs_zero_point", "lhs_scale")


@dataclass(frozen=True)
class Tensor:
    """`axes` has a letter per axis: B, M, N, K, S for the blocks of K that share a scale, or E for a table."""

    name: str
    axes: str
    shape: tuple[int, ...]
    element: ElementType
    margin: int = 0  # So many elements at each end of M, N and K are no part of the operand.
    is_constant: bool = False  # Then it is in the module, and no argument.
    problem: int = 0  # The first of a group that has it.

    @property
    def nbytes(self) -> int:
        return ceil_div(math.prod(self.shape), self.element.per_byte) * ceil_div(self.element.bits, 8)

    @property
    def inside(self) -> tuple[slice, ...]:
        """Indexes all but the margin."""
        margins = (self.margin if axis in "MNK" else 0 for axis in self.axes)
        return tuple(slice(margin, size - margin) for margin, size in zip(margins, self.shape, strict=True))

    def with_margin(self, margin: int) -> "Tensor":
        if margin == self.margin:
            return self
        growth, sizes = 2 * (margin - self.margin), zip(self.axes, self.shape, strict=True)
        return replace(
            self, shape=tuple(size + growth if axis in "MNK" else size for axis, size in sizes), margin=margin
        )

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
    inputs: tuple[Tensor, ...]
    results: tuple[Tensor, ...]

    @cached_property
    def arguments(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in self.inputs if not tensor.is_constant)

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.inputs + self.results)


class Declarations:
    """The tensors of one problem, while its operations declare them."""

    def __init__(self, config: GemmConfig) -> None:
        self.types = types_of(config)
        # An axis whose size is None is left out of every tensor.
        self.sizes: dict[str, int | None] = {"B": None, "M": config.M, "N": config.N, "K": config.K}
        self.batch_axes = {"lhs": "B", "rhs": "B"}  # Of each operand, and of its scales and zero points.
        self.margins = {"lhs": 0, "rhs": 0}
        self.constants: set[str] = set()
        self.result_axes = "BMN"
        self.added: list[Tensor] = []

    def tensor(self, name: str, *, axes: str, element: ElementType, blocks: int | None = None) -> Tensor:
        sizes = self.sizes | {"S": blocks}
        present = {axis: size for axis in axes if (size := sizes[axis]) is not None}
        return Tensor(name, "".join(present), tuple(present.values()), element, is_constant=name in self.constants)

    def operand(self, name: str, axes: str) -> Tensor:
        tensor = self.tensor(name, axes=self.batch_axes[name] + axes, element=self.types.operand(name))
        return tensor.with_margin(self.margins[name])

    def add(self, name: str, *, axes: str, element: ElementType, blocks: int | None = None) -> None:
        """One more argument, after A and B and those added so far."""
        self.added.append(self.tensor(name, axes=axes, element=element, blocks=blocks))


def signature(config: GemmConfig) -> Signature:
    """Of the whole call: that of each problem in turn, without the inputs that an earlier one has."""
    parts = signatures(config)
    inputs = (tensor for number, part in enumerate(parts) for tensor in part.inputs if tensor.problem == number)
    return Signature(inputs=tuple(inputs), results=tuple(part.results[0] for part in parts))


def signatures(config: GemmConfig) -> list[Signature]:
    """Each problem takes `lhs`, `rhs` and what its operations declare, and has one result."""
    parts = []
    for number, problem in enumerate(problems(config)):
        tensors = Declarations(problem)
        for operation in operations_of(problem):
            operation.declare(tensors, problem)
        inputs = [
            tensors.operand("lhs", "MK" if problem.tA == "N" else "KM"),
            tensors.operand("rhs", "KN" if problem.tB == "N" else "NK"),
            *tensors.added,
        ]
        if number:
            shared = TENSORS_OF_LHS if config.shared_lhs else ()
            inputs = [each if each.name in shared else replace(each, problem=number) for each in inputs]
        result = tensors.tensor("result", axes=tensors.result_axes, element=tensors.types.result)
        parts.append(Signature(inputs=tuple(inputs), results=(result,)))
    return parts
