"""Steers the search: which way to draw next, and which of the screened cases are worth a whole compile and a check."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from generators.config import multiply_adds
from runner.engine.job import Checked, Job
from runner.triage.fuzz.configs import traits

_MOST_TRIES = 2  # Of a choice whose cases do not compile to the end. Then it is left alone.
_LONGEST_BACKLOG = 1000
_MEMORY = 0.6  # How much of a way's earlier yield is left after its next batch.
_LEAST_YIELD = 0.1  # Of the best way's. So none is given up.
_COST_OF_A_LIKELY_FAILURE = 2.5  # A case that may have a known compile failure may reach nothing.
# Each takes about as long to emulate as a case takes to compile.
_EMULATED_MULTIPLY_ADDS = 2**20
_EMULATED_DEPTH = 500


class Candidate(NamedTuple):
    job: Job
    choices: frozenset[str]
    pairings: frozenset[tuple[str, str]]  # Of each path through the compiler with each of the case's traits.
    cost: float  # That of a small case is 1.

    @classmethod
    def of(cls, screened: Checked, *, may_not_compile: bool, is_emulated: bool) -> "Candidate":
        job, paths = screened.job, {dispatch.path for dispatch in screened.result.codegen or ()}
        pairings = frozenset((path, trait) for path in paths for trait in traits(job.case.config, job.flags))
        config, cost = job.case.config, 1.0
        if is_emulated:
            cost += multiply_adds(config) / _EMULATED_MULTIPLY_ADDS + config.K / _EMULATED_DEPTH
        return cls(job, screened.choices, pairings, cost * (_COST_OF_A_LIKELY_FAILURE if may_not_compile else 1))


class Guide:
    def __init__(self, ways: Mapping[str, float], reached: Iterable[str]) -> None:
        self.reached = set(reached)  # By a case that compiled to the end.
        self._odds = ways
        self._yields: dict[str, float] = {}  # New choices in a batch, lately.
        self._screened = set(self.reached)
        self._tries: Counter[str] = Counter()
        self._pairings: set[tuple[str, str]] = set()
        self._backlog: list[Candidate] = []

    def next_way(self, rng: random.Random) -> str:
        """One that has not been tried is taken to be as good as the best."""
        best = max([1.0, *self._yields.values()])
        weights = [odds * max(self._yields.get(way, best), _LEAST_YIELD * best) for way, odds in self._odds.items()]
        return rng.choices(list(self._odds), weights)[0]

    def consider(self, way: str, candidates: list[Candidate]) -> None:
        """Those of one batch."""
        unseen = {choice for candidate in candidates for choice in candidate.choices} - self._screened
        self._screened |= unseen
        self._yields[way] = _MEMORY * self._yields.get(way, len(unseen)) + (1 - _MEMORY) * len(unseen)
        self._backlog += candidates

    def pick(self, most: int, least: int) -> list[Job]:
        """Those with the most new choices for their cost. If they are fewer than `least`, then by new pairings."""
        covered = self.reached | {choice for choice, tries in self._tries.items() if tries >= _MOST_TRIES}

        def merit(candidate: Candidate) -> tuple[float, float]:
            new, pairings = len(candidate.choices - covered), len(candidate.pairings - self._pairings)
            return new / candidate.cost, pairings / candidate.cost

        picked: list[Job] = []
        self._backlog = sorted(self._backlog, key=merit, reverse=True)[:_LONGEST_BACKLOG]
        while self._backlog and len(picked) < most:
            best = max(self._backlog, key=merit)
            if best.choices <= covered and len(picked) >= least:
                break
            self._backlog = [each for each in self._backlog if each.job != best.job]
            self._tries.update(best.choices - covered)
            self._pairings |= best.pairings
            covered |= best.choices
            picked.append(best.job)
        return picked

    def note(self, checked: Checked) -> frozenset[str]:
        """Returns the choices that this case is the first to reach."""
        new = checked.choices - self.reached
        self.reached |= new
        return new
