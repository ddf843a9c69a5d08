"""A verified kernel and its times. They are taken in rounds, so that its spread includes the machine's drift."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from generators.config import multiply_adds
from generators.signature import signature
from runner.compiler.build import Compiled, Module
from runner.device.executor import DeviceError
from runner.engine.job import Batch, Checked, Job, OnDevices
from runner.engine.terms import Terms
from runner.oracle.trials import realistic_arguments
from runner.results.failure import Failure, Stage
from runner.results.judge import judge
from runner.results.result import Result, Status
from runner.results.timing import Timing
from runner.timing.kernels import Sampling, time_blas, time_kernel

REPETITIONS = 3  # In each round.


@dataclass(kw_only=True)
class TimedJob:
    job: Job
    module: Module
    placement: OnDevices
    terms: Terms
    result: Result
    _samples: list[float] = field(default_factory=list)
    _blas_medians: list[float] = field(default_factory=list)

    @property
    def is_verified(self) -> bool:
        return self.result.status is Status.VERIFIED

    def measure(self, seconds: float) -> None:
        """One round. A failure of the benchmark tool goes to the judge like any other."""
        config = self.job.case.config
        arguments = realistic_arguments(config)
        sampling = Sampling(repetitions=REPETITIONS, seconds=seconds, timeout=self.terms.settings.timeout)
        try:
            self._samples += time_kernel(config, self.module, self.placement, arguments, sampling)
        except DeviceError as error:
            outcome = replace(self.result, failures=(Failure(Stage.RUN, error.symptom),), timing=None)
            self.result = judge(outcome, self.terms.known_failures)
            return
        if self.job.target.backend.gpus is None and (blas := time_blas(config, arguments, sampling)):
            self._blas_medians.append(blas)
        timing = Timing(
            samples_us=tuple(self._samples),
            flops=2 * multiply_adds(config),
            bytes=signature(config).nbytes,
            blas_us=statistics.median(self._blas_medians) if self._blas_medians else None,
        )
        self.result = replace(self.result, timing=timing)


def jobs_to_time(batches: Sequence[Batch], checked: Sequence[Checked], terms: Terms) -> list[TimedJob]:
    """Those that were verified, and have work to do. A time under qemu would say nothing of any CPU."""
    placements = {job: batch.placement for batch in batches for job in batch.jobs}
    return [
        TimedJob(job=each.job, module=each.build.module, placement=placement, terms=terms, result=each.result)
        for each in checked
        if each.result.status is Status.VERIFIED
        and multiply_adds(each.job.case.config)
        and isinstance(each.build, Compiled)
        and isinstance(placement := placements[each.job], OnDevices)
        and not placement.runtime.launcher
    ]
