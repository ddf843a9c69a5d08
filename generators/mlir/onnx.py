"""ONNX operators, as `iree-import-onnx` writes them."""

from collections.abc import Sequence
from dataclasses import replace

from generators.element_types import ELEMENT_TYPES
from generators.mlir.builder import Value, number
from generators.mlir.front_end import Reshaping
from generators.mlir.torch import builtin_tensor, value_tensor

_DATA_TYPES = {"f32": 1, "ui8": 2, "i8": 3, "i16": 5, "i32": 6, "f16": 10, "f64": 11, "bf16": 16}
_F32 = ELEMENT_TYPES["f32"]
_I64 = replace(ELEMENT_TYPES["i32"], name="i64", mlir="i64")  # For lists of axes.


class Onnx(Reshaping):
    """ONNX names no accumulator. Its runtimes sum f16 and bf16 in f32, and for anything else a model casts first."""

    type = staticmethod(value_tensor)
    function_attributes = (
        "\n    attributes {torch.onnx_meta.ir_version = 8 : si64, torch.onnx_meta.opset_version = 17 : si64}"
    )

    def constant(self, name: str, literal: str, like: Value) -> Value:
        return self._op(name, "Constant", [], like, value=f"{literal} : {builtin_tensor(like)}")

    def takes_operands(self) -> bool:
        return self.types.is_usual or self.types.are_bytes

    def contract(self, lhs: Value, rhs: Value, sums: Value) -> Value:
        if self._is_gemm(sums):
            return self._gemm(lhs, rhs, sums)
        lhs, rhs = self.ending_in("lhs_transposed", lhs, "MK"), self.ending_in("rhs_transposed", rhs, "KN")
        lhs, rhs, product = self.for_matmul(lhs, rhs, sums)
        if self.types.are_bytes:
            product = self._op("sums", "MatMulInteger", [lhs, rhs, *self._zero_points(lhs, rhs)], product)
        else:
            product = self._op("sums", "MatMul", [lhs, rhs], product)
        return self.with_axes("sums_vector", product, sums.axes)

    def _is_gemm(self, sums: Value) -> bool:
        """Exporters write Gemm for a matrix with something added. Its alpha and beta are f32, too short for f64."""
        is_scaled = self.alpha != 1 or self.addends.get("c", 1) != 1
        has_addend = "c" in self.addends or "bias" in self.addends
        is_held = not (is_scaled and sums.element.name == "f64")
        return sums.element.is_float and sums.axes == "MN" and has_addend and is_held

    def _gemm(self, lhs: Value, rhs: Value, sums: Value) -> Value:
        first = next(iter(self.addends))
        attributes = {
            "alpha": f"{number(self.alpha, _F32)} : f32",
            "beta": f"{number(self.addends.pop(first), _F32)} : f32",
            "transA": f"{int(lhs.axes == 'KM')} : si64",
            "transB": f"{int(rhs.axes == 'NK')} : si64",
        }
        self.alpha = 1
        return self._op("sums", "Gemm", [lhs, rhs, self.addend(first, sums.element)], sums, **attributes)

    def _zero_points(self, lhs: Value, rhs: Value) -> list[Value | None]:
        """Those per row are 1-D for a matrix. For a batch they have the operand's axes, with 1 for K."""
        zero_points: list[Value | None] = []
        for name, operand in (("lhs_zero_point", lhs), ("rhs_zero_point", rhs)):
            value = self.code.inputs.get(name)
            if value is not None and "B" in value.axes:
                value = self.with_axes(f"{name}_batched", value, operand.axes)
            zero_points.append(value)
        while zero_points and zero_points[-1] is None:
            zero_points.pop()
        return zero_points

    def convert(self, name: str, value: Value, result: Value) -> Value:
        return self._op(name, "Cast", [value], result, to=f"{_DATA_TYPES[result.element.name]} : si64")

    def reshape(self, name: str, value: Value, result: Value) -> Value:
        grows = len(result.axes) > len(value.axes)
        longer, shorter = (result, value) if grows else (value, result)
        positions = [position for position, axis in enumerate(longer.axes) if axis not in shorter.axes]
        axes = self.constant(f"{name}_axes", f"dense<{positions}>", Value("", "A", (str(len(positions)),), _I64))
        return self._op(name, "Unsqueeze" if grows else "Squeeze", [value, axes], result)

    def transpose(self, name: str, value: Value) -> Value:
        order = ", ".join(f"{position} : si64" for position in value.positions(value.transposed_axes))
        return self._op(name, "Transpose", [value], value.with_axes(value.transposed_axes), perm=f"[{order}]")

    def multiply(self, name: str, value: Value, factor: float) -> Value:
        return self._op(name, "Mul", [value, self.splat(f"{name}_factor", factor, value.with_axes(""))], value)

    def add(self, name: str, sums: Value, addend: Value) -> Value:
        return self._op(name, "Add", [sums, self.trailing(f"{name}_column", addend, sums)], sums)

    def relu(self, name: str, value: Value) -> Value:
        return self._op(name, "Relu", [value], value)

    def mask(self, value: Value) -> Value:
        return self.on_matrices(value, lambda each: self._op("masked", "Trilu", [each], each, upper="0 : si64"))

    def _op(self, name: str, op: str, operands: Sequence[Value | None], result: Value, **attributes: str) -> Value:
        """None is an optional input that is left out."""
        names = ", ".join(each.name if each else self.code.let("none", "torch.constant.none") for each in operands)
        types = ", ".join(value_tensor(each) if each else "!torch.none" for each in operands)
        listed = ", ".join(f"torch.onnx.{key} = {text}" for key, text in attributes.items())
        head = f'torch.operator "onnx.{op}"({names})' + (f" {{{listed}}}" if listed else "")
        return result._replace(name=self.code.let(name, f"{head}\n    : ({types}) -> {value_tensor(result)}"))
