"""Finds a change of an operand's type that the reading of the operand did not follow."""

import re

from generators.importers.model.operands import Operand
from generators.importers.model.program import Op, Value
from generators.importers.model.terms import STORED, Term, element_of, narrowed
from generators.importers.model.views import View

_UNPACKINGS = ("andi", "shrui", "shrsi")
_PACKED = re.compile(r"i4|f[46]E.*")


def lost_conversion(operand: Operand) -> str | None:
    """In the words of a note."""
    term, side = element_of(operand.stored), operand.side.name
    op = term.view.tensor.op if term.view else None
    if op is None or term.name == "extract":
        return None
    if op.name.endswith(".bitcast") and _PACKED.fullmatch(term.element):  # As a case passes these types, too.
        return None
    if term.name in _UNPACKINGS:
        return f"that {side} is unpacked from the bits of {term.element}"
    name, sources = (op.name, _largest_inputs(op)) if term.name == STORED else (term.name, _fullest_inputs(term))
    if not sources or any(source.element == term.element for source in sources):
        return None
    return f"the {name} that makes {side}'s {term.element} from {sources[0].element}"


def _largest_inputs(op: Op) -> list[Value]:
    """Those of the highest rank, as against scales and indices."""
    tensors = [each for each in op.operands if each.shape and not (each.op and each.op.name == "tensor.empty")]
    rank = max((len(each.sizes) for each in tensors), default=0)
    return [each for each in tensors if len(each.sizes) == rank]


def _fullest_inputs(term: Term) -> list[Value]:
    """Those that are broadcast least."""

    def extent(view: View) -> int:
        return len(view.loops - view.repeated)

    views = [view for operand in term.operands for view in narrowed(operand).term.tensors()]
    most = max(map(extent, views), default=0)
    return [view.tensor for view in views if extent(view) == most]
