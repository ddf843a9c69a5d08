"""Finds the fault models that account for all that goes wrong in a pattern.

Every model is tried, whatever the known failures say. The fits are stored with the failure, and so a result
can be judged again by any list.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from runner.oracle.faults.models import MODELS, FaultModel
from runner.oracle.faults.prediction import unpredicted, wrong_elements
from runner.oracle.mismatch import spell_number
from runner.oracle.numbers import Array
from runner.oracle.trials import Part, Trial
from runner.results.faults import Fit, Misfit

_Models = tuple[FaultModel, ...]


class Fitting:
    """Starts with every combination of the models that can act on a case, and drops each that misses an element."""

    def __init__(self, part: Part) -> None:
        relevant = [model for model in MODELS if _can_act_on_results(model, part)]
        sizes = range(1, len(relevant) + 1)
        self._standing = [models for size in sizes for models in itertools.combinations(relevant, size)]
        self._nearest: Fit | None = None  # The fewest that predicted most of a result, but were dropped.
        self._once_right: set[_Models] = set()

    def add(self, part: Part, result: Array) -> None:
        """A result that has wrong elements."""
        if not self._standing:
            return
        wrong = wrong_elements(part, result)
        standing: list[_Models] = []
        for models in self._standing:
            if _includes_any(models, standing) or not (left := unpredicted(part, result, wrong, models)).any():
                standing.append(models)
            elif self._nearest is None and (models in self._once_right or left.sum() <= wrong.sum() / 2):
                self._nearest = Fit(faults=_names(models), misfit=_misfit(part, result, wrong, left))
        self._standing = standing
        self._once_right.update(standing)

    @property
    def fits(self) -> tuple[Fit, ...]:
        """The combinations that have no model to spare. If there is none, the one that came nearest, if any did."""
        least: list[_Models] = []
        for models in self._standing:
            if not _includes_any(models, least):
                least.append(models)
        if not least and self._nearest:
            return (self._nearest,)
        return tuple(Fit(faults=_names(models)) for models in least)


def overwriting_fits(trial: Trial, positions: Iterable[int]) -> tuple[Fit, ...]:
    """For the arguments at these positions, which calls have changed."""
    arguments = [(part.pool, tensor) for part, tensor, _ in trial.passed()]
    changed = [arguments[position] for position in positions]
    return tuple(Fit(faults=_names([model])) for model in MODELS if all(model.overwrites(*each) for each in changed))


def is_predicted_by_some_model(part: Part, result: Array) -> bool:
    fitting = Fitting(part)
    fitting.add(part, result)
    return any(fit.misfit is None for fit in fitting.fits)


def _misfit(part: Part, result: Array, wrong: Array, left: Array) -> Misfit:
    first = int(np.argmax(part.as_stored(left)))
    return Misfit(
        count=int(left.sum()),
        wrong=int(wrong.sum()),
        index=tuple(map(int, np.unravel_index(first, result.shape))),
        actual=spell_number(float(result.flat[first])),
    )


def _can_act_on_results(model: FaultModel, part: Part) -> bool:
    hooks = model.redraws, model.loses_products, model.sums_in, model.misfinishes, model.misstores
    acts_on_sums = any(hook(part.pool) for hook in hooks)
    return acts_on_sums or (model.can_act(part.pool) and any(map(model.misreads, part.tensors.inputs)))


def _includes_any(models: _Models, others: Sequence[_Models]) -> bool:
    return any(set(other) <= set(models) for other in others)


def _names(models: Iterable[FaultModel]) -> tuple[str, ...]:
    return tuple(model.fault.value for model in models)
