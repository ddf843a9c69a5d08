"""Writes linalg on tensors, in spellings that every IREE release from 3.1 on reads, if it has the types."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from generators.element_types import ElementType
from generators.operand_types import Types
from generators.signature import Tensor


class Value(NamedTuple):
    """An SSA value of tensor type."""

    name: str
    axes: str
    sizes: tuple[str, ...]
    element: ElementType
    block: int | None = None  # How many steps of K share one step of the S axis.

    @property
    def type(self) -> str:
        return f"tensor<{'x'.join((*self.sizes, self.element.mlir))}>"

    @property
    def size_of(self) -> dict[str, str]:
        return dict(zip(self.axes, self.sizes, strict=True))

    def with_axes(self, axes: str) -> "Value":
        """In another order, or with fewer. An axis that is new has the size 1."""
        return self._replace(axes=axes, sizes=tuple(self.size_of.get(axis, "1") for axis in axes))

    @property
    def transposed_axes(self) -> str:
        return self.axes[:-2] + self.axes[-1] + self.axes[-2]

    def positions(self, axes: str) -> list[int]:
        return [self.axes.index(axis) for axis in axes]


def argument(tensor: Tensor, dynamic: str, suffix: str) -> Value:
    if "K" in dynamic:
        dynamic += "S"
    sizes = tuple("?" if axis in dynamic else str(n) for axis, n in zip(tensor.axes, tensor.shape, strict=True))
    return Value(name=f"%{tensor.name}{suffix}", axes=tensor.axes, sizes=sizes, element=tensor.element)


def number(value: float, element: ElementType) -> str:
    if not element.is_float:
        return str(int(value))
    digits, marker, exponent = repr(float(value)).partition("e")
    return f"{digits if '.' in digits else digits + '.0'}{marker}{exponent}"


def constant(value: float, element: ElementType) -> str:
    return f"arith.constant {number(value, element)} : {element.mlir}"


class Scalars:
    """The body of a `linalg.generic` over the loops `axes`, which computes in the type `element`.

    A method that takes a `name` defines the scalar `%name`, and returns that.
    """

    def __init__(self, *, axes: str, element: ElementType, sources: dict[str, Value]) -> None:
        self.axes = axes
        self.element = element
        self.sources = sources  # The tensors that it reads, by the names of their scalars.
        self.lines: list[str] = []

    def let(self, name: str, operation: str) -> str:
        self.lines.append(f"%{name} = {operation}")
        return f"%{name}"

    def constant(self, name: str, value: float) -> str:
        return self.let(name, constant(value, self.element))

    def arithmetic(self, name: str, a: str, b: str, *, floats: str, integers: str) -> str:
        """The one of two `arith` operations that suits the type."""
        operation = floats if self.element.is_float else integers
        return self.let(name, f"arith.{operation} {a}, {b} : {self.element.mlir}")

    def add(self, name: str, a: str, b: str) -> str:
        return self.arithmetic(name, a, b, floats="addf", integers="addi")

    def multiply(self, name: str, a: str, b: str) -> str:
        return self.arithmetic(name, a, b, floats="mulf", integers="muli")

    def select(self, name: str, condition: str, if_true: str, if_false: str) -> str:
        return self.let(name, f"arith.select {condition}, {if_true}, {if_false} : {self.element.mlir}")

    def widen(self, name: str, value: str, source: ElementType) -> str:
        """A scalar of the type `source`, in this body's type."""
        target = self.element
        if source.mlir == target.mlir:
            return value
        if source.is_float:
            cast = "extf"
        elif target.is_float:
            cast = "sitofp" if source.signed else "uitofp"
        else:
            cast = "extsi" if source.signed else "extui"
        return self.let(name, f"arith.{cast} {value} : {source.mlir} to {target.mlir}")

    def widen_scaled(self, name: str, value: str, source: ElementType, scale: str, exponents: ElementType) -> str:
        """Likewise, times a scale of the type `exponents`."""
        types = f"{source.mlir}, {exponents.mlir} to {self.element.mlir}"
        return self.let(name, f"arith.scaling_extf {value}, {scale} : {types}")

    def index(self, name: str, axis: str) -> str:
        """The position along an axis, which is 0 if a vector lacks it."""
        if axis not in self.axes:
            return self.let(name, "arith.constant 0 : index")
        return self.let(name, f"linalg.index {self.axes.index(axis)} : index")


class Elementwise(Scalars):
    """A body that maps each element of one tensor. Operations take turns to replace `value`."""

    def __init__(self, name: str, tensor: Value, *, scalar: str, inputs: Mapping[str, Value], types: Types) -> None:
        super().__init__(axes=tensor.axes, element=tensor.element, sources={scalar: tensor})
        self.name = name  # "lhs", "rhs" or "sums".
        self.inputs = inputs  # The problem's arguments, by the names that they are declared with.
        self.types = types
        self.value = f"%{scalar}"
        self._zero = ""

    def read(self, name: str, argument: str, *, axes: str | None = None, block: int | None = None) -> str:
        """An argument's element at this position, or at the one that other `axes` give."""
        tensor = self.inputs[argument]
        self.sources[name] = tensor._replace(axes=axes or tensor.axes, block=block)
        return f"%{name}"

    def read_widened(self, argument: str) -> str:
        stored = self.read(f"{argument}_in", argument)
        return self.widen(f"{argument}_wide", stored, self.inputs[argument].element)

    def convert(self, element: ElementType) -> None:
        """Go on in a type that holds every value of the present one."""
        source, self.element = self.element, element
        self.value = self.widen("converted", self.value, source)

    def convert_scaled(self, element: ElementType, scale: str, exponents: ElementType) -> None:
        source, self.element = self.element, element
        self.value = self.widen_scaled("scaled", self.value, source, scale, exponents)

    def zero(self) -> str:
        """Defined once, however many operations ask."""
        self._zero = self._zero or self.constant("nothing", 0)
        return self._zero


class Code:
    """The operations of one problem. `suffix` keeps the names of a group's problems apart."""

    def __init__(self, inputs: dict[str, Value], suffix: str) -> None:
        self.lines: list[str] = []
        self.inputs = inputs  # By the names that they are declared with.
        self._suffix = suffix

    def let(self, name: str, operation: str) -> str:
        self.lines += f"%{name}{self._suffix} = {operation}".split("\n")
        return f"%{name}{self._suffix}"


class Tensors:
    """Adds ops of linalg, and of the dialects that go with it, to some code."""

    def __init__(self, code: Code) -> None:
        self.let = code.let
        self.inputs = code.inputs
        self._sizes: dict[str, str] = {}  # The value that holds each dynamic size, once one does.

    def empty(self, name: str, like: Value, element: ElementType, source: Value | None = None) -> Value:
        sizes, value = self._dynamic_sizes(name, like, source or like), like._replace(element=element)
        return value._replace(name=self.let(f"{name}_empty", f"tensor.empty({', '.join(sizes)}) : {value.type}"))

    def dim(self, name: str, value: Value, axis: str) -> str:
        position = self.let(f"{name}_axis", f"arith.constant {value.axes.index(axis)} : index")
        return self.let(name, f"tensor.dim {value.name}, {position} : {value.type}")

    def measure(self, axis: str) -> str:
        """A dynamic size of the problem, from the first input that has it."""
        if axis not in self._sizes:
            source = next(value for value in self.inputs.values() if axis in value.axes)
            self._sizes[axis] = self.dim(axis, source, axis)
        return self._sizes[axis]

    def _dynamic_sizes(self, name: str, like: Value, source: Value) -> list[str]:
        """S differs between the operands, so it is taken from `source`."""
        dynamic = (axis for axis, n in like.size_of.items() if n == "?")
        return [self.dim(f"{name}_blocks", source, axis) if axis == "S" else self.measure(axis) for axis in dynamic]

    def assume(self, axis: str, facts: str) -> None:
        self._sizes[axis] = self.let(f"{axis}_assumed", f"util.assume.int {self.measure(axis)}<{facts}> : index")

    def tie_shape(self, name: str, value: Value) -> Value:
        """The tensor, known to have the problem's sizes, and so all that is assumed of them."""
        if not (sizes := self._dynamic_sizes(name, value, source=value)):
            return value
        return value._replace(name=self.let(name, f"flow.tensor.tie_shape {value.name} : {value.type}{_braced(sizes)}"))

    def transpose(self, name: str, value: Value) -> Value:
        """Swaps the last two axes."""
        output = self.empty(name, value.with_axes(value.transposed_axes), value.element)
        operation = f"linalg.transpose {operands([value], output)} permutation = {value.positions(output.axes)}"
        return output._replace(name=self.let(name, operation))

    def cast_bytes(self, name: str, stored: Value, packed: Value) -> Value:
        """`packed` has several values for each byte along its last axis."""
        stored_sizes = [self.dim(f"{name}_{axis}", stored, axis) for axis, n in stored.size_of.items() if n == "?"]
        packed_sizes = list(stored_sizes)
        if stored.sizes[-1] == "?":
            per_byte = self.let(f"{name}_per_byte", f"arith.constant {packed.element.per_byte} : index")
            packed_sizes[-1] = self.let(f"{name}_row", f"arith.muli {stored_sizes[-1]}, {per_byte} : index")
        source, result = stored.type + _braced(stored_sizes), packed.type + _braced(packed_sizes)
        return packed._replace(name=self.let(name, f"iree_tensor_ext.bitcast {stored.name} : {source} -> {result}"))

    def split_k(self, name: str, value: Value, block: int) -> Value:
        """With K, which must be static, as the axis S of its blocks and then the k within one."""
        position = value.axes.index("K")
        sizes = (
            *value.sizes[:position],
            str(int(value.sizes[position]) // block),
            str(block),
            *value.sizes[position + 1 :],
        )
        split = value._replace(axes=value.axes.replace("K", "SK"), sizes=sizes)
        groups = [[each] for each in range(len(split.axes))]
        groups[position : position + 2] = [[position, position + 1]]
        shape = ", ".join(self.measure(axis) if n == "?" else n for axis, n in zip(split.axes, sizes, strict=True))
        operation = (
            f"tensor.expand_shape {value.name} {groups} output_shape [{shape}]\n    : {value.type} into {split.type}"
        )
        return split._replace(name=self.let(name, operation))

    def generic(self, name: str, body: Scalars, *, yielded: str, output: Value, attribute: str = "") -> Value:
        """In the body, the output's element is `%out`."""
        inputs = list(body.sources.values())
        kinds = ", ".join('"parallel"' if axis in output.axes else '"reduction"' for axis in body.axes)
        scalars = ", ".join(f"%{key}: {value.element.mlir}" for key, value in (body.sources | {"out": output}).items())
        attributes = f" attrs = {attribute}" if attribute else ""
        lines = [
            "linalg.generic {",
            f"    {indexing_maps(body.axes, [*inputs, output])},",
            f"    iterator_types = [{kinds}]}}",
            f"    {operands(inputs, output)}{attributes} {{",
            f"^bb0({scalars}):",
            *(f"  {line}" for line in body.lines),
            f"  linalg.yield {yielded} : {output.element.mlir}",
            f"}} -> {output.type}",
        ]
        return output._replace(name=self.let(name, "\n".join(lines)))


def _braced(dynamic_sizes: Sequence[str]) -> str:
    return "{" + ", ".join(dynamic_sizes) + "}" if dynamic_sizes else ""


def indexing_maps(loops: str, values: Sequence[Value]) -> str:
    def affine_map(value: Value) -> str:
        indices = (f"k floordiv {value.block}" if axis == "S" and value.block else axis.lower() for axis in value.axes)
        return f"affine_map<({', '.join(loops.lower())}) -> ({', '.join(indices)})>"

    return f"indexing_maps = [{', '.join(map(affine_map, values))}]"


def operands(inputs: Sequence[Value], output: Value) -> str:
    names, types = ", ".join(value.name for value in inputs), ", ".join(value.type for value in inputs)
    return f"ins({names} : {types}) outs({output.name} : {output.type})"
