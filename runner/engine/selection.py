"""From sources to jobs: by tier or `--only`, by target, without repeats, and by shard.

Nothing that was asked for is left out in silence.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from generators.errors import InputError
from generators.suite.case import Case, Pipeline, target_matches
from runner.backends.targets import Target
from runner.engine.job import Job, JobKey
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.engine.shards import membership, parse_shard
from runner.engine.sources import Source, Warn, read_sources, warn_of_misspelt_targets
from runner.engine.work import Work


def select(machine: Machine, names: Sequence[str]) -> Work:
    selection = Selection(machine)
    for source in read_sources(names, machine.warn):
        selection.add(source)
    return selection.work()


def narrow(cases: Iterable[Case], settings: Settings) -> list[Case]:
    """The cases of the tier, or else those of `--only`."""
    if settings.only:
        return [case for case in cases if any(fnmatchcase(case.id, pattern) for pattern in settings.only)]
    return [case for case in cases if settings.tier == "nightly" or case.tier == "quick"]


def warn_of_unmatched_only(cases: Sequence[Case], settings: Settings, warn: Warn) -> None:
    for pattern in settings.only:
        if not any(fnmatchcase(case.id, pattern) for case in cases):
            warn(f"--only {pattern} matches no case")


class Selection:
    """Takes sources one at a time, as pytest finds them."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._shard = parse_shard(machine.settings.shard)
        self._sources: list[Source] = []
        self._cases: list[Case] = []  # For every target, so that shards do not depend on the targets.
        self._jobs: dict[JobKey, Job] = {}
        self._pipelines: dict[tuple[Target, str], Pipeline] = {}

    def add(self, source: Source) -> list[JobKey]:
        """Returns the source's jobs, of all shards."""
        machine = self._machine
        warn_of_misspelt_targets(source, machine.requested, machine.warn)
        cases = narrow(source.cases, machine.settings)
        jobs = self._bundled_jobs(source) if source.bundle else self._compiled_jobs(source, cases)
        keys = list(dict.fromkeys(map(self._merge, jobs)))
        if source.is_named and not keys and not machine.settings.only:
            machine.warn(f"{source.name} has no case for this tier, these targets and this compiler")
        self._sources.append(source)
        self._cases += cases
        return keys

    def work(self, wanted: Container[JobKey] | None = None) -> Work:
        """`wanted` narrows it further, without moving any job to another shard."""
        machine = self._machine
        self._check_targets()
        warn_of_unmatched_only([job.case for job in self._jobs.values()], machine.settings, machine.warn)
        of_all_shards = [job for key, job in self._jobs.items() if wanted is None or key in wanted]
        is_in_shard = membership(self._cases, self._shard)
        jobs = [job for job in of_all_shards if is_in_shard(job.case)]
        if not jobs and wanted is None:
            raise InputError("no case is selected: check the suites, --tier, --only, --shard and --target")
        return Work(machine=machine, sources=self._sources, jobs=jobs, of_all_shards=of_all_shards, shard=self._shard)

    def _compiled_jobs(self, source: Source, cases: Sequence[Case]) -> Iterator[Job]:
        """The targets are not resolved for nothing, since that needs a compiler."""
        machine = self._machine
        for pins in source.pins:
            pins.check_names([machine.offer(target) for target in machine.targets], machine.warn)
        for target in machine.targets if cases or source.pins else ():
            pinned = [case for pins in source.pins for case in pins.cases(machine.offer(target), target.names)]
            for case in (*cases, *narrow(pinned, machine.settings)):
                if job := machine.job(case, target):
                    self._check_unambiguous(case, target)
                    yield job

    def _check_unambiguous(self, case: Case, target: Target) -> None:
        """Two suites may use one name for two pipelines, as long as no ID then stands for two cases."""
        own = case.pipeline
        other = self._pipelines.setdefault((target, case.id), own)
        if (other.flags, other.compilation_info) != (own.flags, own.compilation_info):
            raise InputError(f"{case.origin}: another suite has a different pipeline named {own.name!r}")

    def _bundled_jobs(self, source: Source) -> Iterator[Job]:
        assert source.bundle
        bundle, machine, settings = source.bundle, self._machine, self._machine.settings
        if settings.compile_flag:
            raise InputError(f"{bundle.path}: a bundle is compiled already; give --compile-flag to `gemmcheck bundle`")
        if settings.tier != Settings.tier:
            machine.warn(f"{bundle.path}: --tier changes nothing, since a bundle has the tier that it was built with")
        if settings.dump_dir:
            machine.warn(f"{bundle.path}: --dump-dir gets nothing, since a bundle has no MLIR")
        for batch in bundle.batches:
            if not machine.requested or any(str(wanted) in batch.target.names for wanted in machine.requested):
                for case in narrow(batch.builds, settings):
                    yield Job(case, batch.target, batch.flags, allow=settings.allow + bundle.allow, bundle=bundle.path)

    def _merge(self, job: Job) -> JobKey:
        """A job that several suites have runs once, and is held to what any of them asks."""
        key = job.key
        if (earlier := self._jobs.setdefault(key, job)) is not job and not job.bundle:
            cases = earlier.case, job.case
            required = dict.fromkeys(earlier.case.required_instructions + job.case.required_instructions)
            stricter = max(cases, key=lambda case: len(case.required_instructions))
            both_compile_only = all(target_matches(case.compile_only, job.target.names) for case in cases)
            case = replace(
                stricter,
                required_instructions=tuple(required),
                compile_only=job.case.compile_only if both_compile_only else (),
            )
            self._jobs[key] = replace(job, case=case)
        return key

    def _check_targets(self) -> None:
        requested = self._machine.requested
        bundles = [source.bundle for source in self._sources if source.bundle]
        bundled = {batch.target for bundle in bundles for batch in bundle.batches}
        lacking = _without_match(requested, bundled)
        has_suites = len(bundles) < len(self._sources)
        if bundles and lacking and (not has_suites or lacking == requested):
            paths = ", ".join(str(bundle.path) for bundle in bundles)
            raise InputError(f"{paths}: has no build for {lacking[0]}, only for {', '.join(sorted(map(str, bundled)))}")
        if bundles and not has_suites:
            self._machine.check_devices_are_for(bundled, "no build of the bundle")
        if self._jobs:
            for target in _without_match(requested, {job.target for job in self._jobs.values()}):
                self._machine.warn(f"no selected case is for {target}")


def _without_match(requested: Iterable[Target], present: Iterable[Target]) -> list[Target]:
    names = {name for target in present for name in target.names}
    return [target for target in requested if str(target) not in names]
