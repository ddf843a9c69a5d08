"""Checks a batch: builds it, takes each job through the stages, and has the judge decide.

A new failure in a shared module is confirmed before it is reported, by one rule. The job is tried
alone. If it fails there too, that is its result. If it passes, the failure stands all the same, and
says that it needs the batch or did not happen again.

A module that never loads tells nothing about one job until the kernels that may be to blame are out
of it. So the jobs that pass alone are built together again without the others, and the rule applies
to that module.
"""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from generators.config import kernel_name
from runner.compiler.build import Build, Compiled, Module
from runner.device.executor import Executor, open_executor
from runner.engine import limits, stages
from runner.engine.emulation import EmulatedKernel, Emulator
from runner.engine.job import Batch, Checked, InEmulator, Job, OnDevices
from runner.engine.terms import Terms
from runner.engine.unsupported import may_be_unsupported
from runner.results.failure import Confirmation, Failure, Stage
from runner.results.judge import judge, unexcused
from runner.results.outcome import Outcome, Skip
from runner.results.result import Status
from runner.system.installation import Runtime
from runner.system.servers import Channel

_REBUILT = "its batch did not load, so it was compiled again without the kernels that may be to blame"


class Checker:
    """Keeps an executor per real device between batches. `slot` spreads checkers over a host's GPUs."""

    def __init__(
        self, terms: Terms, slot: int = 0, connect: Callable[[Runtime, str, float], Executor] = open_executor
    ) -> None:
        self._terms = terms
        self._slot = slot
        self._connect = connect
        self._executors: dict[tuple[Runtime, str], Executor] = {}
        self._emulators: dict[str, Emulator] = {}

    def check(self, batch: Batch) -> Iterator[Checked]:
        started = time.monotonic()
        too_large = {job: skip for job in batch.jobs if (skip := self._over_budget(job, batch))}
        for job, skip in too_large.items():
            yield self._judged(job, replace(self._terms.untried(job, batch.source), skip=skip), build=None)

        jobs = [job for job in batch.jobs if job not in too_large]
        apart = {job.case for job in jobs if self._is_built_alone(job, batch)}
        builds = batch.source.build([job.case for job in jobs], apart)
        compiled = [case for case, build in builds.items() if isinstance(build, Compiled)]
        idle = batch.source.idle_settings(compiled) if self._terms.finds_idle_settings else ()
        share_of_building = (time.monotonic() - started) / max(len(jobs), 1)

        started = time.monotonic()
        for checked in self._check_builds(batch, {job: builds[job.case] for job in jobs}):
            seconds = round(share_of_building + time.monotonic() - started, 3)
            result = replace(checked.result, seconds=seconds, idle_settings=idle if checked.result.module_hash else ())
            yield replace(checked, result=result, build=checked.build if self._terms.keep_builds else None)
            started = time.monotonic()
        if batch.is_on_software_device:  # Even idle, it would keep the batch's cores busy.
            self.close()

    def executor(self, placement: OnDevices) -> Executor:
        key = placement.runtime, placement.devices[self._slot % len(placement.devices)].uri
        if key not in self._executors:
            self._executors[key] = self._connect(*key, self._terms.settings.timeout)
        return self._executors[key]

    def emulated_kernel(self, placement: InEmulator, module: Module, job: Job) -> EmulatedKernel:
        architecture = placement.architecture
        emulator = self._emulators.setdefault(architecture, Emulator(architecture, self._terms.settings.timeout))
        return EmulatedKernel(emulator, module, job.case.config)

    def close(self) -> None:
        while self._executors:
            self._executors.popitem()[1].close()

    def _over_budget(self, job: Job, batch: Batch) -> Skip | None:
        """What is too large for the emulator is still compiled, so it is never unsupported there."""
        if not isinstance(batch.placement, OnDevices) or limits.skip_on(batch.placement.device, job):
            return None
        return limits.over_budget(job.case.config, self._terms.settings.memory_budget)

    def _is_built_alone(self, job: Job, batch: Batch) -> bool:
        """A kernel that may be known to spoil a module, on whichever device, is kept out of the shared one."""
        if self._terms.settings.no_batch or (self._terms.for_bundle and job.target.backend.compiles_at_load):
            return True
        if may_be_unsupported(job, batch.source.iree_version):
            return True
        untried = self._terms.untried(job, batch.source)
        return any(
            entry.signature.stage in (Stage.COMPILE, Stage.LOAD) and entry.scope.covers_on_some_device(untried)
            for entry in self._terms.known_failures
        )

    def _check_builds(self, batch: Batch, builds: Mapping[Job, Build]) -> Iterator[Checked]:
        """Module by module, so that each is loaded once."""
        by_module: dict[Module, dict[Job, Compiled]] = {}
        for job, build in builds.items():
            if isinstance(build, Failure):
                yield self._try(batch, job, build)
            else:
                by_module.setdefault(build.module, {})[job] = build
        for module, members in by_module.items():
            yield from self._check_module(batch, module, members)

    def _check_module(self, batch: Batch, module: Module, members: Mapping[Job, Compiled]) -> Iterator[Checked]:
        executed = 0
        spoiled: list[Checked] = []  # They load alone, but not in this module.
        for job, build in members.items():
            checked = self._try(batch, job, build)
            if checked.result.was_called:
                executed += 1
            if checked.result.status is Status.FAILED and module.kernel_count > 1:
                checked = self._confirm(batch, checked, build, companions=_other_kernels(members, job))
            elif checked.result.status is Status.UNEXPECTED_PASS and checked.result.device:
                checked = self._try_afresh(batch, job, build)
            if _never_loads_in_batch(checked):
                spoiled.append(checked)
            else:
                yield checked
        # A module that did load for some job has no kernel that keeps it from loading.
        if spoiled and not executed and _holds_other_kernels(module, spoiled):
            yield from self._check_rebuilt(batch, [each.job for each in spoiled])
        else:
            yield from spoiled

    def _confirm(self, batch: Batch, failed: Checked, build: Compiled, companions: tuple[str, ...]) -> Checked:
        job = failed.job
        builds = batch.source.build_exactly([job.case])
        if builds is None:
            return self._marked(failed, Confirmation.IMPOSSIBLE)
        alone = self._try(batch, job, builds[job.case])
        if alone.result.status is Status.FAILED or (_did_not_load(alone) and _did_not_load(failed)):
            return alone
        if self._try(batch, job, build).result.status is Status.FAILED:
            return self._marked(failed, Confirmation.ONLY_IN_BATCH, companions)
        return self._marked(failed, Confirmation.NOT_AGAIN)

    def _try_afresh(self, batch: Batch, job: Job, build: Build) -> Checked:
        """Alone and in a new worker, as its reproducer would run. What ran before may hide a bug of the runtime."""
        self.close()
        return self._try(batch, job, (batch.source.build_exactly([job.case]) or {job.case: build})[job.case])

    def _check_rebuilt(self, batch: Batch, jobs: Sequence[Job]) -> Iterator[Checked]:
        builds = batch.source.build_exactly([job.case for job in jobs])
        assert builds is not None  # They were built alone.
        for checked in self._check_builds(batch, {job: builds[job.case] for job in jobs}):
            warnings = tuple(dict.fromkeys([*checked.result.warnings, _REBUILT]))
            yield replace(checked, result=replace(checked.result, warnings=warnings))

    def _marked(self, failed: Checked, confirmation: Confirmation, companions: tuple[str, ...] = ()) -> Checked:
        """The failure that is reported gets the mark."""
        outcome = failed.result
        reported = unexcused(outcome, self._terms.known_failures)[0]
        marked = replace(reported, confirmation=confirmation, companions=companions)
        failures = tuple(marked if failure is reported else failure for failure in outcome.failures)
        return self._judged(failed.job, replace(outcome, failures=failures), failed.build)

    def _try(self, batch: Batch, job: Job, build: Build) -> Checked:
        return self._judged(job, self._outcome(batch, job, build), build)

    def _outcome(self, batch: Batch, job: Job, build: Build) -> Outcome:
        outcome, placement = self._terms.untried(job, batch.source), batch.placement
        if isinstance(build, Failure):
            return stages.after_failed_compile(outcome, job, build)
        outcome = stages.after_audit(outcome, job, build)
        if isinstance(placement, Skip):
            return replace(outcome, skip=placement)
        if isinstance(placement, InEmulator):
            if skip := limits.skip_in_emulator(placement, job, self._terms.settings.memory_budget):
                return replace(outcome, skip=skip)
            kernel = self.emulated_kernel(placement, build.module, job)
            return stages.after_emulation(outcome, kernel, placement, self._terms.settings)
        if skip := limits.skip_on(placement.device, job, build.evidence):
            return replace(outcome, skip=skip)
        outcome = replace(outcome, device=placement.device.name)
        return stages.after_execution(outcome, job, build.module, self.executor(placement), self._terms.settings)

    def _judged(self, job: Job, outcome: Outcome, build: Build | None) -> Checked:
        choices = build.decided.choices if isinstance(build, Compiled) and build.decided else frozenset()
        return Checked(job, judge(outcome, self._terms.known_failures), build, choices)


def _other_kernels(members: Mapping[Job, Compiled], job: Job) -> tuple[str, ...]:
    names = dict.fromkeys(kernel_name(member.case.config) for member in members)
    return tuple(name for name in names if name != kernel_name(job.case.config))


def _holds_other_kernels(module: Module, than: Sequence[Checked]) -> bool:
    return len({kernel_name(checked.job.case.config) for checked in than}) < module.kernel_count


def _did_not_load(checked: Checked) -> bool:
    return any(failure.stage is Stage.LOAD for failure in checked.result.failures)


def _never_loads_in_batch(checked: Checked) -> bool:
    failure = checked.result.failure
    return failure is not None and (failure.stage, failure.confirmation) == (Stage.LOAD, Confirmation.ONLY_IN_BATCH)


def serve(channel: Channel) -> None:
    """A process of the pool. It gets its terms and slot, and then batches. None follows each batch's results."""
    signal.signal(signal.SIGTERM, _stop)
    terms, slot = channel.receive()
    with contextlib.closing(Checker(terms, slot)) as checker:
        while True:
            for checked in checker.check(channel.receive()):
                channel.send(checked)
            channel.send(None)


def _stop(*_: object) -> None:
    """Unwind, which ends the compiler and the device worker, and let no second signal cut that short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()
