"""The process in which kernels run, so that a crash or a hang costs only this process.

It may run in another environment's Python, so it deals in bytes and needs only that environment's
`iree.runtime` and numpy.
"""

import gc
import re
import sys
from pickle import PickleBuffer
from typing import Any, NamedTuple

from generators.errors import SetupError
from runner.device.messages import Invocation, RawTensor, Refusal, Returned
from runner.system.servers import Channel

try:
    import iree.runtime as rt
    import numpy as np
except Exception as error:
    raise SetupError(f"{sys.executable} cannot import IREE's runtime: {error}") from None

_POISON = 0x7B  # Large in every type, so no result is right because its buffer was fresh or reused.
_EMPTY_BUFFER_BYTES = 16  # Some drivers refuse an empty allocation.

# The bindings raise Python's own exception types. What tells theirs from a slip of ours is IREE's status code.
_STATUS_CODE = re.compile(
    r"\b(CANCELLED|UNKNOWN|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS|PERMISSION_DENIED"
    r"|RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"
    r"|UNAUTHENTICATED|DEFERRED|INCOMPATIBLE)\b"
)


class _Contents(NamedTuple):
    buffer: Any
    size: int  # The bytes that count, which may be fewer than the buffer has.


class _Device:
    def __init__(self, uri: str) -> None:
        self._device = rt.get_device(uri)
        self._maps_directly = uri.startswith("local")
        self._instance = rt.VmInstance()
        self._semaphore = self._device.create_semaphore(0)
        self._time = 0
        self._module: Any = None
        self._context: Any = None
        self._last_poison: Any = None

    def load(self, content: bytes) -> None:
        if self._context is not None:
            self._module = self._context = None
            gc.collect()  # Or old modules pile up on the device.
        self._module = rt.VmModule.copy_buffer(self._instance, content)
        self._context = rt.VmContext(self._instance, [rt.create_hal_module(self._instance, self._device), self._module])

    def call(self, invocation: Invocation) -> Returned | Refusal:
        name, arguments = invocation
        if (function := self._module.lookup_function(name)) is None:
            return Refusal(f"the module has no function {name}")
        uploaded = [_Contents(self._upload(argument.data), len(argument.data)) for argument in arguments]
        inputs, outputs = rt.VmVariantList(len(arguments)), rt.VmVariantList(1)
        for argument, contents in zip(arguments, uploaded, strict=True):
            inputs.push_ref(rt.HalBufferView(contents.buffer, argument.shape, argument.hal_type))
        self._context.invoke(function, inputs, outputs)
        try:
            views = [outputs.get_as_object(number, rt.HalBufferView) for number in range(len(outputs))]
            returned = [_Contents(view.get_buffer(), view.byte_length) for view in views]
        except (AttributeError, TypeError, ValueError, RuntimeError):
            return Refusal(f"{name} returned something that is not a tensor")
        downloaded = self._download(returned + uploaded)
        results = [
            RawTensor(list(view.shape), int(view.element_type), PickleBuffer(data.copy()))
            for view, data in zip(views, downloaded[: len(views)], strict=True)
        ]
        afterwards = downloaded[len(views) :]
        changed = [number for number, argument in enumerate(arguments) if argument.data != afterwards[number].data]
        self._copy([(self._poison(size), buffer) for buffer, size in returned if size])
        return Returned(results, changed)

    def _upload(self, data: bytearray) -> Any:
        allocator, usage = self._device.allocator, rt.BufferUsage.DEFAULT
        if not data:
            return allocator.allocate_buffer(rt.MemoryType.DEVICE_LOCAL, usage, _EMPTY_BUFFER_BYTES)
        if self._maps_directly:
            usage |= rt.BufferUsage.MAPPING
        content = np.frombuffer(data, np.uint8)
        return allocator.allocate_buffer_copy(rt.MemoryType.DEVICE_LOCAL, usage, self._device, content)

    def _download(self, wanted: list[_Contents]) -> list[Any]:
        """`to_host()` fails on Vulkan, so copy through buffers that the host can map."""
        mappable, copies = [], []
        for buffer, size in wanted:
            if size and not self._maps_directly:
                staging = self._staging(buffer)
                copies.append((buffer, staging))
                buffer = staging
            mappable.append(_Contents(buffer, size))
        self._copy(copies)
        return [
            buffer.map().asarray([size], np.dtype(np.uint8)) if size else np.empty(0, np.uint8)
            for buffer, size in mappable
        ]

    def _staging(self, like: Any) -> Any:
        memory = int(rt.MemoryType.HOST_LOCAL) | int(rt.MemoryType.DEVICE_VISIBLE)
        usage = int(rt.BufferUsage.TRANSFER_TARGET) | int(rt.BufferUsage.MAPPING_SCOPED)
        return self._device.allocator.allocate_buffer(memory, usage, like.byte_length())

    def _poison(self, size: int) -> Any:
        if self._last_poison is None or self._last_poison.byte_length() != size:
            self._last_poison = self._upload(bytearray([_POISON]) * size)
        return self._last_poison

    def _copy(self, pairs: list[tuple[Any, Any]]) -> None:
        """One submission for all: each wait costs milliseconds on a GPU that processes share."""
        if not pairs:
            return
        commands = rt.HalCommandBuffer(self._device)
        for source, target in pairs:
            commands.copy(source, target, length=source.byte_length())
        commands.end()
        waits, signals = [(self._semaphore, self._time)], [(self._semaphore, self._time + 1)]
        self._time += 1
        try:
            self._device.queue_execute(commands, waits, signals)
        except TypeError:  # Early releases take a list.
            self._device.queue_execute([commands], waits, signals)
        rt.HalFence.create_at(self._semaphore, self._time).wait()


def serve(channel: Channel) -> None:
    """The first message is a device's URI. Each later one is a module to load, or an `Invocation`."""
    uri = channel.receive()
    try:
        device = _Device(uri)
    except (ValueError, RuntimeError, IndexError) as error:
        channel.send(Refusal(str(error)))
        return
    gc.freeze()  # What exists now lives to the end, and collections need not visit it.
    channel.send(None)
    while True:
        channel.send(_answer(device, channel.receive()))


def _answer(device: _Device, request: bytes | Invocation) -> Returned | Refusal | None:
    try:
        if isinstance(request, Invocation):
            return device.call(request)
        device.load(request)
    except Exception as error:
        if not _STATUS_CODE.search(str(error)):
            raise
        return Refusal(str(error))
    return None
