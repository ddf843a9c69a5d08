"""The failures of a run, gathered by cause, and reduced within a budget of time."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from generators.config import multiply_adds
from generators.errors import InputError
from runner.engine.job import Job
from runner.engine.machine import Machine
from runner.results.failure import Crash, Failure, Hazard, Stage, Timeout, WrongValues
from runner.results.result import Result
from runner.triage.finding import Finder, Finding
from runner.triage.fuzz.configs import traits
from runner.triage.reduce import reduce
from runner.triage.reproducer import write_reproducer

_MOST_SECONDS = 40  # To reduce one.
_LEAST_SECONDS = 8


@dataclass(kw_only=True)
class Bug:
    """A failure, and the simplest case seen to have it."""

    result: Result
    failure: Failure
    job: Job
    hits: int = 1
    is_reduced: bool = False
    is_old: bool = False  # An earlier run found it.

    def explains(self, result: Result, failure: Failure) -> bool:
        """A tool's words or a fault model name a bug. Any other failure does so only with the case's traits."""
        if failure.explanations:
            return failure.explanations == self.failure.explanations
        return failure.is_like(self.failure) and (_names_its_cause(failure) or _traits(self.result) <= _traits(result))


class Bugs:
    def __init__(self) -> None:
        self.all: list[Bug] = []

    @property
    def reduced(self) -> list[Bug]:
        return [bug for bug in self.all if bug.is_reduced]

    def cause_of(self, result: Result) -> Bug | None:
        return next((bug for bug in self.all if result.failure and bug.explains(result, result.failure)), None)

    def add(self, job: Job, result: Result) -> Bug | None:
        """Of a whole check. None if its cause has been seen."""
        if not result.failure:
            return None
        if bug := self.cause_of(result):
            bug.hits += 1
            if not bug.is_reduced and _complexity(result) < _complexity(bug.result):
                bug.job, bug.result, bug.failure = job, result, result.failure
            return None
        self.all.append(Bug(result=result, failure=result.failure, job=job))
        return self.all[-1]

    def reduce_all(self, machine: Machine, seconds: float, folder: Path, done: Callable[[Bug, str], None]) -> None:
        """Until the time is up. `done` hears of each cause, and of why it has no reproducer, if it has none."""
        deadline = time.monotonic() + seconds
        waiting = _most_wanted_first([bug for bug in self.all if not bug.is_reduced])
        shrunk = self.reduced  # Those that run out of time join them too.
        number = 0
        with contextlib.closing(Finder(machine)) as finder:
            for position, bug in enumerate(waiting):
                left = deadline - time.monotonic()
                if self._merge_into_twin(bug, shrunk) or left <= 0:
                    continue
                share = min(max(left / (len(waiting) - position), _LEAST_SECONDS), _MOST_SECONDS, left)
                # One that shows only in its batch, or only sometimes, is not found again.
                finding = finder.find(bug.job, bug.failure)
                if finding is None:
                    done(bug, "it did not fail so again, alone")
                    continue
                finding, is_finished = reduce(finder, finding, share)
                bug.job, bug.result, bug.failure = finding.job, finding.result, finding.failure
                if not self._merge_into_twin(bug, shrunk):
                    shrunk.append(bug)
                    bug.is_reduced = is_finished
                    number += 1
                    done(bug, _write_reproducer(finder, finding, folder / f"{number:02}-{bug.result.id}"[:200]))

    def _merge_into_twin(self, bug: Bug, others: list[Bug]) -> bool:
        twin = next((other for other in others if other.explains(bug.result, bug.failure)), None)
        if twin:
            twin.hits += bug.hits
            self.all = [each for each in self.all if each is not bug]
        return twin is not None


def _most_wanted_first(bugs: list[Bug]) -> list[Bug]:
    """One of each kind before a second of any, wrong values before all else, and the simplest first."""
    simplest_first = sorted(bugs, key=lambda bug: _complexity(bug.result))
    turns: Counter[str] = Counter()
    ranked = []
    for bug in simplest_first:
        ranked.append(((turns[bug.failure.kind], -list(Stage).index(bug.failure.stage)), bug))
        turns[bug.failure.kind] += 1
    return [bug for _, bug in sorted(ranked, key=lambda pair: pair[0])]


def _write_reproducer(finder: Finder, finding: Finding, folder: Path) -> str:
    """Returns why not, if it cannot."""
    try:
        named = finder.on_named_target(finding)
        write_reproducer(folder, named, finder.witness(named, simplest=True))
    except InputError as error:
        return str(error)
    return ""


def _complexity(result: Result) -> tuple[int, int]:
    return len(_traits(result)), multiply_adds(result.config)


def _traits(result: Result) -> frozenset[str]:
    """A pin is known by the path that it forces."""
    is_pinned = bool(result.pipeline) and not result.flags
    paths = {dispatch.path for dispatch in result.codegen or ()} if is_pinned else set()
    return traits(result.config, result.flags) | paths


def _names_its_cause(failure: Failure) -> bool:
    match failure.symptom:
        case Timeout() | WrongValues() | Hazard():
            return False
        case Crash() as crash:
            return bool(crash.text or crash.site)
        case _:
            return True
