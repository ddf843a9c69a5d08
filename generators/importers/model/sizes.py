"""Gives values to dynamic sizes: to those of the inputs, and then to all that the program computes from them."""

import math
import operator
from collections.abc import Callable

from generators.importers.model.program import Op, Size, Value

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    **dict.fromkeys(("arith.divsi", "arith.divui", "arith.floordivsi"), operator.floordiv),
    **dict.fromkeys(("arith.remsi", "arith.remui"), operator.mod),
    **dict.fromkeys(("arith.maxsi", "arith.maxui"), max),
    **dict.fromkeys(("arith.minsi", "arith.minui"), min),
}
# In the order of arith.cmpi's predicates: equality, then signed, then unsigned.
_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_COMPARISONS: tuple[Callable[[int, int], bool], ...] = (operator.eq, operator.ne, *_ORDERS, *_ORDERS)
_SAME_NUMBER = ("arith.index_cast", "arith.index_castui", "arith.extsi", "arith.trunci", "util.assume.int")
# Their last operands are the dynamic sizes of their result.
SIZED_BY_OPERANDS = ("tensor.empty", "tensor.expand_shape", "flow.tensor.tie_shape", "iree_tensor_ext.bitcast")
_TOKEN_TYPES = ("i64", "i32", "i1")


class Sizes:
    """An input's dynamic size is `tokens`, but 1 for a batch."""

    def __init__(self, ops: list[Op], tokens: int) -> None:
        self.tokens = tokens
        self._shapes: dict[Value, list[Size]] = {}
        self._numbers: dict[Value, list[int | None]] = {}  # Of a scalar, or of a tensor that holds a shape.
        for op in ops:
            for number, result in enumerate(op.results):
                if None in result.sizes:
                    self._shapes[result] = self._result_shape(op, number)
                elif len(result.sizes) <= 1:
                    self._numbers[result] = self._result_numbers(op, number)

    def of_loop(self, op: Op, loop: int) -> Size:
        """None if it cannot be worked out. The values given to two inputs need not fit, and the larger is taken."""
        sizes = [
            size
            for operand, indexing_map in zip(op.operands, op.maps, strict=True)
            for subscript, size in zip(indexing_map, self._shape(operand), strict=True)
            if subscript == (loop, 1) and size is not None and size > 0
        ]
        return max(sizes, default=None)

    def _shape(self, tensor: Value) -> list[Size]:
        if not tensor.is_input:
            return self._shapes.get(tensor, list(tensor.sizes))
        has_batch = len(tensor.sizes) > 2 or self._is_of_tokens(tensor)
        assumed = [1 if axis == 0 and has_batch else self.tokens for axis in range(len(tensor.sizes))]
        return [guess if size is None else size for size, guess in zip(tensor.sizes, assumed, strict=True)]

    def _is_of_tokens(self, tensor: Value) -> bool:
        """Token IDs, masks and lengths begin with the batch. A matrix of integers would be multiplied."""
        is_multiplied = any(user.is_generic and any(user.reductions) for user in tensor.users)
        return tensor.element in _TOKEN_TYPES and not is_multiplied

    def _number(self, scalar: Value) -> int | None:
        numbers = self._numbers.get(scalar, [])
        return numbers[0] if len(numbers) == 1 else None

    def _result_shape(self, op: Op, number: int) -> list[Size]:
        static = op.results[number].sizes
        found: list[Size] = []
        is_plain_slice = op.name == "tensor.extract_slice" and min(op.attributes["static_strides"]) > 0
        if op.name in SIZED_BY_OPERANDS or is_plain_slice:
            dynamic = iter(op.operands[-static.count(None) :])
            found = [self._number(next(dynamic)) if size is None else size for size in static]
        elif op.name == "tensor.collapse_shape":
            source = self._shape(op.operands[0])
            found = [_product([source[axis] for axis in group]) for group in op.attributes["reassociation"]]
        elif op.name == "tensor.reshape":
            found = self._numbers.get(op.operands[1], [])
        elif op.name == "tensor.concat":
            found, axis = list(self._shape(op.operands[0])), op.attributes["dim"]
            parts = [self._shape(operand)[axis] for operand in op.operands]
            found[axis] = None if None in parts else sum(filter(None, parts))
        elif op.name in ("tensor.cast", "util.optimization_barrier"):
            found = self._shape(op.operands[number])
        elif op.name == "tensor.insert_slice":
            found = self._shape(op.operands[1])
        elif op.name.startswith(("linalg.", "iree_linalg_ext.")):  # Their results have the shapes of their `outs`.
            found = self._shape(op.operands[number - len(op.results)])
        if len(found) != len(static):
            return list(static)
        return [guess if size is None else size for size, guess in zip(static, found, strict=True)]

    def _result_numbers(self, op: Op, number: int) -> list[int | None]:
        operands = [self._number(operand) for operand in op.operands]
        if op.name == "arith.constant":
            value = op.attributes["value"]
            return list(value) if isinstance(value, list) else [value] if isinstance(value, int) else []
        if op.name in _SAME_NUMBER:
            return [operands[number]]
        if op.name == "tensor.from_elements":
            return operands
        if op.name == "tensor.dim":
            return _element(self._shape(op.operands[0]), operands[1])
        if op.name == "tensor.extract":
            return _element(self._numbers.get(op.operands[0], []), operands[1] if len(operands) > 1 else 0)
        if op.name == "hal.buffer_view.dim":
            imports = [user for user in op.operands[0].users if user.name == "hal.tensor.import"]
            return _element(self._shape(imports[0].results[0]), op.attributes["index"]) if imports else []
        if op.name == "arith.select" and operands[0] is not None:
            return [operands[1] if operands[0] else operands[2]]
        if len(operands) != 2 or operands[0] is None or operands[1] is None:
            return []
        if op.name == "arith.cmpi":
            return [int(_COMPARISONS[op.attributes["predicate"]](operands[0], operands[1]))]
        try:
            return [_ARITHMETIC[op.name](operands[0], operands[1])]
        except (KeyError, ZeroDivisionError):
            return []


def _element(numbers: list[int | None], index: int | None) -> list[int | None]:
    return [] if index is None else numbers[index : index + 1]


def _product(sizes: list[Size]) -> Size:
    return None if None in sizes else math.prod(size or 0 for size in sizes)
