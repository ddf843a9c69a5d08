"""The values of a constant tensor, as an MLIR attribute."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from generators.config import GemmConfig
from generators.constant import stored_values
from generators.signature import Tensor

_MOST_VALUES_TO_READ = 256  # More are written as their bytes.


def dense(config: GemmConfig, tensor: Tensor) -> str:
    """Without its type, which is that of `tensor.as_passed`."""
    values, element = stored_values(config, tensor), tensor.element
    if not values.size:
        return "dense<>"
    if values.size <= _MOST_VALUES_TO_READ and not element.is_passed_as_bytes:
        numbers = values.astype(np.float64 if element.is_float else np.int64)
        if np.isfinite(numbers).all():
            return f"dense<{numbers.tolist()}>"
    data: NDArray[Any] = np.ascontiguousarray(values).view(np.uint8)
    if element.per_byte > 1:  # MLIR gives each value a byte of its own.
        data = data & 15
    if element.is_passed_as_bytes:
        data = data[..., ::2] | data[..., 1::2] << 4
    return f'dense<"0x{data.tobytes().hex()}">'
