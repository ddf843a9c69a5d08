"""How an operand lies in memory: its transpose, and whether a batch shares it."""

from generators.importers.model.contractions import Contraction
from generators.importers.model.draft import Draft
from generators.importers.model.operands import LHS, Operand
from generators.importers.model.program import Value
from generators.importers.model.sources import read_source
from generators.importers.model.views import View, copied_operand, is_reshape
from generators.importers.reading import Fields


def read_layout(contraction: Contraction, operand: Operand, draft: Draft) -> Fields:
    side = operand.side
    sources = Draft()  # A constant's size depends on whether the batch shares it, so that comes first.
    view = read_source(contraction, operand, sources)
    is_shared = _is_shared(view, contraction)
    if is_shared:
        draft.add(f"that the batch shares {side.name}", **{f"shared_{side.prefix}": True})
    if not contraction.covers(view, side.outer + ("K" if is_shared else "BK")):
        draft.drop(f"that {side.name} is broadcast, other than over the whole batch")
    if not contraction.is_matrices(view):
        draft.drop(f"the layout of {side.name}, whose batch or other axes are interleaved")
    if _hides_its_making(view.tensor):
        draft.drop(f"how {side.name} is transposed, broadcast or converted, before a reshape that mixes its axes")
    draft.features += sources.features
    draft.notes += sources.notes
    if side is LHS:
        return {"tA": "T" if contraction.is_inner(view, "M", than="K") else "N"}
    return {"tB": "T" if contraction.is_inner(view, "K", than="N") else "N"}


def _hides_its_making(tensor: Value) -> bool:
    """Whether a reshape that could not be followed comes after an op that would have been."""
    op = tensor.op
    if op is None or not is_reshape(op):
        return False
    while op and is_reshape(op):
        op = op.operands[0].op
    if op is None or not op.is_elementwise:
        return False
    return copied_operand(op) is not None or any(each.element != tensor.element for each in op.operands)


def _is_shared(view: View, contraction: Contraction) -> bool:
    batch = set(contraction.loops("B"))
    if wide := contraction.wide_loops("B"):
        return not wide & view.loops
    return bool(batch) and batch <= view.repeated - view.loops
