"""Has IREE parse a model and lower it to linalg, with every op spelled as a `linalg.generic`."""

import math
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from iree.compiler import ir, passmanager
from iree.compiler.tools import binaries

from generators.errors import InputError, SetupError
from generators.importers.model.formats import MAX_PROGRAM_BYTES, MIN_WEIGHTS, Format, check_program_size
from generators.importers.model.mlir_text import text_without_weights
from generators.importers.model.program import UNNAMED_SOURCE
from generators.importers.model.snapshot import cast, place_of
from generators.importers.reading import LineError

_COMPILER_FLAGS = (
    "--compile-to=input",
    "--iree-input-demote-f64-to-f32=false",
    "--mlir-print-debuginfo",
    "--mlir-print-op-generic",  # Early releases cannot read all that they print otherwise.
)
_NORMAL_FORM = (
    "builtin.module(inline, symbol-dce, convert-elementwise-to-linalg, linalg-generalize-named-ops, "
    "lower-affine, canonicalize, cse)"
)
_DIAGNOSTIC = re.compile(r"^(?P<place>.*?)\berror: (?P<text>.*)$", re.MULTILINE)
_MATMULS = re.compile(r"stablehlo\.dot|onnx\.MatMul|aten\.(b?mm|matmul)\b")
_INTEGER = re.compile(r"[<x,](?P<sign>u|s?)i(?P<bits>\d+)>")
_RETIRED_OP = re.compile(r"linalg\.(?P<batch>batch_)?matmul_(?P<form>transpose_a|transpose_b|unsigned)\b")
_MAX_DIAGNOSTIC = 300  # It may quote a whole op.


class Lowered(NamedTuple):
    module: Any
    unsigned: dict[str, int]  # For each place in the model that has a matmul, how many of its operands are unsigned.


def lower(file: BinaryIO, format: Format, folder: Path, notes: list[str]) -> Lowered:
    """`folder` is that of the file."""
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        try:
            module = _parse(file, format, folder, notes)
            _forget_weights(module)
            lowered = ir.Module.parse(_compile_to_linalg(module)).operation
            passmanager.PassManager.parse(_NORMAL_FORM).run(lowered)
        except ir.MLIRError as error:
            first = next(iter(error.error_diagnostics), None)
            place, text = (str(first.location), first.message) if first else ("", str(error))
            raise _error("IREE cannot read it", place=place, text=text) from None
    return Lowered(lowered, _unsigned_operands(module))


def _parse(file: BinaryIO, format: Format, folder: Path, notes: list[str]) -> Any:
    if format is Format.TEXT:
        return ir.Module.parse(text_without_weights(file)).operation
    if format is Format.BYTECODE:
        if not hasattr(ir.Module, "parseFile"):  # Early releases.
            return ir.Module.parse(file.read()).operation
        return ir.Module.parseFile(f"/dev/fd/{file.fileno()}").operation  # It maps the file, and reads no resource.
    try:
        from generators.importers.model.onnx_file import import_onnx
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise SetupError("reading ONNX needs the onnx package: run `pip install 'gemmcheck[onnx]'`") from None
    return import_onnx(file, folder, notes)


def _nested(operation: Any) -> Iterator[Any]:
    for region in operation.regions:
        for block in region.blocks:
            for child in block.operations:
                yield child.operation
                yield from _nested(child.operation)


def _forget_weights(module: Any) -> None:
    """Each large constant becomes a resource with no values, so that no pass copies it."""
    for number, operation in enumerate(_nested(module)):
        for named in [operation.attributes[index] for index in range(len(operation.attributes))]:
            dense = cast(ir.DenseElementsAttr, named.attr)
            values = cast(ir.DenseResourceElementsAttr, named.attr) if dense is None or dense.is_splat else dense
            if values is not None and math.prod(values.type.shape) >= MIN_WEIGHTS:
                forgotten = f"dense_resource<weights_{number}> : {values.type}"
                operation.attributes[named.name] = ir.Attribute.parse(forgotten)


def _unsigned_operands(module: Any) -> dict[str, int]:
    """linalg's integers have no sign, so only the model itself can tell that IREE lost one."""
    counts: dict[str, int] = {}
    for operation in _nested(module):
        name = str(operation.attributes["name"]) if operation.name == "torch.operator" else operation.name
        if _MATMULS.search(name):
            result = _INTEGER.search(str(operation.results[0].type))
            bits = int(result["bits"]) if result else math.inf
            place, count = place_of(operation), sum(_is_unsigned(each, bits) for each in list(operation.operands)[:2])
            counts[place] = min(count, counts.get(place, count))  # Several may have one place, or none.
    return counts


def _is_unsigned(value: Any, result_bits: float) -> bool:
    """Whether it has integers without a sign, or is made from them by ops of one operand.

    Only those that are narrower than the result count, as sums that wrap have the same bits with either sign.
    """
    while not (found := _INTEGER.search(str(value.type))) or int(found["bits"]) >= result_bits:
        if cast(ir.OpResult, value) is None or len(value.owner.operands) != 1:
            return False
        value = value.owner.operands[0]
    return found["sign"] == "u"


def _as_text(module: Any) -> bytes:
    """MLIR cannot read bytecode in which only some resources have values."""
    body = module.regions[0].blocks[0]
    is_portable = any(each.operation.name.startswith("vhlo.") for each in body.operations)
    if is_portable:  # IREE takes this form of StableHLO only once something has loaded the func dialect.
        body.append(ir.Operation.parse("func.func private @gemmcheck_unused()"))
    text: bytes = module.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True)
    if is_portable and len(text) > MAX_PROGRAM_BYTES:
        raise InputError(
            f"portable StableHLO keeps its weights, which pass the limit of {MAX_PROGRAM_BYTES >> 20} MiB as text; "
            "save the module as plain StableHLO"
        )
    check_program_size(len(text))
    return text


def _compile_to_linalg(module: Any) -> bytes:
    source = _as_text(module)
    command = [binaries.find_tool("iree-compile"), "-", *_COMPILER_FLAGS]
    finished = subprocess.run(command, input=source, capture_output=True, check=False)
    if finished.returncode == 0:
        return bytes(finished.stdout)
    output = finished.stderr.decode(errors="replace")
    if diagnostic := _DIAGNOSTIC.search(output):
        raise _error("IREE cannot lower it", place=diagnostic["place"], text=diagnostic["text"])
    cause = next((line for line in output.splitlines() if "Assertion" in line), f"status {finished.returncode}")
    raise _error("IREE's compiler crashed while lowering it", place="", text=cause)


def _successor(retired: re.Match[str]) -> str:
    name, batch = ("linalg.batch_matmul", "b, ") if retired["batch"] else ("linalg.matmul", "")
    if retired["form"] == "unsigned":
        return f"{name} {{cast = #linalg.type_fn<cast_unsigned>}}"
    operands = ("k, m", "k, n", "m, n") if retired["form"] == "transpose_a" else ("m, k", "n, k", "m, n")
    maps = ", ".join(f"affine_map<({batch}m, n, k) -> ({batch}{axes})>" for axes in operands)
    return f"{name} indexing_maps = [{maps}]"


def _error(what: str, *, place: str, text: str) -> InputError:
    """`place` is a location as MLIR prints it: a line of the text, or whatever the model's exporter recorded."""
    text = " ".join(re.sub(r'loc\(""\):?', "", text).split())
    text = text if len(text) <= _MAX_DIAGNOSTIC else text[:_MAX_DIAGNOSTIC] + "..."
    if re.search("unknown|unregistered", text) and (retired := _RETIRED_OP.search(text)):
        text = f"this IREE no longer has {retired[0]}; write `{_successor(retired)}` in its place"
    if line := re.match(rf'(?:loc\(")?{UNNAMED_SOURCE}"?:([1-9]\d*):', place):
        return LineError(int(line[1]), f"{what}: {text}")
    place = place.strip(": ")
    is_known = place and not re.search(r'unknown|<stdin>|""|:0:0', place)
    return InputError(f"{what}: {place}: {text}" if is_known else f"{what}: {text}")
