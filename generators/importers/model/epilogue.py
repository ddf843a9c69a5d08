"""Reads as much of what follows a contraction as fits `trunc(mask(relu(alpha·A·B + beta·C + bias)))`."""

import math
from enum import IntEnum

from generators.element_types import ELEMENT_TYPES
from generators.importers.model.attention import ATTENTION
from generators.importers.model.contractions import PRODUCTS, Contraction, find_contraction
from generators.importers.model.draft import Draft
from generators.importers.model.predicates import comparison
from generators.importers.model.program import Op
from generators.importers.model.terms import POSITION, Term, narrowed
from generators.importers.model.uses import Uses
from generators.importers.model.views import View, is_reshape
from generators.importers.reading import Skip

_ADDENDS = {"beta": "C", "bias": "the bias", "row_bias": "the row bias"}
_MAXIMA = ("maximumf", "maxnumf", "maxsi")
_TO_NEAREST_EVEN = 0
_TRUNCATIONS = ("truncf", "trunci")
_WIDENINGS = ("extf", "extsi")
_RETURNS = ("util.return", "hal.tensor.barrier")
_HANDOVERS = (*_RETURNS, "hal.tensor.export", "util.global.store", "scf.yield", "scf.for", "scf.while", "scf.condition")


class _Stage(IntEnum):
    """A config applies its operations in this order."""

    SCALE = 0
    ADD = 1
    CLAMP = 2


class Epilogue:
    """Adds to the draft what it finds. `result` is the type that is left, and `addend_types` are the model's."""

    def __init__(self, contraction: Contraction, draft: Draft) -> None:
        self._contraction, self._draft = contraction, draft
        self._uses = Uses(contraction.result)
        self._stage = _Stage.SCALE
        self._alpha = 1.0
        self._rounded_to = ""  # A type that the sums passed through since the last arithmetic.
        self.addend_types: dict[str, str] = {}
        if contraction.result.tensor.element != contraction.start.element:
            self._rounded_to = contraction.result.tensor.element
        self._read_start()
        last = term = self._uses.sums
        while not self._uses.consumers[term] and (following := self._step(term)):
            term = following
            last = last if term.name in _WIDENINGS else term  # Widening alone belongs to the next op.
        if self._alpha != 1:
            draft.add("alpha", alpha=_shortest(self._alpha, contraction.start.element))
        if names := self._uses.later_names(last):
            kind = "a result that has several users" if self._uses.consumers[last] else "the GEMM"
            draft.drop(f"the elementwise ops after {kind}: {', '.join(names)}")
        elif any(is_reshape(op) or op.is_elementwise for op in self._uses.consumers[last]):
            draft.drop("any epilogue that follows a broadcast of the result, or a reshape that mixes its axes")
        for op in self._uses.consumers[last]:
            if not _is_accounted_for(op):
                draft.drop(f"the {'reduction' if op.is_generic and any(op.reductions) else op.name} after the GEMM")
        self.result = last.element
        self.tensors = {view.tensor for view in self._uses.holders[last]}  # Those that hold the case's result.
        self.returns = [op for op in self._uses.consumers[last] if op.name in _RETURNS]
        self._read_layout(last)

    def _read_start(self) -> None:
        start = self._contraction.start
        view = start.view
        if start.number == 0:
            return
        if start.number is not None or view is None:
            self._draft.drop("that the sums start from a number other than 0")
        elif view.tensor.op and view.tensor.op.name == "tensor.empty":
            self._draft.assume("that the sums start from 0, where the model leaves their start undefined")
        elif self._contraction.covers(view, "BMN") and not view.repeated:
            self._draft.add("that the sums start from C", accumulate=True)
            self._stage = _Stage.ADD
        elif not self._add(start, sign=1):
            self._draft.drop("what the sums start from, which is neither a bias nor a whole C")

    def _step(self, term: Term) -> Term | None:
        """The term after the next operation, if a config has that."""
        users = self._uses.users[term]
        if len(users) == 2:
            return self._select_as_relu(term, *users)
        if len(users) != 1:
            return None
        user = users[0]
        if user.name in _TRUNCATIONS:
            if user.attributes.get("roundingmode", _TO_NEAREST_EVEN) != _TO_NEAREST_EVEN:
                self._draft.drop("the rounding mode of a truncation")
            self._rounded_to = user.element
            return user
        if user.name in _WIDENINGS:
            return user if _holds(self._contraction.start.element, user.element) else None
        if user.name == "negf" and self._stage is _Stage.SCALE:
            self._alpha = -self._alpha
            return user
        if user.name == "select":
            return user if self._mask(term, user) else None
        if len(user.operands) != 2 or (other := user.other_than(term)) is term:
            return None
        if user.name in _MAXIMA and other.number == 0:
            return self._relu(user, keeps_nan=user.name != "maxnumf")
        if user.name in ("minimumf", "minsi") and _is_no_bound(other):
            return user
        if not self._arithmetic(user, other, is_first=user.operands[0] is term):
            return None
        self._note_early_rounding()
        return user

    def _arithmetic(self, user: Term, other: Term, *, is_first: bool) -> bool:
        if user.name in ("addf", "addi"):
            return self._add(other, sign=1)
        if user.name in ("subf", "subi") and is_first:
            return self._add(other, sign=-1)
        if user.name in ("subf", "subi"):  # As the compiler spells alpha = -1.
            is_negated = self._stage is _Stage.SCALE and (other.number == 0 or self._add(other, sign=1))
            self._alpha *= -1 if is_negated else 1
            return is_negated
        number = other.number
        if self._stage > _Stage.SCALE or not number or not math.isfinite(number):
            return False
        if user.name in PRODUCTS:
            self._alpha *= _shortest(number, user.element)
        elif user.name == "divf" and is_first:
            self._alpha /= number
            if abs(math.frexp(number)[0]) != 0.5:
                self._draft.assume("alpha = 1/x for a division by x, which rounds differently")
        else:
            return False
        return True

    def _add(self, term: Term, sign: int) -> bool:
        factor: float = sign
        term, element = narrowed(term)
        if term.name in PRODUCTS and (numbers := [each for each in term.operands if each.number is not None]):
            factor *= _shortest(numbers[0].number or 0, term.element)
            term, element = narrowed(term.other_than(numbers[0]))
        if self._stage > _Stage.ADD or term.view is None:
            return False
        kinds = [name for name in self._kinds_of_addend(term.view) if not self._draft.has(name)]
        if self._draft.has("accumulate") and "beta" in kinds:
            kinds.remove("beta")
        if not kinds:
            return False
        name = "beta" if factor != 1 and "beta" in kinds else kinds[0]
        self._stage = _Stage.ADD
        self._draft.add(_ADDENDS[name], **{name: factor if name == "beta" else True})
        self.addend_types[_ADDENDS[name]] = element
        if name != "beta" and factor != 1:
            self._draft.drop(f"the factor of {_ADDENDS[name]}")
        if name == "beta" and not self._is_row_major(term.view):
            self._draft.drop("the layout of C, which is not M by N")
        return True

    def _kinds_of_addend(self, view: View) -> list[str]:
        """Where sizes are 1, several fit. One whose axes the tensor names comes first."""
        contraction = self._contraction
        wide, named = contraction.roles_of(view), set(contraction.order(view, with_ones=True))
        axes = {"bias": "N", "row_bias": "M", "beta": "BMN"}
        kinds = [name for name, roles in axes.items() if wide <= set(roles) and contraction.covers(view, roles)]
        if view.tensor.is_constant:
            return kinds
        return sorted(kinds, key=lambda name: named != set(axes[name]) & set(contraction.roles))

    def _is_row_major(self, view: View) -> bool:
        return self._contraction.order(view) in "BMN" or self._contraction.order(view) == "BN"

    def _select_as_relu(self, term: Term, test: Term, select: Term) -> Term | None:
        compared = comparison(test)
        if not compared or select.name != "select" or select.operands[0] is not test:
            return None
        if self._uses.consumers[test] or len(self._uses.users[test]) != 1:
            return None
        _, if_true, if_false = select.operands
        is_integer = test.name == "cmpi"
        if is_integer and compared.or_other:
            return None
        if compared.greater is term and if_true is term and compared.lesser.number == if_false.number == 0:
            return self._relu(select, keeps_nan=is_integer or compared.or_other)
        if compared.lesser is term and if_false is term and compared.greater.number == if_true.number == 0:
            return self._relu(select, keeps_nan=is_integer or not compared.or_other)
        return None

    def _relu(self, result: Term, *, keeps_nan: bool) -> Term:
        self._stage = _Stage.CLAMP
        self._draft.add("the ReLU", relu=True)
        if not keeps_nan:
            self._draft.drop("that the ReLU turns NaN into 0")
        if self._rounded_to.startswith("i"):  # Rounding a float keeps its sign, and wrapping does not.
            self._note_early_rounding()
        return result

    def _mask(self, term: Term, select: Term) -> bool:
        """Whether it zeroes all above the diagonal."""
        test, if_true, if_false = select.operands
        if not (compared := comparison(test)):
            return False
        if compared.or_equal:
            row, column, kept, cleared = compared.greater, compared.lesser, if_true, if_false
        else:
            row, column, kept, cleared = compared.lesser, compared.greater, if_false, if_true
        if not (kept is term and cleared.number == 0 and self._counts(row, "M") and self._counts(column, "N")):
            return False
        self._stage = _Stage.CLAMP
        self._draft.add("the mask", causal=True)
        return True

    def _counts(self, term: Term, role: str) -> bool:
        """Whether the term is the position along M or N. Where there is only one, that is folded to 0."""
        while term.name in ("index_cast", "index_castui", "extsi", "trunci"):
            term = term.operands[0]
        loops = self._contraction.wide_loops(role)
        if not loops:
            return term.number == 0 or (term.name == POSITION and all(factor.size == 1 for factor in term.axis))
        whole = [(loop, self._contraction.sizes[loop]) for loop in sorted(loops)]
        return term.name == POSITION and [(each.loop, each.size) for each in term.axis if each.size != 1] == whole

    def _note_early_rounding(self) -> None:
        if self._rounded_to:
            self._draft.drop(f"a rounding to {self._rounded_to} before the epilogue; a case rounds once, after it")
            self._rounded_to = ""

    def _read_layout(self, term: Term) -> None:
        """A transpose that feeds another contraction is that one's layout, and not this one's."""
        holders, consumers = self._uses.holders[term], self._uses.consumers[term]
        if not holders:
            return
        is_passed_on = len(consumers) == 1 and not self._uses.users[term]
        feeds_a_sum = is_passed_on and "indexing_maps" in consumers[0].attributes and not consumers[0].is_elementwise
        view = holders[-1] if is_passed_on and not feeds_a_sum else holders[0]
        if not self._contraction.is_matrices(view):
            self._draft.drop("the layout of the result, whose axes are interleaved")
        elif self._contraction.is_inner(view, "M", than="N"):
            self._draft.add("that the result is transposed", transposed_result=True)


def _is_accounted_for(op: Op) -> bool:
    """Whether an op that takes the result only hands it on, or has a case or a note of its own."""
    if op.name in (*_HANDOVERS, *ATTENTION) or is_reshape(op) or op.is_elementwise:
        return True
    try:
        return find_contraction(op) is not None
    except Skip:
        return True


def _holds(wide: str, narrow: str) -> bool:
    return wide in ELEMENT_TYPES and narrow in ELEMENT_TYPES and ELEMENT_TYPES[wide].holds(ELEMENT_TYPES[narrow])


def _is_no_bound(term: Term) -> bool:
    """TOSA spells a ReLU as a clamp with such an upper bound."""
    element = ELEMENT_TYPES.get(term.element)
    return element is not None and term.number is not None and term.number >= element.largest


def _shortest(number: float, element: str) -> float:
    """The decimal of fewest digits that the type rounds to the same value: 0.1, and not 0.10000000149."""
    if element not in ELEMENT_TYPES or not ELEMENT_TYPES[element].is_float:
        return number
    rounded = ELEMENT_TYPES[element].dtype.type
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 18))
    return next((candidate for candidate in candidates if rounded(candidate) == rounded(number)), number)
