"""What each instruction and intrinsic does. Importing a module enters its own in the table."""

from runner.emulator.instructions import (  # noqa: F401
    addresses,
    amd_memory,
    conversions,
    cross_lane,
    floats,
    integers,
    matrix_amd,
    matrix_nvidia,
    scaled_amd,
    threads,
    vectors,
)
from runner.emulator.instructions.table import Operation, operation_for

__all__ = ["Operation", "operation_for"]
