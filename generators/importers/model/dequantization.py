"""Spells IREE's ops for quantization as generic ones, so that they are read like any other elementwise op."""

from generators.importers.model.program import Op, Value

_DEQUANTIZE = "iree_linalg_ext.dequantize_affine"
_QUANTIZE = "iree_linalg_ext.quantize_affine"


def generalize(op: Op) -> None:
    """Any other op stays as it is. These take values, scales, perhaps zero points, and an output."""
    if op.name not in (_DEQUANTIZE, _QUANTIZE) or len(op.results) != 1:
        return
    element = op.results[0].element

    def apply(name: str, *operands: Value) -> Value:
        result = Value(element, shape=None)
        result.op = Op(name, list(operands), attributes={}, position=op.position + 1, place="", results=[result])
        for operand in operands:
            operand.users.append(result.op)
        return result

    def as_float(value: Value, is_unsigned: bool) -> Value:
        if value.element == element:
            return value
        if not value.element.startswith("i"):
            return apply("arith.extf", value)
        return apply("arith.uitofp" if is_unsigned else "arith.sitofp", value)

    op.arguments = [Value(operand.element, shape=None) for operand in op.operands]
    values, scale, *zero_points = op.arguments[:-1]
    if op.name == _QUANTIZE:
        op.yielded = [apply(_QUANTIZE, values, scale, *zero_points)]
    else:
        values = as_float(values, "input_unsigned" in op.attributes)
        for zero_point in zero_points:
            values = apply("arith.subf", values, as_float(zero_point, "zp_unsigned" in op.attributes))
        op.yielded = [apply("arith.mulf", values, scale)]
    op.name = "linalg.generic"
    op.attributes["iterator_types"] = ["parallel"] * len(op.results[0].sizes)
