"""Loads modules and calls their functions on one device, and outlives whatever they do."""

import contextlib
import re
from collections.abc import Sequence
from pickle import PickleBuffer
from typing import Any, NamedTuple, Protocol

from generators.errors import SetupError
from generators.signature import Signature, Tensor
from runner.device.messages import Invocation, RawTensor, Refusal
from runner.device.tensors import Array, from_bytes, hal_type, to_bytes, write_inputs
from runner.results.failure import Crash, Diagnostic, Symptom, Timeout
from runner.system import scratch
from runner.system.installation import Runtime
from runner.system.processes import run_command, signal_name
from runner.system.servers import Server, ServerDied

_SECONDS_TO_OPEN = 60
_WORKER = "the worker"


class DeviceError(Exception):
    """A module failed on a device. The executor is usable again after the next `load`."""

    def __init__(self, symptom: Symptom) -> None:
        super().__init__(symptom.message)
        self.symptom = symptom


class CallResult(NamedTuple):
    results: list[Array]
    changed: list[int] | None  # The arguments that the call overwrote, or None if that cannot be seen.


class Executor(Protocol):
    def load(self, module: bytes) -> None: ...

    def call(self, function: str, tensors: Signature, arguments: Sequence[Array]) -> CallResult: ...

    def close(self) -> None: ...


def open_executor(runtime: Runtime, uri: str, timeout: float) -> Executor:
    if runtime.python:
        return _WorkerExecutor(runtime.python, runtime.python_path, uri, timeout)
    return _ToolExecutor(runtime, uri, timeout)


def _tidy(message: str) -> str:
    """IREE's errors start with the place in its own source, and end with a stack."""
    message = re.sub(r"\S+\.(?:c|cc|h):\d+: ", "", message)
    before_stack = re.split(r"\n\s*(?:\[ ?0\]|stack:)", message)[0]
    return " ".join(before_stack.split())[:600]


def _raw(tensor: Tensor, array: Array) -> RawTensor:
    passed = tensor.as_passed
    return RawTensor(list(passed.shape), hal_type(passed.element), PickleBuffer(to_bytes(array, tensor.element).data))


def _crash(status: int, last_line: str = "") -> Crash:
    return Crash(process=_WORKER, signal=signal_name(status), exit_status=status, text=_tidy(last_line))


class _WorkerExecutor:
    """Through the runtime's Python bindings, in a worker that is replaced after any failure."""

    def __init__(self, python: str, python_path: str, uri: str, timeout: float) -> None:
        self._python = python
        self._python_path = python_path
        self._uri = uri
        self._timeout = timeout
        self._server: Server | None = None
        self._module: bytes | None = None

    def load(self, module: bytes) -> None:
        if self._server is None:
            self._start()
        if module != self._module:
            self._ask(module, self._timeout)
            self._module = module

    def call(self, function: str, tensors: Signature, arguments: Sequence[Array]) -> CallResult:
        raw = [_raw(tensor, array) for tensor, array in zip(tensors.arguments, arguments, strict=True)]
        returned = self._ask(Invocation(function, raw), self._timeout)
        results = [from_bytes(result.data, result.shape, result.hal_type) for result in returned.results]
        return CallResult(results, returned.changed)

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = self._module = None

    def _start(self) -> None:
        """No module is involved yet, so what goes wrong here is no case's failure."""
        self._server = Server("runner.device.worker", python=self._python, python_path=self._python_path)
        try:
            self._ask(self._uri, max(self._timeout, _SECONDS_TO_OPEN))
        except DeviceError as error:
            raise SetupError(f"IREE's runtime cannot open the device {self._uri}: {error}") from None

    def _ask(self, request: object, timeout: float) -> Any:
        if self._server is None:
            raise DeviceError(Diagnostic("no module is loaded"))
        symptom: Symptom
        try:
            self._server.send(request, timeout)
            answer = self._server.receive()
        except TimeoutError:
            symptom = Timeout(seconds=timeout)
        except ServerDied as death:
            symptom = _crash(death.status, death.last_line)
        else:
            if not isinstance(answer, Refusal):
                return answer
            symptom = Diagnostic(_tidy(answer.text))
        self.close()  # A GPU context stays broken after a fault.
        raise DeviceError(symptom)


class _ToolExecutor:
    """Through `iree-run-module`, a process per call, for a build that has no Python bindings, and under qemu."""

    _ABSENT_FUNCTION = "gemmcheck_absent"

    def __init__(self, runtime: Runtime, uri: str, timeout: float) -> None:
        tool = str(runtime.tools / "iree-run-module")
        self._command = [*runtime.launcher, tool, f"--device={uri}", "--module=module.vmfb"]
        self._timeout = timeout
        self._module: bytes | None = None
        self._cleanup = contextlib.ExitStack()
        self._folder = self._cleanup.enter_context(scratch.folder())

    def load(self, module: bytes) -> None:
        """Only a module that has loaded gets as far as missing a function."""
        if module == self._module:
            return
        self._module = None
        (self._folder / "module.vmfb").write_bytes(module)
        try:
            self._run([f"--function={self._ABSENT_FUNCTION}"])
        except DeviceError as error:
            if not (isinstance(error.symptom, Diagnostic) and self._ABSENT_FUNCTION in error.symptom.text):
                raise
        self._module = module

    def call(self, function: str, tensors: Signature, arguments: Sequence[Array]) -> CallResult:
        inputs = write_inputs(self._folder, tensors.arguments, arguments)
        outputs = [self._folder / f"output{number}.bin" for number in range(len(tensors.results))]
        for output in outputs:
            output.write_bytes(b"")
        self._run([f"--function={function}", *inputs, *(f"--output=@{output.name}" for output in outputs)])
        results = [
            from_bytes(output.read_bytes(), list(tensor.shape), hal_type(tensor.element))
            for output, tensor in zip(outputs, tensors.results, strict=True)
        ]
        return CallResult(results, changed=None)

    def close(self) -> None:
        self._cleanup.close()

    def _run(self, flags: Sequence[str]) -> None:
        finished = run_command([*self._command, *flags], timeout=self._timeout, cwd=self._folder)
        scratch.check_resources("iree-run-module", finished, self._folder)
        if finished.status is None:
            raise DeviceError(Timeout(seconds=self._timeout))
        if finished.status:
            said = _tidy(re.sub(r"EXEC @\w+", "", finished.output))
            raise DeviceError(Diagnostic(said) if finished.status > 0 and said else _crash(finished.status))
