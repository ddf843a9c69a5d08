"""Tests a guess at what a kernel does to its operands."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.examination import Examination
from runner.oracle.faults.prediction import wrong_elements
from runner.oracle.kernel import Kernel
from runner.oracle.numbers import Array
from runner.oracle.pool import Pool
from runner.oracle.reference import Expected
from runner.oracle.trials import Part, Trials

# What a kernel with the guessed fault gives. Each element may follow any one of these.
Guess = Callable[[Pool, Draw], Sequence[Expected]]


def predicts(guess: Guess, examination: Examination, kernel: Kernel, patterns: Iterable[str]) -> bool:
    """Whether it accounts for every result of these patterns. A result that was right can refute it too."""

    def fits(part: Part, result: Array) -> bool:
        misses = [wrong_elements(replace(part, expected=each), result) for each in guess(part.pool, part.draw)]
        return not np.all(misses, axis=0).any()

    trials = Trials(examination.config, examination.contract)
    return all(
        all(map(fits, trial.parts, trial.call(kernel).results)) for pattern in patterns for trial in trials.of(pattern)
    )
