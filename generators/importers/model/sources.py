"""Where a stored operand comes from: a gather, a slice or a constant."""

from generators.importers.model.contractions import Contraction
from generators.importers.model.draft import Draft
from generators.importers.model.operands import RHS, Operand
from generators.importers.model.program import Op
from generators.importers.model.terms import POSITION, element_of
from generators.importers.model.views import View, origin


def read_source(contraction: Contraction, operand: Operand, draft: Draft) -> View:
    """Returns the view that gives the operand its layout."""
    side, view = operand.side, operand.stored
    table = _table(view)
    # An embedding picks rows, and so only makes the operand.
    if table and (len(table.axes) > 2 or contraction.order(table).startswith("B")):
        entries = table.tensor.sizes[0]
        if side is not RHS:
            draft.drop("that A is gathered from a table")
        elif entries is None or any(contraction.roles[factor.loop] not in "B-" for factor in table.axes[0]):
            draft.drop("that B is gathered, from a table of dynamic size or by more than the batch")
        else:
            draft.add("that B is gathered", gathered_rhs=entries)
        view = origin(table)
    op = view.tensor.op
    if op and op.name == "tensor.extract_slice":
        if margin := _margin(op, view, contraction):
            draft.add(f"that {side.name} is a slice", **{f"sliced_{side.prefix}": margin})
        else:
            draft.drop(f"that {side.name} is a slice of a larger tensor")
        whole = op.operands[0]
        if len(whole.sizes) == len(view.axes):
            view = origin(view._replace(tensor=whole))
    if view.tensor.is_constant and side is RHS:
        draft.add("that B is a constant", constant_rhs=True)
    elif view.tensor.is_constant:
        draft.drop("that A is a constant")
    return view


def _table(view: View) -> View | None:
    """The tensor from whose first axis matrices are picked. The loops that pick are taken to run along that."""
    op = view.tensor.op
    if op and op.name == "iree_linalg_ext.gather" and op.attributes["dimension_map"] == [0]:
        table = op.operands[0]
        inner = view.axes[len(view.axes) - len(table.sizes) + 1 :]
    elif (term := element_of(view)).name == "extract" and len(term.operands) > 1:
        tensor, _, *indices = term.operands
        if tensor.view is None or any(index.name != POSITION for index in indices):
            return None
        table, inner = tensor.view.tensor, tuple(index.axis for index in indices)
    else:
        return None
    picking = tuple(factor for factor in view.factors if not any(factor in axis for axis in inner))
    return View(table, (picking, *inner), view.repeated)


def _margin(op: Op, view: View, contraction: Contraction) -> int | None:
    """That of a slice which leaves out equally much on all sides of the matrix, and nothing of the batch."""
    whole, offsets = op.operands[0].sizes, op.attributes["static_offsets"]
    if len(whole) != len(view.axes) or set(op.attributes["static_strides"]) != {1}:
        return None
    margins = set()
    for axis, offset, size, outer in zip(view.axes, offsets, view.tensor.sizes, whole, strict=True):
        if offset < 0 or (size is not None and outer is not None and outer != size + 2 * offset):
            return None
        if any(contraction.roles[factor.loop] != "B" for factor in axis):
            margins.add(offset)
        elif offset:
            return None
    return margins.pop() if len(margins) == 1 else None
