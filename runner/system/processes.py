"""Runs commands, such that no process outlives its use."""

import contextlib
import ctypes
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_PRCTL = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_PR_SET_PDEATHSIG = 1
_OUTPUT_LIMIT = 4 << 20
_POLL_SECONDS = 0.1
_SECONDS_BETWEEN_WEIGHINGS = 1


class Finished(NamedTuple):
    status: int | None  # Negative for a signal, None for a timeout.
    output: str  # Standard output and error together.
    seconds_to_fill_memory: int = 0  # If that, and not the clock, ended its time.


def signal_name(status: int) -> str:
    """Of the signal that ended a process with this status. Empty if it exited."""
    return next((each.name for each in signal.Signals if each == -status), "")


def ending(status: int | None) -> str:
    if status is None:
        return "timed out"
    return f"died of {name}" if (name := signal_name(status)) else f"exited with status {status}"


def run_command(
    command: Sequence[str | Path],
    *,
    timeout: float,
    most_bytes: float = math.inf,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """`env` adds to the environment. The output comes through a pipe, so that a full disk cannot swallow it."""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        start_new_session=True,
        preexec_fn=die_with_parent,
    ) as process:
        try:
            return _watch(process, timeout, most_bytes)
        finally:
            kill_group(process.pid)


def _watch(process: "subprocess.Popen[bytes]", timeout: float, most_bytes: float) -> Finished:
    started, output = time.monotonic(), bytearray()
    deadline = started + timeout
    while not _read_output(process, output, until=min(deadline, time.monotonic() + _SECONDS_BETWEEN_WEIGHINGS)):
        if time.monotonic() >= deadline:
            break
        if most_bytes < math.inf and _resident_bytes(process.pid) > most_bytes:
            return Finished(None, output.decode(errors="replace"), round(time.monotonic() - started))
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(max(deadline - time.monotonic(), 0))
    return Finished(process.returncode, output.decode(errors="replace"))


def _read_output(process: "subprocess.Popen[bytes]", output: bytearray, until: float) -> bool:
    """Adds to `output`. True once the pipe has closed or the process has ended: a grandchild may hold the pipe open."""
    assert process.stdout
    while time.monotonic() < until:
        has_ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
            piece = os.read(process.stdout.fileno(), 1 << 16)
            if not piece:
                return True
            if len(output) < _OUTPUT_LIMIT:
                output += piece
        elif has_ended:
            return True
    return False


def _resident_bytes(pid: int) -> int:
    """With its descendants. A limit on the address space would not do: a sanitized build reserves terabytes."""
    import psutil  # Slow to import, and most commands end before they are weighed.

    try:
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:  # One of them has just ended.
        return 0


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def die_with_parent() -> None:
    """Even if the parent is killed, and so cannot end this process itself."""
    if _PRCTL:
        _PRCTL(_PR_SET_PDEATHSIG, signal.SIGTERM)
