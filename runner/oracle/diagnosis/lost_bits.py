"""Operands or sums that keep too few bits.

A width is named if the kernel passes the exact patterns once they ask for that many bits, and fails at one more.
"""

import bisect
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from generators.element_types import ELEMENT_TYPES
from runner.oracle.contract import Contract
from runner.oracle.examination import Examination
from runner.oracle.kernel import Kernel
from runner.oracle.numbers import lowest_bits
from runner.oracle.trials import Trials
from runner.results.failure import Diagnosis

_SUM_PATTERNS = ("selection", "accumulator", "cancelling", "dense")
_NAMED_WIDTHS = {ELEMENT_TYPES[name].precision: name for name in ("bf16", "f16", "f32")}
_TF32 = ELEMENT_TYPES["tf32"]
_FEWEST_BITS = 2  # The search for a width ends here.
_SHORT_FACTOR_BITS = 8  # It widens a product enough to tell a narrow one from a narrow operand.
_FEWEST_SUM_BITS = 6  # No narrower sum is named.


def lost_bits(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    if "accumulator" in examination.failed:
        return _narrow_sums(examination, kernel)
    if "selection" in examination.failed and not examination.config.constant_rhs:  # Its bits cannot be varied.
        return _narrow_operands(examination, kernel)
    return None


def _narrow_sums(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    config, contract = examination.config, examination.contract

    def with_sums(bits: int) -> Trials:
        return Trials(config, replace(contract, sum_bits=bits))

    bits = _most_bits(contract.sum_bits - 1, lambda bits: _passes(kernel, with_sums(bits), "accumulator"))
    if bits < _FEWEST_SUM_BITS or not _passes(kernel, with_sums(bits), *_SUM_PATTERNS):
        return None
    # A large or a small term that is out of range fails this pattern too, with no bit lost.
    failing = with_sums(bits + 1).of("accumulator")
    if not all(np.isfinite(result).all() for trial in failing for result in trial.call(kernel).results):
        return None
    if bits in _NAMED_WIDTHS:
        return Diagnosis(f"sums are rounded to {_NAMED_WIDTHS[bits]}", sum_bits=bits)
    if bits >= max(contract.lhs.precision, contract.rhs.precision) and "operand-range" in examination.failed:
        return None  # Such sums hold any lone operand, so they do not explain that failure.
    return Diagnosis(f"sums keep {bits} bits", sum_bits=bits)


def _narrow_operands(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    config, contract = examination.config, examination.contract
    full_lhs, full_rhs = contract.lhs.precision, contract.rhs.precision

    def passes(*patterns: str, lhs: int, rhs: int) -> bool:
        return _passes(kernel, Trials(config, _with_operands(contract, lhs=lhs, rhs=rhs)), *patterns)

    if not passes("selection", lhs=_FEWEST_BITS, rhs=_FEWEST_BITS):
        return None
    lhs = _most_bits(full_lhs, lambda bits: passes("selection", lhs=bits, rhs=1))
    rhs = _most_bits(full_rhs, lambda bits: passes("selection", lhs=1, rhs=bits))
    # One wide operand at a time, since a kernel that splits both may also drop the product of their low parts.
    widths = (lhs, min(rhs, _SHORT_FACTOR_BITS)), (min(lhs, _SHORT_FACTOR_BITS), rhs)
    if (lhs, rhs) == (full_lhs, full_rhs) or not all(passes(*_SUM_PATTERNS, lhs=a, rhs=b) for a, b in widths):
        return None
    for is_narrowed, a, b in ((lhs < full_lhs, lhs + 1, 1), (rhs < full_rhs, 1, rhs + 1)):
        if is_narrowed and not _loses_a_unit(kernel, Trials(config, _with_operands(contract, lhs=a, rhs=b))):
            return None
    operands = (("A", contract.lhs, lhs), ("B", contract.rhs, rhs))
    narrowed = [(name, element, bits) for name, element, bits in operands if bits < element.precision]
    if any(not element.is_float and bits not in _NAMED_WIDTHS for _, element, bits in narrowed):
        return None  # More likely a sign that is extended wrongly.
    # f16 has TF32's bits, but not its range.
    is_tf32 = (
        _TF32.precision in (lhs, rhs)
        and max(contract.lhs.bits, contract.rhs.bits) >= _TF32.bits
        and passes("operand-range", lhs=lhs, rhs=rhs)
    )

    def width(bits: int) -> str:
        name = "TF32" if is_tf32 and bits == _TF32.precision else _NAMED_WIDTHS.get(bits)
        return f"{bits} bits, as {name} does" if name else f"{bits} bits"

    if lhs == rhs and full_lhs == full_rhs:
        text = f"the operands keep {width(lhs)}"
    else:
        text = " and ".join(f"{name} keeps {width(bits)}" for name, _, bits in narrowed)
    return Diagnosis(text, operand_bits=tuple(sorted({bits for _, _, bits in narrowed})))


def _loses_a_unit(kernel: Kernel, trials: Trials) -> bool:
    """A lost bit costs a whole product of the lowest bits. A wrong alpha also fails from some width on, by far less."""
    for trial in trials.of("selection"):
        for part, result in zip(trial.parts, trial.call(kernel).results, strict=True):
            unit = math.prod(lowest_bits(part.draw.scaled(side)).min(initial=np.inf) for side in part.pool.sides)
            error = np.abs(result.astype(np.float64) - part.expected_result())
            if (error >= abs(trials.contract.alpha) * unit / 2).any():
                return True
    return False


def _with_operands(contract: Contract, *, lhs: int, rhs: int) -> Contract:
    return replace(contract, lhs=replace(contract.lhs, precision=lhs), rhs=replace(contract.rhs, precision=rhs))


def _passes(kernel: Kernel, trials: Trials, *patterns: str) -> bool:
    return all(trial.passes(kernel) for pattern in patterns for trial in trials.of(pattern))


def _most_bits(limit: int, passes_at: Callable[[int], bool]) -> int:
    """The greatest width up to `limit` that passes, by bisection. `_FEWEST_BITS` is taken to pass."""
    widths = range(_FEWEST_BITS + 1, limit + 1)
    return _FEWEST_BITS + bisect.bisect_left(widths, True, key=lambda bits: not passes_at(bits))
