"""Guesses, before any compile, how much a case would bring that is new.

A choice that only one screened case has stands for those that none has had yet, as in Good and Turing's estimate. A
ridge regression learns what the cases with such choices have in common. As their kind runs dry, it turns to another.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from generators.suite.case import Case
from runner.triage.fuzz.configs import traits

_RIDGE = 20  # A feature gets half of its weight once about so many cases have had it.
_MOST_SAMPLES = 5000


class _Sample(NamedTuple):
    features: frozenset[str]
    choices: frozenset[str]
    cost: float


class Forecast:
    def __init__(self, reached: Iterable[str]) -> None:
        self._reached_before = frozenset(reached)
        self._sightings: Counter[str] = Counter()
        self._samples: list[_Sample] = []
        self._weights: dict[str, float] = {}

    def note(self, case: Case, choices: frozenset[str], cost: float) -> None:
        new = choices - self._reached_before
        self._sightings.update(new)
        self._samples.append(_Sample(_features(case), new, cost))

    def learn(self) -> None:
        """From all that has been noted."""
        samples = self._samples = self._samples[-_MOST_SAMPLES:]
        if not samples:
            return
        names = sorted({name for sample in samples for name in sample.features})
        has = np.array([[name in sample.features for name in names] for sample in samples], dtype=float)
        has -= has.mean(axis=0)
        gains = np.array([self._rare_choices(sample) / sample.cost for sample in samples])
        weights = np.linalg.solve(has.T @ has + _RIDGE * np.eye(len(names)), has.T @ gains)
        self._weights = dict(zip(names, weights.tolist(), strict=True))

    def promise(self, case: Case) -> float:
        """Only for comparing cases."""
        return math.fsum(self._weights.get(name, 0) for name in _features(case))

    def _rare_choices(self, sample: _Sample) -> int:
        return sum(self._sightings[choice] == 1 for choice in sample.choices)


def _features(case: Case) -> frozenset[str]:
    """A pin leaves the compiler few decisions, so there a feature counts apart."""
    config = case.config
    features = set(traits(config))
    for name, size in (("M", config.M), ("N", config.N), ("K", config.K)):
        features.add(f"{name} below {4 ** (size.bit_length() // 2 + 1) // 2}")
        if size.bit_count() == 1:
            features.add(f"{name} is a power of two")
    if case.pipeline.compilation_info:
        return frozenset({"pinned", *(f"pinned, {name}" for name in features)})
    return frozenset({f"pipeline {case.pipeline.name}", *features})
