"""ATen ops, as `torch.export` and IREE Turbine write them."""

from collections.abc import Sequence

from generators.element_types import ELEMENT_TYPES, ElementType
from generators.mlir.builder import Value, number
from generators.mlir.front_end import Reshaping

_DTYPE_CODES = {"ui8": 0, "i8": 1, "i16": 2, "i32": 3, "f16": 5, "f32": 6, "f64": 7, "bf16": 15}
_PRODUCTS = {("MK", "KN"): "mm", ("BMK", "BKN"): "bmm", ("MK", "K"): "mv"}
_F64 = ELEMENT_TYPES["f64"]

Scalar = tuple[str, str]  # A name, and its type.


def _signed_name(element: ElementType) -> str:
    return element.name if element.is_float or not element.signed else f"s{element.name}"


def value_tensor(value: Value) -> str:
    return f"!torch.vtensor<[{','.join(value.sizes)}],{_signed_name(value.element)}>"


def builtin_tensor(value: Value) -> str:
    """The type of a literal."""
    return f"tensor<{'x'.join((*value.sizes, _signed_name(value.element)))}>"


class Torch(Reshaping):
    """PyTorch sums f16 and bf16 in f32, and returns the operands' type. For anything else, a program casts first."""

    type = staticmethod(value_tensor)

    def constant(self, name: str, literal: str, like: Value) -> Value:
        operation = f"torch.vtensor.literal({literal} : {builtin_tensor(like)}) : {value_tensor(like)}"
        return like._replace(name=self.code.let(name, operation))

    def takes_operands(self) -> bool:
        return self.types.is_usual or self._is_int_mm()

    def _is_int_mm(self) -> bool:
        return self.types.lhs.name == self.types.rhs.name == "i8" and self.product.axes == "MN"

    def contract(self, lhs: Value, rhs: Value, sums: Value) -> Value:
        lhs = self.ending_in("lhs_transposed", lhs, "MK")
        is_float = sums.element.is_float
        if is_float and rhs.axes == "NK" and self.alpha == 1 and "c" not in self.addends:
            bias = self.addend("bias", sums.element) if self.addends.pop("bias", None) else self._none()
            return self._aten("sums", "linear", [lhs, rhs, bias], sums)
        rhs = self.ending_in("rhs_transposed", rhs, "KN")
        named = _PRODUCTS.get((lhs.axes, rhs.axes), "matmul")
        if is_float and named in ("mm", "bmm") and (first := self._first_addend()):
            beta, alpha = self._scalar("beta", self.addends.pop(first, 0.0)), self._scalar("alpha", self.alpha)
            self.alpha = 1
            op = "addmm" if named == "mm" else "baddbmm"
            return self._aten("sums", op, [self.addend(first, sums.element), lhs, rhs, beta, alpha], sums)
        lhs, rhs, product = self.for_matmul(lhs, rhs, sums)
        product = self._aten("sums", "_int_mm" if self._is_int_mm() else named, [lhs, rhs], product)
        return self.with_axes("sums_vector", product, sums.axes)

    def _first_addend(self) -> str | None:
        """With a beta of 0, `addmm` is defined not to read C."""
        return next((name for name in ("c", "bias") if name in self.code.inputs), None)

    def convert(self, name: str, value: Value, result: Value) -> Value:
        dtype = self._integer(f"{name}_dtype", _DTYPE_CODES[result.element.name])
        return self._op(name, "prims.convert_element_type", [value, dtype], result)

    def reshape(self, name: str, value: Value, result: Value) -> Value:
        (axis,) = set(value.axes) ^ set(result.axes)
        grows = axis in result.axes
        position = self._integer(f"{name}_axis", (result if grows else value).axes.index(axis))
        return self._aten(name, "unsqueeze" if grows else "squeeze.dim", [value, position], result)

    def transpose(self, name: str, value: Value) -> Value:
        axes = self._integer(f"{name}_rows", -2), self._integer(f"{name}_columns", -1)
        return self._aten(name, "transpose.int", [value, *axes], value.with_axes(value.transposed_axes))

    def multiply(self, name: str, value: Value, factor: float) -> Value:
        return self._aten(name, "mul.Scalar", [value, self._scalar(f"{name}_factor", factor)], value)

    def add(self, name: str, sums: Value, addend: Value) -> Value:
        addend, factor = self.trailing(f"{name}_column", addend, sums), self._integer(f"{name}_factor", 1)
        return self._aten(name, "add.Tensor", [sums, addend, factor], sums)

    def relu(self, name: str, value: Value) -> Value:
        return self._aten(name, "relu", [value], value)

    def mask(self, value: Value) -> Value:
        diagonal = self._integer("diagonal", 0)
        return self.on_matrices(value, lambda matrices: self._aten("masked", "tril", [matrices, diagonal], matrices))

    def _none(self) -> Scalar:
        return self.code.let("none", "torch.constant.none"), "!torch.none"

    def _integer(self, name: str, value: int) -> Scalar:
        return self.code.let(name, f"torch.constant.int {value}"), "!torch.int"

    def _scalar(self, name: str, value: float) -> Scalar:
        if value == int(value) and abs(value) < 2**31:
            return self._integer(name, int(value))
        return self.code.let(name, f"torch.constant.float {number(value, _F64)}"), "!torch.float"

    def _aten(self, name: str, op: str, operands: Sequence[Value | Scalar], result: Value) -> Value:
        return self._op(name, f"aten.{op}", operands, result)

    def _op(self, name: str, op: str, operands: Sequence[Value | Scalar], result: Value) -> Value:
        typed = [(each.name, value_tensor(each)) if isinstance(each, Value) else each for each in operands]
        names, types = (", ".join(column) for column in zip(*typed, strict=True))
        return result._replace(name=self.code.let(name, f"torch.{op} {names}\n    : {types} -> {value_tensor(result)}"))
