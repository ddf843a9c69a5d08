"""Follows a contraction's sums forwards, through the elementwise ops and reshapes that come after it."""

from collections import defaultdict

from generators.importers.model.program import Op, Value, readers
from generators.importers.model.terms import STORED, Body, Term
from generators.importers.model.views import View, copied_operand, is_reshape, loops_of, operand_view, reshaped

_MAX_OPS = 32  # More than any epilogue has. A residual stream runs on to the model's end.


class Uses:
    """The terms that are computed from `sums`, and which of them are needed as they are."""

    def __init__(self, result: View) -> None:
        self.sums = Term(STORED, result.tensor.element, result)
        self.users: dict[Term, list[Term]] = defaultdict(list)
        self.holders: dict[Term, list[View]] = defaultdict(list)  # The tensors that hold a term, in order.
        self.consumers: dict[Term, list[Op]] = defaultdict(list)  # The ops that are not followed.
        self._terms: dict[Value, Term] = {}
        self._views: dict[Value, View] = {}
        self._pending: set[Op] = set()
        self._hold(self.sums, result)
        followed = 0
        while self._pending:
            # In the program's order, so that all of an op's operands are known before it.
            op = min(self._pending, key=lambda each: each.position)
            self._pending.remove(op)
            known = [operand for operand in op.operands if operand in self._terms and op.reads(operand)]
            followed += 1
            if followed > _MAX_OPS or not self._follow(op, known):
                for operand in known:
                    self.consumers[self._terms[operand]].append(op)

    def later_names(self, term: Term) -> list[str]:
        """Of the terms that are computed from this one, up to those that are needed as they are."""
        found = list(self.users[term])
        for each in found:
            if not self.consumers[each]:
                found += [user for user in self.users[each] if user not in found]
        return sorted({each.name for each in found})

    def _hold(self, term: Term, view: View) -> None:
        self.holders[term].append(view)
        self._terms[view.tensor], self._views[view.tensor] = term, view
        self._pending.update(readers(view.tensor))

    def _follow(self, op: Op, known: list[Value]) -> bool:
        first = known[0]
        if is_reshape(op):
            view = reshaped(self._views[first], op, other=op.results[0]) if first is op.operands[0] else None
            if view:
                self._hold(self._terms[first], view)
            return view is not None
        loops = loops_of(op, op.operands.index(first), self._views[first]) if op.is_elementwise else None
        if loops is None or (output := operand_view(op, -1, loops)) is None:
            return False
        for number, operand in enumerate(op.operands):
            seen = operand_view(op, number, loops)
            if operand in known and op.arguments[number].users and not _agree(seen, self._views[operand]):
                return False
        view = View(op.results[0], output.axes)
        if copied_operand(op) is not None:
            self._hold(self._terms[first], view)
            return True
        term = Body(op, loops, given={operand: self._terms[operand] for operand in known}).result(view)
        self._record(term, derived={self._terms[operand] for operand in known}, is_root=True)
        self._hold(term, view)
        return True

    def _record(self, term: Term, derived: set[Term], is_root: bool = False) -> bool:
        """Whether a term of one body is computed from the sums. If so, it becomes a user of its operands."""
        if term not in derived and (is_root or term.view is None):
            for operand in dict.fromkeys(term.operands):
                if self._record(operand, derived):
                    self.users[operand].append(term)
                    derived.add(term)
        return term in derived


def _agree(first: View | None, second: View) -> bool:
    def wide(view: View) -> list[object]:
        return [[factor for factor in axis if factor.size != 1] for axis in view.axes]

    return first is not None and wide(first) == wide(second)
