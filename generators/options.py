"""What IDs, flags and suite files can say of a config: its sizes, and the list of its operations."""

from generators.operations.dialect import Dialect
from generators.operations.epilogue import EPILOGUE_OPERATIONS
from generators.operations.operands import OPERAND_FORMS, OPERAND_OPERATIONS
from generators.operations.operation import Operation
from generators.operations.shapes import AXIS_OPERATIONS, Groups
from generators.operations.sources import SOURCE_OPERATIONS
from generators.sizes import MAX_SIZE, Shape, shape, size

__all__ = ["MAX_SIZE", "OPTIONS", "Shape", "shape", "size"]

# This is the order in which they apply, of their words in an ID, and of their tensors among a kernel's
# arguments. So an operation may be added anywhere but never moved.
OPTIONS: tuple[Operation, ...] = (
    *AXIS_OPERATIONS,
    *OPERAND_FORMS,
    *SOURCE_OPERATIONS,
    *OPERAND_OPERATIONS,
    *EPILOGUE_OPERATIONS,
    Groups(),
    Dialect(),
)
