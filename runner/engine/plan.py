"""Cuts jobs into batches, each with its source of builds and its place to execute."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from generators.config import GemmConfig, kernel_name
from generators.errors import InputError
from generators.suite.case import Pipeline
from runner.compiler.toolchain import BuildSpec
from runner.engine.job import Batch, InEmulator, Job, Placement
from runner.engine.limits import not_emulated
from runner.engine.machine import Machine
from runner.engine.shards import cost
from runner.results.outcome import Skip

if TYPE_CHECKING:
    from runner.engine.bundle import Bundle, Prebuilt

# Compiling costs less per kernel up to about here, and a failure in the batch costs more beyond.
BATCH_SIZE = 16

T = TypeVar("T")


def plan(machine: Machine, jobs: Iterable[Job], *, processes: int) -> list[Batch]:
    """Batches for this machine's compiler, for so many processes to share."""
    by_way: dict[tuple[BuildSpec, Pipeline, str], list[Job]] = {}
    for job in jobs:
        by_way.setdefault((job.spec, job.case.pipeline, job.case.config.dialect), []).append(job)
    batches = []
    for (spec, _, _), members in by_way.items():
        builder = machine.builder(spec)
        placement = machine.placement_for(builder)
        is_executed = not isinstance(placement, Skip)
        chunks = chunk(members, lambda job: job.case.config, processes=processes, is_executed=is_executed)
        batches += [Batch(tuple(each), builder, placement) for each in chunks]
    return batches


def plan_bundle(machine: Machine, bundle: Bundle, jobs: Iterable[Job]) -> list[Batch]:
    """The bundle's own batches, with this machine's devices. Refuses what the machine cannot run."""
    waiting = {(job.target, job.case): job for job in jobs if job.bundle == bundle.path}
    batches = []
    for prebuilt in bundle.batches:
        keys = [(prebuilt.target, case) for case in prebuilt.builds]
        if members := [waiting.pop(key) for key in keys if key in waiting]:
            batches.append(Batch(tuple(members), prebuilt, _bundle_placement(machine, bundle, prebuilt)))
    return batches


def _bundle_placement(machine: Machine, bundle: Bundle, prebuilt: Prebuilt) -> Placement:
    placement, runtime = machine.placement(prebuilt.target, prebuilt.needs), machine.installation.runtime
    if isinstance(placement, InEmulator) and not prebuilt.can_be_emulated:
        placement = not_emulated(placement, "the bundle lacks the code that the emulator needs")
    if machine.settings.compile_only or isinstance(placement, InEmulator):
        return placement
    if runtime and runtime.version not in ("", bundle.iree_version):
        raise InputError(
            f"{bundle.path}: compiled by IREE {bundle.iree_version}, but the runtime is {runtime.version}; "
            "install the iree-base-runtime of that version"
        )
    if isinstance(placement, Skip):
        raise InputError(f"{bundle.path}: cannot run here: {placement.text}. --compile-only shows its compile results")
    return placement


def chunk(
    items: Sequence[T], config_of: Callable[[T], GemmConfig], *, processes: int, is_executed: bool
) -> list[list[T]]:
    """Even chunks, as many as keeps all processes busy to the end. A kernel's cases stay together."""
    by_kernel: dict[str, list[T]] = {}
    for item in items:
        by_kernel.setdefault(kernel_name(config_of(item)), []).append(item)
    heavy: list[list[T]] = []
    light: list[list[T]] = []
    for members in by_kernel.values():
        is_heavy = is_executed and _running_cost(map(config_of, members)) > BATCH_SIZE / 2
        (heavy if is_heavy else light).append(members)
    count = min(len(light), math.ceil(len(light) / BATCH_SIZE / processes) * processes)
    shares = (light[number * len(light) // count : (number + 1) * len(light) // count] for number in range(count))
    return heavy + [[item for members in share for item in members] for share in shares]


def dearest_first(batches: Sequence[Batch]) -> list[Batch]:
    """Long runs start early, so that none is left to finish alone.

    Batches that take several cores go before all, or one core would idle while each waits for another.
    """

    def weight(batch: Batch) -> int:
        if isinstance(batch.placement, Skip):
            return 0
        return int(_running_cost(job.case.config for job in batch.jobs) // BATCH_SIZE)

    return sorted(batches, key=lambda batch: (batch.cores, weight(batch)), reverse=True)


def _running_cost(configs: Iterable[GemmConfig]) -> float:
    """Without the unit that compiling costs."""
    return sum(cost(config) - 1 for config in configs)
