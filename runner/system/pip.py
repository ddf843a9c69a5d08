"""Installs packages with pip, from the index that it is set up to use, into folders that are kept for next time."""

import fcntl
import sys
from collections.abc import Callable
from pathlib import Path

from generators.errors import SetupError
from runner.system.processes import run_command

PIP = (sys.executable, "-m", "pip")

_SECONDS = 1800


def install_once(folder: Path, install: Callable[[], None]) -> None:
    """Unless an earlier call finished doing so. Runs that share the folder wait for each other."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            install()
            (folder / "installed").touch()


def output_of(*command: str, purpose: str, timeout: float = _SECONDS) -> str:
    """Raises SetupError if the command fails. `purpose` completes "could not"."""
    answer = run_command(command, timeout=timeout)
    if answer.status != 0:
        last_line = answer.output.strip().rpartition("\n")[2] or "no answer"
        raise SetupError(f"could not {purpose}: {last_line}")
    return answer.output
