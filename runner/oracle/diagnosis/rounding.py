"""A wrong way to round the result. A rule is named if it predicts the wrong elements, and the right ones too."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from generators.element_types import ELEMENT_TYPES, ElementType
from runner.oracle.diagnosis.flushing import FLUSHED
from runner.oracle.examination import Examination
from runner.oracle.kernel import Kernel
from runner.oracle.numbers import Floats, round_to, same_values
from runner.oracle.trials import Part, Trial, Trials
from runner.results.failure import Diagnosis

_Rule = Callable[[Floats], Floats]


def wrong_rounding(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    """One wrong element fits too many rules, and narrow operands can look like a narrow result."""
    mismatches = examination.exact_mismatches
    if "result-range" not in examination.failed or sum(each.mistakes.count for each in mismatches) < 2:
        return None
    unrounded = np.concatenate([mismatch.unrounded for mismatch in mismatches])
    actual = np.concatenate([mismatch.actual for mismatch in mismatches])
    for text, rules in _rules(examination.contract.result):
        for rule in rules:
            if same_values(rule(unrounded), actual) and _always_follows(examination, kernel, rule):
                return Diagnosis(text)
    return None


def _rules(result: ElementType) -> Iterator[tuple[str, list[_Rule]]]:
    """Each cause, with the ways in which kernels commit it."""

    def directed(direction: _Rule) -> _Rule:
        return lambda values: round_to(values, result, direction)

    def through(middle: ElementType) -> _Rule:
        return lambda values: round_to(round_to(values, middle), result)

    def saturate_all(values: Floats) -> Floats:
        return round_to(values.clip(-result.largest, result.largest), result)

    def saturate_finite(values: Floats) -> Floats:
        return np.where(np.isinf(values), round_to(values, result), saturate_all(values))

    def flush(values: Floats) -> Floats:
        return np.where(np.abs(values) < 2.0**result.min_exponent, 0, values)

    def flush_after(values: Floats) -> Floats:
        return flush(round_to(values, result))

    def flush_before(values: Floats) -> Floats:
        return round_to(flush(values), result)

    def cut_but_overflow_from(limit: float) -> _Rule:
        return lambda x: np.where(np.abs(x) < limit, round_to(x, result, np.trunc), round_to(x, result))

    def ties_away(values: Floats) -> Floats:
        return np.trunc(values + np.copysign(0.5, values))

    last_unit = 2.0 ** (result.max_exponent + 1 - result.precision)
    overflowing = [cut_but_overflow_from(result.largest + beyond) for beyond in (last_unit, last_unit / 2)]
    yield "the result saturates where it should overflow", [saturate_finite, saturate_all]
    yield f"subnormal results {FLUSHED}", [flush_after, flush_before]
    yield "the result is rounded toward zero", [directed(np.trunc), *overflowing]
    yield "ties in the result are rounded away from zero", [directed(ties_away)]
    yield "the result is rounded down", [directed(np.floor)]
    yield "the result is rounded up", [directed(np.ceil)]
    for name in ("f32", "f16", "bf16"):
        yield f"the result passes through {name}", [through(ELEMENT_TYPES[name])]


def _always_follows(examination: Examination, kernel: Kernel, rule: _Rule) -> bool:
    """Mismatches come from wrong results only, and a result that was right can refute a rule."""

    def under_rule(part: Part) -> Part:
        due = part.expected
        value, is_range = rule(due.unrounded), due.low < due.high
        low, high = np.where(is_range, due.low, value), np.where(is_range, due.high, value)
        return replace(part, expected=due._replace(value=value, low=low, high=high))

    trials = Trials(examination.config, examination.contract).of("result-range")
    return all(Trial(trial.pattern, [under_rule(part) for part in trial.parts]).passes(kernel) for trial in trials)
