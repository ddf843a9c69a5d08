"""A failing job, and the means to try variations of it."""

from dataclasses import dataclass, replace

from generators.errors import InputError
from runner.compiler.build import Build, Compiled
from runner.compiler.builder import Builder
from runner.device.executor import DeviceError
from runner.engine.checker import Checker
from runner.engine.job import Batch, Checked, InEmulator, Job, Placement
from runner.engine.machine import Machine
from runner.engine.stages import as_kernel, contract_of
from runner.engine.terms import Terms
from runner.engine.work import Work
from runner.oracle.kernel import Kernel
from runner.oracle.trials import Trial
from runner.results.failure import Failure, Hazard, WrongValues
from runner.results.judge import unexcused
from runner.results.outcome import Skip
from runner.results.result import Result
from runner.triage import values


@dataclass(frozen=True, kw_only=True)
class Finding:
    job: Job
    machine: Machine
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
    def builder(self) -> Builder:
        return self.machine.builder(self.job.spec)

    @property
    def placement(self) -> Placement:
        return self.machine.placement_for(self.builder)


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

    def check(self, job: Job) -> Checked:
        """Raises InputError if the compiler refuses the job's flags."""
        builder = self.machine.builder(job.spec)
        (checked,) = self._checker.check(Batch((job,), builder, self.machine.placement_for(builder)))
        return checked

    def find(self, job: Job, like: Failure) -> Finding | None:
        """The job's failure of that kind, be it known or not."""
        checked = self.check(job)
        failure = next((each for each in checked.result.failures if each.is_like(like)), None)
        return self._finding(checked, failure) if failure else None

    def check_until_failure(self, work: Work) -> list[Checked]:
        """The one case that was named, on each target up to the first where it fails."""
        if len(ids := {job.case.id for job in work.jobs}) > 1:
            raise InputError(f"{len(ids)} cases are selected; name one by its ID, or add --only ID")
        if any(job.bundle for job in work.jobs):
            raise InputError("a bundle holds no MLIR; name the case by its ID instead")
        tried = []
        for job in work.jobs:
            tried.append(self.check(job))
            if tried[-1].result.failures:
                break
        return tried

    def first_finding(self, work: Work) -> Finding:
        tried = self.check_until_failure(work)
        if failure := tried[-1].result.failure:
            return self._finding(tried[-1], failure)
        verdicts = ", ".join(f"{each.result.shown_as} on {each.job.target}" for each in tried)
        case_id = work.jobs[0].case.id
        raise InputError(f"{case_id} does not fail: it is {verdicts}. Are --target and --compile-flag right?")

    def failing_trial(self, finding: Finding) -> Trial | None:
        """The operands on which it goes wrong. None for a failure that comes before any are needed."""
        config, contract = finding.job.case.config, contract_of(finding.result, self.machine.settings)
        failure = finding.failure
        if isinstance(failure.symptom, Hazard):  # Any operands have it, but a GPU can show it only by wrong values.
            failure = next((each for each in finding.result.failures if isinstance(each.symptom, WrongValues)), failure)
        return values.failing_trial(config, contract, failure, lambda: self._fresh_kernel(finding))

    def simplest_trial(self, finding: Finding) -> Trial | None:
        trial = self.failing_trial(finding)
        return trial and values.simplify(trial, finding.failure, lambda: self._fresh_kernel(finding))

    def _finding(self, checked: Checked, failure: Failure) -> Finding:
        return Finding(
            job=checked.job, machine=self.machine, build=checked.build, result=checked.result, failure=failure
        )

    def _fresh_kernel(self, finding: Finding) -> Kernel:
        """In a new worker, where no earlier call has left anything in memory."""
        build, placement = finding.build, finding.placement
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
