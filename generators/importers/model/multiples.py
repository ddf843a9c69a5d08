"""What a model says that its dynamic sizes are multiples of, with `util.assume.int`."""

import math
import re

from generators.importers.model.program import Op, Value
from generators.importers.model.sizes import SIZED_BY_OPERANDS


def multiple_of_loop(op: Op, loop: int) -> int | None:
    """Of a dynamic loop. None if the model says nothing of the kind."""
    found = [
        _of_axis(operand, axis)
        for operand, indexing_map in zip(op.operands, op.maps, strict=True)
        for axis, subscript in enumerate(indexing_map)
        if subscript == (loop, 1)
    ]
    return math.lcm(*filter(None, found)) if any(found) else None


def _of_axis(tensor: Value, axis: int) -> int | None:
    while (op := tensor.op) and op.is_generic:
        tensor = op.operands[op.results.index(tensor) - len(op.results)]
    if op is None or tensor.sizes[axis] is not None:
        return None
    if op.name in SIZED_BY_OPERANDS:
        return _of_size(op.operands[-tensor.sizes[axis:].count(None)])
    if op.name == "tensor.collapse_shape":
        source = op.operands[0]
        parts = {each: _of_axis(source, each) for each in op.attributes["reassociation"][axis]}
        if any(parts.values()):
            return math.prod(part or source.sizes[each] or 1 for each, part in parts.items())
    return None


def _of_size(size: Value) -> int | None:
    while (op := size.op) and op.name in ("arith.index_cast", "arith.index_castui"):
        size = op.operands[0]
    if op is None or op.name != "util.assume.int":
        return None
    # The bindings have no class for an assumption. A size may have several, of which one holds.
    alternatives = op.attributes["assumptions"][op.results.index(size)]
    found = [re.search(r"udiv = (\d+)", each) for each in alternatives]
    return math.gcd(*(int(each[1]) for each in found if each)) if all(found) else None
