"""From an ONNX file to the torch dialect, through IREE's importer."""

import math
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import onnx
import onnx.inliner
from iree.compiler import ir
from iree.compiler.extras import onnx_importer

from generators.errors import InputError
from generators.importers.model.formats import MIN_WEIGHTS
from generators.importers.model.onnx_weights import DAMAGED, message_without_weights

_OPSET = 17  # IREE lowers many ops of earlier ones wrongly, or not at all.
_STANDARD_DOMAINS = ("", "ai.onnx")


class _Constants(onnx_importer.ContextCache):  # type: ignore[misc]
    """Gives weights, and tensors whose external data is missing, a type and no values."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.count = 0

    def tensor_proto_to_attr(self, tensor: Any) -> Any:
        if not _is_weights(tensor) and not onnx.external_data_helper.uses_external_data(tensor):
            return super().tensor_proto_to_attr(tensor)
        self.count += 1
        return ir.Attribute.parse(f"dense_resource<unread_{self.count}> : {self.tensor_proto_to_builtin_type(tensor)}")


def import_onnx(file: BinaryIO, folder: Path, notes: list[str]) -> Any:
    """A module in the current context. External data is looked for in `folder`."""
    model = _load(file)
    _load_small_external_tensors(model, folder, notes)
    try:
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        model = onnx.shape_inference.infer_shapes(_upgraded(model), data_prop=True)
        model.graph.name = "main"  # It names the function, and may be empty.
        for node in model.graph.node:  # Its name is its place in a message.
            node.name = node.name or f"{node.op_type} that gives {', '.join(node.output)}"
        described = onnx_importer.ModelInfo(model)
        context = ir.Context.current
        module = described.create_module(context).operation
        with warnings.catch_warnings(action="ignore"):
            importer = onnx_importer.NodeImporter.define_function(described.main_graph, module, _Constants(context))
            importer.import_all()
    except Exception as error:  # Neither library has one class for what it refuses.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"IREE cannot import it: {cause}") from None
    return module


def _load(file: BinaryIO) -> Any:
    content = message_without_weights(file, onnx.ModelProto.DESCRIPTOR, end=os.fstat(file.fileno()).st_size)
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # Its class is protobuf's.
        raise InputError(DAMAGED) from None
    if not model.HasField("graph") or not model.opset_import:
        raise InputError(DAMAGED)
    return model


def _is_weights(tensor: Any) -> bool:
    return math.prod(tensor.dims) >= MIN_WEIGHTS


def _load_small_external_tensors(model: Any, folder: Path, notes: list[str]) -> None:
    """They may hold shapes and factors."""
    attributes = [attribute.t for node in model.graph.node for attribute in node.attribute if attribute.HasField("t")]
    for tensor in (*model.graph.initializer, *attributes):
        if _is_weights(tensor) or not onnx.external_data_helper.uses_external_data(tensor):
            continue
        try:
            onnx.external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, onnx.checker.ValidationError):
            location = next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
            notes.append(f"dropped the values of small constants, as the external data {location!r} cannot be read")
        else:
            tensor.data_location = onnx.TensorProto.DEFAULT


def _upgraded(model: Any) -> Any:
    """If ONNX cannot convert it, IREE may still take it as it is."""
    if any(each.domain in _STANDARD_DOMAINS and each.version < _OPSET for each in model.opset_import):
        with suppress(RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError):
            return onnx.version_converter.convert_version(model, _OPSET)
    return model
