"""What the probes of all GPU drivers share: loading a library, and saying plainly why there is no GPU."""

import ctypes
import os
from collections.abc import Sequence

NO_DEVICE = 100  # CUDA's and HIP's error code alike.


class NoDevice(Exception):
    """The text is for the user, and continues a sentence such as "no NVIDIA GPU: ..."."""


def load_driver(candidates: Sequence[str], if_absent: str = "its driver is not installed") -> ctypes.CDLL:
    """The first library that loads. The loader's own words are kept only for one that is there, but broken."""
    faults = []
    for candidate in candidates:
        try:
            return ctypes.CDLL(candidate)
        except OSError as error:
            if not str(error).startswith(f"{candidate}: cannot open shared object file"):
                faults.append(f"its driver is installed, but does not load ({error})")
    raise NoDevice(faults[0] if faults else if_absent)


def check_start(status: int, hiding_variables: Sequence[str]) -> None:
    """For what CUDA or HIP answers when it is first asked. The variables are those that can hide its GPUs."""
    if status == NO_DEVICE:
        settings = [f"{name}={os.environ[name]!r}" for name in hiding_variables if name in os.environ]
        raise NoDevice(f"its driver finds none with {' and '.join(settings)}" if settings else "its driver finds none")
    if status:
        raise NoDevice(f"its driver is installed, but does not start (error {status})")
