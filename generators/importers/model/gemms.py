"""From a lowered program to the fields of its GEMMs, with a note for all that they lack."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from generators.config import GemmConfig, types_of
from generators.element_types import ELEMENT_TYPES, MX_SCALE
from generators.importers.model.attention import ATTENTION, attention_contractions
from generators.importers.model.contractions import Contraction, find_contraction
from generators.importers.model.draft import Draft, refusal
from generators.importers.model.epilogue import Epilogue
from generators.importers.model.findings import Findings, Remark
from generators.importers.model.multiples import multiple_of_loop
from generators.importers.model.operands import LHS, RHS, Operand, read_operand
from generators.importers.model.program import Op, Value
from generators.importers.model.sizes import Sizes
from generators.importers.model.sources import read_source
from generators.importers.model.views import View, copied_operand, is_reshape
from generators.importers.reading import Fields, Skip
from generators.sizes import ceil_div

_NARROW_SUMS = ("f16", "bf16")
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
        if op.is_generic and (accumulator := op.operands[-1].element) in _NARROW_SUMS:
            findings.warnings.append(Remark(_narrow_sums(accumulator), op.place))
    for gemm in gemms:
        findings.notes += [Remark(note, gemm.place) for note in dict.fromkeys(gemm.notes)]
        if _lost_a_sign(gemm, unsigned.get(gemm.place, 0)):
            findings.warnings.append(Remark(_LOST_SIGN, gemm.place))
    findings.notes += _relations(gemms)
    findings.gemms = [gemm.variants[number] for number in range(len(tokens)) for gemm in gemms]
    return findings


def _contractions(op: Op) -> list[Contraction]:
    if op.name in ATTENTION:
        return attention_contractions(op)
    return [contraction] if (contraction := find_contraction(op)) else []


def _narrow_sums(accumulator: str) -> str:
    exact = 2 ** ELEMENT_TYPES[accumulator].precision
    return (
        f"the model sums in {accumulator}, where {exact} + 1 is {exact}; "
        "to sum in f32, give the op an f32 result, and convert that"
    )


def _lost_a_sign(gemm: _Gemm, unsigned: int) -> bool:
    """An operand that is computed may have been shifted into the signed range, which is right."""
    kept = sum(operand.element.startswith("u") for operand in gemm.operands)
    signed = [operand.stored.tensor.op for operand in gemm.operands if operand.element in ("i4", "i8")]
    return kept < unsigned and any(op is None or not op.is_generic for op in signed)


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
    layouts = _layout(contraction, lhs, draft) | _layout(contraction, rhs, draft)
    dynamic = "".join(role for role in "BMNK" if contraction.is_dynamic(role))
    multiples = _multiples(contraction, dynamic, draft)
    epilogue = Epilogue(contraction, draft)
    shapes = [_shape(contraction, sizes, multiples, draft) for sizes in all_sizes]
    common = layouts | {"dynamic": dynamic, "vector": _vector(contraction, draft)}
    common |= _types(contraction, lhs, rhs, epilogue.result, draft, around=shapes[0] | common)
    variants = [draft.completed(shape | common) for shape in shapes]
    _note_other_types(GemmConfig(**variants[0]), contraction, [lhs, rhs], epilogue, draft)
    return _Gemm(variants, draft.notes, contraction.op.place, [lhs, rhs], epilogue.returns)


def _without_idle_batch(contraction: Contraction, operands: list[View]) -> Contraction:
    """A batch of 1 is how TOSA and torch spell a plain matmul. It counts only where an input of the model has it."""
    of_inputs = {axis[0].loop for view in operands if view.tensor.is_input for axis in view.axes if len(axis) == 1}
    if contraction.wide_loops("B") or of_inputs & set(contraction.loops("B")):
        return contraction
    return replace(contraction, roles=contraction.roles.replace("B", "-"))


def _layout(contraction: Contraction, operand: Operand, draft: Draft) -> Fields:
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


def _types(contraction: Contraction, lhs: Operand, rhs: Operand, result: str, draft: Draft, around: Fields) -> Fields:
    """Those of the stored operands, with their scales. Failing that, those that are multiplied."""
    accumulator = contraction.start.element
    if accumulator == "i64" and (result != "i64" or "i64" not in (lhs.multiplied, rhs.multiplied)):
        draft.assume("sums in i32 for the model's i64, which is no type of a case")
        accumulator, result = "i32", result.replace("i64", "i32")
    sums = {"accumulator_element_type": accumulator, "result_element_type": result}
    stored = {
        "operand_element_type": lhs.element,
        "rhs_element_type": rhs.element,
        "lhs_scale": lhs.scale,
        "rhs_scale": rhs.scale,
        "scale_element_type": MX_SCALE if MX_SCALE in (lhs.scale_element, rhs.scale_element) else None,
    }
    converted = {"operand_element_type": lhs.multiplied, "rhs_element_type": rhs.multiplied}
    widened = {"operand_element_type": contraction.lhs.element, "rhs_element_type": contraction.rhs.element}
    unknown = [name for name in (lhs.element, rhs.element, accumulator) if name not in ELEMENT_TYPES]
    for result_type in dict.fromkeys([result, accumulator]):
        for operands in (stored, converted, widened):
            fields = operands | sums | {"result_element_type": result_type}
            if any(name not in ELEMENT_TYPES for name in _type_names(fields)) or refusal(around | fields):
                continue
            if operands is not stored:
                draft.drop(f"that the operands are stored as {lhs.element} and {rhs.element}, and then converted")
            if result_type != result:
                draft.drop(f"that the result is converted to {result}")
            return fields
    if unknown:
        raise Skip(f"a contraction of {unknown[0]}, which is no type of a case")
    return stored | sums


def _type_names(fields: Fields) -> list[str]:
    return [value for name, value in fields.items() if name.endswith("_element_type") and value]


def _note_other_types(
    config: GemmConfig, contraction: Contraction, operands: list[Operand], epilogue: Epilogue, draft: Draft
) -> None:
    """A config derives these types from its three, and a model chooses them freely."""
    types = types_of(config)
    if contraction.product != contraction.start.element:
        draft.drop(f"that each product is rounded to {contraction.product}")
    for name, element in epilogue.addend_types.items():
        if element != types.result.name:
            draft.drop(f"that {name} is {element}; a case has it in the result's type, {types.result.name}")
    for operand in operands:
        name = operand.side.name
        if not vars(config)[f"{operand.side.prefix}_scale"]:
            continue
        if operand.scale_element != types.scale.name:
            draft.drop(f"that the scales of {name} are {operand.scale_element}; a case has {types.scale.name}")
        elif operand.multiplied != types.dequantized.name:
            draft.drop(f"that {name} is scaled in {operand.multiplied}; a case does that in {types.dequantized.name}")
