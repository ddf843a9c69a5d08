"""Tells a model from other files, and states how large one may be."""

import codecs
import re
from enum import StrEnum
from pathlib import Path

from generators.errors import InputError

_HEAD_BYTES = 4096
MAX_FILE_BYTES = 64 << 30
MAX_PROGRAM_BYTES = 128 << 20  # Of what is left without the weights.
# A constant of this many elements is taken for weights, and its values are never needed. Shapes and axes are smaller.
MIN_WEIGHTS = 1024


class Format(StrEnum):
    TEXT = "text"
    BYTECODE = "bytecode"
    ONNX = "onnx"


# Bytecode is always known by its start, so a .mlirbc without that can only be text.
SUFFIXES = {".mlir": Format.TEXT, ".mlirbc": Format.TEXT, ".onnx": Format.ONNX}

_STARTS = {
    Format.BYTECODE: rb"ML\xefR",
    # The field ir_version, and the tag of another field of ModelProto.
    Format.ONNX: rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]",
    # Comments, and then a module, a function, a global, or the alias of an attribute or a type.
    Format.TEXT: rb"""(?x) (?:\s|//[^\n]*+)*+
        (?: (?:builtin\.)?module \s* (?:[@{]|attributes\b) | "builtin\.module"
          | (?:func\.func|util\.func|util\.global|ml_program\.global) \s
          | [#!][\w.]+ \s*=\s* (?:affine_map<|loc\(|tensor<|[#!]\w+\.) )""",
}


def model_format(path: Path, head: bytes) -> Format | None:
    """By the file's first bytes, or else by its suffix. None if it is no model."""
    for candidate, start in _STARTS.items():
        if re.match(start, head.removeprefix(codecs.BOM_UTF8)):
            return candidate
    return SUFFIXES.get(path.suffix.lower())


def is_model(path: Path) -> bool:
    """A pipe is not looked into, since it can be read only once."""
    if not path.is_file():
        return model_format(path, head=b"") is not None
    with path.open("rb") as file:
        return model_format(path, head=file.read(_HEAD_BYTES)) is not None


def check_program_size(size: int) -> None:
    if size > MAX_PROGRAM_BYTES:
        raise InputError(f"even without its weights, it is larger than the limit of {MAX_PROGRAM_BYTES >> 20} MiB")
