"""Runs every pattern against a kernel, and collects what is wrong."""

from dataclasses import dataclass, field

import numpy as np

from generators.config import GemmConfig, multiply_adds
from generators.signature import signature
from runner.oracle.contract import Contract
from runner.oracle.faults.fitting import Fitting, overwriting_fits
from runner.oracle.kernel import Call, CallError, Kernel
from runner.oracle.mismatch import Mismatch
from runner.oracle.numbers import Array
from runner.oracle.trials import Part, Trial, Trials
from runner.results.failure import INPUTS_PATTERN, ChangedInput, Failure, Stage, Symptom, WrongValues
from runner.results.faults import Fit

USUAL_ERROR_RATIO = 16  # As in LAPACK's tests of the BLAS.

# A check is weak unless one in so many of the values that these patterns expect says something of its sum.
_FULL_PATTERNS = ("dense", "selection", "integers")
_WEAK_BELOW_ONE_IN = 10


@dataclass
class Examination:
    config: GemmConfig
    contract: Contract
    patterns: list[str] = field(default_factory=list)  # Those that ran to their end.
    failed: dict[str, WrongValues | ChangedInput] = field(default_factory=dict)  # Each pattern's first symptom.
    fits: dict[str, tuple[Fit, ...]] = field(default_factory=dict)  # For each pattern that failed.
    mismatches: list[Mismatch] = field(default_factory=list)  # One for each wrong result.
    error: Symptom | None = None  # Why a call gave no results, which ended the examination.
    error_ratio: float | None = None  # The worst on realistic data, in units of u·|A||B|.
    wrong_repeats: int = 0  # Of the operands that went wrong most often.
    warnings: list[str] = field(default_factory=list)

    @property
    def symptoms(self) -> list[WrongValues | ChangedInput]:
        """One for each pattern that failed, in the order found."""
        return list(self.failed.values())

    @property
    def check_failures(self) -> list[Failure]:
        """The symptoms, each with the fault models that fit it."""
        return [Failure(Stage.CHECK, symptom, fits=self.fits[pattern]) for pattern, symptom in self.failed.items()]

    @property
    def exact_mismatches(self) -> list[Mismatch]:
        """Those of the patterns whose sums do not round."""
        return [mismatch for mismatch in self.mismatches if mismatch.pattern != "realistic"]

    @property
    def wrong_map(self) -> tuple[str, ...]:
        """Where the first wrong result is wrong, as lines of digits."""
        return self.mismatches[0].mistakes.picture() if self.mismatches else ()

    @property
    def passed(self) -> bool:
        return not self.failed and self.error is None


@np.errstate(all="ignore")
def examine(config: GemmConfig, contract: Contract, kernel: Kernel, repeat: int = 1) -> Examination:
    """Wrong values do not end the examination, so that a known failure cannot hide another."""
    examiner = _Examiner(Examination(config, contract), kernel, repeat)
    trials = Trials(config, contract)
    try:
        for pattern in trials.patterns:
            examiner.run_pattern(trials, pattern)
    except CallError as error:
        examiner.examination.error = error.symptom
    return examiner.conclude()


class _Examiner:
    """Fills in an examination, a call at a time."""

    def __init__(self, examination: Examination, kernel: Kernel, repeat: int) -> None:
        self.examination = examination
        self._kernel = kernel
        self._repeat = repeat
        self._fittings: dict[str, Fitting] = {}  # By pattern.
        self._changed_inputs: set[int] = set()
        self._saw_inputs = False
        self._expected_values = 0
        self._telling_values = 0

    def run_pattern(self, trials: Trials, pattern: str) -> None:
        ran = False
        for trial in trials.of(pattern):
            self._run_trial(trial)
            ran = True
            del trial  # Or two sets of large operands would be alive at once.
        if ran:
            self.examination.patterns.append(pattern)

    def conclude(self) -> Examination:
        examination = self.examination
        if self._saw_inputs:
            examination.patterns.append(INPUTS_PATTERN)
        if multiply_adds(examination.config) and self._telling_values < self._expected_values / _WEAK_BELOW_ONE_IN:
            examination.warnings.append("weak check: most expected values are zero or not finite")
        if (ratio := examination.error_ratio or 0) > USUAL_ERROR_RATIO:
            examination.warnings.append(
                f"the error on realistic data is {ratio:.3g} u·|A||B|, past the usual {USUAL_ERROR_RATIO}"
            )
        return examination

    def _run_trial(self, trial: Trial) -> None:
        wrong_calls = 0
        for _ in range(self._repeat):
            call = trial.call(self._kernel)
            results_are_right = self._record_results(trial, call)
            self._record_inputs(trial, call)
            if call.changed or not results_are_right:
                wrong_calls += 1
        self.examination.wrong_repeats = max(self.examination.wrong_repeats, wrong_calls)
        if trial.pattern in _FULL_PATTERNS:
            self._count_telling_values(trial)

    def _record_results(self, trial: Trial, call: Call) -> bool:
        """Whether they are all right."""
        examination, right = self.examination, True
        for number, comparison in enumerate(trial.compare(call.results)):
            if comparison.error_ratio is not None:
                examination.error_ratio = max(examination.error_ratio or 0.0, comparison.error_ratio)
            if comparison.mistakes:
                right = False
                mismatch = Mismatch.of(
                    trial.parts[number],
                    call.results[number],
                    comparison.mistakes,
                    pattern=trial.pattern,
                    problem=number if examination.config.groups else None,
                )
                examination.mismatches.append(mismatch)
                examination.failed.setdefault(trial.pattern, mismatch.symptom)
                self._fit_faults(trial.pattern, trial.parts[number], call.results[number])
        return right

    def _fit_faults(self, pattern: str, part: Part, result: Array) -> None:
        fitting = self._fittings.setdefault(pattern, Fitting(part))
        fitting.add(part, result)
        self.examination.fits[pattern] = fitting.fits

    def _record_inputs(self, trial: Trial, call: Call) -> None:
        self._saw_inputs = call.changed is not None
        if call.changed:
            position = call.changed[0]
            name = signature(self.examination.config).arguments[position].name
            self.examination.failed.setdefault(INPUTS_PATTERN, ChangedInput(name=name, position=position))
            self._changed_inputs.update(call.changed)
            self.examination.fits[INPUTS_PATTERN] = overwriting_fits(trial, self._changed_inputs)

    def _count_telling_values(self, trial: Trial) -> None:
        """Many sums give zero, an infinity or the value at which an activation saturates."""
        for part in trial.parts:
            value = part.expected.value
            telling = (value != 0) & (np.abs(value) < part.pool.epilogue.saturates_at)
            self._telling_values += int(np.count_nonzero(telling))
            if part.pool.has_products:
                self._expected_values += value.size
