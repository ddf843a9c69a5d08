"""Subnormals that are taken for zero. That is named if it predicts the patterns that have them."""

import itertools
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from generators.signature import signature
from runner.oracle.allowances import ALLOWANCES, granted
from runner.oracle.contract import Contract
from runner.oracle.diagnosis.guess import Guess, predicts
from runner.oracle.draw import Draw
from runner.oracle.examination import Examination, examine
from runner.oracle.kernel import Kernel
from runner.oracle.pool import Pool
from runner.results.failure import Diagnosis

_PATTERNS = ("operand-range", "result-range")
_FLUSHES = tuple(name for name, allowance in ALLOWANCES.items() if allowance.flushes)
_SIDE_INPUTS = {"lhs_scale": "A's scales", "rhs_scale": "B's scales", "c": "C", "bias": "the bias"}


def flushed_inputs(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    """A kernel that flushes only its results has a rule in `rounding.py`."""
    if not _only_ranges_fail(examination):
        return None
    present = {tensor.name for tensor in signature(replace(examination.config, groups=())).arguments}
    guesses = {
        f"subnormals in {words} are flushed to zero": _flushing({name})
        for name, words in ({"lhs": "A", "rhs": "B"} | _SIDE_INPUTS).items()
        if name in present
    }
    for results, (words, names) in itertools.product(
        (False, True), (("operands", {"lhs", "rhs"}), ("inputs", present))
    ):
        text = f"subnormal {words}{' and results' if results else ''} are flushed to zero"
        guesses[text] = _flushing(names, results=results)
    for text, guess in guesses.items():
        if predicts(guess, examination, kernel, _PATTERNS):
            return Diagnosis(text)
    return None


@np.errstate(all="ignore")
def allowance_hint(examination: Examination, kernel: Kernel) -> list[str]:
    """A line that names the allowances for flushing under which the kernel passes, if there are such."""
    config, contract = examination.config, examination.contract
    if _only_ranges_fail(examination):
        for names in (*((name,) for name in _FLUSHES), _FLUSHES):
            allowances = granted(config, (), contract.allowances + names)
            if examine(config, Contract.of(config, allowances, contract.reference), kernel).passed:
                return [f"if the hardware is documented to flush them, allow {' and '.join(names)}: it then passes"]
    return []


def _only_ranges_fail(examination: Examination) -> bool:
    """Real data may have sums that are subnormal in the result."""
    return examination.failed.keys() <= {*_PATTERNS, "realistic"}


def _flushing(names: Collection[str], *, results: bool = False) -> Guess:
    def guess(pool: Pool, draw: Draw) -> tuple[Pool, Draw]:
        flushed = {
            tensor.name: np.where(np.abs(values) < 2.0**tensor.element.min_exponent, 0, values)
            for tensor in signature(pool.config).arguments
            if tensor.name in names and (values := draw.values.get(tensor.name)) is not None
        }
        if results:
            pool = replace(pool, contract=replace(pool.contract, allowances=pool.contract.allowances + _FLUSHES))
        return pool, draw.changed(flushed)

    return guess
