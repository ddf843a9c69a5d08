"""Copies a lowered module out of MLIR's bindings."""

import re
from typing import Any

from iree.compiler import ir

from generators.importers.model.dequantization import generalize
from generators.importers.model.program import UNNAMED_SOURCE, Op, Subscript, Value

_ATTRIBUTES = (
    *("value", "indexing_maps", "iterator_types", "reassociation", "predicate", "dim", "index", "dimension_map"),
    *("static_offsets", "static_sizes", "static_strides", "assumptions", "global", "sym_name", "is_mutable"),
    *("input_unsigned", "zp_unsigned", "roundingmode"),
)
_PURE_DIALECTS = ("arith", "math", "tensor", "linalg", "flow", "iree_tensor_ext", "iree_linalg_ext")
_MAX_LISTED = 16  # Elements of a constant that may be a shape.


def snapshot(module: Any) -> list[Op]:
    """Its ops in order, at any depth, but for those in the body of a linalg op."""
    copier = _Copier()
    copier.copy_regions(module, is_listed=True)
    _mark_constants(copier.ops)
    return copier.ops


class _Copier:
    def __init__(self) -> None:
        self.ops: list[Op] = []
        self._values: dict[Any, Value] = {}

    def copy_regions(self, operation: Any, *, is_listed: bool) -> None:
        for region in operation.regions:
            for block in region.blocks:
                for child in block.operations:
                    self._copy(child.operation, is_listed)

    def _copy(self, operation: Any, is_listed: bool) -> None:
        given, unchanged = operation.attributes, _optionally_broadcast(operation)
        op = Op(
            name=operation.name if unchanged is None else "tensor.cast",
            operands=[self._value(operand) for operand in (operation.operands if unchanged is None else [unchanged])],
            attributes={name: _plain(given[name]) for name in _ATTRIBUTES if name in given},
            position=len(self.ops),
            place=place_of(operation) if is_listed else "",
            results=[self._value(result) for result in operation.results],
        )
        for operand in op.operands:
            operand.users.append(op)
        for result in op.results:
            result.op = op
        if is_listed:
            self.ops.append(op)
        if unchanged is None:
            self.copy_regions(operation, is_listed=is_listed and not op.is_generic)
        if op.is_generic:
            body = operation.regions[0].blocks[0]
            op.arguments = [self._value(argument) for argument in body.arguments]
            op.yielded = [self._value(operand) for operand in body.operations[len(body.operations) - 1].operands]
        generalize(op)

    def _value(self, value: Any) -> Value:
        if value not in self._values:
            kind = value.type
            if isinstance(kind, ir.RankedTensorType | ir.MemRefType):
                shape = tuple(size if size >= 0 else None for size in kind.shape)
                self._values[value] = Value(str(kind.element_type), shape)
            else:
                self._values[value] = Value(str(kind), shape=None)
        return self._values[value]


def _optionally_broadcast(operation: Any) -> Any:
    """TOSA broadcasts a tensor in an `scf.if`, should a dynamic size be 1. That is read as the tensor itself."""
    if operation.name != "scf.if" or len(operation.results) != 1:
        return None
    then, otherwise = ([each.operation for each in region.blocks[0].operations] for region in operation.regions)
    if len(otherwise) != 1 or len(then) < 2 or then[-2].name != "linalg.generic":
        return None
    tensor, generic = otherwise[0].operands[0], then[-2]
    is_copy = generic.operands[0] == tensor and len(generic.regions[0].blocks[0].operations) == 1
    return tensor if is_copy and then[-1].operands[0] == generic.results[0] else None


def _plain(attribute: Any) -> Any:
    """A tensor is a number if all its elements are equal, and a list if it may be a shape."""
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr | ir.StringAttr | ir.FlatSymbolRefAttr):
        return attribute.value
    if isinstance(attribute, ir.ArrayAttr):
        return [_plain(each) for each in attribute]
    if isinstance(attribute, ir.DenseI64ArrayAttr):
        return list(attribute)
    if isinstance(attribute, ir.AffineMapAttr):
        return [_subscript(result) for result in attribute.value.results]
    if isinstance(attribute, ir.DenseElementsAttr):
        if attribute.is_splat:
            return _plain(attribute.get_splat_value())
        is_shape = str(attribute.type.element_type) == "i64" and len(attribute) <= _MAX_LISTED
        return [attribute[index] for index in range(len(attribute))] if is_shape else None
    return str(attribute)


def _subscript(expression: Any) -> Subscript | None:
    if loop := cast(ir.AffineDimExpr, expression):
        return Subscript(loop.position)
    if constant := cast(ir.AffineConstantExpr, expression):
        return Subscript(None) if constant.value == 0 else None
    if quotient := cast(ir.AffineFloorDivExpr, expression):
        loop, divisor = cast(ir.AffineDimExpr, quotient.lhs), cast(ir.AffineConstantExpr, quotient.rhs)
        return Subscript(loop.position, divisor.value) if loop and divisor else None
    return None


def cast(kind: Any, value: Any) -> Any:
    """None if it is of another kind. The bindings hand out some attributes and expressions as their base class."""
    try:
        return kind(value)
    except ValueError:
        return None


def place_of(operation: Any) -> str:
    """The first name in its location: that of a file with a line, or of an ONNX node."""
    found = re.search(r'"([^"]+)"(?::(\d+))?', str(operation.location))
    if not found:
        return ""
    name, line = found.groups()
    if name == UNNAMED_SOURCE:
        return f"on line {line}"
    return f"at {name}:{line}" if line else f"at {name!r}"


def _mark_constants(ops: list[Op]) -> None:
    globals_ = [op for op in ops if op.name == "util.global"]
    immutable = {op.attributes["sym_name"] for op in globals_ if "is_mutable" not in op.attributes}
    for op in ops:
        if op.name == "util.global.load":
            is_constant = op.attributes["global"] in immutable
        else:
            is_pure = op.name.partition(".")[0] in _PURE_DIALECTS
            is_constant = is_pure and all(value.is_constant for value in op.operands + _captured(op))
        for result in op.results:
            result.is_constant = is_constant


def _captured(op: Op) -> list[Value]:
    """What a linalg op's body takes from outside it, where that is a tensor: the table of a gather, for one."""
    seen, pending = set(), list(op.yielded)
    while pending:
        value = pending.pop()
        if value not in seen and value.shape is None and value.op:
            pending += value.op.operands
        seen.add(value)
    return [value for value in seen if value.shape is not None]
