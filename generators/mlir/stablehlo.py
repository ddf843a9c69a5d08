"""StableHLO ops, as JAX writes them."""

from collections.abc import Sequence

from generators.element_types import ELEMENT_TYPES
from generators.mlir.builder import Value
from generators.mlir.front_end import FrontEnd

_I32 = ELEMENT_TYPES["i32"]


def _tensor(value: Value, element: str = "") -> str:
    own = value.element.mlir if value.element.signed else value.element.name
    return f"tensor<{'x'.join((*value.sizes, element or own))}>"


class StableHlo(FrontEnd):
    """A float dot names its accumulator in `algorithm`. An integer one sums in its result's type."""

    type = staticmethod(_tensor)

    def constant(self, name: str, literal: str, like: Value) -> Value:
        return like._replace(name=self.code.let(name, f"stablehlo.constant {literal} : {_tensor(like)}"))

    def takes_operands(self) -> bool:
        """The algorithms sum a float in its own type or in f32."""
        lhs, rhs, accumulator = self.types[:3]
        return lhs is rhs and (not self.types.lhs.is_float or accumulator in (lhs, ELEMENT_TYPES["f32"]))

    def contract(self, lhs: Value, rhs: Value, sums: Value) -> Value:
        """The result of a dot has the axes that both operands share, then the rest of A's, and then of B's."""
        shared = "B" if "B" in lhs.axes and "B" in rhs.axes else ""
        axes = shared + "".join(axis for axis in lhs.axes + rhs.axes if axis not in shared + "K")
        settings = [f"batching_dims = {lhs.positions(shared)} x {rhs.positions(shared)}"] if shared else []
        settings.append(f"contracting_dims = {lhs.positions('K')} x {rhs.positions('K')}")
        if sums.element.is_float:
            settings += ["precision = [DEFAULT, DEFAULT]", self._algorithm(lhs)]
        product = self._op("sums", "dot_general", [lhs, rhs], sums.with_axes(axes), *settings)
        return product if axes == sums.axes else self._permute("sums_ordered", product, sums.axes)

    def _algorithm(self, operand: Value) -> str:
        precision = operand.element.name
        return (
            f"\n    algorithm = <lhs_precision_type = {precision}, rhs_precision_type = {precision}, "
            f"accumulation_type = {self.types.accumulator.name},\n        lhs_component_count = 1, "
            "rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>"
        )

    def convert(self, name: str, value: Value, result: Value) -> Value:
        return self._op(name, "convert", [value], result)

    def transpose(self, name: str, value: Value) -> Value:
        return self._permute(name, value, value.transposed_axes)

    def multiply(self, name: str, value: Value, factor: float) -> Value:
        return self._op(name, "multiply", [value, self._filled(f"{name}_factor", factor, value)], value)

    def add(self, name: str, sums: Value, addend: Value) -> Value:
        return self._op(name, "add", [sums, self._broadcast(f"{name}_spread", addend, sums)], sums)

    def relu(self, name: str, value: Value) -> Value:
        return self._op(name, "maximum", [value, self._filled(f"{name}_zero", 0, value)], value)

    def mask(self, value: Value) -> Value:
        rows, columns = self._iota("row", value, "M"), self._iota("column", value, "N")
        mask_type, compared = _tensor(value, "i1"), f"({_tensor(rows)}, {_tensor(columns)})"
        visible = self.code.let(
            "visible", f"stablehlo.compare GE, {rows.name}, {columns.name}, SIGNED : {compared} -> {mask_type}"
        )
        zeros = self._filled("nothing", 0, value)
        operation = f"stablehlo.select {visible}, {value.name}, {zeros.name} : {mask_type}, {_tensor(value)}"
        return value._replace(name=self.code.let("masked", operation))

    def _permute(self, name: str, value: Value, axes: str) -> Value:
        return self._op(name, "transpose", [value], value.with_axes(axes), f"dims = {value.positions(axes)}")

    def _filled(self, name: str, number: float, like: Value) -> Value:
        return self._broadcast(f"{name}_spread", self.splat(name, number, like.with_axes("")), like)

    def _broadcast(self, name: str, value: Value, like: Value) -> Value:
        if value.axes == like.axes:
            return value
        positions = f"dims = {like.positions(value.axes)}"
        if "?" not in like.sizes:
            return self._op(name, "broadcast_in_dim", [value], like, positions)
        return self._op(name, "dynamic_broadcast_in_dim", [value, self._shape(name, like)], like, positions)

    def _iota(self, name: str, like: Value, axis: str) -> Value:
        indices = like._replace(element=_I32)
        if axis not in like.axes:
            return self._filled(name, 0, indices)
        position = f"dim = {like.axes.index(axis)}"
        if "?" in like.sizes:
            return self._op(name, "dynamic_iota", [self._shape(name, like)], indices, position)
        return indices._replace(name=self.code.let(name, f"stablehlo.iota {position} : {_tensor(indices)}"))

    def _shape(self, name: str, like: Value) -> Value:
        """The sizes of `like` as a tensor. Those that are dynamic are an operand's."""
        one, pieces = Value("", "A", ("1",), _I32), []
        for axis, size in like.size_of.items():
            if size == "?":
                source = next(each for each in self.code.inputs.values() if axis in each.axes)
                position = f"dim = {source.axes.index(axis)}"
                scalar = self._op(f"{name}_{axis}_size", "get_dimension_size", [source], one.with_axes(""), position)
                pieces.append(self._op(f"{name}_{axis}", "reshape", [scalar], one))
            else:
                pieces.append(self.splat(f"{name}_{axis}", int(size), one))
        return self._op(f"{name}_shape", "concatenate", pieces, one._replace(sizes=(str(len(pieces)),)), "dim = 0")

    def _op(self, name: str, op: str, operands: Sequence[Value], result: Value, *settings: str) -> Value:
        listed = ", ".join([*(each.name for each in operands), *settings]).replace(", \n", ",\n")
        types = f"({', '.join(map(_tensor, operands))}) -> {_tensor(result)}"
        return result._replace(name=self.code.let(name, f"stablehlo.{op} {listed}\n    : {types}"))
