"""All that a command was asked to check, and the record of where it is checked."""

import json
import platform
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.compiler.cache import digest
from runner.engine.job import Batch, Job, OnDevices
from runner.engine.machine import Machine
from runner.engine.plan import dearest_first, plan, plan_bundle
from runner.engine.sources import Source
from runner.results.run import Environment, Shard
from runner.version import VERSION


@dataclass(frozen=True, kw_only=True)
class Work:
    machine: Machine
    sources: list[Source]
    jobs: list[Job]  # Those of this shard.
    of_all_shards: list[Job]
    shard: Shard | None

    @property
    def input_files(self) -> list[Path]:
        return [*self.machine.settings.input_files, *(file for source in self.sources for file in source.files)]

    def batches(self) -> list[Batch]:
        """For this machine's processes to share."""
        processes = self.machine.processes
        return dearest_first(self.plan(self.jobs, processes=processes))

    def plan(self, jobs: Sequence[Job], *, processes: int) -> list[Batch]:
        to_compile = [job for job in jobs if not job.bundle]
        batches = plan(self.machine, to_compile, processes=processes)
        bundles = {source.bundle.path: source.bundle for source in self.sources if source.bundle}
        return batches + [batch for bundle in bundles.values() for batch in plan_bundle(self.machine, bundle, jobs)]

    def environment(self) -> Environment:
        """All shards give the same, but for the shard itself and the number of results due."""
        one_of_each_way = {(job.spec, job.bundle): job for job in self.of_all_shards}
        batches = self.plan(list(one_of_each_way.values()), processes=1)
        return replace(
            describe(self.machine, batches),
            selection=_digest(self.of_all_shards),
            shard=self.shard,
            planned=len(self.jobs),
        )


def describe(machine: Machine, batches: Sequence[Batch]) -> Environment:
    runtime = machine.installation.runtime
    devices: dict[str, str | None] = dict.fromkeys(sorted(str(batch.jobs[0].target) for batch in batches))
    for batch in batches:
        if isinstance(batch.placement, OnDevices):
            devices[str(batch.jobs[0].target)] = batch.placement.device.name
    # Of each target, the batch with the fewest flags.
    plainest = {str(each.jobs[0].target): each for each in sorted(batches, key=lambda each: -len(each.jobs[0].flags))}
    return Environment(
        gemmcheck=VERSION,
        iree_compiler=", ".join(sorted({batch.source.iree_version for batch in batches})),
        iree_runtime=runtime.label if runtime else "none",
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        started=time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        devices=devices,
        repertoires={target: plainest[target].source.repertoire for target in devices},
        compile_flags=machine.settings.compile_flag,
    )


def _digest(jobs: Sequence[Job]) -> str:
    """It leaves out where a case came from, since hosts and front ends spell that differently."""
    facts = [(job.key.id, job.key.target, job.key.edited_mlir, job.flags, sorted(set(job.allow))) for job in jobs]
    return digest(json.dumps(sorted(facts)).encode())[:16]
