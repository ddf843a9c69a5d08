"""What is too large to execute, or would hang a device, decided before the kernel is called."""

from generators.config import GemmConfig, multiply_adds, operations_of, problems, types_of
from generators.signature import signature
from generators.suite.case import target_matches
from runner.backends.backend import Device
from runner.compiler.audit.evidence import Evidence
from runner.engine.job import InEmulator, Job
from runner.results.outcome import Skip, SkipReason
from runner.system import host

_GIB = 2**30
_MARKED = "its suite marks it compile-only here"

# Past these, a call takes lavapipe many seconds.
_SOFTWARE_MULTIPLY_ADDS = 2**24
_SOFTWARE_MULTIPLY_ADDS_WITH_ODD_N = 2**20
_SOFTWARE_BYTES = 2**23
_SOFTWARE_LOOP_STEPS = 60_000  # lavapipe stops at 65,535, and a shader has other loops than that over K.
_SOFTWARE_SHADER_LINES = 4000  # Of SPIR-V. lavapipe takes half a minute to translate 2,000, and over two for 10,000.
_TILE_ROWS = 128

# Past these, no kernel is within the emulator's budget, so its operands need not be drawn.
_EMULATED_MULTIPLY_ADDS = 2**32
_EMULATED_BYTES = 2**26

_OPERATIONS_ON_SHAPES = {"batch", "dynamic", "groups"}  # They add no step to a kernel.


def skip_on(device: Device, job: Job, evidence: Evidence | None = None) -> Skip | None:
    """Why a job is only compiled although there is a device. Its code, once there is some, may add a reason."""
    config = job.case.config
    tensors = signature(config)
    if target_matches(job.case.compile_only, job.target.names):
        why = _MARKED
    elif device.most_multiply_adds and _is_larger_than(config, device.most_multiply_adds):
        why = "too large for a device that interprets its code"
    elif device.is_software and _is_slow_in_software(config):
        why = "too large for a software device"
    elif device.is_software and _outlasts_software_loops(config):
        why = "lavapipe ends a shader's loops after 65535 iterations, and would drop the rest of K"
    elif device.is_software and evidence and any(each.lines > _SOFTWARE_SHADER_LINES for each in evidence.dispatches):
        why = "its shader is too long for a software device to translate"
    elif max(tensor.nbytes for tensor in tensors.inputs + tensors.results) > device.largest_buffer:
        why = "a tensor exceeds the device's largest buffer"
    elif device.hangs_on_empty_allocation and _may_allocate_nothing(job):
        why = "it may allocate an empty tensor, on which IREE's driver for this GPU hangs"
    else:
        return None
    return Skip(SkipReason.NOT_FOR_THIS_DEVICE, why)


def skip_in_emulator(placement: InEmulator, job: Job, budget_gib: float | None) -> Skip | None:
    config = job.case.config
    if target_matches(job.case.compile_only, job.target.names):
        return Skip(SkipReason.NOT_FOR_THIS_DEVICE, _MARKED)
    if multiply_adds(config) > _EMULATED_MULTIPLY_ADDS or signature(config).nbytes > _EMULATED_BYTES:
        return not_emulated(placement, "it is past the emulator's budget of work")
    if too_large := over_budget(config, budget_gib):
        return not_emulated(placement, f"it {too_large.text}")
    return None


def not_emulated(placement: InEmulator, why: str) -> Skip:
    return Skip(SkipReason.NOT_EMULATED, f"{placement.no_device.text}, and {why}")


def _has_odd_n(config: GemmConfig) -> bool:
    """Then IREE has every thread do a whole tile."""
    return config.N % 2 == 1 and config.N > 1


def _is_larger_than(config: GemmConfig, most_multiply_adds: int) -> bool:
    return multiply_adds(config) > most_multiply_adds or signature(config).nbytes > _SOFTWARE_BYTES


def _is_slow_in_software(config: GemmConfig) -> bool:
    limit = _SOFTWARE_MULTIPLY_ADDS_WITH_ODD_N if _has_odd_n(config) else _SOFTWARE_MULTIPLY_ADDS
    return _is_larger_than(config, limit)


def _outlasts_software_loops(config: GemmConfig) -> bool:
    def loop_steps(problem: GemmConfig) -> int:
        rows_per_thread = min(problem.M, _TILE_ROWS) if _has_odd_n(problem) else 1
        return problem.K * rows_per_thread

    return any(loop_steps(problem) > _SOFTWARE_LOOP_STEPS for problem in problems(config))


def _may_allocate_nothing(job: Job) -> bool:
    """Whether the module may ask its device for no bytes.

    The results share one allocation, and the inputs are ours. So a plain matmul is safe while any of its
    results has an element. Any further step may put an empty tensor in an allocation of its own, as do
    data tiling, rounding to tf32, and a group's `accumulate`.
    """
    config = job.case.config
    tensors, types = signature(config), types_of(config)
    if all(tensor.nbytes for tensor in tensors.inputs + tensors.results):
        return False
    is_plain = (
        not job.flags
        and "tf32" not in (types.lhs.name, types.rhs.name)
        and {operation.field for operation in operations_of(config)} <= _OPERATIONS_ON_SHAPES
    )
    return not is_plain or not any(result.nbytes for result in tensors.results)


def over_budget(config: GemmConfig, budget_gib: float | None) -> Skip | None:
    """Decided before anything is compiled or allocated."""
    tensors = 4 * signature(config).nbytes  # The oracle, the worker and the device each hold them.
    rows = max(config.M, config.N) if config.symmetric else 8
    if config.constant_rhs:
        rows = max(rows, min(config.N, 256))
    pool_rows = min(config.batch or 1, 8) * rows
    pools = 100 * pool_rows * config.K  # They are f64, in several copies.
    indices = 32 * (config.M + config.N)
    needed = (tensors + pools + indices) / _GIB
    budget = budget_gib or host.memory_bytes() / 2 / _GIB
    if needed <= budget:
        return None
    why = f"needs about {needed:.3g} GiB, over the memory budget of {budget:.3g} GiB (--memory-budget)"
    return Skip(SkipReason.OVER_MEMORY_BUDGET, why)
