"""Python child processes that answer messages: checking processes, device workers and driver probes.

A server is a module with a function `serve(channel)`. An exception that ends it is raised again in
the parent, as the kind of trouble that it is. Only a server that ends without a word raises `ServerDied`.
"""

import contextlib
import gc
import importlib
import os
import pickle
import signal
import socket
import struct
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import IO, Any, NoReturn

from generators.errors import InputError, InternalError, SetupError
from runner.system import blas, scratch
from runner.system.processes import die_with_parent, ending, kill_group

_ROOT = str(Path(__file__).resolve().parents[2])
_SMALL_MESSAGE = 1 << 20
_SECONDS_TO_EXIT = 5
_HAS_ENDED = os.WEXITED | os.WNOHANG | os.WNOWAIT  # Asks `waitid`, without waiting or reaping.


class ServerDied(Exception):
    def __init__(self, status: int, last_line: str) -> None:
        super().__init__(f"{ending(status)}: {last_line}" if last_line else ending(status))
        self.status = status
        self.last_line = last_line


class Channel:
    """Pickled messages on a socket. A `PickleBuffer` in one is sent without a copy."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        body = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(body), *(buffer.raw() for buffer in buffers)]
        sizes = [len(piece) for piece in pieces]
        head = struct.pack(f"<{len(sizes) + 1}Q", len(sizes), *sizes)
        if sum(sizes) < _SMALL_MESSAGE:  # One write, so that the reader wakes once.
            self.socket.sendall(b"".join([head, *pieces]))
        else:
            self.socket.sendall(head)
            for piece in pieces:
                self.socket.sendall(piece)

    def receive(self) -> Any:
        """Raises EOFError once the other end has gone."""
        (count,) = struct.unpack("<Q", self._read(8))
        sizes = struct.unpack(f"<{count}Q", self._read(8 * count))
        body, *buffers = [self._read(size) for size in sizes]
        return pickle.loads(body, buffers=buffers)

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self.socket.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data


class Server:
    """The parent's end. `python` may belong to another environment, and `python_path` goes first on its path."""

    def __init__(self, module: str, *, python: str = sys.executable, python_path: str = "") -> None:
        self._log: IO[bytes] = tempfile.TemporaryFile(dir=scratch.root())  # noqa: SIM115
        self._status: int | None = None
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        with theirs:
            if (
                python == sys.executable
                and not python_path
                and _has_one_thread()
                and not blas.may_have_several_threads()
            ):
                self.pid = _fork(module, theirs, self._log)
            else:
                self.pid = _spawn(module, theirs, self._log, python, python_path)

    def fileno(self) -> int:
        return self._channel.socket.fileno()

    def send(self, message: object, timeout: float | None = None) -> None:
        """The timeout holds for the answer too. If the server is gone, `receive` says why."""
        self._channel.socket.settimeout(timeout)
        with contextlib.suppress(ConnectionError):
            self._channel.send(message)

    def receive(self) -> Any:
        try:
            message = self._channel.receive()
        except (EOFError, ConnectionError):
            status = self._end(wait=_SECONDS_TO_EXIT)
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ServerDied(status, last_line) from None
        if isinstance(message, Exception):
            raise message
        return message

    def close(self, *, gently: bool = False) -> None:
        """Asked gently, a server can first end children of its own."""
        if self._status is None:
            os.kill(self.pid, signal.SIGTERM if gently else signal.SIGKILL)
        self._end(wait=_SECONDS_TO_EXIT if gently else 0)
        self._channel.socket.close()
        self._log.close()

    def _end(self, wait: float) -> int:
        if self._status is None:
            deadline = time.monotonic() + wait
            while time.monotonic() < deadline and not os.waitid(os.P_PID, self.pid, _HAS_ENDED):
                time.sleep(0.002)
            kill_group(self.pid)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self._status


def _has_one_thread() -> bool:
    """Only then is a fork safe. It saves starting Python and importing everything again."""
    threads = Path("/proc/self/task")
    return threads.is_dir() and len(os.listdir(threads)) == 1


def _fork(module: str, connection: socket.socket, log: IO[bytes]) -> int:
    # Until the child has handlers of its own, a signal would make it unwind the parent's stack.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        if pid := os.fork():
            return pid
        gc.freeze()  # The parent's garbage may have finalizers, which must not run twice.
        os.setsid()
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        run_server(module, connection.fileno())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _spawn(module: str, connection: socket.socket, log: IO[bytes], python: str, python_path: str) -> int:
    # We go last on the path, so that another environment's own IREE comes before ours.
    code = (
        f"import sys; sys.path = [*filter(None, sys.path), {_ROOT!a}]; "
        f"from {__name__} import run_server; run_server({module!r}, {connection.fileno()})"
    )
    connection.set_inheritable(True)
    return os.posix_spawn(
        python,
        [python, "-c", code],
        {**os.environ, "PYTHONPATH": python_path} if python_path else os.environ,
        file_actions=[(os.POSIX_SPAWN_DUP2, log.fileno(), 1), (os.POSIX_SPAWN_DUP2, log.fileno(), 2)],
        setsid=True,
    )


def run_server(module: str, descriptor: int) -> NoReturn:
    """The whole life of a child."""
    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        die_with_parent()
        blas.keep_to_one_thread()
        os.set_inheritable(descriptor, False)
        channel = Channel(socket.socket(fileno=descriptor))
        try:
            importlib.import_module(module).serve(channel)
        except (InputError, SetupError, InternalError, OSError) as error:
            channel.send(error)
        except MemoryError:
            channel.send(SetupError("the machine ran out of memory; lower --jobs or --memory-budget"))
        except Exception:
            channel.send(InternalError(traceback.format_exc()))
    finally:
        os._exit(0)
