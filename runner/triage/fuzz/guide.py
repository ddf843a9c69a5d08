"""Steers the search: which way to draw next, and which of the screened cases are worth a whole compile and a check."""

import math
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from generators.config import GemmConfig, multiply_adds
from runner.engine.job import Checked, Job
from runner.results.codegen import Decisions
from runner.triage.fuzz.configs import traits

_MOST_TRIES = 2  # Of a choice whose cases do not compile to the end. Then it is left alone.
_LONGEST_BACKLOG = 1000
_MEMORY = 0.6  # How much of a way's earlier yield is left after its next batch.
_SHARE_BY_ODDS = 0.2  # Of the batches. They ignore the yields, so that no way is given up.
_COST_OF_A_FAILED_SCREENING = 0.5  # In batches, since its batch is taken apart.
_COST_OF_A_MODULE = 0.6  # The first case pays for the compiler's start, and for linking and loading.
_COST_OF_A_FURTHER_DISPATCH = 0.1
_COST_OF_A_LIKELY_FAILURE = 2.5  # A case that may have a known compile failure may reach nothing.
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
    def of(cls, screened: Checked, *, may_not_compile: bool, is_emulated: bool) -> "Candidate":
        job, config, dispatches = screened.job, screened.job.case.config, screened.result.codegen or ()
        pairings = frozenset((each.path, trait) for each in dispatches for trait in traits(config, job.flags))
        cost = 1 + config.K / _CHECKED_DEPTH
        if is_emulated:
            cost += config.K / _EMULATED_DEPTH + multiply_adds(config) / _EMULATED_MULTIPLY_ADDS
            cost += max((_threads(config, each) for each in dispatches), default=0) / _EMULATED_THREADS
        cost += _COST_OF_A_FURTHER_DISPATCH * max(len(dispatches) - 1, 0)
        cost *= _COST_OF_A_LIKELY_FAILURE if may_not_compile else 1
        return cls(job, screened.choices, pairings, cost, module=(job.flags, config.dialect))


def _threads(config: GemmConfig, dispatch: Decisions) -> float:
    """Roughly how many it would start, if it wrote the whole result. A reduction may take 1,024 for each element."""
    tile = (dispatch.tile_sizes or {}).get("workgroup")
    if not tile or not dispatch.workgroup_size:
        return 0
    workgroups = (config.batch or 1) * config.M * config.N / math.prod(filter(None, tile))
    return workgroups * math.prod(dispatch.workgroup_size)


class Guide:
    def __init__(self, ways: Mapping[str, float], reached: Iterable[str]) -> None:
        self.reached = set(reached)  # By a case that compiled to the end.
        self._odds = ways
        self._yields: dict[str, float] = {}  # New choices in a batch for its cost, lately.
        self.screened = set(self.reached)
        self._tries: Counter[str] = Counter()
        self._pairings: set[tuple[str, str]] = set()
        self._backlog: list[Candidate] = []

    def next_way(self, rng: random.Random) -> str:
        """One that has not been tried is taken to be as good as the best."""
        best = max([1.0, *self._yields.values()])
        weights = [math.sqrt(odds) * self._yields.get(way, best) ** 2 for way, odds in self._odds.items()]
        if rng.random() < _SHARE_BY_ODDS or not any(weights):
            weights = list(self._odds.values())
        return rng.choices(list(self._odds), weights)[0]

    def consider(self, way: str, candidates: list[Candidate], failures: int = 0) -> None:
        """Those of one batch, in which `failures` more cases did not get as far as the decisions."""
        unseen = {choice for candidate in candidates for choice in candidate.choices} - self.screened
        self.screened |= unseen
        latest = len(unseen) / (1 + _COST_OF_A_FAILED_SCREENING * failures)
        self._yields[way] = _MEMORY * self._yields.get(way, latest) + (1 - _MEMORY) * latest
        self._backlog += candidates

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
