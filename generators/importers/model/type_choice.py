"""Chooses a config's types for those of a model, which has more of them and combines them freely."""

from generators.config import GemmConfig, types_of
from generators.element_types import ELEMENT_TYPES, MX_SCALE
from generators.importers.model.contractions import Contraction
from generators.importers.model.draft import Draft, refusal
from generators.importers.model.epilogue import Epilogue
from generators.importers.model.operands import Operand
from generators.importers.reading import Fields, Skip


def choose_types(
    contraction: Contraction, lhs: Operand, rhs: Operand, result: str, draft: Draft, around: Fields
) -> Fields:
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


def note_other_types(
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
