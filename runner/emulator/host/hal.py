"""The operations of IREE's `hal` dialect, on one device that does everything at once and in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.dispatch import Dispatch, run_dispatch
from runner.emulator.errors import Refused, Unsupported
from runner.emulator.execution import Execution
from runner.emulator.host.arith import width_of
from runner.emulator.host.buffers import Buffer, BufferView
from runner.emulator.host.constants import constant_bytes
from runner.emulator.host.exports import Export
from runner.emulator.host.module import HostModule, Op
from runner.emulator.kernel import Kernel
from runner.emulator.llvm.module import Module
from runner.emulator.memory.storage import Storage, padded_copy
from runner.emulator.tape import array_of
from runner.results.failure import Diagnostic

# These give a handle or a flag that nothing here looks into, or they only order work.
_WITHOUT_EFFECT = (
    "hal.devices.get",
    "hal.device.allocator",
    "hal.memory_type",
    "hal.buffer_usage",
    "hal.encoding_type",
    "hal.fence.create",
    "hal.fence.join",
    "hal.fence.await",
    "hal.device.queue.barrier",
    "hal.device.queue.dealloca",
    "hal.command_buffer.execution_barrier",
    "hal.command_buffer.finalize",
)
_DEVICE_QUERIES = ("hal.device.id", "hal.executable.format")


class _Reference(NamedTuple):
    """Bytes of a buffer. A command buffer that is used again gives a slot of a table in place of the buffer."""

    buffer: Buffer | int
    offset: int
    size: int

    def resolved(self, table: Sequence[Buffer]) -> Buffer:
        return (table[self.buffer] if isinstance(self.buffer, int) else self.buffer).part(self.offset, self.size)


_Command = Callable[[Execution, Sequence[Buffer]], None]


@dataclass
class _Executable:
    exports: list[Export]


class Hal:
    def __init__(self, host: HostModule, modules: Sequence[Module], architecture: Architecture) -> None:
        self._host = host
        self._modules = modules
        self._architecture = architecture
        self._kernels: dict[str, Kernel] = {}
        self._made_while_loading: list[Storage] | None = []

    def finish_loading(self) -> None:
        """What the initializers have computed is the same in every call."""
        for storage in self._made_while_loading or ():
            storage.data = array_of(storage.data)
        self._made_while_loading = None

    def forget_kernels(self) -> None:
        self._kernels.clear()

    def evaluate(self, op: Op, operands: list[Any], execution: Execution) -> Any:
        if op.name in _WITHOUT_EFFECT:
            return 0
        if op.name.startswith("hal.command_buffer."):
            return self._record(op, operands)
        if op.name in ("hal.device.queue.alloca", "hal.allocator.allocate"):
            return self._allocate(operands[-1], execution)
        if op.name.startswith("hal.device.queue."):
            return _enqueue(op, operands, execution)
        match op.name, operands:
            case "hal.devices.count", []:
                return 1
            case "hal.device.query", _ if op.attribute("category") in _DEVICE_QUERIES:
                return [1, 1]
            case "hal.executable.create", _:
                return _Executable(self._host.exports(op.attribute("executable_target").partition("::")[0][1:]))
            case "hal.executable.lookup.function", [executable]:
                names = [export.kernel.replace("$", "_") for export in executable.exports]  # As PTX spells them.
                return names.index(op.attribute("entry_point").rpartition("@")[2].replace("$", "_"))
            case "util.buffer.constant", []:
                data = constant_bytes(self._host.value_of(op))
                return Buffer(Storage(padded_copy(data)), start=0, size=len(data), name="a constant")
            case "hal.allocator.import", [*_, constant, offset, size]:
                return [1, constant.part(offset, size)]
            case "hal.buffer.load", [buffer, offset]:
                return buffer.part(offset, -(-width_of(op.result_type) // 8)).read(execution.tape)
            case "hal.element_type", []:
                return op.attribute("type")
            case "hal.buffer.assert", [buffer, _allocator, least_size]:
                return buffer.part(0, least_size)
            case "hal.buffer.length", [buffer]:
                return buffer.size
            case "hal.buffer.subspan", [buffer, offset, size]:
                return buffer.part(offset, size)
            case "hal.buffer_view.create", [buffer, offset, size, element_type, _encoding, *shape]:
                return BufferView(buffer.part(offset, size), tuple(shape), element_type)
            case "hal.buffer_view.buffer", [view]:
                return view.buffer
            case "hal.buffer_view.dim", [view]:
                return view.shape[int(op.attribute("index"))]
            case "hal.buffer_view.assert", [view, element_type, _encoding, *shape]:
                return _check_view(op.attribute("message"), view, element_type, tuple(shape))
        raise Unsupported(op.name)

    def _allocate(self, size: int, execution: Execution) -> Buffer:
        storage = Storage.fresh(execution.tape, size)
        if self._made_while_loading is not None:
            self._made_while_loading.append(storage)
        return Buffer(storage, start=0, size=size)

    def _record(self, op: Op, operands: list[Any]) -> Any:
        """A command buffer is a list of commands."""
        match op.name.removeprefix("hal.command_buffer."), operands:
            case "create", _:
                return []
            case "dispatch", [commands, *_]:
                return commands.append(self._dispatch(op, operands))
            case "fill_buffer", [commands, buffer, offset, size, pattern]:
                return commands.append(_fill(op, _Reference(buffer, offset, size), pattern))
            case "copy_buffer", [commands, source, source_offset, target, target_offset, size]:
                copy = _copy(_Reference(source, source_offset, size), _Reference(target, target_offset, size))
                return commands.append(copy)
        raise Unsupported(op.name)

    def _dispatch(self, op: Op, operands: list[Any]) -> _Command:
        remaining = iter(operands)
        segments = [list(islice(remaining, size)) for size in op.segment_sizes]
        _, [executable], [ordinal], [x], [y], [z], constants, buffers, offsets, sizes = segments
        export = executable.exports[ordinal]
        references = [_Reference(*each) for each in zip(buffers, offsets, sizes, strict=True)]
        grid = x % 2**32, y % 2**32, z % 2**32

        def command(execution: Execution, table: Sequence[Buffer]) -> None:
            bindings = [reference.resolved(table) for reference in references]
            execution.budget.expect_rounds(*(binding.size for binding in bindings))
            dispatch = Dispatch(export=export, grid=grid, constants=constants, bindings=bindings)
            run_dispatch(execution, self._kernel(export.kernel), dispatch)

        return command

    def _kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            module = next((module for module in self._modules if name in module), None)
            if module is None:
                raise Unsupported(f"the kernel {name}, whose LLVM IR the compiler did not write out")
            self._kernels[name] = Kernel(module.function(name), self._architecture)
        return self._kernels[name]


def _enqueue(op: Op, operands: list[Any], execution: Execution) -> Any:
    """Each starts with the device, the queue, a fence to wait for and one to signal."""
    commands: list[_Command]
    table: list[Buffer] = []
    match op.name.removeprefix("hal.device.queue."), operands[4:]:
        case "execute", [commands]:
            pass
        case "execute.indirect", [commands, *lists]:
            count = len(lists) // 3
            buffers, offsets, sizes = lists[:count], lists[count : 2 * count], lists[2 * count :]
            table = [buffer.part(offset, size) for buffer, offset, size in zip(buffers, offsets, sizes, strict=True)]
        case "fill", [buffer, offset, size, pattern]:
            commands = [_fill(op, _Reference(buffer, offset, size), pattern)]
        case "copy", [source, source_offset, target, target_offset, size]:
            commands = [_copy(_Reference(source, source_offset, size), _Reference(target, target_offset, size))]
        case _:
            raise Unsupported(op.name)
    for command in commands:
        command(execution, table)
    return None


def _fill(op: Op, target: _Reference, pattern: int) -> _Command:
    data = np.frombuffer(pattern.to_bytes(width_of(op.operand_types[-1]) // 8, "little"), np.uint8)
    return lambda execution, table: target.resolved(table).fill(execution.tape, data)


def _copy(source: _Reference, target: _Reference) -> _Command:
    return lambda execution, table: target.resolved(table).copy_from(execution.tape, source.resolved(table))


def _check_view(name: str, view: BufferView, element_type: str, shape: tuple[int, ...]) -> None:
    if view.element_type != element_type.lstrip("su"):  # The runtime takes an integer for one of either sign.
        raise Refused(Diagnostic(f"INVALID_ARGUMENT; {name} holds {view.element_type}, and should hold {element_type}"))
    if view.shape != shape:
        raise Refused(Diagnostic(f"INVALID_ARGUMENT; {name} has the shape {view.shape}, and should have {shape}"))
