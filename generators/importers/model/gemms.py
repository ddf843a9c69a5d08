"""From a lowered program to the fields of its GEMMs, with a note for all that they lack."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from generators.config import GemmConfig
from generators.element_types import ELEMENT_TYPES
from generators.importers.model.attention import ATTENTION, attention_contractions
from generators.importers.model.contractions import Contraction, find_contraction
from generators.importers.model.conversions import lost_conversion
from generators.importers.model.draft import Draft
from generators.importers.model.epilogue import Epilogue
from generators.importers.model.findings import Findings, Remark, Variant
from generators.importers.model.layouts import read_layout
from generators.importers.model.multiples import multiple_of_loop
from generators.importers.model.operands import LHS, RHS, Operand, read_operand
from generators.importers.model.program import Op, Value
from generators.importers.model.sizes import Sizes
from generators.importers.model.type_choice import choose_types, note_other_types
from generators.importers.model.views import View
from generators.importers.reading import Fields, Skip
from generators.sizes import ceil_div

_NARROW_FLOAT = re.compile(r"b?f16|f[468]E.*")
_LOST_SIGN = (
    "IREE reads an unsigned operand as signed, so the model's result will be wrong; the case has the signed type"
)


@dataclass(frozen=True)
class _Gemm:
    variants: list[Fields]  # One for each number of tokens.
    notes: list[str]
    place: str
    operands: list[Operand]
    returns: list[Op]
    results: set[Value]


def find_gemms(ops: list[Op], tokens: Sequence[int], unsigned: Mapping[str, int]) -> Findings:
    """`unsigned` has, for places in the model, how many operands its matmul there takes as unsigned."""
    findings = Findings()
    all_sizes = [Sizes(ops, count) for count in tokens]
    gemms: list[_Gemm] = []
    for op in ops:
        try:
            found = [_read(contraction, all_sizes) for contraction in _contractions(op)]
            if not found:
                continue
            gemms += found
        except Skip as skip:
            findings.notes.append(Remark(f"skipped {skip}", op.place))
        if op.is_generic and _NARROW_FLOAT.fullmatch(accumulator := op.operands[-1].element):
            findings.warnings.append(Remark(_narrow_sums(accumulator), op.place))
    for gemm in gemms:
        findings.notes += [Remark(note, gemm.place) for note in dict.fromkeys(gemm.notes)]
        if _lost_a_sign(gemm, unsigned.get(gemm.place, 0)):
            findings.warnings.append(Remark(_LOST_SIGN, gemm.place))
    findings.notes += [*_conversions(gemms), *_relations(gemms)]
    for choice in range(len(tokens)):
        findings.variants += [Variant(number, gemm.place, gemm.variants[choice]) for number, gemm in enumerate(gemms)]
    return findings


def _contractions(op: Op) -> list[Contraction]:
    if op.name in ATTENTION:
        return attention_contractions(op)
    return [contraction] if (contraction := find_contraction(op)) else []


def _narrow_sums(accumulator: str) -> str:
    example = ""
    if accumulator in ELEMENT_TYPES:
        exact = 2 ** ELEMENT_TYPES[accumulator].precision
        example = f", where {exact} + 1 is {exact}"
    return f"the model sums in {accumulator}{example}; to sum in f32, give the op an f32 result, and convert that"


def _lost_a_sign(gemm: _Gemm, unsigned: int) -> bool:
    """An operand that is computed may have been shifted into the signed range, which is right."""
    kept = sum(operand.element.startswith("u") for operand in gemm.operands)
    signed = [operand.stored.tensor.op for operand in gemm.operands if operand.element.startswith("i")]
    return kept < unsigned and any(op is None or not op.is_generic for op in signed)


def _conversions(gemms: list[_Gemm]) -> Iterator[Remark]:
    """The type of another GEMM's result is part of that one's case."""
    results = {tensor for gemm in gemms for tensor in gemm.results}
    for gemm in gemms:
        for operand in gemm.operands:
            if operand.stored.tensor not in results and (lost := lost_conversion(operand)):
                yield Remark(f"dropped {lost}", gemm.place)


def _relations(gemms: list[_Gemm]) -> Iterator[Remark]:
    """IREE may fuse GEMMs that belong together, and each is a case of its own here."""
    users_of_lhs = Counter(gemm.operands[0].stored.tensor for gemm in gemms)
    returned: dict[Op, list[_Gemm]] = defaultdict(list)
    for gemm in gemms:
        if users_of_lhs[gemm.operands[0].stored.tensor] > 1:
            yield Remark("dropped that several GEMMs share one A", gemm.place)
        for op in gemm.returns:
            returned[op].append(gemm)
    for group in returned.values():
        if len(group) > 1:
            yield Remark("dropped the grouping of GEMMs that one function returns", group[0].place)


def _read(contraction: Contraction, all_sizes: list[Sizes]) -> _Gemm:
    draft = Draft()
    if contraction.op.name in ATTENTION:
        draft.drop("the fusion of attention, with its scale, mask and softmax: its two products are cases of their own")
    lhs, rhs = (read_operand(contraction, side, draft) for side in (LHS, RHS))
    contraction = _without_idle_batch(contraction, [lhs.stored, rhs.stored])
    layouts = read_layout(contraction, lhs, draft) | read_layout(contraction, rhs, draft)
    dynamic = "".join(role for role in "BMNK" if contraction.is_dynamic(role))
    multiples = _multiples(contraction, dynamic, draft)
    epilogue = Epilogue(contraction, draft)
    shapes = [_shape(contraction, sizes, multiples, draft) for sizes in all_sizes]
    common = layouts | {"dynamic": dynamic, "vector": _vector(contraction, draft)}
    common |= choose_types(contraction, lhs, rhs, epilogue.result, draft, around=shapes[0] | common)
    variants = [draft.completed(shape | common) for shape in shapes]
    note_other_types(GemmConfig(**variants[0]), contraction, [lhs, rhs], epilogue, draft)
    return _Gemm(variants, draft.notes, contraction.op.place, [lhs, rhs], epilogue.returns, epilogue.tensors)


def _without_idle_batch(contraction: Contraction, operands: list[View]) -> Contraction:
    """A batch of 1 is how TOSA and torch spell a plain matmul. It counts only where an input of the model has it."""
    of_inputs = {axis[0].loop for view in operands if view.tensor.is_input for axis in view.axes if len(axis) == 1}
    if contraction.wide_loops("B") or of_inputs & set(contraction.loops("B")):
        return contraction
    return replace(contraction, roles=contraction.roles.replace("B", "-"))


def _vector(contraction: Contraction, draft: Draft) -> str | None:
    if "N" in contraction.roles:
        return None if "M" in contraction.roles else "lhs"
    if "M" not in contraction.roles:
        draft.assume("M = 1 for a product of two vectors")
    return "rhs"


def _multiples(contraction: Contraction, dynamic: str, draft: Draft) -> dict[str, int]:
    """What the model says that each dynamic size is a multiple of."""
    multiples = {}
    for role in dynamic:
        sizes = {loop: contraction.sizes[loop] for loop in contraction.loops(role)}
        said = {loop: multiple_of_loop(contraction.op, loop) for loop, size in sizes.items() if size is None}
        if any(said.values()):
            multiples[role] = math.prod(said.get(loop) or size or 1 for loop, size in sizes.items())
    if len(multiples) == len(dynamic) and len(set(multiples.values())) == 1:
        draft.add("what dynamic sizes are multiples of", assumed_multiple=multiples[dynamic[0]])
    elif multiples:
        draft.drop("that dynamic sizes are said to be multiples, as not all are of one number")
    return multiples


def _shape(contraction: Contraction, sizes: Sizes, multiples: dict[str, int], draft: Draft) -> Fields:
    shape: Fields = {}
    for role in "BMNK" if "B" in contraction.roles else "MNK":
        size = 1
        for loop in contraction.loops(role):
            steps = sizes.of_loop(contraction.op, loop) if contraction.sizes[loop] is None else contraction.sizes[loop]
            if steps is None:
                draft.assume(f"a value for {role.replace('B', 'the batch')}, which the inputs' sizes do not tell")
                steps = 1 if role == "B" else sizes.tokens
            size *= steps
        multiple = multiples.get(role, 1)
        shape["batch" if role == "B" else role] = ceil_div(size, multiple) * multiple
    return shape
