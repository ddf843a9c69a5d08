"""Whether the types in which code adds up products, outside matrix instructions, are wide enough for a case."""

from collections.abc import Iterator

from generators.config import GemmConfig, problems, types_of
from generators.element_types import ELEMENT_TYPES, ElementType
from runner.compiler.audit.evidence import Dispatch, Evidence, SumType
from runner.results.failure import AuditRule, Violation

_REGISTER_BITS = 32  # An f64 moves between threads in two such pieces.


def narrow_sums(config: GemmConfig, evidence: Evidence) -> Iterator[Violation]:
    """The first type that is too narrow. A single product is no sum, and may be rounded straight to the result."""
    accumulator, depth = types_of(config).accumulator, max(problem.K for problem in problems(config))
    if depth < 2:
        return
    for dispatch in evidence.dispatches:
        for kept, sums in _with_element_types(dispatch):
            if accumulator.is_float:
                is_enough = _holds_float_sums(kept, accumulator)
            else:
                is_enough = _holds_integer_sums(kept, config, terms=_fewest_terms(kept, dispatch, depth))
            if not is_enough:
                found = f"{kept.bits} bits" if accumulator.is_float and not kept.is_float else kept.name
                yield Violation(rule=AuditRule.NARROW_ADDS, expected=accumulator.name, found=found, evidence=sums.text)
                return


def _with_element_types(dispatch: Dispatch) -> list[tuple[ElementType, SumType]]:
    """That leaves out i64, which holds any sum."""
    return [(ELEMENT_TYPES[sums.type], sums) for sums in dispatch.sums if sums.type in ELEMENT_TYPES]


def _holds_float_sums(kept: ElementType, accumulator: ElementType) -> bool:
    """An integer holds the bits of a float, as where a target has no bf16."""
    return kept.holds(accumulator) if kept.is_float else kept.bits >= min(accumulator.bits, _REGISTER_BITS)


def _fewest_terms(kept: ElementType, dispatch: Dispatch, depth: int) -> int:
    """Code that goes on in a wider type may add no more than two products in this one."""
    adds = [element for element, sums in _with_element_types(dispatch) if sums.is_add]
    return 2 if any(element.precision > kept.precision for element in adds) else depth


def _holds_integer_sums(kept: ElementType, config: GemmConfig, terms: int) -> bool:
    """Either they cannot overflow, or they wrap and keep all the bits that reach the result."""
    types = types_of(config)
    largest_sum = terms * _magnitude(types.lhs, config.lhs_zero_point) * _magnitude(types.rhs, config.rhs_zero_point)
    if kept.is_float:
        return largest_sum <= 1 << kept.precision
    is_signed = types.lhs.signed or types.rhs.signed or config.lhs_zero_point or config.rhs_zero_point
    value_bits = kept.precision if is_signed else kept.bits
    return largest_sum < 1 << value_bits or kept.bits >= _bits_that_count(config)


def _magnitude(element: ElementType, zero_point: str | None) -> int:
    if zero_point:
        return (1 << element.bits) - 1
    return int(element.largest) + 1 if element.signed else int(element.largest)


def _bits_that_count(config: GemmConfig) -> int:
    """ReLU reads the accumulator's sign. An even alpha shifts a sum's top bits out."""
    types, alpha = types_of(config), int(config.alpha)
    shift = (alpha & -alpha).bit_length() - 1
    return (types.accumulator.bits if config.relu else types.result.bits) - shift
