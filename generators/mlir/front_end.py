"""A GEMM in a dialect whose ops work on whole tensors, one step after another, as a framework exports it."""

from abc import abstractmethod
from collections.abc import Callable

from generators.element_types import ElementType
from generators.mlir.builder import Value, number
from generators.mlir.emitter import Emitter
from generators.operations.dialect import product_type


class FrontEnd(Emitter):
    """A method that takes a `name` defines the value of that name. Those of the epilogue keep their operand's type."""

    # What is still to be applied. `contract` takes away whatever its op does besides the product.
    alpha: float
    addends: dict[str, float]  # The factor of each, in the order in which they are added.

    def gemm(self) -> Value:
        config, element = self.config, product_type(self.config.dialect, self.types)
        factors = {"c": config.beta, "bias": config.bias, "row_bias": config.row_bias}
        self.alpha, self.addends = config.alpha, {name: float(factor) for name, factor in factors.items() if factor}
        lhs, rhs = (
            self.as_type(f"{name}_wide", self.code.inputs[name], self.operand_type(name)) for name in ("lhs", "rhs")
        )
        value = self.contract(lhs, rhs, self.product._replace(element=element))
        if self.alpha != 1:
            value = self.multiply("scaled", value, self.alpha)
        for name, factor in self.addends.items():
            addend = self.addend(name, element)
            if factor != 1:
                addend = self.multiply(f"{name}_scaled", addend, factor)
            value = self.add(f"with_{name}", value, addend)
        if config.relu:
            value = self.relu("rectified", value)
        if config.causal:
            value = self.mask(value)
        value = self.as_type("result", value, self.types.result)
        return self.transpose("transposed", value) if config.transposed_result else value

    def operand_type(self, name: str) -> ElementType:
        """The operand's own, if the dialect's matmul takes it and sums in the accumulator's type. Otherwise that."""
        return self.types.operand(name) if self.takes_operands() else self.types.accumulator

    def addend(self, name: str, element: ElementType) -> Value:
        return self.as_type(f"{name}_wide", self.code.inputs[name], element)

    def as_type(self, name: str, value: Value, element: ElementType) -> Value:
        return value if value.element is element else self.convert(name, value, value._replace(element=element))

    def splat(self, name: str, value: float, like: Value) -> Value:
        return self.constant(name, f"dense<{number(value, like.element)}>", like)

    @abstractmethod
    def takes_operands(self) -> bool: ...

    @abstractmethod
    def contract(self, lhs: Value, rhs: Value, sums: Value) -> Value:
        """`sums` has the axes and the type of the answer."""

    @abstractmethod
    def convert(self, name: str, value: Value, result: Value) -> Value: ...

    @abstractmethod
    def transpose(self, name: str, value: Value) -> Value:
        """Swaps the last two axes."""

    @abstractmethod
    def multiply(self, name: str, value: Value, factor: float) -> Value: ...

    @abstractmethod
    def add(self, name: str, sums: Value, addend: Value) -> Value:
        """The addend may lack some axes."""

    @abstractmethod
    def relu(self, name: str, value: Value) -> Value: ...

    def mask(self, value: Value) -> Value:
        """For a dialect that `generators.operations.dialect` gives `causal`."""
        raise NotImplementedError


class Reshaping(FrontEnd):
    """One whose ops take an axis by its position, so that operands are first brought into the right shape."""

    def with_axes(self, name: str, value: Value, axes: str) -> Value:
        """With axes of size 1 added or taken away."""
        return value if value.axes == axes else self.reshape(name, value, value.with_axes(axes))

    def ending_in(self, name: str, operand: Value, axes: str) -> Value:
        """A matrix is transposed if its last two axes are these the other way round."""
        return self.transpose(name, operand) if operand.axes.endswith(axes[::-1]) else operand

    def for_matmul(self, lhs: Value, rhs: Value, sums: Value) -> tuple[Value, Value, Value]:
        """numpy's rule would take a batch of vectors for a matrix, so they become matrices of one row or column."""
        if "BK" not in (lhs.axes, rhs.axes):
            return lhs, rhs, sums
        lhs = self.with_axes("lhs_matrix", lhs, "BMK" if "B" in lhs.axes else "MK")
        rhs = self.with_axes("rhs_matrix", rhs, "BKN" if "B" in rhs.axes else "KN")
        return lhs, rhs, sums.with_axes("BMN")

    def trailing(self, name: str, addend: Value, sums: Value) -> Value:
        """In a shape that numpy's rule broadcasts to that of the sums."""
        return self.with_axes(name, addend, sums.axes[sums.axes.index(addend.axes[0]) :]) if addend.axes else addend

    def on_matrices(self, value: Value, operation: Callable[[Value], Value]) -> Value:
        matrices = self.with_axes("matrices", value, "BMN" if "B" in value.axes else "MN")
        return self.with_axes("vectors", operation(matrices), value.axes)

    @abstractmethod
    def reshape(self, name: str, value: Value, result: Value) -> Value: ...
