"""Steers the search: which draws are worth screening, and which of those are worth a whole compile and a check."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from generators.config import GemmConfig, multiply_adds
from generators.suite.case import Case
from runner.engine.job import Checked, Job
from runner.engine.plan import BATCH_SIZE
from runner.results.codegen import Decisions
from runner.triage.fuzz.configs import traits
from runner.triage.fuzz.forecast import Forecast
from runner.triage.fuzz.space import Space

_MOST_TRIES = 2  # Of a choice whose cases do not compile to the end. Then it is left alone.
_LONGEST_BACKLOG = 1000
_SHARE_LEFT_TO_CHANCE = 0.15  # Of the batches. They ignore the forecast, so that no kind of case is given up.
_DRAWS_FOR_A_ROUTE = 12
_DRAWS_FOR_A_CASE = 8
_COST_OF_A_MODULE = 0.6  # The first case pays for the compiler's start, and for linking and loading.
_COST_OF_A_FURTHER_DISPATCH = 0.1
# Each takes about as long to check, or to emulate, as a case takes to compile.
_CHECKED_DEPTH = 2000
_EMULATED_DEPTH = 500
_EMULATED_MULTIPLY_ADDS = 2**20
_EMULATED_THREADS = 2**15


class Candidate(NamedTuple):
    job: Job
    choices: frozenset[str]
    pairings: frozenset[tuple[str, str]]  # Of each path through the compiler with each of the case's traits.
    cost: float  # That of a small case is 1.
    module: Hashable = None  # Cases for which it is equal can be compiled together.

    @classmethod
    def of(cls, screened: Checked, *, risk: float, is_emulated: bool) -> "Candidate":
        """`risk` is the odds that it does not compile, and so reaches nothing."""
        job, config, dispatches = screened.job, screened.job.case.config, screened.result.codegen or ()
        pairings = frozenset(itertools.product((each.path for each in dispatches), traits(config, job.flags)))
        cost = 1 + config.K / _CHECKED_DEPTH
        if is_emulated:
            cost += config.K / _EMULATED_DEPTH + multiply_adds(config) / _EMULATED_MULTIPLY_ADDS
            cost += max((_threads(config, each) for each in dispatches), default=0) / _EMULATED_THREADS
        cost += _COST_OF_A_FURTHER_DISPATCH * max(len(dispatches) - 1, 0)
        return cls(job, screened.choices, pairings, cost / (1 - risk), module=(job.flags, config.dialect))


def _threads(config: GemmConfig, dispatch: Decisions) -> float:
    """Roughly how many it would start, if it wrote the whole result. A reduction may take 1,024 for each element."""
    tile = (dispatch.tile_sizes or {}).get("workgroup") or (dispatch.tile_sizes or {}).get("level 0")
    if not tile or not dispatch.workgroup_size:
        return 0
    workgroups = (config.batch or 1) * config.M * config.N / math.prod(filter(None, tile))
    return workgroups * math.prod(dispatch.workgroup_size)


class Guide:
    def __init__(self, space: Space, reached: Iterable[str]) -> None:
        self.reached = set(reached)  # By a case that compiled to the end.
        self.sighted = set(self.reached)  # Also by one that was only screened.
        self._space = space
        self._forecast = Forecast(self.reached)
        self._tries: Counter[str] = Counter()
        self._pairings: set[tuple[str, str]] = set()
        self._backlog: list[Candidate] = []

    def batch(self, rng: random.Random, parents: Sequence[Case]) -> list[Case]:
        """Each case is the most promising of several draws, and so is their route."""
        space, promise = self._space, self._forecast.promise
        if rng.random() < _SHARE_LEFT_TO_CHANCE:
            return space.batch(rng)
        routes = [space.route(rng) for _ in range(_DRAWS_FOR_A_ROUTE)]
        route = max(routes, key=lambda each: promise(space.case(rng, each, parents)))
        return [
            max((space.case(rng, route, parents) for _ in range(_DRAWS_FOR_A_CASE)), key=promise)
            for _ in range(BATCH_SIZE)
        ]

    def consider(self, candidates: Iterable[Candidate], failed: Iterable[Case] = ()) -> None:
        """`failed` did not get as far as the decisions, or lost their pins."""
        for candidate in candidates:
            self.sighted |= candidate.choices
            self._forecast.note(candidate.job.case, candidate.choices, candidate.cost)
            self._backlog.append(candidate)
        for case in failed:
            self._forecast.note(case, frozenset(), cost=1)
        self._forecast.learn()

    def pick(self, most: int, least: int) -> list[Job]:
        """Those with the most new choices for their cost. If they are fewer than `least`, then by new pairings."""
        covered = self.reached | {choice for choice, tries in self._tries.items() if tries >= _MOST_TRIES}
        modules: set[Hashable] = set()

        def merit(candidate: Candidate) -> tuple[float, float]:
            cost = candidate.cost + (0 if candidate.module in modules else _COST_OF_A_MODULE)
            return len(candidate.choices - covered) / cost, len(candidate.pairings - self._pairings) / cost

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
            modules.add(best.module)
            picked.append(best.job)
        return picked

    def note(self, checked: Checked) -> frozenset[str]:
        """Returns the choices that this case is the first to reach."""
        new = checked.choices - self.reached
        self.reached |= new
        return new
