"""The operands on which a case goes wrong, and fewer of them.

`fresh_kernel` loads the case's kernel in a new worker, each time that it is called.
"""

from collections.abc import Callable, Iterator

import numpy as np

from generators.config import GemmConfig
from generators.errors import InputError
from runner.oracle.contract import Contract
from runner.oracle.draw import Draw
from runner.oracle.faults.fitting import is_predicted_by_some_model
from runner.oracle.fixed import as_gathered
from runner.oracle.kernel import Call, CallError, Kernel
from runner.oracle.trials import Part, Problem, Trial, Trials
from runner.results.failure import INPUTS_PATTERN, Failure, Hazard, Stage
from runner.triage.witness import Witness

_MOST_TRIES = 300  # B comes last, and gets as many again so that A cannot use up its share.
_FINEST_SHARE = 1024  # The shortest run that is zeroed is this part of a tensor.
_MOST_VALUES_TO_SET = 256  # A larger tensor's values are not set to 1.


@np.errstate(all="ignore")
def first_witness(
    config: GemmConfig, contract: Contract, failure: Failure, fresh_kernel: Callable[[], Kernel]
) -> Witness | None:
    """None for a failure that comes before any operand is needed."""
    if not failure.stage.needs_device:
        return None
    trials = Trials(config, contract)
    patterns = (failure.pattern,) if failure.pattern in trials.patterns else trials.patterns
    candidates = (trial for pattern in patterns for trial in trials.of(pattern))
    if failure.stage == Stage.LOAD or isinstance(failure.symptom, Hazard):
        return Witness(next(candidates))
    kernel = fresh_kernel()
    for trial in candidates:
        if witness := _shows(failure, kernel, trial):
            return witness
    raise InputError(f"{config.id} failed once but not again; `gemmcheck run --repeat N` shows how often")


@np.errstate(all="ignore")
def simplify(witness: Witness, failure: Failure, fresh_kernel: Callable[[], Kernel]) -> Witness:
    """Zero what the wrong value does not need. Leaving terms out of an exact sum keeps it exact."""
    if failure.stage != Stage.CHECK:  # A crash would cost a new worker for every try.
        return witness
    kernel, simplest, tries = fresh_kernel(), witness.trial, 0
    for problem, name, places, value in _edits(witness.trial):
        draw = _edited(simplest.parts[problem], name, places, value)
        if draw is None:
            continue
        tries += 1
        if tries > (2 * _MOST_TRIES if name == "rhs" else _MOST_TRIES):
            continue
        candidate = _with_draw(simplest, problem, draw)
        if _shows(failure, kernel, candidate):
            simplest = candidate
    # What is left may fail only on what earlier calls left in memory, and a reproducer starts afresh.
    return _shows(failure, fresh_kernel(), simplest) or witness


def _edits(trial: Trial) -> Iterator[tuple[int, str, slice, float]]:
    """A problem, a tensor, places in it and a value for them: ever shorter runs of 0, and then each 1."""
    for problem, part in enumerate(trial.parts):
        addends = [addend.name for addend in part.pool.addends if addend.name in part.draw.values]
        operands = ["lhs"] if trial.leader in (None, problem) else []
        for name in (*addends, *operands, *(["rhs"] if part.pool.constant is None else [])):
            size = part.draw.values[name].size
            run = 1 << (size - 1).bit_length()
            while run >= max(1, size // _FINEST_SHARE):
                for start in range(0, size, run):
                    yield problem, name, slice(start, start + run), 0.0
                run //= 2
            if size <= _MOST_VALUES_TO_SET:
                for place in range(size):
                    yield problem, name, slice(place, place + 1), 1.0


def _edited(part: Part, name: str, places: slice, value: float) -> Draw | None:
    """None if the edit simplifies nothing, or could make a sum round."""
    values = part.draw.values[name]
    if np.isin(values.flat[places], (0, value)).all() or (value != 0 and not _stays_exact_with_ones(part)):
        return None
    values = values.copy()
    values.flat[places] = value
    if side := part.pool.side_named(name):
        if value and side.zero_point:  # The operand's type may not hold 1 more than that.
            return None
        values = side.mirrored(values)
    return as_gathered(part.pool, part.draw.changed({name: values}))


def _stays_exact_with_ones(part: Part) -> bool:
    """That is sure of integers, and of a float result that is a single product and nothing else."""
    contract, values = part.pool.contract, part.draw.values
    if not contract.accumulator.is_float:
        return True
    most_products = min(np.count_nonzero(values[side.name], axis=2).max() for side in part.pool.sides)
    return bool(most_products <= 1) and contract.alpha == 1 and values.keys() == {"lhs", "rhs"}


def _with_draw(trial: Trial, problem: int, draw: Draw) -> Trial:
    problems = [Problem(part.pool, part.tensors) for part in trial.parts]
    draws = [draw if number == problem else part.draw for number, part in enumerate(trial.parts)]
    return Trial.of(trial.pattern, problems, draws, np.random.default_rng(0), trial.leader)


def _shows(failure: Failure, kernel: Kernel, trial: Trial) -> Witness | None:
    """None unless the trial goes wrong in the failure's way."""
    try:
        call = trial.call(kernel)
    except CallError:
        return Witness(trial) if failure.stage == Stage.RUN else None
    if failure.stage == Stage.RUN or not _is_wrong_as(failure, trial, call):
        return None
    return Witness(trial, [result.copy() for result in call.results])  # The kernel may use its memory again.


def _is_wrong_as(failure: Failure, trial: Trial, call: Call) -> bool:
    if failure.pattern == INPUTS_PATTERN:
        return bool(call.changed)
    compared = zip(trial.parts, call.results, trial.compare(call.results), strict=True)
    wrong = [(part, result) for part, result, comparison in compared if comparison.mistakes]
    if failure.explanations:
        return bool(wrong)
    return not all(is_predicted_by_some_model(part, result) for part, result in wrong)  # Or it shows an old bug.
