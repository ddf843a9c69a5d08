"""A job is the unit of work, and gives one result. A batch is jobs that one process builds and checks."""

from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from generators.suite.case import Case
from runner.backends.backend import Device
from runner.backends.targets import Target
from runner.compiler.build import Build, BuildSource
from runner.compiler.toolchain import BuildSpec
from runner.results.outcome import Skip
from runner.results.result import Result
from runner.system.installation import Runtime


class JobKey(NamedTuple):
    """Equal for the same work, whichever suite asks for it."""

    id: str
    target: str
    edited_mlir: str
    bundle: str
    namesakes: int


@dataclass(frozen=True)
class Job:
    case: Case
    target: Target
    flags: tuple[str, ...] = ()  # The pipeline's compiler flags, then the user's.
    allow: tuple[str, ...] = ()  # The allowances that the user grants.
    bundle: Path | None = None  # The one that has its build.

    @property
    def spec(self) -> BuildSpec:
        return BuildSpec(self.target, self.flags)

    @property
    def key(self) -> JobKey:
        edited_mlir = self.case.mlir if self.case.edited else ""
        return JobKey(self.case.id, str(self.target), edited_mlir, str(self.bundle or ""), self.case.namesakes)


@dataclass(frozen=True)
class OnDevices:
    """They are of one model, so that a result does not depend on which of them a process got."""

    runtime: Runtime
    devices: tuple[Device, ...]

    @property
    def device(self) -> Device:
        return self.devices[0]


@dataclass(frozen=True)
class InEmulator:
    architecture: str
    no_device: Skip


# Where to execute, or why nowhere.
Placement = OnDevices | InEmulator | Skip


@dataclass(frozen=True)
class Batch:
    """Its jobs share a target and flags."""

    jobs: tuple[Job, ...]
    source: BuildSource
    placement: Placement

    @property
    def is_on_software_device(self) -> bool:
        return isinstance(self.placement, OnDevices) and self.placement.device.is_software

    @property
    def cores(self) -> int:
        """How many it keeps busy. While lavapipe is open, two threads of IREE's runtime poll it without rest."""
        return 2 if self.is_on_software_device else 1

    def only(self, wanted: Container[Job]) -> "Batch":
        return replace(self, jobs=tuple(job for job in self.jobs if job in wanted))


@dataclass(frozen=True)
class Checked:
    job: Job
    result: Result
    build: Build | None = None  # Only if it was asked for.
    choices: frozenset[str] = frozenset()  # Those that the compiler made for it.
