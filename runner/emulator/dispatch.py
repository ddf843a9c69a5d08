"""One launch of a kernel: what a driver checks and sets up, and then all its workgroups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.emulator.architectures import MOST_THREADS, Architecture
from runner.emulator.errors import Refused, Unsupported
from runner.emulator.execution import Execution
from runner.emulator.host.buffers import Buffer
from runner.emulator.host.exports import Export
from runner.emulator.kernel import Kernel
from runner.emulator.llvm.module import Function
from runner.emulator.llvm.types import Kind
from runner.emulator.lockstep import Lockstep
from runner.emulator.memory.races import RaceDetector
from runner.emulator.memory.storage import MemoryObject, Space, Storage, padded, padded_copy
from runner.emulator.tape import array_of
from runner.emulator.values import NO_OFFSET, Pointer, Value
from runner.emulator.workgroups import Extent, Launch, Workgroups
from runner.results.failure import Hazard, HazardRule

_LANES_AT_ONCE = 16384  # Enough to make Python's share of the time small, and few enough to stay in the cache.
_NVIDIA_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_NVIDIA_DEEPEST_WORKGROUP = 64


@dataclass(frozen=True, kw_only=True)
class Dispatch:
    export: Export
    grid: Extent
    constants: Sequence[int]
    bindings: Sequence[Buffer]


def run_dispatch(execution: Execution, kernel: Kernel, dispatch: Dispatch) -> None:
    architecture, function = execution.architecture, kernel.function
    launch = Launch(
        kernel=function.name,
        grid=dispatch.grid,
        workgroup_size=dispatch.export.workgroup_size,
        wave_size=function.wave_size or architecture.wave_size,
    )
    # IREE's runtime passes over a grid that is all zeros, and its HIP driver over one that has any.
    if not any(launch.grid) or (0 in launch.grid and not architecture.is_nvidia):
        return
    shared_sizes = {name: size or dispatch.export.shared_bytes for name, size in function.shared_sizes.items()}
    if fault := _launch_fault(architecture, function, launch, sum(shared_sizes.values())):
        error = "CUDA_ERROR_INVALID_VALUE" if architecture.is_nvidia else "an error"
        text = f"{fault}; the driver refuses it with {error}"
        raise Refused(Hazard(rule=HazardRule.ILLEGAL_LAUNCH, text=text, kernel=launch.kernel))

    arguments = _arguments(execution, function, launch, dispatch)
    total, at_once = math.prod(launch.grid), max(1, _LANES_AT_ONCE // launch.threads)
    budget = execution.budget
    budget.expect_rounds(*kernel.loop_bounds)
    spent_before = budget.spent
    for first in range(0, total, at_once):
        groups = Workgroups(execution, launch, first, count=min(at_once, total - first))
        shared = {name: _shared_variable(groups, name, size) for name, size in shared_sizes.items()}
        Lockstep(kernel, groups, arguments | shared).run()
        groups.finish()
        done = first + groups.count
        budget.check(still_to_come=(budget.spent - spent_before) * (total - done) // done)


def _launch_fault(architecture: Architecture, function: Function, launch: Launch, shared_bytes: int) -> str:
    grid, size = launch.grid, launch.workgroup_size
    if architecture.is_nvidia:
        is_grid_legal = all(0 < count <= most for count, most in zip(grid, _NVIDIA_LARGEST_GRID, strict=True))
    else:
        is_grid_legal = all(count * threads < 2**32 for count, threads in zip(grid, size, strict=True))
    if not is_grid_legal:
        return f"its grid has {_spelled(grid)} workgroups"
    if not 0 < launch.threads <= MOST_THREADS or (architecture.is_nvidia and size[2] > _NVIDIA_DEEPEST_WORKGROUP):
        return f"its workgroups have {_spelled(size)} threads"
    if function.required_size not in ((), size) or launch.threads > math.prod(function.most_threads or size):
        compiled_for = function.required_size or function.most_threads
        return f"its workgroups have {_spelled(size)} threads, and it was compiled for {_spelled(compiled_for)}"
    if shared_bytes > architecture.shared_bytes:
        limit = f"{architecture.name} has {architecture.shared_bytes}"
        return f"it needs {shared_bytes} bytes of shared memory, and {limit}"
    return ""


def _spelled(extent: Sequence[int]) -> str:
    return "x".join(map(str, extent))


def _arguments(execution: Execution, function: Function, launch: Launch, dispatch: Dispatch) -> dict[str, Value]:
    """A kernel takes a pointer for each binding, and then an i32 for each constant. Its tables are like bindings."""
    count = len(dispatch.bindings)
    pointers, scalars = function.parameters[:count], function.parameters[count:]
    if (
        len(function.parameters) != count + len(dispatch.constants)
        or any(each.type.kind is not Kind.POINTER for each in pointers)
        or any(each.type.name != "i32" for each in scalars)
    ):
        raise Unsupported(f"how {function.name} takes {count} bindings and {len(dispatch.constants)} constants")

    bindings = list(zip(pointers, dispatch.bindings, strict=True))
    writable = {buffer.storage for parameter, buffer in bindings if not parameter.is_read_only}
    detectors = {storage: _detector(execution, launch, Space.GLOBAL, storage) for storage in writable}
    arguments: dict[str, Value] = {}
    for number, (parameter, buffer) in enumerate(bindings):
        target = MemoryObject(
            name=f"binding {number} ({buffer.name})" if buffer.name else f"binding {number}",
            space=Space.GLOBAL,
            storage=buffer.storage,
            starts=NO_OFFSET + buffer.start,
            size=buffer.size,
            is_read_only=parameter.is_read_only,
            races=detectors.get(buffer.storage),
        )
        arguments[parameter.register] = Pointer(target, NO_OFFSET)
    for name, data in function.tables.items():
        storage = Storage(padded_copy(data))
        table = MemoryObject(
            name=name, space=Space.GLOBAL, storage=storage, starts=NO_OFFSET, size=len(data), is_read_only=True
        )
        arguments[name] = Pointer(table, NO_OFFSET)
    for parameter, constant in zip(scalars, dispatch.constants, strict=True):
        arguments[parameter.register] = np.full((1, 1, 1), constant, np.uint32)
    return arguments


def _shared_variable(groups: Workgroups, name: str, size: int) -> Value:
    storage = Storage.fresh(groups.tape, groups.count * padded(size))
    target = MemoryObject(
        name=name,
        space=Space.SHARED,
        storage=storage,
        starts=np.arange(groups.count).reshape(1, -1, 1) * padded(size),
        size=size,
        races=_detector(groups.execution, groups.launch, Space.SHARED, storage),
    )
    return Pointer(target, NO_OFFSET)


def _detector(execution: Execution, launch: Launch, space: Space, storage: Storage) -> RaceDetector | None:
    return RaceDetector(launch, space, len(array_of(storage.data))) if execution.looks_for_races else None
