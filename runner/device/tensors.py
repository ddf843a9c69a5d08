"""Arrays as IREE holds them: bytes, element type codes, and the spelling that its tools take."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from generators.element_types import ELEMENT_TYPES, ElementType
from generators.signature import Tensor

Array = NDArray[Any]


def hal_type(element: ElementType) -> int:
    return element.hal_code << 24 | element.bits


def to_bytes(array: Array, element: ElementType) -> Array:
    """Four-bit values are packed two to a byte, the low nibble first."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if element.per_byte == 1:
        return data
    packed = data[::2] & 15
    packed[: len(data) // 2] |= data[1::2] << 4
    return packed


def from_bytes(data: bytes | bytearray | memoryview, shape: list[int], code: int) -> Array:
    """By the result's own description, so that a wrong type or shape is seen as such."""
    element = next((each for each in ELEMENT_TYPES.values() if hal_type(each) == code), None)
    dtype = element.dtype if element else np.dtype(f"V{max(1, (code & 0xFF) // 8)}")
    if len(data) != math.prod(shape) * dtype.itemsize:
        return np.frombuffer(data, np.uint8)
    return np.frombuffer(data, dtype).reshape(shape)


def input_flag(tensor: Tensor, path: str) -> str:
    """For `iree-run-module` and `iree-benchmark-module`. The file holds the bytes of `to_bytes`."""
    described = "x".join([*map(str, tensor.as_passed.shape), tensor.as_passed.element.mlir])
    return f"--input={described}=@{path}" if tensor.nbytes else f"--input={described}="


def write_inputs(folder: Path, tensors: Sequence[Tensor], arrays: Sequence[Array]) -> list[str]:
    """Returns the flags that hand the arrays to a tool that runs in the folder."""
    flags = []
    for number, (tensor, array) in enumerate(zip(tensors, arrays, strict=True)):
        name = f"input{number}.bin"
        (folder / name).write_bytes(to_bytes(array, tensor.element).data)
        flags.append(input_flag(tensor, name))
    return flags
