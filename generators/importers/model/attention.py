"""The two contractions inside a fused attention op: softmax(Q·Kᵀ)·V."""

from generators.importers.model.contractions import Contraction, role_of
from generators.importers.model.program import Op, Value
from generators.importers.model.terms import NUMBER, STORED, Term, element_of
from generators.importers.model.views import Factor, View, loop_sizes, operand_view
from generators.importers.reading import Skip

ATTENTION = ("iree_linalg_ext.attention", "iree_linalg_ext.online_attention")
_SUMS = "f32"  # IREE's choice, whatever the operands are.


def attention_contractions(op: Op) -> list[Contraction]:
    sizes = loop_sizes(op)
    loops = tuple((Factor(loop, size),) for loop, size in enumerate(sizes))
    query, key, value, output = (operand_view(op, operand, loops) for operand in (0, 1, 2, -len(op.results)))
    if not (query and key and value and output):
        raise Skip("an attention op with indexing maps that are no permutations")

    def unstored(element: str, among: set[int]) -> View:
        """A tensor that the op keeps to itself. Its axes are those of the query, and then the keys."""
        order = sorted(among, key=lambda loop: (loop not in query.loops, loop not in key.loops, loop))
        return View(Value(element, tuple(sizes[loop] for loop in order)), tuple(loops[loop] for loop in order))

    def contraction(lhs: View, rhs: View, result: View) -> Contraction:
        roles = "".join(
            role_of(loop, lhs.loops, rhs.loops, is_summed=loop not in result.loops)
            if loop in lhs.loops | rhs.loops
            else "-"
            for loop in range(len(sizes))
        )
        return Contraction(
            op=op,
            lhs=element_of(lhs) if lhs.tensor.op else Term(STORED, lhs.tensor.element, lhs),
            rhs=element_of(rhs),
            product=_SUMS,
            start=Term(NUMBER, _SUMS, attributes={"value": 0}),
            result=result,
            roles=roles,
            sizes=sizes,
        )

    of_scores = (query.loops | key.loops) & (value.loops | output.loops)
    return [
        contraction(query, key, result=unstored(_SUMS, of_scores)),
        contraction(unstored(value.tensor.element, of_scores), value, result=output._replace(tensor=op.results[0])),
    ]
