"""Subnormals that are taken for zero. That is named if it predicts the patterns that have them."""

from collections.abc import Collection, Iterator

import numpy as np

from generators.signature import signature, signatures
from runner.oracle.allowances import ALLOWANCES, granted
from runner.oracle.contract import Contract
from runner.oracle.diagnosis.guess import Guess, predicts
from runner.oracle.draw import Draw
from runner.oracle.examination import Examination, examine
from runner.oracle.kernel import Kernel
from runner.oracle.pool import Pool
from runner.oracle.reference import Expected, expect
from runner.results.failure import Diagnosis

FLUSHED = "are flushed to zero"  # In the text of every such cause.

_PATTERNS = ("operand-range", "result-range")
_FLUSHES = tuple(name for name, allowance in ALLOWANCES.items() if allowance.flushes)
_INPUTS = {
    "lhs": "A",
    "rhs": "B",
    "lhs_scale": "A's scales",
    "rhs_scale": "B's scales",
    "c": "C",
    "bias": "the bias",
    "row_bias": "the bias of the rows",
}


def flushed_inputs(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    """A kernel that flushes only its results has a rule in `rounding.py`."""
    # Realistic data may have sums that are subnormal in the result. No other pattern has subnormals.
    if examination.failed.keys() <= {*_PATTERNS, "realistic"}:
        for what, guess in _guesses(examination):
            if predicts(guess, examination, kernel, _PATTERNS):
                return Diagnosis(f"{what} {FLUSHED}")
    return None


@np.errstate(all="ignore")
def allowance_hint(examination: Examination, kernel: Kernel, diagnosis: Diagnosis) -> list[str]:
    """For a kernel that flushes, a line that names the allowances under which it passes, if there are such."""
    config, contract = examination.config, examination.contract
    if FLUSHED in diagnosis.text:
        for names in (*((name,) for name in _FLUSHES), _FLUSHES):
            allowances = granted(config, (), contract.allowances + names)
            if examine(config, Contract.of(config, allowances, contract.reference), kernel).passed:
                return [f"if the hardware is documented to flush them, allow {' and '.join(names)}: it then passes"]
    return []


def _guesses(examination: Examination) -> Iterator[tuple[str, Guess]]:
    """Those that claim least come first."""
    operands = "lhs", "rhs"
    for tensor in signatures(examination.config)[0].arguments:
        if tensor.name in _INPUTS:
            yield f"subnormals in {_INPUTS[tensor.name]}", _flushing([tensor.name])
    yield "subnormal operands", _flushing(operands)
    yield "subnormal inputs", _flushing(_INPUTS)
    yield "subnormal operands and results", _flushing(operands, results=True)
    yield "subnormal inputs and results", _flushing(_INPUTS, results=True)
    yield "some subnormals", _in_places


def _flushing(names: Collection[str], *, results: bool = False) -> Guess:
    def guess(pool: Pool, draw: Draw) -> list[Expected]:
        flushed = {
            tensor.name: np.where(np.abs(values) < 2.0**tensor.element.min_exponent, 0, values)
            for tensor in signature(pool.config).arguments
            if tensor.name in names and (values := draw.values.get(tensor.name)) is not None
        }
        seen = draw.changed(flushed)
        kept = expect(pool, seen)
        if not results:
            return [kept]
        is_subnormal = np.abs(kept.unrounded) < 2.0**pool.contract.result.min_exponent
        lost = kept._replace(low=np.where(is_subnormal, 0, kept.low), high=np.where(is_subnormal, 0, kept.high))
        return [kept, lost, expect(pool, _without_subnormal_products(pool, seen))]

    return guess


def _without_subnormal_products(pool: Pool, draw: Draw) -> Draw:
    """Hardware that flushes a result flushes a product too, before it is added to a normal sum."""
    least_normal, kept = 2.0**pool.contract.accumulator.min_exponent, {}
    for side, other in pool.both_ways():
        greatest_factor = np.abs(draw.scaled(other)).max(axis=(0, 1), initial=0)
        is_subnormal = np.abs(draw.scaled(side)) * greatest_factor < least_normal
        kept[side.name] = np.where(is_subnormal, 0, draw.values[side.name])
    return draw.changed(kept)


def _in_places(pool: Pool, draw: Draw) -> list[Expected]:
    """As when a vector loop flushes and its tail does not. So a sum of several products may lose any of them."""
    right, (flushed,) = expect(pool, draw), _flushing(_INPUTS)(pool, draw)
    lhs, rhs = (1.0 * (draw.values[side.name] != 0) for side in pool.sides)
    has_several = lhs @ rhs.swapaxes(1, 2) > 1
    low = np.where(has_several, np.fmin(right.low, flushed.low), right.low)
    high = np.where(has_several, np.fmax(right.high, flushed.high), right.high)
    return [right._replace(low=low, high=high), *_flushing(_INPUTS, results=True)(pool, draw)]
