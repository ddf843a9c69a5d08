"""Which loops of a contraction run along which axes of a tensor, through transposes, broadcasts and reshapes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from generators.importers.model.program import IndexingMap, Op, Size, Value


class Factor(NamedTuple):
    """A loop, or a part of one: reshaped from 384 to 12×32, it has factors with the steps 32 and 1."""

    loop: int
    size: Size
    step: Size = 1


Axis = tuple[Factor, ...]  # The outermost first. It is empty if no loop runs along the axis.
Axes = tuple[Axis, ...]

_RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape")
_SAME_ELEMENTS = ("tensor.cast", "tensor.reshape", "flow.tensor.reshape", "flow.tensor.tie_shape")


class View(NamedTuple):
    """A tensor as a contraction's loops see it."""

    tensor: Value
    axes: Axes
    repeated: frozenset[int] = frozenset()  # The loops along which it was broadcast, wholly or in part.

    @property
    def factors(self) -> list[Factor]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def loops(self) -> set[int]:
        return {factor.loop for factor in self.factors}


def is_reshape(op: Op) -> bool:
    return op.name in _RESHAPES or op.name in _SAME_ELEMENTS


def copied_operand(op: Op) -> int | None:
    """The operand that a transpose, a broadcast, a copy or a fill passes on."""
    if op.is_elementwise and op.yielded[0] in op.arguments:
        return op.arguments.index(op.yielded[0])
    return None


def origin(view: View) -> View:
    """The tensor that really holds the elements."""
    while op := view.tensor.op:
        source = None
        if is_reshape(op):
            source = reshaped(view, op, other=op.operands[0])
        elif (operand := copied_operand(op)) is not None and (loops := loops_of(op, -1, view)) is not None:
            source = operand_view(op, operand, loops, view.repeated)
        if source is None:
            break
        view = source
    return view


def loops_of(op: Op, operand: int, view: View) -> Axes | None:
    """What runs along each loop of a generic op, given the view of an operand that has all of its loops."""
    loops: dict[int, Axis] = {}
    for subscript, axis in zip(op.maps[operand], view.axes, strict=True):
        if subscript is None or subscript.divisor != 1 or subscript.loop in loops:
            return None
        if subscript.loop is not None:
            loops[subscript.loop] = axis
        elif any(factor.size != 1 for factor in axis):
            return None
    sizes = loop_sizes(op)
    if any(loop not in loops and size != 1 for loop, size in enumerate(sizes)):
        return None
    return tuple(loops.get(loop, ()) for loop in range(len(sizes)))


def loop_sizes(op: Op) -> list[Size]:
    named = [each.loop for indexing_map in op.maps for each in indexing_map if each and each.loop is not None]
    sizes: list[Size] = [None] * (len(op.reductions) if op.is_generic else max(named) + 1)
    for operand, indexing_map in zip(op.operands, op.maps, strict=True):
        for subscript, size in zip(indexing_map, operand.sizes, strict=True):
            if subscript and subscript.loop is not None and subscript.divisor == 1 and size is not None:
                sizes[subscript.loop] = size
    return sizes


def operand_view(op: Op, operand: int, loops: Axes, repeated: frozenset[int] = frozenset()) -> View | None:
    """None if its indexing map does more than permute, leave out and divide loops."""
    tensor, indexing_map = op.operands[operand], op.maps[operand]
    axes: list[Axis] = []
    for subscript, size in zip(indexing_map, tensor.sizes, strict=True):
        if subscript is None:
            return None
        if subscript.loop is None:
            axes.append(())
        elif subscript.divisor == 1:
            axes.append(loops[subscript.loop])
        elif len(loops[subscript.loop]) == 1:
            whole = loops[subscript.loop][0]
            axes.append((Factor(whole.loop, size, _times(whole.step, subscript.divisor)),))
        else:
            return None
    return View(tensor, tuple(axes), repeated | _left_out(loops, indexing_map))


def _left_out(loops: Axes, indexing_map: IndexingMap) -> set[int]:
    """A factor of 1 counts only if nothing else is left of its loop."""
    used = {subscript.loop for subscript in indexing_map if subscript}
    kept = {factor.loop for number, axis in enumerate(loops) if number in used for factor in axis}
    absent = [factor for number, axis in enumerate(loops) if number not in used for factor in axis]
    return {factor.loop for factor in absent if factor.size != 1 or factor.loop not in kept}


def reshaped(view: View, op: Op, other: Value) -> View | None:
    """The view of `other`, on the far side of a reshape. None if that cuts across the loops."""
    if op.name in ("tensor.cast", "flow.tensor.tie_shape"):
        return view._replace(tensor=other) if len(other.sizes) == len(view.axes) else None
    if op.name not in _RESHAPES or not op.attributes["reassociation"]:
        parts = [_split(tuple(view.factors), other.sizes)]
    elif len(other.sizes) < len(view.axes):
        parts = [(_joined(view.axes[axis] for axis in group),) for group in op.attributes["reassociation"]]
    else:
        groups = zip(view.axes, op.attributes["reassociation"], strict=True)
        parts = [_split(axis, [other.sizes[each] for each in group]) for axis, group in groups]
    if None in parts:
        return None
    return view._replace(tensor=other, axes=tuple(axis for part in parts for axis in part or ()))


def _joined(axes: Iterable[Axis]) -> Axis:
    return tuple(factor for axis in axes for factor in axis)


def _split(axis: Axis, sizes: Sequence[Size]) -> Axes | None:
    """Deals the factors out to axes of these sizes, from the innermost on."""
    if len(sizes) == 1:
        return (axis,)
    pending = [factor for factor in axis if factor.size != 1]
    parts: list[Axis] = [()] * len(sizes)
    wide = [position for position, size in enumerate(sizes) if size != 1]
    while len(wide) > 1:
        position = wide.pop()
        size = sizes[position]
        outer_dynamic = sum(sizes[each] is None for each in wide)
        part = _take_dynamic(pending, outer_dynamic) if size is None else _take(pending, size)
        if part is None:
            return None
        parts[position] = part
    if wide:
        parts[wide[0]] = tuple(pending)
    return tuple(parts)


def _take(pending: list[Factor], size: int) -> Axis | None:
    """Removes the innermost `size` steps from `pending`."""
    taken: Axis = ()
    while size != 1:
        if not pending or size == 0:
            return None
        loop, available, step = factor = pending.pop()
        if available and size % available == 0:
            taken, size = (factor, *taken), size // available
        elif available is None or available % size == 0:
            pending.append(Factor(loop, available and available // size, _times(step, size)))
            return (Factor(loop, size, step), *taken)
        else:
            return None
    return taken


def _take_dynamic(pending: list[Factor], outer_dynamic: int) -> Axis | None:
    """Removes a dynamic number of steps, where only one factor can have them. Outer axes have `outer_dynamic` more."""
    if not pending or pending[-1].size is not None:
        return None
    factor = pending.pop()
    if not pending:
        pending.append(factor._replace(step=None))
    elif sum(each.size is None for each in pending) != outer_dynamic:
        return None
    return (factor,)


def _times(step: Size, count: int) -> Size:
    return None if step is None else step * count
