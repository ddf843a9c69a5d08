"""Comparisons, in one form however they are spelled."""

from typing import NamedTuple

from generators.importers.model.terms import Term

# MLIR stores a predicate as its position here.
_PREDICATES = {
    "cmpi": ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"),
    "cmpf": (
        "no",
        "oeq",
        "ogt",
        "oge",
        "olt",
        "ole",
        "one",
        "ord",
        "ueq",
        "ugt",
        "uge",
        "ult",
        "ule",
        "une",
        "uno",
        "yes",
    ),
}


class Comparison(NamedTuple):
    greater: Term
    lesser: Term
    or_equal: bool
    or_other: bool  # Of floats, it also holds for NaN. Of integers, they are unsigned.


def comparison(term: Term) -> Comparison | None:
    """None unless it asks which of two is greater."""
    if term.name not in _PREDICATES:
        return None
    predicate = _PREDICATES[term.name][term.attributes["predicate"]]
    kind, order = predicate[0], predicate[1:]
    if order not in ("gt", "ge", "lt", "le"):
        return None
    greater, lesser = term.operands if order.startswith("g") else reversed(term.operands)
    return Comparison(greater, lesser, or_equal=order.endswith("e"), or_other=kind == "u")
