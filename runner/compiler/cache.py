"""The build cache: files that carry their own checksum, written by atomic rename.

So runs may share it without locks, and a kill or a damaged file costs only a recompile. It holds
only what the compiler itself wrote. All that we read out of that is read anew in each run.
"""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from generators.errors import InputError
from generators.files import write_atomically

# Part of every key. Raise it when what an entry holds changes.
_LAYOUT = 3
_CHECKSUM_LENGTH = 64
_OURS = re.compile(r"[0-9a-f]{64}|\.[0-9a-f]{16}\.tmp")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def key_of(*parts: object) -> str:
    return digest(json.dumps([_LAYOUT, *parts]).encode())


def _checksum(key: str, data: bytes) -> bytes:
    return digest(key.encode() + data).encode()


def default_folder() -> Path:
    if folder := os.environ.get("GEMMCHECK_CACHE_DIR"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gemmcheck"


class Cache(NamedTuple):
    folder: Path
    limit: int  # Bytes.

    @classmethod
    def open(cls, root: Path) -> "Cache":
        megabytes = os.environ.get("GEMMCHECK_CACHE_MB", "2048")
        if not megabytes.isdecimal():
            raise InputError(f"GEMMCHECK_CACHE_MB must be a whole number, not {megabytes!r}")
        folder = root.absolute() / "builds"
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: cannot write the cache here; choose another --cache-dir")
        return cls(folder, int(megabytes) << 20)

    def get(self, key: str) -> bytes | None:
        path = self.folder / key
        try:
            content = path.read_bytes()
            os.utime(path)
        except OSError:
            return None
        checksum, data = content[:_CHECKSUM_LENGTH], content[_CHECKSUM_LENGTH:]
        return data if checksum == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        with contextlib.suppress(OSError):  # A full disk makes the next run slower, not this one wrong.
            write_atomically(self.folder / key, _checksum(key, data) + data)

    def trim(self) -> None:
        """Drop what was used longest ago, until the rest is within the limit."""
        files = []
        with contextlib.suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    if _OURS.fullmatch(entry.name):
                        files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        excess = sum(size for _, size, _ in files) - self.limit
        for _, size, path in sorted(files):
            if excess <= 0:
                break
            with contextlib.suppress(OSError):
                os.unlink(path)
            excess -= size
