"""The element types of a GEMM: their defaults, and which of them go together."""

from functools import cache
from typing import NamedTuple

from generators.element_types import ElementType, element_type
from generators.errors import InputError


class Types(NamedTuple):
    lhs: ElementType
    rhs: ElementType
    accumulator: ElementType
    result: ElementType
    exponents: ElementType | None = None  # The type of the scales, if they are powers of two.

    @property
    def elements(self) -> list[ElementType]:
        return [element for element in self if element]

    def operand(self, name: str) -> ElementType:
        return self.lhs if name == "lhs" else self.rhs

    @property
    def is_usual(self) -> bool:
        """Whether one type goes in and comes out, and is summed in its default accumulator."""
        is_one_type = self.lhs is self.rhs is self.result
        return (
            is_one_type and self.accumulator.name == self.lhs.accumulator and (self.lhs.is_float or self.lhs.bits == 32)
        )

    @property
    def are_bytes(self) -> bool:
        """Whether both operands are integers of 8 bits."""
        return all(not each.is_float and each.bits == 8 for each in (self.lhs, self.rhs))

    @property
    def scale(self) -> ElementType:
        return self.exponents or self.dequantized

    @property
    def dequantized(self) -> ElementType:
        """The type of an operand once it is converted or scaled, and of scales that have no type of their own.

        Integer weights take the float type of the other operand, as in W4A16, where it holds them.
        """
        if self.exponents:
            return self.accumulator
        for activations, weights in ((self.lhs, self.rhs), (self.rhs, self.lhs)):
            if activations.can_scale and not weights.is_float and activations.holds(weights):
                return activations
        return self.accumulator

    @property
    def spelling(self) -> str:
        operands = self.lhs.name if self.rhs is self.lhs else f"{self.lhs.name}x{self.rhs.name}"
        return f"{operands}/{self.accumulator.name}/{self.result.name}"


def resolve_types(
    *, lhs: str, rhs: str | None, accumulator: str, result: str, scaled: bool, exponents: str | None
) -> Types:
    """The records for these names, with a default for each that is empty. They must go together."""
    lhs = element_type(lhs).name
    return _resolve(
        lhs=lhs,
        rhs=element_type(rhs).name if rhs else lhs,
        accumulator=element_type(accumulator).name if accumulator else "",
        result=element_type(result).name if result else "",
        scaled=scaled,
        exponents=exponents,
    )


@cache  # A suite has very many configs, and few combinations of types.
def _resolve(*, lhs: str, rhs: str, accumulator: str, result: str, scaled: bool, exponents: str | None) -> Types:
    lhs_type, rhs_type = element_type(lhs), element_type(rhs)
    leading = max(lhs_type, rhs_type, key=lambda operand: (operand.is_float, operand.bits))
    usual_accumulator = "f32" if scaled and not leading.is_float else leading.accumulator
    accumulator_type = element_type(accumulator or usual_accumulator)
    result_type = element_type(result) if result else _default_result(leading, accumulator_type, bool(exponents))
    scale_type = element_type(exponents) if exponents else None
    types = Types(lhs=lhs_type, rhs=rhs_type, accumulator=accumulator_type, result=result_type, exponents=scale_type)
    if conflict := _conflict(types, scaled):
        raise InputError(f"types {types.spelling} don't go together: {conflict}")
    return types


def _default_result(operand: ElementType, accumulator: ElementType, has_exponents: bool) -> ElementType:
    if has_exponents and operand.bits <= 8:  # A result has no scales to give it a range.
        return accumulator
    usual = element_type(operand.result or operand.name)
    return usual if _truncates_to(accumulator, usual) else accumulator


def _truncates_to(accumulator: ElementType, result: ElementType) -> bool:
    return result.is_float == accumulator.is_float and accumulator.holds(result)


def _conflict(types: Types, scaled: bool) -> str | None:
    accumulator, result = types.accumulator, types.result
    for element in (types.lhs, types.rhs, accumulator, result):
        if element.is_exponent:
            return f"{element.name} is for scales only"
    if not accumulator.can_accumulate:
        return f"{accumulator.name} cannot be an accumulator"
    if scaled and not accumulator.can_scale:
        return "scales need a float accumulator"
    if accumulator.is_float != (types.lhs.is_float or types.rhs.is_float or scaled):
        return "float operands need a float accumulator, and unscaled integers an integer one"
    if not (accumulator.holds(types.lhs) and accumulator.holds(types.rhs)):
        return f"the accumulator, {accumulator.name}, cannot hold every operand value"
    if types.exponents and not accumulator.holds(types.exponents):
        return f"the accumulator, {accumulator.name}, cannot hold every scale of {types.exponents.name}"
    if result.result:
        return f"{result.name} is for operands only"
    if not _truncates_to(accumulator, result):
        return f"the result must be {accumulator.name} or a narrower type of its kind"
    return None
