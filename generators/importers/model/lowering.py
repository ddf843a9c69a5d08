"""Has IREE parse a model and lower it to linalg, with every op spelled as a `linalg.generic`."""

import math
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from iree.compiler import ir, passmanager
from iree.compiler.tools import binaries

from generators.errors import InputError, SetupError
from generators.importers.model.formats import MIN_WEIGHTS, Format, check_program_size
from generators.importers.model.mlir_text import text_without_weights
from generators.importers.model.program import UNNAMED_SOURCE
from generators.importers.model.snapshot import cast
from generators.importers.reading import LineError

_COMPILER_FLAGS = ("--compile-to=input", "--iree-input-demote-f64-to-f32=false", "--mlir-print-debuginfo")
_NORMAL_FORM = (
    "builtin.module(inline, symbol-dce, convert-elementwise-to-linalg, linalg-generalize-named-ops, "
    "lower-affine, canonicalize, cse)"
)
_DIAGNOSTIC = re.compile(r"^(?P<place>.*?)\berror: (?P<text>.*)$", re.MULTILINE)
_MAX_DIAGNOSTIC = 300  # It may quote a whole op.


def lower(file: BinaryIO, format: Format, folder: Path, notes: list[str]) -> Any:
    """The lowered module. `folder` is that of the file."""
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
    return lowered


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


def _compile_to_linalg(module: Any) -> bytes:
    """As text, since MLIR cannot read bytecode in which only some resources have values."""
    source = module.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True)
    check_program_size(len(source))
    command: list[str] = [binaries.find_tool("iree-compile"), "-", *_COMPILER_FLAGS]
    finished = subprocess.run(command, input=source, capture_output=True, check=False)
    if finished.returncode == 0:
        return finished.stdout
    output = finished.stderr.decode(errors="replace")
    if diagnostic := _DIAGNOSTIC.search(output):
        raise _error("IREE cannot lower it", place=diagnostic["place"], text=diagnostic["text"])
    cause = next((line for line in output.splitlines() if "Assertion" in line), f"status {finished.returncode}")
    raise _error("IREE's compiler crashed while lowering it", place="", text=cause)


def _error(what: str, *, place: str, text: str) -> InputError:
    """`place` is a location as MLIR prints it: a line of the text, or whatever the model's exporter recorded."""
    text = " ".join(text.split())
    text = text if len(text) <= _MAX_DIAGNOSTIC else text[:_MAX_DIAGNOSTIC] + "..."
    if line := re.match(rf'(?:loc\(")?{UNNAMED_SOURCE}"?:([1-9]\d*):', place):
        return LineError(int(line[1]), f"{what}: {text}")
    place = place.strip(": ")
    is_known = place and "unknown" not in place and not place.endswith((":0:0", ":0:0)"))
    return InputError(f"{what}: {place}: {text}" if is_known else f"{what}: {text}")
