"""The failures of a run, gathered by cause, and reduced within a budget of time."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterable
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
    """A failure, and the first case seen to have it, or that case reduced."""

    result: Result
    failure: Failure
    job: Job | None  # None for one that an earlier run found and reduced.
    hits: int = 1
    is_reduced: bool = False

    def explains(self, result: Result, failure: Failure) -> bool:
        """A tool's own words name a bug. A bare crash, a hazard or a wrong value does so only with the traits."""
        return failure.is_like(self.failure) and (_names_its_cause(failure) or _traits(self.result) <= _traits(result))


class Bugs:
    def __init__(self, earlier: Iterable[Result]) -> None:
        self._all = [
            Bug(result=each, failure=each.failure, job=None, hits=0, is_reduced=True)
            for each in earlier
            if each.failure
        ]

    @property
    def seen(self) -> list[Bug]:
        """In this run."""
        return [bug for bug in self._all if bug.hits]

    @property
    def reduced(self) -> list[Bug]:
        return [bug for bug in self._all if bug.is_reduced]

    def count_if_seen(self, result: Result) -> bool:
        """Of a result that failed."""
        bug = next((bug for bug in self._all if result.failure and bug.explains(result, result.failure)), None)
        if bug:
            bug.hits += 1
        return bug is not None

    def add(self, job: Job, result: Result) -> None:
        if result.failure and not self.count_if_seen(result):
            self._all.append(Bug(result=result, failure=result.failure, job=job))

    def reduce_all(self, machine: Machine, seconds: float, folder: Path, done: Callable[[Bug, str], None]) -> None:
        """Until the time is up. `done` hears of each cause, and of why it has no reproducer, if it has none."""
        deadline = time.monotonic() + seconds
        waiting = _most_wanted_first([bug for bug in self._all if not bug.is_reduced])
        with contextlib.closing(Finder(machine)) as finder:
            for position, bug in enumerate(waiting):
                left = deadline - time.monotonic()
                if self._merge_into_twin(bug) or left <= 0:
                    continue
                share = min(max(left / (len(waiting) - position), _LEAST_SECONDS), _MOST_SECONDS, left)
                # One that shows only in its batch, or only sometimes, is not found again.
                finding = finder.find(bug.job, bug.failure) if bug.job else None
                if finding is None:
                    done(bug, "it did not fail so again, alone")
                    continue
                finding = reduce(finder, finding, share)
                bug.job, bug.result, bug.failure = finding.job, finding.result, finding.failure
                if not self._merge_into_twin(bug):
                    bug.is_reduced = True
                    number = sum(each.job is not None for each in self.reduced)
                    done(bug, _write_reproducer(finder, finding, folder / f"{number:02}-{bug.result.id}"[:200]))

    def _merge_into_twin(self, bug: Bug) -> bool:
        twin = next((other for other in self.reduced if other.explains(bug.result, bug.failure)), None)
        if twin:
            twin.hits += bug.hits
            self._all = [each for each in self._all if each is not bug]
        return twin is not None


def _most_wanted_first(bugs: list[Bug]) -> list[Bug]:
    """One of each kind before a second of any, wrong values before all else, and the simplest first."""
    simplest_first = sorted(bugs, key=lambda bug: (len(_traits(bug.result)), multiply_adds(bug.result.config)))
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
