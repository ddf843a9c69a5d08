"""Operations on A or B, before they are multiplied."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from generators.element_types import ELEMENT_TYPES, MX_SCALE, find_element_type
from generators.errors import InputError
from generators.operations.operation import Choice, Operation
from generators.operations.shapes import in_order
from generators.sizes import Shape, ShapeError, ceil_div, size

if TYPE_CHECKING:
    from generators.config import GemmConfig
    from generators.mlir.builder import Elementwise
    from generators.operand_types import Types
    from generators.signature import Declarations

_OUTER_AXIS = {"lhs": "M", "rhs": "N"}  # The axis of each operand that the result has too.


def _square_operand(symmetric: str) -> str:
    return "lhs" if symmetric.startswith("left") else "rhs"


class _OperandForm(Choice):
    """An operand can be a vector or be symmetric, but not both, so the two are checked together."""

    def check_shape(self, config: GemmConfig, shape: Shape) -> None:
        m, n, k = shape
        for operand, side, rows, layout in (("lhs", "left", m, config.tA), ("rhs", "right", n, config.tB)):
            axis = _OUTER_AXIS[operand]
            is_symmetric = config.symmetric is not None and _square_operand(config.symmetric) == operand
            if is_symmetric and rows != k:
                raise ShapeError(f"a symmetric {side} operand needs {axis} = K, not {rows} and {k}")
            if config.vector == operand and (rows != 1 or layout != "N" or axis in config.dynamic or is_symmetric):
                raise ShapeError(f"a vector {operand} needs a static {axis} = 1, and no transpose or symmetry")


class Vector(_OperandForm):
    field = "vector"
    word = "vector"
    help = "this operand and the result have no M or N axis"
    fuzz_odds = 0.08

    def __init__(self) -> None:
        super().__init__(spellings={"lhs": "A", "rhs": "B"})

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.sizes[_OUTER_AXIS[self.value(config)]] = None

    def fit(self, fields: dict[str, Any]) -> None:
        axis, layout = ("M", "tA") if fields[self.field] == "lhs" else ("N", "tB")
        fields |= {axis: 1, layout: "N"}
        if "dynamic" in fields:
            fields["dynamic"] = fields["dynamic"].replace(axis, "")


class Symmetric(_OperandForm):
    field = "symmetric"
    word = "symm"
    help = "a symmetric operand, and the one stored triangle that may be read"
    fuzz_odds = 0.08

    def __init__(self) -> None:
        super().__init__(spellings={"left-upper": "LU", "left-lower": "LL", "right-upper": "RU", "right-lower": "RL"})

    def implies(self, config: GemmConfig) -> dict[str, str]:
        """The two sides of a square operand are one size, so they are dynamic together."""
        square = _OUTER_AXIS[_square_operand(self.value(config))] + "K"
        return {"dynamic": in_order(config.dynamic + square)} if set(square) & set(config.dynamic) else {}

    def emit_read(self, operand: Elementwise, config: GemmConfig) -> None:
        if operand.name != _square_operand(self.value(config)):
            return
        batch, rows, columns = operand.axes[:-2], operand.axes[-2], operand.axes[-1]
        mirrored = operand.read("mirrored", operand.name, axes=batch + columns + rows)
        row, column = operand.index("row", rows), operand.index("column", columns)
        order = "ule" if self.value(config).endswith("upper") else "uge"
        readable = operand.let("readable", f"arith.cmpi {order}, {row}, {column} : index")
        operand.value = operand.select("element", readable, operand.value, mirrored)

    def fit(self, fields: dict[str, Any]) -> None:
        fields["K"] = fields[_OUTER_AXIS[_square_operand(fields[self.field])]]


class ZeroPoint(Choice):
    """Its argument has the field's name, and the operand's type, but a byte for a type that is packed."""

    def __init__(self, operand: str, *, word: str, help: str) -> None:
        super().__init__(spellings={"tensor": "tensor", "row": "row"})
        self.operand = operand
        self.field = f"{operand}_zero_point"
        self.word = word
        self.help = help
        self.fuzz_odds = 0.3

    def check(self, config: GemmConfig, types: Types) -> None:
        if (element := types.operand(self.operand)).is_float:
            raise InputError(f"{self.field} needs an integer operand, not {element.name}")
        if self.value(config) == "row" and config.symmetric and _square_operand(config.symmetric) == self.operand:
            raise InputError("an operand with a zero point for each row would not be symmetric")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        element = tensors.types.operand(self.operand)
        if element.per_byte > 1:
            element = ELEMENT_TYPES["i8" if element.signed else "ui8"]
        per_row = tensors.batch_axes[self.operand] + _OUTER_AXIS[self.operand]
        tensors.add(self.field, axes=per_row if self.value(config) == "row" else "", element=element)

    def emit_operand(self, operand: Elementwise, config: GemmConfig) -> None:
        if operand.name == self.operand:
            operand.convert(operand.types.dequantized)
            zero_point = operand.read_widened(self.field)
            operand.value = operand.arithmetic("centred", operand.value, zero_point, floats="subf", integers="subi")

    def fit(self, fields: dict[str, Any]) -> None:
        own_type = fields.get("rhs_element_type") if self.operand == "rhs" else None
        if ELEMENT_TYPES[own_type or fields["operand_element_type"]].is_float:
            del fields[self.field]


class Scale(Operation):
    """Its argument has the field's name, and the shape (rows, blocks) in every layout."""

    metavar = "row|BLOCK"
    default = None
    fuzz_values = ("row", 4, 32)

    def __init__(self, operand: str, *, word: str, help: str, fuzz_odds: float) -> None:
        self.operand = operand
        self.field = f"{operand}_scale"
        self.word = word
        self.help = help
        self.fuzz_odds = fuzz_odds

    def convert(self, value: Any) -> int | str:
        if value == "row":
            return "row"
        with suppress(InputError):
            if block := size(value):
                return block
        raise InputError(f"must be 'row' or the size of a block of K, not {value!r}")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        block = self._block(config)
        tensors.add(
            self.field,
            axes=tensors.batch_axes[self.operand] + _OUTER_AXIS[self.operand] + "S",
            element=tensors.types.scale,
            blocks=ceil_div(config.K, block) if block else None,
        )

    def emit_operand(self, operand: Elementwise, config: GemmConfig) -> None:
        if operand.name != self.operand:
            return
        scale = operand.read("scale", self.field, block=self._block(config))
        element = operand.inputs[self.field].element
        if element.is_exponent:
            operand.convert_scaled(operand.types.accumulator, scale, element)
        else:
            operand.convert(element)
            operand.value = operand.multiply("scaled", operand.value, scale)

    def _block(self, config: GemmConfig) -> int | None:
        """How many k share a scale, unless all of a row do."""
        value = self.value(config)
        return value if isinstance(value, int) else None


class ScaleElementType(Choice):
    """The fuzzer draws it with the other types."""

    field = "scale_element_type"
    word = "scale"
    help = "scales are powers of two of this type, as in the MX formats"

    def __init__(self) -> None:
        super().__init__(spellings={MX_SCALE: "E8M0"})

    def convert(self, value: Any) -> str:
        element = find_element_type(value) if isinstance(value, str) else None
        return super().convert(element.name if element else value)

    def check(self, config: GemmConfig, types: Types) -> None:
        scaled = [element for element, block in ((types.lhs, config.lhs_scale), (types.rhs, config.rhs_scale)) if block]
        if not scaled:
            raise InputError(f"{self.field} needs lhs_scale or rhs_scale")
        if any(not element.is_float or element.bits >= types.accumulator.bits for element in scaled):
            raise InputError(f"{self.value(config)} scales only floats that are narrower than the accumulator")
        if config.symmetric:
            raise InputError(f"{self.value(config)} scales do not go with a symmetric operand")


OPERAND_FORMS = (Vector(), Symmetric())
OPERAND_OPERATIONS = (
    ZeroPoint("lhs", word="zeroA", help="subtract a zero point from A: one, or one per row"),
    ZeroPoint("rhs", word="zeroB", help="subtract a zero point from B: one, or one per output column"),
    Scale("lhs", word="scaleA", help="scale A per row, or per block of K", fuzz_odds=0.06),
    Scale("rhs", word="scaleB", help="scale B per output column, or per block of K", fuzz_odds=0.12),
    ScaleElementType(),
)
