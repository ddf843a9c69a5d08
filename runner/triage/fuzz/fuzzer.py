"""The search, in rounds: draw some batches, screen them, and check the cases that reach something new.

Reducing comes after it, with a time of its own. So however much is found, the search gets all of its time.
"""

import contextlib
import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from generators.config import GemmConfig
from generators.errors import InputError
from generators.suite.case import Case
from generators.suite.pin_block import Offer
from generators.suite.pins import RELEASES
from generators.suite.suite_file import built_in_suites, read_suite
from generators.suite.versions import in_range
from runner.backends.targets import Target
from runner.compiler.toolchain import BuildSpec
from runner.engine.job import Batch, Checked, InEmulator, Job, OnDevices
from runner.engine.machine import Machine
from runner.engine.plan import chunk
from runner.engine.pool import Pool
from runner.engine.terms import Terms
from runner.engine.unsupported import may_be_unsupported
from runner.engine.work import describe
from runner.results.outcome import Outcome, Skip, SkipReason
from runner.results.result import Result, Status
from runner.results.results_file import write_run
from runner.results.run import Run
from runner.system.interrupts import uninterrupted
from runner.triage.fuzz.bugs import Bug, Bugs
from runner.triage.fuzz.corpus import Corpus, Entry
from runner.triage.fuzz.dead_ends import DeadEnds
from runner.triage.fuzz.guide import Candidate, Guide
from runner.triage.fuzz.space import Space

FINDINGS = "findings.json"
TIMEOUT = 60  # The default. Its cases are small, and a hang holds up the whole search.

_MOST_MULTIPLY_ADDS = 2**23
_MOST_MULTIPLY_ADDS_IN_SOFTWARE = 2**15
_ANY_CONFIG = GemmConfig(1, 1, 1)

_BATCHES_IN_A_ROUND = 12  # Or two for each process. The first rounds have fewer, so that a short run checks something.
_MOST_PICKS_OF_A_BATCH = 2
_SHARE_FOR_THE_BACKLOG = 0.3  # Of the time, at its end. What has been screened and not checked by then is lost.
_RISK_OF_A_LACKING_TYPE = 0.6
_ONLY_SCREENED = Skip(SkipReason.COMPILE_ONLY, "it was only screened")


class Fuzzer:
    """Without `is_guided`, it checks all that it draws, and mutates nothing. The benchmark compares the two."""

    def __init__(
        self,
        machine: Machine,
        target: Target,
        *,
        seed: int,
        folder: Path,
        corpus: Corpus,
        say: Callable[[str], None],
        is_guided: bool = True,
    ) -> None:
        self.tried: Counter[str] = Counter()
        self.screened = 0
        self.new_choices = 0
        self.corpus = corpus
        self.bugs = Bugs()
        self._machine = machine
        self._target = target
        self._rng = random.Random(seed)
        self._folder = folder
        self._say = say
        self._is_guided = is_guided
        self._terms = Terms(machine.settings, machine.known_failures, finds_idle_settings=False)
        self._early_dead_ends = DeadEnds(machine.known_failures)  # Before the decisions.
        self._late_dead_ends = DeadEnds(machine.known_failures)
        self._started = time.monotonic()
        self._deadline = self._backlog_goes_first_at = math.inf
        self._earlier_findings_are_tried = False
        (sample,) = self._batches(self._jobs([Case(_ANY_CONFIG)]))
        self.placement = sample.placement
        self._environment = replace(describe(machine, [sample]), seed=seed, complete=False)
        self._space = self._space_of_target()
        self._guide = Guide(self._space, corpus.choices(only_compiled=isinstance(self.placement, Skip)))
        self._parents = [self._space.case_named(entry.id) for entry in corpus.entries if entry.is_parent]

    def run(self, *, seconds: float, most_cases: float, reduce_seconds: float) -> None:
        self._save()
        try:
            self._search(seconds, most_cases)
            self.bugs.reduce_all(self._machine, reduce_seconds, self._folder, self._tell)
            self._environment = replace(self._environment, complete=True)
        finally:
            with uninterrupted():
                self._save()
        self._machine.trim_cache()

    @property
    def sighted_choices(self) -> int:
        return len(self._guide.sighted)

    def _is_past(self, moment: float) -> bool:
        """Never before one case has been checked."""
        return bool(self.tried) and time.monotonic() > moment

    def _search(self, seconds: float, most_cases: float) -> None:
        machine = self._machine
        most_batches = max(_BATCHES_IN_A_ROUND, 2 * machine.processes)
        with contextlib.closing(Pool(self._terms, machine.processes)) as pool:
            self._try_earlier_findings(pool)
            self._deadline, count = time.monotonic() + seconds, 1
            self._backlog_goes_first_at = time.monotonic() + (1 - _SHARE_FOR_THE_BACKLOG) * seconds
            while self.tried.total() < most_cases and not self._is_past(self._deadline):
                jobs = self._guided_jobs(pool, count) if self._is_guided else self._unguided_jobs(count)
                if not jobs and not self.tried and count == most_batches:
                    raise InputError(
                        f"a known failure says that the compiler times out on all cases for {self._target}"
                    )
                self._check(pool, jobs[: int(min(len(jobs), most_cases - self.tried.total()))])
                self._save()
                count = min(2 * count, most_batches)

    def _try_earlier_findings(self, pool: Pool) -> None:
        """One that has been mended, or has become known, must not stand for a new bug that looks like it."""
        findings = [*self.corpus.reduced, *self.corpus.unreduced]
        earlier = {self._job_of(result): result for result in findings}
        for checked in pool.check([batch for job in earlier for batch in self._batches_if_accepted(job)]):
            before, result = earlier[checked.job], checked.result
            if result.status is Status.FAILED and (bug := self.bugs.add(checked.job, result)):
                bug.is_old = before.failure is not None and bug.failure.is_like(before.failure)
                bug.is_reduced = bug.is_old and before in self.corpus.reduced
        self._earlier_findings_are_tried = True

    def _job_of(self, result: Result) -> Job:
        return Job(self._space.case_named(result.id), self._target, result.flags, self._machine.settings.allow)

    def _batches_if_accepted(self, job: Job) -> list[Batch]:
        try:
            return self._batches([job])
        except InputError:  # This compiler has dropped one of its flags.
            return []

    def _unguided_jobs(self, count: int) -> list[Job]:
        return self._jobs_that_end(case for _ in range(count) for case in self._space.batch(self._rng))

    def _guided_jobs(self, pool: Pool, count: int) -> list[Job]:
        most = _MOST_PICKS_OF_A_BATCH * count
        if self._is_past(self._backlog_goes_first_at) and (waiting := self._guide.pick(most=most, least=0)):
            return waiting
        drawn = [self._jobs_that_end(self._guide.batch(self._rng, self._parents)) for _ in range(count)]
        screened = self._screen(pool, drawn)
        self._guide.consider(
            [self._candidate(each) for each in screened if _is_worth_checking(each)],
            failed=[each.job.case for each in screened if not _is_worth_checking(each)],
        )
        picked = self._guide.pick(most=most, least=count)
        return [*picked, *self._newly_failing(screened)] or list(itertools.chain(*drawn))[:1]

    def _screen(self, pool: Pool, drawn: list[list[Job]]) -> list[Checked]:
        batches = [
            batch for jobs in drawn for batch in self._batches(filter(self._may_get_through, jobs), screening=True)
        ]
        until = self._deadline if self._is_past(self._backlog_goes_first_at) else self._backlog_goes_first_at
        done = {each.job: each for each in self._in_time(pool.check(batches), until)}
        # Results come in any order, and the search must not depend on which.
        screened = [done[job] for job in dict.fromkeys(itertools.chain(*drawn)) if job in done]
        self.screened += len(screened)
        for each in screened:
            self._early_dead_ends.note(each.result)
        return screened

    def _may_get_through(self, job: Job) -> bool:
        """A case that fails spoils its batch, which then takes several compiles."""
        return self._rng.random() >= self._early_dead_ends.risk(self._untried(job))

    def _untried(self, job: Job) -> Outcome:
        return self._terms.untried(job, self._machine.builder(job.spec))

    def _candidate(self, screened: Checked) -> Candidate:
        risk = self._late_dead_ends.risk(screened.result)
        if may_be_unsupported(screened.job, screened.result.iree):
            risk = max(risk, _RISK_OF_A_LACKING_TYPE)
        return Candidate.of(screened, risk=risk, is_emulated=isinstance(self.placement, InEmulator))

    def _newly_failing(self, screened: Iterable[Checked]) -> list[Job]:
        """Of the cases that fail before the compiler has decided, one for each cause that is news."""
        by_kind: dict[str, Job] = {}
        for each in screened:
            if each.result.status is Status.FAILED and not self.bugs.cause_of(each.result):
                by_kind.setdefault(each.result.kind, each.job)
        return list(by_kind.values())

    def _check(self, pool: Pool, jobs: list[Job]) -> None:
        done = {}
        for checked in self._in_time(pool.check(self._batches(jobs)), self._deadline):
            result, done[checked.job] = checked.result, checked
            self.tried[result.shown_as] += 1
            if result.status is Status.UNEXPECTED_PASS:
                self._say(f"{result.id} passes, though known failure {', '.join(result.stale_entries)} covers it")
            elif result.status is Status.FAILED and self.bugs.add(checked.job, result):
                self._say(f"Found {result.id} at stage {result.stage}: {result.kind}")
                self._save()  # Before it is reduced, so that a kill loses no finding.
        for checked in (done[job] for job in jobs if job in done):
            self._late_dead_ends.note(checked.result)
            if new := self._guide.note(checked):
                is_parent = not checked.result.failures
                self.new_choices += len(new)
                entry = Entry(checked.result.id, tuple(sorted(new)), is_parent, isinstance(self.placement, Skip))
                self.corpus.entries.append(entry)
                self._parents += [checked.job.case] if is_parent else []

    def _in_time(self, results: Generator[Checked, None, None], until: float) -> Iterator[Checked]:
        with contextlib.closing(results):
            while not self._is_past(until) and (checked := next(results, None)):
                yield checked

    def _jobs(self, cases: Iterable[Case]) -> list[Job]:
        return [job for case in dict.fromkeys(cases) if (job := self._machine.job(case, self._target))]

    def _jobs_that_end(self, cases: Iterable[Case]) -> list[Job]:
        return [job for job in self._jobs(cases) if not self._late_dead_ends.is_endless(self._untried(job))]

    def _batches(self, jobs: Iterable[Job], *, screening: bool = False) -> list[Batch]:
        """Unlike in a run, cases with different pins share a batch."""
        by_way: dict[tuple[BuildSpec, str], list[Job]] = {}
        for job in dict.fromkeys(jobs):
            by_way.setdefault((job.spec, job.case.config.dialect), []).append(job)
        batches = []
        for (spec, _), members in by_way.items():
            builder = self._machine.builder(spec)
            placement = _ONLY_SCREENED if screening else self._machine.placement_for(builder)
            source = builder.changed(stops_at_decisions=screening)
            chunks = chunk(members, lambda job: job.case.config, processes=1, is_executed=False)
            batches += [Batch(tuple(each), source, placement) for each in chunks]
        return sorted(batches, key=lambda batch: len(batch.jobs), reverse=True)

    def _space_of_target(self) -> Space:
        machine = self._machine
        device = self.placement.device if isinstance(self.placement, OnDevices) else None
        is_software = bool(device and (device.is_software or device.most_multiply_adds))
        cases = [job.case for job in self._jobs(read_suite(built_in_suites()["pipelines"]).cases)]
        return Space(
            most_multiply_adds=_MOST_MULTIPLY_ADDS_IN_SOFTWARE if is_software else _MOST_MULTIPLY_ADDS,
            pipelines=list(dict.fromkeys(case.pipeline for case in cases if case.pipeline.flags)),
            offer=machine.offer(self._target) if in_range(machine.compiler.version, RELEASES) else Offer(),
            pinned_by_suites=[case for case in cases if case.pipeline.compilation_info],
        )

    def _tell(self, bug: Bug, why_no_reproducer: str) -> None:
        self._save()
        mark, result = "REDUCED" if bug.is_old else "NEW", bug.result
        self._say(f"{mark} {result.id} at stage {bug.failure.stage}: {bug.failure.message}\n  {result.rerun}")
        if why_no_reproducer:
            self._say(f"  It has no reproducer: {why_no_reproducer}")

    def _save(self) -> None:
        environment = replace(
            self._environment,
            seconds=round(time.monotonic() - self._started, 1),
            tried=dict(self.tried),
            screened=self.screened,
            new_decisions=self.new_choices,
        )
        write_run(self._folder / FINDINGS, Run([bug.result for bug in self.bugs.all], environment))
        if self._earlier_findings_are_tried:
            self.corpus.reduced = [bug.result for bug in self.bugs.reduced]
            self.corpus.unreduced = [bug.result for bug in self.bugs.all if not bug.is_reduced]
        self.corpus.save()


def _is_worth_checking(screened: Checked) -> bool:
    """The compiler may rewrite an op, as for a K of 1, and drop its pin. That is no bug, yet fails the audit."""
    pin, dispatches = screened.job.case.pipeline.pin, screened.result.codegen or ()
    has_lost_its_pin = pin and all(each.intrinsic != pin.intrinsic.name for each in dispatches)
    return bool(screened.result.module_hash) and not has_lost_its_pin
