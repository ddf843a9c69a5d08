"""Ops of TOSA 1.0, as the TensorFlow Lite and torch converters write them."""

from collections.abc import Sequence

from generators.element_types import ELEMENT_TYPES
from generators.mlir.builder import Value
from generators.mlir.front_end import Reshaping


class Tosa(Reshaping):
    """A matmul has three axes, and returns its accumulator. The operands of any op have one rank."""

    def constant(self, name: str, literal: str, like: Value) -> Value:
        operation = f'"tosa.const"() <{{values = {literal} : {like.type}}}> : () -> {like.type}'
        return like._replace(name=self.code.let(name, operation))

    def takes_operands(self) -> bool:
        return True

    def contract(self, lhs: Value, rhs: Value, sums: Value) -> Value:
        lhs = self.with_axes("lhs_batched", self.ending_in("lhs_transposed", lhs, "MK"), "BMK")
        rhs = self.with_axes("rhs_batched", self.ending_in("rhs_transposed", rhs, "KN"), "BKN")
        zero_point = self.splat("zero_point", 0, Value("", "A", ("1",), lhs.element))
        product = self._op("sums", "matmul", [lhs, rhs, zero_point, zero_point], sums.with_axes("BMN"))
        return self.with_axes("sums_unbatched", product, sums.axes)

    def convert(self, name: str, value: Value, result: Value) -> Value:
        return self._op(name, "cast", [value], result)

    def reshape(self, name: str, value: Value, result: Value) -> Value:
        sizes, shape_type = ", ".join(result.sizes).replace("?", "-1"), f"!tosa.shape<{len(result.sizes)}>"
        values = f"dense<{sizes and f'[{sizes}]'}> : tensor<{len(result.sizes)}xindex>"
        shape = self.code.let(f"{name}_shape", f'"tosa.const_shape"() <{{values = {values}}}> : () -> {shape_type}')
        operation = f"tosa.reshape {value.name}, {shape} : ({value.type}, {shape_type}) -> {result.type}"
        return result._replace(name=self.code.let(name, operation))

    def transpose(self, name: str, value: Value) -> Value:
        order = ", ".join(map(str, value.positions(value.transposed_axes)))
        return self._op(
            name, "transpose", [value], value.with_axes(value.transposed_axes), f"perms = array<i32: {order}>"
        )

    def multiply(self, name: str, value: Value, factor: float) -> Value:
        factors = self.splat(f"{name}_factor", factor, value._replace(sizes=("1",) * len(value.sizes)))
        shift = self.splat(f"{name}_shift", 0, Value("", "A", ("1",), ELEMENT_TYPES["i8"]))
        return self._op(name, "mul", [value, factors, shift], value)

    def add(self, name: str, sums: Value, addend: Value) -> Value:
        return self._op(name, "add", [sums, self.with_axes(f"{name}_ranked", addend, sums.axes)], sums)

    def relu(self, name: str, value: Value) -> Value:
        """`clamp` takes no i32, and would turn an infinity into its upper bound."""
        zeros = self.splat(f"{name}_zero", 0, value._replace(sizes=("1",) * len(value.sizes)))
        return self._op(name, "maximum", [value, zeros], value)

    def _op(self, name: str, op: str, operands: Sequence[Value], result: Value, attribute: str = "") -> Value:
        names, types = ", ".join(each.name for each in operands), ", ".join(each.type for each in operands)
        # Releases differ in how they print an attribute, and all read the generic form.
        head = f'"tosa.{op}"({names}) <{{{attribute}}}>' if attribute else f"tosa.{op} {names}"
        return result._replace(name=self.code.let(name, f"{head}\n    : ({types}) -> {result.type}"))
