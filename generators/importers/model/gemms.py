"""From a lowered program to the fields of its GEMMs, with a note for all that they lack."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from generators.config import GemmConfig, types_of
from generators.element_types import ELEMENT_TYPES, MX_SCALE
from generators.importers.model.attention import ATTENTION, attention_contractions
from generators.importers.model.contractions import Contraction, find_contraction
from generators.importers.model.draft import Draft, refusal
from generators.importers.model.epilogue import Epilogue
from generators.importers.model.findings import Findings, Remark
from generators.importers.model.operands import LHS, RHS, Operand, read_operand
from generators.importers.model.program import Op, Value
from generators.importers.model.sizes import Sizes
from generators.importers.model.sources import assumed_multiples, read_source
from generators.importers.model.views import View
from generators.importers.reading import Fields, Skip
from generators.sizes import ceil_div

_NARROW_SUMS = ("f16", "bf16")


@dataclass(frozen=True)
class _Gemm:
    variants: list[Fields]  # One for each number of tokens.
    notes: list[str]
    place: str
    lhs: Value
    returns: list[Op]


def find_gemms(ops: list[Op], tokens: Sequence[int]) -> Findings:
    findings = Findings()
    all_sizes = [Sizes(ops, count) for count in tokens]
    gemms: list[_Gemm] = []
    for op in ops:
        try:
            for contraction in _contractions(op):
                if (accumulator := contraction.start.element) in _NARROW_SUMS:
                    findings.warnings.append(Remark(_narrow_sums(accumulator), op.place))
                gemms.append(_read(contraction, all_sizes))
        except Skip as skip:
            findings.notes.append(Remark(f"skipped {skip}", op.place))
    for gemm in gemms:
        findings.notes += [Remark(note, gemm.place) for note in dict.fromkeys(gemm.notes)]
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
        "to sum in f32, give the matmul an f32 result, and convert that"
    )


def _relations(gemms: list[_Gemm]) -> Iterator[Remark]:
    """IREE may fuse GEMMs that belong together, and each is a case of its own here."""
    users_of_lhs = Counter(gemm.lhs for gemm in gemms)
    returned: dict[Op, list[_Gemm]] = defaultdict(list)
    for gemm in gemms:
        if users_of_lhs[gemm.lhs] > 1:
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
    layouts = _layout(contraction, lhs, draft) | _layout(contraction, rhs, draft)
    dynamic = _dynamic(contraction, draft)
    multiple = _multiple(contraction, draft) if dynamic else 1
    epilogue = Epilogue(contraction, draft)
    shapes = [_shape(contraction, sizes, dynamic, multiple) for sizes in all_sizes]
    common = layouts | {"dynamic": dynamic}
    common |= _types(contraction, lhs, rhs, epilogue.result, draft, around=shapes[0] | common)
    variants = [draft.completed(shape | common) for shape in shapes]
    _note_other_types(GemmConfig(**variants[0]), contraction, [lhs, rhs], epilogue, draft)
    return _Gemm(variants, draft.notes, contraction.op.place, lhs.stored.tensor, epilogue.returns)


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
    draft.features += sources.features
    draft.notes += sources.notes
    if side is LHS:
        return {"tA": "T" if contraction.is_inner(view, "M", than="K") else "N"}
    return {"tB": "T" if contraction.is_inner(view, "K", than="N") else "N"}


def _is_shared(view: View, contraction: Contraction) -> bool:
    batch = set(contraction.loops("B"))
    if wide := contraction.wide_loops("B"):
        return not wide & view.loops
    return bool(batch) and batch <= view.repeated - view.loops


def _dynamic(contraction: Contraction, draft: Draft) -> str:
    if "N" not in contraction.roles:
        draft.add("that B is a vector", vector="rhs")
        if "M" not in contraction.roles:
            draft.assume("M = 1 for a product of two vectors")
    elif "M" not in contraction.roles:
        draft.add("that A is a vector", vector="lhs")
    return "".join(role for role in "BMNK" if any(contraction.sizes[loop] is None for loop in contraction.loops(role)))


def _multiple(contraction: Contraction, draft: Draft) -> int:
    """What the model says that every dynamic size of the operands is a multiple of."""
    tensors = [view.tensor for term in (contraction.lhs, contraction.rhs) for view in term.tensors()]
    multiples = [each for tensor in tensors if None in tensor.sizes for each in assumed_multiples(tensor) or [None]]
    if not any(multiples):
        return 1
    if len(set(multiples)) > 1:
        draft.drop("that dynamic sizes are said to be multiples, as not all are of one number")
    else:
        draft.add("what dynamic sizes are multiples of", assumed_multiple=multiples[0])
    return math.lcm(*filter(None, multiples))


def _shape(contraction: Contraction, sizes: Sizes, dynamic: str, multiple: int) -> Fields:
    shape: Fields = {}
    for role in "BMNK":
        size = math.prod(sizes.of_loop(contraction.op, loop) for loop in contraction.loops(role))
        if role != "B" or role in contraction.roles:
            shape["batch" if role == "B" else role] = ceil_div(size, multiple) * multiple if role in dynamic else size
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
