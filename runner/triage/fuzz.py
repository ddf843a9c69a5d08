"""Runs drawn cases until time is up, and keeps one reduced case for each new bug."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from generators.config import GemmConfig
from generators.errors import InputError
from generators.suite.case import Case, Pipeline
from generators.suite.suite_file import built_in_suites, read_pipelines
from runner.backends.targets import Target
from runner.engine.job import Batch, Checked, Job, OnDevices
from runner.engine.machine import Machine
from runner.engine.plan import plan
from runner.engine.pool import Pool
from runner.engine.terms import Terms
from runner.engine.work import describe
from runner.results.failure import Crash, Failure, Hazard, Timeout, WrongValues
from runner.results.result import Result, Status
from runner.results.results_file import write_run
from runner.results.run import Run
from runner.system.interrupts import uninterrupted
from runner.triage.finding import Finder, Finding
from runner.triage.fuzz_configs import batches_of_cases, traits
from runner.triage.reduce import reduce
from runner.triage.reproducer import write_reproducer

FINDINGS = "findings.json"

_REDUCE_SECONDS = 40
_MOST_MULTIPLY_ADDS = 2**23
_MOST_MULTIPLY_ADDS_IN_SOFTWARE = 2**15
_ANY_CONFIG = GemmConfig(1, 1, 1)


@dataclass(kw_only=True)
class Bug:
    """A failure, and the smallest job seen to have it."""

    job: Job
    result: Result
    failure: Failure
    hits: int = 1
    is_reduced: bool = False

    def explains(self, job: Job, failure: Failure) -> bool:
        """A tool's own words name a bug. A bare crash, a hazard or a wrong value does so only with the traits."""
        return failure.is_like(self.failure) and (_names_its_cause(failure) or _traits(self.job) <= _traits(job))


class Fuzzer:
    def __init__(
        self, machine: Machine, target: Target, *, seed: int, folder: Path, say: Callable[[str], None]
    ) -> None:
        self.bugs: list[Bug] = []
        self.tried: Counter[str] = Counter()
        self._machine = machine
        self._target = target
        self._seed = seed
        self._folder = folder
        self._say = say
        self._started = time.monotonic()
        (sample,) = self._plan([Case(_ANY_CONFIG)])
        self.placement = sample.placement
        self._environment = replace(describe(machine, [sample]), complete=False)
        device = self.placement.device if isinstance(self.placement, OnDevices) else None
        self._is_software = bool(device and (device.is_software or device.most_multiply_adds))

    def run(self, seconds: float, most_cases: int | None = None) -> None:
        """Reducing counts towards the time, but what was found before the end is always reduced."""
        deadline = self._started + seconds
        limit = _MOST_MULTIPLY_ADDS_IN_SOFTWARE if self._is_software else _MOST_MULTIPLY_ADDS
        sequence = _cut(batches_of_cases(self._seed, self._pipelines(), limit), most_cases)
        self._save()
        try:
            while time.monotonic() < deadline and (drawn := list(islice(sequence, self._machine.processes))):
                self._check_round(drawn, deadline)
                while bug := next((bug for bug in self.bugs if not bug.is_reduced), None):
                    with contextlib.closing(Finder(self._machine)) as finder:  # No device stays open into a round.
                        self._reduce(finder, bug)
                    self._save()
            self._environment = replace(self._environment, complete=True)
        finally:
            with uninterrupted():
                self._save()
        self._machine.trim_cache()

    def _save(self) -> None:
        """Called with every finding, before it is reduced, so that a kill loses none."""
        seconds = round(time.monotonic() - self._started, 1)
        environment = replace(self._environment, seed=self._seed, tried=dict(self.tried), seconds=seconds)
        write_run(self._folder / FINDINGS, Run([bug.result for bug in self.bugs], environment))

    def _pipelines(self) -> list[Pipeline]:
        pipelines = read_pipelines(built_in_suites()["pipelines"]).values()
        return [each for each in pipelines if each.flags and self._machine.job(Case(_ANY_CONFIG, each), self._target)]

    def _plan(self, cases: list[Case]) -> list[Batch]:
        jobs = [job for case in dict.fromkeys(cases) if (job := self._machine.job(case, self._target))]
        return plan(self._machine, jobs, processes=1, shares_cores=False)

    def _check_round(self, drawn: list[list[Case]], deadline: float) -> None:
        machine = self._machine
        batches = [batch for cases in drawn for batch in self._plan(cases)]
        terms = Terms(machine.settings, machine.known_failures, finds_idle_settings=False)
        with contextlib.closing(Pool(terms, machine.processes)) as pool:
            for checked in pool.check(batches):
                self._note(checked)
                if time.monotonic() > deadline:
                    return

    def _note(self, checked: Checked) -> None:
        job, result, failure = checked.job, checked.result, checked.result.failure
        self.tried[result.shown_as] += 1
        if result.status is Status.UNEXPECTED_PASS:
            self._say(f"{result.id} passes, though known failure {', '.join(result.stale_entries)} covers it")
        if result.status is not Status.FAILED or failure is None:
            return
        if bug := next((bug for bug in self.bugs if bug.explains(job, failure)), None):
            bug.hits += 1
        else:
            self.bugs.append(Bug(job=job, result=result, failure=failure))
            self._save()

    def _reduce(self, finder: Finder, bug: Bug) -> None:
        earlier = [other for other in self.bugs if other.is_reduced]

        def twin() -> Bug | None:
            return next((other for other in earlier if other.explains(bug.job, bug.failure)), None)

        # One that shows only in its batch, or only sometimes, is not found again, and stays as it is.
        finding = None if twin() else finder.find(bug.job, bug.failure)
        if finding:
            finding = reduce(finder, finding, _REDUCE_SECONDS)
            bug.job, bug.result = finding.job, finding.result
        bug.is_reduced = True
        if other := twin():
            other.hits += bug.hits
            self.bugs.remove(bug)
        else:
            self._say(f"NEW {bug.result.id} at stage {bug.failure.stage}: {bug.result.message}\n  {bug.result.rerun}")
            if finding:
                self._write_reproducer(finder, finding, number=len(earlier) + 1)

    def _write_reproducer(self, finder: Finder, finding: Finding, number: int) -> None:
        folder = self._folder / f"{number:02}-{finding.job.case.id}"
        try:
            write_reproducer(folder, finding, finder.simplest_trial(finding))
        except InputError as error:
            self._say(f"  It has no reproducer: {error}")


def _cut(sequence: Iterator[list[Case]], most_cases: int | None) -> Iterator[list[Case]]:
    if most_cases is None:
        yield from sequence
        return
    while most_cases > 0:
        cases = next(sequence)[:most_cases]
        most_cases -= len(cases)
        yield cases


def _traits(job: Job) -> frozenset[str]:
    return traits(job.case.config, job.flags)


def _names_its_cause(failure: Failure) -> bool:
    match failure.symptom:
        case Timeout() | WrongValues() | Hazard():
            return False
        case Crash() as crash:
            return bool(crash.text or crash.site)
        case _:
            return True
