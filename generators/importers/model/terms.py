"""One element of a tensor as a scalar expression, however its ops are spread over the program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from generators.importers.model.program import Op, Value
from generators.importers.model.views import Axes, Axis, View, loops_of, operand_view, origin

# The names of terms that are no op of MLIR's.
STORED = "stored"  # An element that is only read: of an input, of weights, or of what is not elementwise.
NUMBER = "number"
POSITION = "position"

_SIGNED_WIDENINGS = ("extsi", "sitofp")
_UNSIGNED_WIDENINGS = ("extui", "uitofp")
_CONVERSIONS = ("extf", "truncf", "trunci", *_SIGNED_WIDENINGS)


@dataclass(eq=False)
class Term:
    """Its operands are looked up only when asked for, since a chain of elementwise ops may span a model."""

    name: str  # Without its dialect: "mulf".
    element: str
    view: View | None = None  # The tensor that it is an element of. None inside a body.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    axis: Axis = ()  # Of a position.
    look_up: Callable[[], Sequence[Term]] = tuple

    @cached_property
    def operands(self) -> Sequence[Term]:
        return self.look_up()

    @property
    def number(self) -> float | None:
        if self.name in _CONVERSIONS:
            return self.operands[0].number
        if self.name in _UNSIGNED_WIDENINGS and (signed := self.operands[0].number) is not None:
            return signed % (1 << int(self.operands[0].element.removeprefix("i")))
        return self.attributes["value"] if self.name == NUMBER else None

    def other_than(self, operand: Term) -> Term:
        """Of a binary op."""
        first, second = self.operands
        return second if first is operand else first

    def tensors(self) -> list[View]:
        """The nearest ones that it is computed from."""
        return [self.view] if self.view else [view for operand in self.operands for view in operand.tensors()]


class Narrowed(NamedTuple):
    term: Term
    element: str  # As a config names it: "ui8" for an i8 that is extended by zeros.


def narrowed(term: Term) -> Narrowed:
    """What the term is, before conversions that keep its value."""
    is_unsigned = False
    while term.name == "extf" or term.name in _UNSIGNED_WIDENINGS + (() if is_unsigned else _SIGNED_WIDENINGS):
        is_unsigned = term.name in _UNSIGNED_WIDENINGS
        term = term.operands[0]
    return Narrowed(term, f"u{term.element}" if is_unsigned else term.element)


def element_of(view: View) -> Term:
    view = origin(view)
    op, element = view.tensor.op, view.tensor.element
    if op and op.name == "arith.constant" and isinstance(op.attributes["value"], int | float):
        return Term(NUMBER, element, view, op.attributes)
    loops = loops_of(op, -1, view) if op and op.is_elementwise else None
    if op and loops is not None and op.yielded[0] not in op.arguments:
        term = Body(op, loops, repeated=view.repeated).result(view)
        return element_of(source) if (source := _broadcast_source(term, view)) else term
    return Term(STORED, element, view)


def _broadcast_source(term: Term, view: View) -> View | None:
    """A broadcast to dynamic sizes reads its source with `tensor.extract`, at 0 along any axis that has the size 1."""
    if term.name != "extract" or term.view is not view or not (source := term.operands[0].view):
        return None
    axes: list[Axis] = []
    for index, size in zip(term.operands[1:], source.tensor.sizes, strict=True):
        if index.name == "select" and index.operands[1].number == 0:
            index = index.operands[2]
        if index.name != POSITION and size != 1:
            return None
        axes.append(index.axis)
    absent = {factor.loop for axis in view.axes if axis not in axes for factor in axis}
    return View(source.tensor, tuple(axes), view.repeated | absent)


class Body:
    """The terms of a generic op, along whose loops `loops` run. `given` has those of operands that are known."""

    def __init__(
        self, op: Op, loops: Axes, *, repeated: frozenset[int] = frozenset(), given: Mapping[Value, Term] | None = None
    ) -> None:
        self._op = op
        self._loops = loops
        self._repeated = repeated
        pairs = zip(op.arguments, op.operands, strict=True)
        self._terms = {argument: given[operand] for argument, operand in pairs if given and operand in given}

    def result(self, view: View) -> Term:
        """What it yields, as an element of `view` unless it passes on an element of another tensor."""
        term = self.term(self._op.yielded[0])
        term.view = term.view or view
        return term

    def term(self, value: Value) -> Term:
        if value not in self._terms:
            self._terms[value] = self._new_term(value)
        return self._terms[value]

    def _new_term(self, value: Value) -> Term:
        op = value.op
        if value in self._op.arguments:
            view = operand_view(self._op, self._op.arguments.index(value), self._loops, self._repeated)
            return element_of(view) if view else Term("indexing", value.element)
        if value.shape is not None:  # The table of a `tensor.extract`.
            return Term(STORED, value.element, View(value, ((),) * len(value.shape)))
        if op is None or op.position <= self._op.position or op.name == "arith.constant":
            return element_of(View(value, ()))
        if op.name == "linalg.index":
            return Term(POSITION, value.element, axis=self._loops[op.attributes["dim"]])
        name, operands = op.name.rpartition(".")[2], op.operands
        return Term(name, value.element, None, op.attributes, look_up=lambda: [self.term(each) for each in operands])
