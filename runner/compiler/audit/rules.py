"""What emitted code may not do, and what a suite may require of it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from generators.config import multiply_adds, types_of
from generators.element_types import ELEMENT_TYPES, ElementType
from generators.operand_types import Types
from generators.suite.case import Case, target_matches
from runner.backends.instruction_set import InstructionSet, MatrixInstruction, grep_literal
from runner.backends.targets import Target
from runner.compiler.audit.evidence import Evidence
from runner.compiler.audit.narrow_sums import narrow_sums
from runner.results.failure import AuditRule, Violation


def violations(case: Case, target: Target, evidence: Evidence, *, allow_tf32: bool) -> Iterator[Violation]:
    multiplies = multiply_adds(case.config) > 0
    if evidence.unreadable or (multiplies and not evidence.dispatches):
        yield Violation(rule=AuditRule.NO_CODE, evidence=evidence.unreadable or "the function has no dispatch")
        return
    types = types_of(case.config)
    widest = max((types.lhs, types.rhs), key=lambda element: (element.is_float, element.precision))
    operands = ELEMENT_TYPES["tf32"] if allow_tf32 and widest.name == "f32" else widest
    for instruction in evidence.matrix:
        yield from _narrow_matrix_types(instruction, operands, types.accumulator)
    if multiplies and types.accumulator.name == "f64":
        yield from _narrow_f64(evidence, types)
    if operands.name == types.result.name == "f32" and types.lhs == types.rhs:
        yield from _narrow_f32(evidence)
    if multiplies:
        yield from narrow_sums(case.config, evidence)
        yield from _missing_instructions(case, target, evidence)


def _narrow_matrix_types(
    instruction: MatrixInstruction, operands: ElementType, accumulator: ElementType
) -> Iterator[Violation]:
    taken = ELEMENT_TYPES.get(instruction.operand)
    # Each instruction set has names of its own for f8, and for nothing wider.
    holds_operands = taken.holds(operands) if taken else operands.bits <= 8
    if operands.is_float and not holds_operands:
        yield Violation(
            rule=AuditRule.NARROW_OPERANDS, expected=operands.name, found=instruction.operand, evidence=instruction.text
        )
    kept = ELEMENT_TYPES.get(instruction.accumulator)
    if not kept or not kept.holds(accumulator):
        yield Violation(
            rule=AuditRule.NARROW_SUMS,
            expected=accumulator.name,
            found=instruction.accumulator,
            evidence=instruction.text,
        )


def _narrow_f64(evidence: Evidence, types: Types) -> Iterator[Violation]:
    on_matrix_units = any(instruction.accumulator == "f64" for instruction in evidence.matrix)
    conversion = max(dispatch.narrows_f64 for dispatch in evidence.dispatches)
    if not on_matrix_units and not any(dispatch.multiplies_f64 for dispatch in evidence.dispatches):
        yield Violation(rule=AuditRule.NO_F64_MULTIPLY, expected="f64")
    elif conversion and types.result.name == "f64":
        yield Violation(rule=AuditRule.NARROWING_CONVERSION, expected="f64", evidence=conversion)


def _narrow_f32(evidence: Evidence) -> Iterator[Violation]:
    if conversion := max((dispatch.narrows_f32 for dispatch in evidence.dispatches), default=""):
        yield Violation(rule=AuditRule.NARROWING_CONVERSION, expected="f32", evidence=conversion)


def _missing_instructions(case: Case, target: Target, evidence: Evidence) -> Iterator[Violation]:
    """Of what the suite names, and of the intrinsic that `compilation_info` pins."""
    required = [each.text for each in case.required_instructions if target_matches([each.target], target.names)]
    if isa := target.instruction_set:
        required += isa.pinned_by(case.pipeline.compilation_info or "")
    used = [instruction.text for instruction in evidence.matrix]
    for text in required:
        if not any(re.search(_requirement_pattern(text), instruction) for instruction in used):
            yield Violation(rule=AuditRule.MISSING_INSTRUCTION, expected=text, evidence=", ".join(used))


def _requirement_pattern(text: str) -> str:
    """gfx90a writes `16x16x16f16` where its successors write `16x16x16_f16`, and leaves out a count of blocks."""
    pattern = re.sub(r"(x\d+)(_(?:\d+b_)?)", r"\1(\2)?", grep_literal(text))
    return f"{pattern}[a-z]" if text.endswith("_") else pattern  # Or `x4_` would be found in `x48`.


class Search(NamedTuple):
    """How `grep -E` shows a violation in the dumped code."""

    pattern: str
    must_appear: bool
    in_hashed_code: bool = False


def search_for(violation: Violation, isa: InstructionSet) -> Search:
    match violation.rule:
        case AuditRule.NO_CODE:
            return Search("_dispatch_", must_appear=True)
        case AuditRule.NARROW_OPERANDS | AuditRule.NARROW_SUMS:
            return Search(isa.matrix_pattern(violation.evidence), must_appear=False)
        case AuditRule.NARROW_ADDS:
            words = map(grep_literal, violation.evidence.split())
            return Search(" .*".join(words), must_appear=False, in_hashed_code=True)
        case AuditRule.NO_F64_MULTIPLY:
            return Search(isa.multiplies_f64, must_appear=True)
        case AuditRule.NARROWING_CONVERSION:
            return Search(isa.narrows_f64 if violation.expected == "f64" else isa.narrows_f32, must_appear=False)
        case AuditRule.MISSING_INSTRUCTION:
            return Search(_requirement_pattern(violation.expected), must_appear=True)
