"""A failing job, and the means to try variations of it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from generators.errors import InputError
from generators.suite.case import Pipeline
from generators.suite.pin_block import PinnedId
from runner.backends.targets import Target
from runner.compiler.build import Build, Compiled
from runner.device.executor import DeviceError
from runner.engine.checker import Checker
from runner.engine.job import Batch, Checked, InEmulator, Job
from runner.engine.machine import Machine
from runner.engine.stages import as_kernel, contract_of
from runner.engine.terms import Terms
from runner.engine.work import Work
from runner.oracle.kernel import Kernel
from runner.results.failure import Failure, Hazard, WrongValues
from runner.results.judge import unexcused
from runner.results.outcome import Skip
from runner.results.result import Result
from runner.triage import values
from runner.triage.witness import Witness


@dataclass(frozen=True, kw_only=True)
class Finding:
    job: Job
    machine: Machine
    batch: Batch  # Of that job alone.
    build: Build | None
    result: Result
    failure: Failure  # The one of the result's that is being pursued.

    @property
    def is_news(self) -> bool:
        return self.failure in unexcused(self.result, self.machine.known_failures)

    @property
    def is_emulated(self) -> bool:
        """Whether it is the emulator that found it."""
        return self.result.emulated and self.failure.stage.needs_device

    @property
    def names_for_host(self) -> Sequence[str]:
        """Empty unless its target is whatever the host is."""
        target, needs = self.job.target, self.batch.source.needs
        return target.backend.names_for_host(target.architecture, needs) if needs else ()


class Finder:
    """Checks one job at a time, in this process, and compiled alone as its reproducer will be."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        terms = Terms(
            replace(machine.settings, no_batch=True),
            machine.known_failures,
            keep_builds=True,
            finds_idle_settings=False,
        )
        self._checker = Checker(terms)

    def close(self) -> None:
        self._checker.close()

    def find(self, job: Job, like: Failure) -> Finding | None:
        """The job's failure of that kind, be it known or not. Raises InputError if the compiler refuses its flags."""
        batch = self._compiled_here(job)
        (checked,) = self._checker.check(batch)
        failure = next((each for each in checked.result.failures if each.is_like(like)), None)
        return self._finding(batch, checked, failure) if failure else None

    def check_until_failure(self, work: Work) -> list[tuple[Batch, Checked]]:
        """The one case that was named, on each target up to the first where it fails."""
        if len(ids := {job.case.id for job in work.jobs}) > 1:
            raise InputError(f"{len(ids)} cases are selected; name one by its ID, or add --only ID")
        tried = []
        for job in work.jobs:
            (batch,) = work.plan([job], processes=1)
            (checked,) = self._checker.check(batch)
            tried.append((batch, checked))
            if checked.result.failures:
                break
        return tried

    def first_finding(self, work: Work) -> Finding:
        """One in a bundle stays there, unless this machine's compiler has the same bug."""
        tried = self.check_until_failure(work)
        batch, last = tried[-1]
        if (failure := last.result.failure) is None:
            verdicts = ", ".join(f"{each.result.shown_as} on {each.job.target}" for _, each in tried)
            case_id = last.job.case.id
            raise InputError(f"{case_id} does not fail: it is {verdicts}. Are --target and --compile-flag right?")
        if last.job.bundle and self.machine.installation.compiler:
            with contextlib.suppress(InputError):  # It may not know the bundle's target or flags.
                if found := self.find(self._unbundled(last.job), failure):
                    return found
        return self._finding(batch, last, failure)

    def on_named_target(self, finding: Finding) -> Finding:
        """`host` means another CPU to whoever reads a report. So this looks for a named one that shows the bug."""
        for name in finding.names_for_host:
            job = replace(finding.job, target=Target.parse(f"{finding.job.target.backend.name}:{name}"))
            if job.bundle:  # Nothing can be tried, but the bundle may say what its compiler took the host for.
                needs = finding.batch.source.needs
                return replace(finding, job=job) if needs and needs.model and name.startswith(needs.model) else finding
            with contextlib.suppress(InputError):
                if (found := self.find(job, finding.failure)) and found.is_news == finding.is_news:
                    return found
        return finding

    def witness(self, finding: Finding, *, simplest: bool) -> Witness | None:
        """A call that goes wrong. None for a failure that comes before any operands are needed."""
        config, contract = finding.job.case.config, contract_of(finding.result, self.machine.settings)
        failure = finding.failure
        if isinstance(failure.symptom, Hazard):  # Any operands have it, but a GPU can show it only by wrong values.
            failure = next((each for each in finding.result.failures if isinstance(each.symptom, WrongValues)), failure)
        found = values.first_witness(config, contract, failure, lambda: self._fresh_kernel(finding))
        if found and simplest:
            return values.simplify(found, finding.failure, lambda: self._fresh_kernel(finding))
        return found

    def _compiled_here(self, job: Job) -> Batch:
        builder = self.machine.builder(job.spec)
        return Batch((job,), builder, self.machine.placement_for(builder))

    def _unbundled(self, job: Job) -> Job:
        """Its pipeline's flags are among its own. A pin keeps its name, which is all that it takes to run it again."""
        case = replace(job.case, origin="", pipeline=Pipeline(compilation_info=job.case.pipeline.compilation_info))
        if pinned := PinnedId.named(case.config, job.case.pipeline.name):
            for each in pinned.cases(self.machine.offer(job.target), job.target.names):
                case = replace(case, pipeline=each.pipeline)
        return replace(job, case=case, bundle=None)

    def _finding(self, batch: Batch, checked: Checked, failure: Failure) -> Finding:
        return Finding(
            job=checked.job,
            machine=self.machine,
            batch=batch,
            build=checked.build,
            result=checked.result,
            failure=failure,
        )

    def _fresh_kernel(self, finding: Finding) -> Kernel:
        """In a new worker, where no earlier call has left anything in memory."""
        build, placement = finding.build, finding.batch.placement
        if not isinstance(build, Compiled) or isinstance(placement, Skip):
            raise TypeError(f"a failure at stage {finding.failure.stage} has no kernel to call")
        if isinstance(placement, InEmulator):
            return self._checker.emulated_kernel(placement, build.module, finding.job)
        self._checker.close()
        executor = self._checker.executor(placement)
        try:
            executor.load(build.module.content)
        except DeviceError as error:
            raise InputError(f"{finding.job.case.id} loaded once but not again: {error}") from None
        return as_kernel(finding.job.case.config, executor)
