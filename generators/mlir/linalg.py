"""A GEMM in linalg: prepare each operand, contract, finish."""

from generators.config import GemmConfig, operations_of, types_of
from generators.element_types import ELEMENT_TYPES, ElementType
from generators.mlir.builder import Elementwise, Scalars, Tensors, Value, argument, constant, indexing_maps, operands
from generators.mlir.emitter import Emitter

_NAMED_OPS = {
    ("MK", "KN"): "matmul",
    ("BMK", "BKN"): "batch_matmul",
    ("MK", "K"): "matvec",
    ("K", "KN"): "vecmat",
}
_QUANTIZED_OPS = {("MK", "KN"): "quantized_matmul", ("BMK", "BKN"): "quantized_batch_matmul"}


class Linalg(Emitter):
    def constant(self, name: str, literal: str, like: Value) -> Value:
        return like._replace(name=self.code.let(name, f"arith.constant {literal} : {like.type}"))

    def gemm(self) -> Value:
        config, code = self.config, Tensors(self.code)
        attribute = f"{{compilation_info = {self.compilation_info.strip()}}}" if self.compilation_info else ""
        for tensor in self.tensors.inputs:
            if tensor.element.is_passed_as_bytes:
                packed = argument(tensor, config.dynamic, suffix="")
                code.inputs[tensor.name] = code.cast_bytes(tensor.name, code.inputs[tensor.name], packed)
        for operation in operations_of(config):
            operation.emit_source(code, config)
        if block := _common_block(config):
            sums = _contract_blocks(code, block, _initial_sums(code, config, self.product), attribute)
        elif _is_quantized_matmul(config, code):
            sums = _contract_quantized(code, _initial_sums(code, config, self.product), attribute)
        else:
            lhs, rhs = (_prepare(code, config, name) for name in ("lhs", "rhs"))
            sums = _contract(code, lhs, rhs, _initial_sums(code, config, self.product), attribute)
        result = _finish(code, config, sums)
        for operation in operations_of(config):
            result = operation.emit_result(code, result)
        return result


def _initial_sums(code: Tensors, config: GemmConfig, result: Value) -> Value:
    for operation in operations_of(config):
        if operation.outs:
            return code.inputs[operation.outs]
    element = types_of(config).accumulator
    zero = code.let("zero", constant(0, element))
    empty = code.empty("acc", result, element)
    fill = f"linalg.fill ins({zero} : {element.mlir}) outs({empty.name} : {empty.type}) -> {empty.type}"
    return empty._replace(name=code.let("acc", fill))


def _prepare(code: Tensors, config: GemmConfig, name: str) -> Value:
    """An operand as it is multiplied: read, rounded, changed by the operations, and a float if the sums are."""
    types, operations, stored = types_of(config), operations_of(config), code.inputs[name]
    body = Elementwise(name, stored, scalar="stored", inputs=code.inputs, types=types)
    for operation in operations:
        operation.emit_read(body, config)
    if stored.element.is_rounded_on_use:
        body.value = _round_f32(body, body.value, stored.element)
    for operation in operations:
        operation.emit_operand(body, config)
    if body.element.is_float != types.accumulator.is_float:
        body.convert(types.dequantized)
    if not body.lines:
        return stored
    return code.generic(f"{name}_ready", body, yielded=body.value, output=code.empty(name, stored, body.element))


def _round_f32(body: Scalars, value: str, element: ElementType) -> str:
    """Round to nearest even with integer operations, since IREE cannot lower MLIR's tf32."""
    dropped = ELEMENT_TYPES["f32"].precision - element.precision
    constants = {"one": 1, "dropped": dropped, "almost_half": 2 ** (dropped - 1) - 1, "mask": -(2**dropped)}
    for name, number in constants.items():
        body.let(name, f"arith.constant {number} : i32")
    body.let("bits", f"arith.bitcast {value} : f32 to i32")
    body.let("kept", "arith.shrui %bits, %dropped : i32")
    body.let("odd", "arith.andi %kept, %one : i32")
    body.let("nudge", "arith.addi %almost_half, %odd : i32")
    body.let("nudged", "arith.addi %bits, %nudge : i32")
    body.let("rounded_bits", "arith.andi %nudged, %mask : i32")
    body.let("rounded", "arith.bitcast %rounded_bits : i32 to f32")
    body.let("is_nan", f"arith.cmpf uno, {value}, {value} : f32")
    return body.let("tf32", f"arith.select %is_nan, {value}, %rounded : f32")


def _contract(code: Tensors, lhs: Value, rhs: Value, start: Value, attribute: str) -> Value:
    loops = start.axes + "K"
    named = _NAMED_OPS.get((lhs.axes, rhs.axes))
    if not named and (len(lhs.axes), len(rhs.axes), loops) == (2, 2, "MNK"):
        named = f"matmul\n    {indexing_maps(loops, [lhs, rhs, start])}"
    if named and lhs.element.signed and rhs.element.signed:  # Named ops extend by sign.
        head = f"linalg.{named} {attribute}".rstrip()
        return start._replace(name=code.let("sums", f"{head}\n    {operands([lhs, rhs], start)} -> {start.type}"))
    body = Scalars(axes=loops, element=start.element, sources={"a": lhs, "b": rhs})
    a, b = body.widen("a_wide", "%a", lhs.element), body.widen("b_wide", "%b", rhs.element)
    total = body.add("sum", "%out", body.multiply("product", a, b))
    return code.generic("sums", body, yielded=total, output=start, attribute=attribute)


def _is_quantized_matmul(config: GemmConfig, code: Tensors) -> bool:
    """Whether linalg has a named op for it. That extends by sign, and takes one zero point for each operand."""
    types, lhs, rhs = types_of(config), code.inputs["lhs"], code.inputs["rhs"]
    return (
        {config.lhs_zero_point, config.rhs_zero_point} - {None} == {"tensor"}
        and (lhs.axes, rhs.axes) in _QUANTIZED_OPS
        and (types.accumulator.name, types.lhs.signed, types.rhs.signed) == ("i32", True, True)
        and not config.symmetric
    )


def _contract_quantized(code: Tensors, start: Value, attribute: str) -> Value:
    """IREE rewrites it as a plain matmul, less the zero points times the sums of rows and of columns."""
    lhs, rhs, scalars = code.inputs["lhs"], code.inputs["rhs"], []
    for name in ("lhs_zero_point", "rhs_zero_point"):
        if (tensor := code.inputs.get(name)) is None:
            scalars.append(code.let(name, constant(0, start.element)))
            continue
        scalar = code.let(f"{name}_in", f"tensor.extract {tensor.name}[] : {tensor.type}")
        if tensor.element is not start.element:
            scalar = code.let(f"{name}_wide", f"arith.extsi {scalar} : {tensor.element.mlir} to i32")
        scalars.append(scalar)
    head = f"linalg.{_QUANTIZED_OPS[lhs.axes, rhs.axes]} {attribute}".rstrip()
    inputs = f"ins({lhs.name}, {rhs.name}, {', '.join(scalars)} : {lhs.type}, {rhs.type}, i32, i32)"
    operation = f"{head}\n    {inputs}\n    outs({start.name} : {start.type}) -> {start.type}"
    return start._replace(name=code.let("sums", operation))


def _common_block(config: GemmConfig) -> int | None:
    """Its size, if both operands have exponents for the same whole blocks of K."""
    block = config.lhs_scale
    if not config.scale_element_type or not isinstance(block, int) or block != config.rhs_scale:
        return None
    return block if config.K % block == 0 and "K" not in config.dynamic else None


def _contract_blocks(code: Tensors, block: int, start: Value, attribute: str) -> Value:
    """One op that scales and multiplies, which is the form that IREE maps to scaled matrix instructions."""
    a, b = (code.split_k(f"{name}_blocks", code.inputs[name], block) for name in ("lhs", "rhs"))
    a_scale, b_scale = code.inputs["lhs_scale"], code.inputs["rhs_scale"]
    sources = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    body = Scalars(axes=start.axes + "SK", element=start.element, sources=sources)
    a_scaled = body.widen_scaled("a_scaled", "%a", a.element, "%a_scale", a_scale.element)
    b_scaled = body.widen_scaled("b_scaled", "%b", b.element, "%b_scale", b_scale.element)
    total = body.add("sum", "%out", body.multiply("product", a_scaled, b_scaled))
    return code.generic("sums", body, yielded=total, output=start, attribute=attribute)


def _finish(code: Tensors, config: GemmConfig, sums: Value) -> Value:
    """The epilogue, all in the accumulator's type, and then the one truncation."""
    element, result = sums.element, types_of(config).result
    body = Elementwise("sums", sums, scalar="sum", inputs=code.inputs, types=types_of(config))
    for operation in operations_of(config):
        operation.emit_epilogue(body, config)
    if body.lines:
        sums = code.generic("finished", body, yielded=body.value, output=code.empty("finished", sums, element))
    if result is element:
        return sums
    narrow = sums._replace(element=result)
    truncate = "truncf" if element.is_float else "trunci"
    return narrow._replace(name=code.let("result", f"arith.{truncate} {sums.name} : {sums.type} to {narrow.type}"))
