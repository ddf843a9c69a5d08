"""Reads A or B backwards, from what is multiplied to what is stored: `(convert(stored) − zero point) · scale`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from generators.element_types import ELEMENT_TYPES
from generators.importers.model.contractions import PRODUCTS, Contraction
from generators.importers.model.draft import Draft
from generators.importers.model.predicates import comparison
from generators.importers.model.terms import POSITION, STORED, Term, narrowed
from generators.importers.model.views import View
from generators.importers.reading import Skip

_TF32_MASK = -(1 << 13)


class Side(NamedTuple):
    name: str  # In a message.
    prefix: str  # Of a config's fields.
    outer: str  # The role of its axis that is not K.
    place: str  # Of a symmetric one.


LHS = Side(name="A", prefix="lhs", outer="M", place="left")
RHS = Side(name="B", prefix="rhs", outer="N", place="right")


@dataclass(frozen=True)
class Operand:
    side: Side
    stored: View
    element: str
    multiplied: str  # Its type once it is dequantized.
    scale: int | str | None
    scale_element: str | None


def read_operand(contraction: Contraction, side: Side, draft: Draft) -> Operand:
    term, element = narrowed(contraction.lhs if side is LHS else contraction.rhs)
    multiplied, scale, scale_element = element, None, None
    if scaled := _scaled(term, contraction, side):
        factor = term.other_than(scaled)
        scale = _scale(factor, scaled, contraction, side, draft)
        scale_element = narrowed(factor).element
        term, element = narrowed(scaled)
    if _has_zero_point(term, contraction):
        _add_zero_point(term.operands[1], contraction, side, draft)
        term, element = narrowed(term.operands[0])
    if unrounded := _before_tf32(term):
        term, element = unrounded, "tf32"
    if symmetric := _symmetric(term):
        term, triangle = symmetric
        draft.add(f"the symmetry of {side.name}", symmetric=f"{side.place}-{triangle}")
    stored = _stored(term, side, draft)
    return Operand(side, stored, element, multiplied, scale, scale_element)


def _is_quantized(term: Term) -> bool:
    """Whether it is converted from integers or from floats of a byte or less, perhaps less a zero point."""
    inner, element = narrowed(term)
    if inner.name in ("subf", "subi"):
        return _is_quantized(inner.operands[0])
    return inner is not term and element in ELEMENT_TYPES and not ELEMENT_TYPES[element].can_scale


def _varies_with_each_k(term: Term, contraction: Contraction) -> bool:
    views = narrowed(term).term.tensors()
    return any(
        contraction.covers(view, "K")
        and any(each.step == 1 for each in view.factors if each.loop in contraction.loops("K"))
        for view in views
    )


def _scaled(term: Term, contraction: Contraction, side: Side) -> Term | None:
    """The operand of a product whose other operand is its scale. Any other product is merely how it was made."""
    if term.name == "scaling_extf":
        return term.operands[0]
    if term.name != PRODUCTS[0]:
        return None
    for values in sorted(term.operands, key=lambda operand: not _is_quantized(operand)):
        factor = narrowed(term.other_than(values)).term
        if not _varies_with_each_k(values, contraction) or (factor.view is None and factor.number is None):
            continue
        roles = {contraction.roles[loop] for loop in factor.view.loops} if factor.view else set()
        if _is_quantized(values) or (roles & {side.outer, "K"} and not _varies_with_each_k(factor, contraction)):
            return values
    return None


def _scale(factor: Term, values: Term, contraction: Contraction, side: Side, draft: Draft) -> int | str | None:
    view = narrowed(factor).term.view
    along_k = [each for each in view.factors if contraction.roles[each.loop] == "K"] if view else []
    if view and not contraction.covers(view, side.outer) and along_k:
        draft.drop(f"scales of {side.name} that vary along K, and not from row to row")
        return None
    if not view or not contraction.covers(view, side.outer):
        draft.assume(f"a scale for each row of {side.name}, where the model has fewer")
    if not view or not along_k:
        return "row"
    # Of several loops of K, the scale must have the outer ones, as the values are stored.
    stored = [
        each.loop for tensor in values.tensors() for each in tensor.factors if contraction.roles[each.loop] == "K"
    ]
    loops, last = list(dict.fromkeys(stored)), along_k[-1]
    position = loops.index(last.loop) if last.loop in loops else 0
    steps = [last.step, *(contraction.sizes[loop] for loop in loops[position + 1 :])]
    has_outer_loops = set(loops[:position]) & contraction.wide_loops("K") <= view.loops
    has_outer_part = last.step != 1 or last.loop not in view.repeated
    if None in steps or not (has_outer_loops and has_outer_part):
        draft.drop(f"scales of {side.name} that are not for blocks of K of one static size")
        return None
    return math.prod(step or 0 for step in steps)


def _has_zero_point(term: Term, contraction: Contraction) -> bool:
    if term.name not in ("subf", "subi"):
        return False
    values, zero_point = term.operands
    is_integer = narrowed(values).element.lstrip("u").startswith("i")
    wraps = narrowed(values).term is values and term.element != contraction.start.element
    return is_integer and not wraps and (_is_quantized(values) or not _varies_with_each_k(zero_point, contraction))


def _add_zero_point(term: Term, contraction: Contraction, side: Side, draft: Draft) -> None:
    if term.number == 0:
        return
    roles = {contraction.roles[loop] for view in narrowed(term).term.tensors() for loop in view.loops}
    wide = {role for view in narrowed(term).term.tensors() for role in contraction.roles_of(view)}
    if "K" in wide:
        draft.assume(f"a zero point for each row of {side.name}, where the model's vary along K")
    kind = "row" if wide or side.outer in roles else "tensor"
    draft.add(f"the zero point of {side.name}", **{f"{side.prefix}_zero_point": kind})


def _before_tf32(term: Term) -> Term | None:
    """The f32 that is rounded by clearing its low bits, unless it is NaN."""
    if term.name != "select" or term.element != "f32":
        return None
    _, unrounded, rounded = term.operands
    if rounded.name != "bitcast" or rounded.operands[0].name != "andi":
        return None
    return unrounded if rounded.operands[0].operands[1].number == _TF32_MASK else None


def _symmetric(term: Term) -> tuple[Term, str] | None:
    """The stored element and its triangle, if the term chooses between an element and its mirror image."""
    if term.name != "select" or not (compared := comparison(term.operands[0])):
        return None
    _, direct, mirrored = term.operands
    if not (direct.view and mirrored.view) or direct.view.tensor is not mirrored.view.tensor:
        return None
    if not _are_positions([compared.greater, compared.lesser]) or len(direct.view.axes) < 2:
        return None
    *batch, rows, columns = direct.view.axes
    if mirrored.view.axes != (*batch, columns, rows) or {compared.greater.axis, compared.lesser.axis} != {
        rows,
        columns,
    }:
        return None
    return direct, "lower" if compared.greater.axis == rows else "upper"


def _are_positions(terms: Sequence[Term]) -> bool:
    return all(term.name == POSITION for term in terms)


def _stored(term: Term, side: Side, draft: Draft) -> View:
    if term.view:
        return term.view
    views = term.tensors()
    if not views or term.name == STORED:
        raise Skip(f"a contraction whose {side.name} is computed from its indices")
    draft.drop(f"{term.name}, which the contraction applies to {side.name}")
    return max(views, key=lambda view: len(view.loops))
