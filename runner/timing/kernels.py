"""Times one kernel with IREE's own benchmark tool, and numpy's BLAS on the same operands."""

import json
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from generators.config import GemmConfig, kernel_name, operations_of, spell_types
from generators.signature import signature
from runner.compiler.build import Module
from runner.device.executor import DeviceError
from runner.device.tensors import Array, write_inputs
from runner.engine.job import OnDevices
from runner.results.failure import Crash, Timeout
from runner.system import scratch
from runner.system.processes import run_command, signal_name

_TOOL = "iree-benchmark-module"
_PLAIN_FIELDS = {"batch", "shared_lhs", "shared_rhs", "dynamic", "assumed_multiple", "vector", "dialect"}
_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}


@dataclass(frozen=True, kw_only=True)
class Sampling:
    repetitions: int  # After one more, to warm up.
    seconds: float  # The least for each.
    timeout: float  # The most for each.


def time_kernel(
    config: GemmConfig, module: Module, placement: OnDevices, arguments: Sequence[Array], sampling: Sampling
) -> list[float]:
    """Microseconds per call, once for each repetition."""
    timeout = sampling.timeout * (sampling.repetitions + 1)
    with scratch.folder() as folder:
        (folder / "module.vmfb").write_bytes(module.content)
        command = [
            str(placement.runtime.tools / _TOOL),
            f"--device={placement.device.uri}",
            "--module=module.vmfb",
            f"--function={kernel_name(config)}",
            *write_inputs(folder, signature(config).arguments, arguments),
            f"--benchmark_repetitions={sampling.repetitions}",
            f"--benchmark_min_time={sampling.seconds}s",
            f"--benchmark_min_warmup_time={sampling.seconds}",
            "--benchmark_out=times.json",
            "--benchmark_out_format=json",
        ]
        finished = run_command(command, timeout=timeout, cwd=folder)
        scratch.check_resources(_TOOL, finished, folder)
        if finished.status is None:
            raise DeviceError(Timeout(process=_TOOL, seconds=timeout))
        if finished.status:
            said = " ".join(finished.output.split())[-300:]
            crash = Crash(process=_TOOL, signal=signal_name(finished.status), exit_status=finished.status, text=said)
            raise DeviceError(crash)
        runs = json.loads((folder / "times.json").read_bytes())["benchmarks"]
    return [run["real_time"] * _MICROSECONDS[run["time_unit"]] for run in runs if run["run_type"] == "iteration"]


def time_blas(config: GemmConfig, arguments: Sequence[Array], sampling: Sampling) -> float | None:
    """The median in microseconds, or None unless the case is a plain product in a type that BLAS has."""
    is_plain = {operation.field for operation in operations_of(config)} <= _PLAIN_FIELDS
    if not is_plain or spell_types(config) not in ("f32/f32/f32", "f64/f64/f64"):
        return None
    a, b = arguments
    a = a.swapaxes(-1, -2) if config.tA == "T" else a
    b = b.swapaxes(-1, -2) if config.tB == "T" else b
    a = a[..., None, :] if config.vector == "lhs" else a
    b = b[..., None] if config.vector == "rhs" else b

    def sample() -> float:
        calls, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < sampling.seconds or not calls:
            np.matmul(a, b)
            calls += 1
        return elapsed / calls * 1e6

    sample()
    return statistics.median(sample() for _ in range(sampling.repetitions))
