"""Temporary folders that IREE's tools can work in, and telling when the machine gave out under a tool."""

import contextlib
import os
import re
import resource
import shlex
import signal
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from generators.errors import SetupError
from runner.system.processes import Finished


class _Room(NamedTuple):
    bytes: int
    files: int

    def is_free_in(self, folder: Path) -> bool:
        disk = os.statvfs(folder)
        counts_files = disk.f_files > 0
        return disk.f_bavail * disk.f_frsize >= self.bytes and (not counts_files or disk.f_favail >= self.files)


_AMPLE = _Room(bytes=256 << 20, files=4096)
_LEAST = _Room(bytes=4 << 20, files=256)  # With less, a tool may have cut a file short, or left it out.

FOLDER_NAME = re.compile(rb"gemmcheck-\w{8}")  # Of any that `folder` makes.

_OUT_OF_RESOURCES = re.compile(
    r"No space left on device|Disk quota exceeded|File too large|File size limit exceeded|Read-only file system"
    r"|Too many open files|Resource temporarily unavailable"
)


def is_shell_safe(path: Path) -> bool:
    """IREE pastes paths into its linker's command line, unquoted."""
    return shlex.quote(str(path)) == str(path)


@cache
def root() -> Path:
    """`TMPDIR` if it serves, or else the first of the usual places that does."""
    places = [Path(place).absolute() for place in (os.environ.get("TMPDIR"), "/tmp", "/var/tmp") if place]
    usable = [place for place in places if is_shell_safe(place) and place.is_dir() and os.access(place, os.W_OK)]
    for room in (_AMPLE, _LEAST):
        for place in usable:
            if room.is_free_in(place):
                return place
    raise SetupError(
        f"none of {', '.join(map(str, places))} can hold temporary files; "
        "set TMPDIR to a writable folder with free space, and with a plain name that has no spaces"
    )


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="gemmcheck-", dir=root()) as name:
        yield Path(name)


def check_resources(tool: str, finished: Finished, workplace: Path) -> None:
    """Raises if the machine gave out while a tool worked in a folder. Then not even a success can be trusted."""
    if finished.status != 0 and (said := _OUT_OF_RESOURCES.search(finished.output)):
        problem = said[0]
    elif finished.status == -signal.SIGXFSZ or _reached_size_limit(workplace):
        problem = "a file reached the size limit (ulimit -f)"
    elif not _LEAST.is_free_in(workplace):
        problem = "the disk is full"
    else:
        return
    raise SetupError(f"{tool} could not work in {root()}: {problem}. Make room, or set TMPDIR to another folder")


def _reached_size_limit(workplace: Path) -> bool:
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    if limit == resource.RLIM_INFINITY:
        return False
    return any(
        path.is_file() and not path.is_symlink() and path.stat().st_size >= limit for path in workplace.rglob("*")
    )
