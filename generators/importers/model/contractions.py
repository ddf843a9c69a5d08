"""Recognises a sum of products, and gives each of its loops a role: B, M, N or K."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from generators.importers.model.program import Op, Size, Value
from generators.importers.model.terms import Body, Term, element_of, narrowed
from generators.importers.model.views import Factor, View, loop_sizes, operand_view
from generators.importers.reading import Skip

_SUMS = ("arith.addf", "arith.addi", "complex.add", "arith.ori")
PRODUCTS = ("mulf", "muli")
_MULTIPLICATIONS = ("arith.mulf", "arith.muli", "math.fma")
_OTHER_CONTRACTIONS = {
    "vector.contract": "a vector.contract, which is below the level of tensors",
    "iree_codegen.inner_tiled": "an inner_tiled op, which is below the level of tensors",
}


@dataclass(frozen=True)
class Contraction:
    op: Op
    lhs: Term
    rhs: Term
    product: str  # The type in which they are multiplied.
    start: Term  # What the sums start from.
    result: View
    roles: str  # A letter for each loop of the op, or a dash for one that plays no part.
    sizes: list[Size]

    def loops(self, roles: str) -> list[int]:
        return [loop for loop, role in enumerate(self.roles) if role in roles]

    def is_dynamic(self, role: str) -> bool:
        return any(self.sizes[loop] is None for loop in self.loops(role))

    def wide_loops(self, roles: str) -> set[int]:
        """Whether a tensor has a loop of one step makes no difference to it."""
        return {loop for loop in self.loops(roles) if self.sizes[loop] != 1}

    def roles_of(self, view: View) -> set[str]:
        return {self.roles[factor.loop] for factor in view.factors if factor.size != 1}

    def covers(self, view: View, roles: str) -> bool:
        """Whether the view has an element of its own for each step of these roles' loops."""
        return self.wide_loops(roles) <= view.loops - view.repeated

    def order(self, view: View, *, with_ones: bool = False) -> str:
        """The roles from the outermost axis to the innermost, with neighbours of one role as one letter."""
        roles = "".join(self.roles[factor.loop] for factor in view.factors if with_ones or factor.size != 1)
        return "".join(role for role, _ in itertools.groupby(roles.replace("-", "")))

    def is_inner(self, view: View, role: str, *, than: str) -> bool:
        """Whether the view has both roles, and `role` varies faster."""
        for order in (self.order(view), self.order(view, with_ones=True)):
            if role in order and than in order:
                return order.rindex(role) > order.rindex(than)
        return False

    def is_matrices(self, view: View) -> bool:
        """Whether its axes, once neighbours are collapsed, are those of a matrix or of a batch of them."""
        order = self.order(view).removeprefix("B")
        return "B" not in order and len(order) == len(set(order))


def find_contraction(op: Op) -> Contraction | None:
    """None if the op sums no products. Raises Skip if it does, but is no GEMM."""
    if op.name in _OTHER_CONTRACTIONS:
        raise Skip(_OTHER_CONTRACTIONS[op.name])
    if not op.is_generic or not any(op.reductions):
        return None
    sizes = loop_sizes(op)
    loops = tuple((Factor(loop, size),) for loop, size in enumerate(sizes))
    body = Body(op, loops)
    addends = [addend for number in range(len(op.yielded)) if (addend := _addend(op, number))]
    products = [(addend, term) for addend in addends if (term := _product(body.term(addend)))]
    if not products:
        if _multiplies_matrices(op):
            raise Skip("a reduction of products that are not simply added, as with math.fma or a rounding of each sum")
        return None
    addend, product = products[0]
    if any(None in indexing_map for indexing_map in op.maps):
        if product.view:  # Pooling, of what happens to be a product.
            return None
        raise Skip("a convolution")
    result = operand_view(op, -1, loops)
    lhs, rhs = product.operands
    if product.view:  # It is an op of its own, which IREE fuses with the sum.
        sides = [_loops_of(side.tensors()) for side in (lhs, rhs)]
    else:
        sides = [_mapped_loops(op, value) for value in _multiplied(addend)]
    if result is None or lhs is rhs or not all(sides):  # A sum of squares, or of something times a number.
        return None
    if len(op.results) != 1:
        raise Skip("a contraction on buffers" if not op.results else "a contraction with several results")
    roles = _roles(op, sides[0], sides[1], result)
    if product.view and not _is_matrix_product(roles, sizes, *sides):
        return None
    return Contraction(
        op=op,
        lhs=lhs,
        rhs=rhs,
        product=product.element,
        start=element_of(View(result.tensor, result.axes)),
        result=View(op.results[0], result.axes),
        roles=roles,
        sizes=sizes,
    )


def _addend(op: Op, number: int) -> Value | None:
    """What the body adds to its output of this number."""
    output, total = op.arguments[number - len(op.yielded)], op.yielded[number].op
    if total is None or total.name not in _SUMS or output not in total.operands:
        return None
    return total.operands[1] if total.operands[0] is output else total.operands[0]


def _multiplies_matrices(op: Op) -> bool:
    """Whether the body multiplies two values that share a reduced loop, and of which one has a loop of its own."""
    reduced = {loop for loop, is_reduced in enumerate(op.reductions) if is_reduced}
    seen, pending = set(), list(op.yielded)
    while pending:
        inner = pending.pop().op
        if inner is None or inner.position <= op.position or inner in seen:
            continue
        seen.add(inner)
        pending += inner.operands
        if inner.name in _MULTIPLICATIONS:
            lhs, rhs = (_mapped_loops(op, value) for value in inner.operands[:2])
            if lhs & rhs & reduced and (lhs ^ rhs) - reduced:
                return True
    return False


def _product(term: Term) -> Term | None:
    term = narrowed(term).term
    return term if term.name in (*PRODUCTS, "mul", "andi") else None


def _multiplied(addend: Value) -> list[Value]:
    """The operands of the product, which may be widened before it is added."""
    assert addend.op
    return addend.op.operands if len(addend.op.operands) == 2 else _multiplied(addend.op.operands[0])


def _loops_of(views: Iterable[View]) -> set[int]:
    return {loop for view in views for loop in view.loops}


def _mapped_loops(op: Op, value: Value) -> set[int]:
    """Those in the indexing maps of the operands that a value of the body is computed from."""
    if value in op.arguments:
        return {each.loop for each in op.maps[op.arguments.index(value)] if each and each.loop is not None}
    if value.op is None or value.op.position <= op.position:
        return set()
    if value.op.name == "linalg.index":
        return {value.op.attributes["dim"]}
    return {loop for operand in value.op.operands for loop in _mapped_loops(op, operand)}


def role_of(loop: int, lhs: set[int], rhs: set[int], *, is_summed: bool) -> str:
    """`lhs` and `rhs` are the loops of the operands."""
    if is_summed:
        return "K"
    if (loop in lhs) == (loop in rhs):
        return "B"
    return "M" if loop in lhs else "N"


def _roles(op: Op, lhs: set[int], rhs: set[int], result: View) -> str:
    """Of several loops that only one operand has, the result's outermost is a batch that shares the other operand."""
    roles = [role_of(loop, lhs, rhs, is_summed=is_summed) for loop, is_summed in enumerate(op.reductions)]
    if result.factors and "B" not in roles:
        outermost = result.factors[0].loop
        own, other = ("M", "N") if roles[outermost] == "M" else ("N", "M")
        if roles.count(own) > 1 and roles.count(other) <= 1:
            roles[outermost] = "B"
    return "".join(roles)


def _is_matrix_product(roles: str, sizes: list[Size], lhs: set[int], rhs: set[int]) -> bool:
    """As against a variance, or the sum of something scaled."""
    wide = [(loop, role) for loop, role in enumerate(roles) if sizes[loop] != 1]
    summed = {loop for loop, role in wide if role == "K"}
    return bool(summed) and summed <= lhs & rhs and any(role in "MN" for _, role in wide)
