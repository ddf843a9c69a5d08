"""Tests a guess at what a kernel does to its operands."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from runner.oracle.draw import Draw
from runner.oracle.examination import Examination
from runner.oracle.kernel import Kernel
from runner.oracle.pool import Pool
from runner.oracle.reference import Expected
from runner.oracle.trials import Part, Trial, Trials

# The results of a kernel with the guessed fault.
Guess = Callable[[Pool, Draw], Expected]


def predicts(guess: Guess, examination: Examination, kernel: Kernel, patterns: Iterable[str]) -> bool:
    """Whether it accounts for every result of these patterns. A result that was right can refute it too."""

    def as_guessed(part: Part) -> Part:
        return replace(part, expected=guess(part.pool, part.draw))

    trials = Trials(examination.config, examination.contract)
    return all(
        Trial(pattern, [as_guessed(part) for part in trial.parts]).passes(kernel)
        for pattern in patterns
        for trial in trials.of(pattern)
    )
