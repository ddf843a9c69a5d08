"""The terms on which jobs are checked, and what can be said of a job before it is built."""

from typing import NamedTuple

from runner.compiler.build import BuildSource
from runner.engine.job import Job
from runner.engine.rerun import rerun_command
from runner.engine.settings import Settings
from runner.results.known_failures import KnownFailure
from runner.results.outcome import Outcome


class Terms(NamedTuple):
    settings: Settings
    known_failures: tuple[KnownFailure, ...]
    keep_builds: bool = False  # Whether each result comes with its build.
    finds_idle_settings: bool = True  # It takes a few more compiles for each batch of a named pipeline.
    for_bundle: bool = False  # Then no module can be taken apart later.

    def untried(self, job: Job, source: BuildSource) -> Outcome:
        """The outcome of a job that has reached no stage yet."""
        return Outcome(
            id=job.case.id,
            target=str(job.target),
            flags=job.flags,
            iree=source.iree_version,
            features=source.needs.features if source.needs else (),
            suite=job.case.origin,
            rerun=rerun_command(job, self.settings),
            device_required=self.settings.require_device,
        )
