"""Reading users' files with clear errors, and writing files so that nothing of theirs is lost."""

import codecs
import fcntl
import hashlib
import itertools
import json
import os
import sys
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from generators.errors import InputError

_MAX_TEXT_BYTES = 64 << 20
_MAX_SYMLINKS = 40  # Linux follows no more.
_STDOUT_AND_STDERR = (1, 2)
# Before the umask.
_FILE_MODE = 0o666
_SCRIPT_MODE = 0o777


def read_text(path: Path, limit: int = _MAX_TEXT_BYTES) -> str:
    """The UTF-8 text of a file of at most `limit` bytes, without its byte order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def parse_versioned(text: str | bytes, place: object, what: str, newest: int) -> dict[str, Any]:
    """A stored JSON document whose `format` this release can read."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}:{error.lineno}: not {what}: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not {what}: {error}") from None
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f"{place}: not {what}: it has no 'format'")
    if problem := format_problem(document["format"], newest):
        raise InputError(f"{place}: {problem}")
    return document


def format_problem(version: object, newest: int) -> str | None:
    """Why a stored file of this format version cannot be read, if it cannot."""
    if type(version) is not int or version < 1:
        return f"'format' must be a version number, not {version!r}"
    if version > newest:
        return f"format {version} is newer than this gemmcheck reads ({newest}); upgrade gemmcheck"
    return None


def file_identity(path: Path) -> Hashable:
    """A value that is equal for all names of one file, whether or not the file exists yet."""
    real = os.path.realpath(path)
    try:
        status = os.stat(real)
    except OSError:
        return real
    return status.st_dev, status.st_ino


def is_stream(path: Path) -> bool:
    """Whether output is added to it, and never replaces it: a device, a pipe, or a file that is open already."""
    return _descriptor_of(path) is not None or path.is_char_device() or path.is_fifo()


def _descriptor_of(path: Path) -> int | None:
    """The descriptor that the path names, as /dev/stdout does, or the standard one that writes to that file."""
    descriptor_folders = {os.path.realpath("/dev/fd"), os.path.realpath("/proc/thread-self/fd")}
    link = path
    for _ in range(_MAX_SYMLINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) in descriptor_folders:
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    for descriptor in _STDOUT_AND_STDERR:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def check_writable(path: Path) -> None:
    """Refuse an output file before the work that would fill it is done."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    real = Path(os.path.realpath(path))
    if real.is_dir():
        raise InputError(f"{path}: is a folder, and a file name is needed")
    descriptor = _descriptor_of(path)
    if descriptor is not None and not _is_open_for_writing(descriptor):
        raise InputError(f"{path}: is not open for writing")
    if is_stream(path):
        return
    ancestor = next(parent for parent in real.parents if parent.exists())
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise InputError(f"{path}: cannot write into {ancestor}")


def _is_open_for_writing(descriptor: int) -> bool:
    try:
        return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    except (OSError, OverflowError):
        return False


def write_atomically(path: Path, content: str | bytes, mode: int = _FILE_MODE) -> None:
    """Write a file so that a reader, or a kill, never meets half of it. A stream is written to as it is."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if is_stream(path):
            _write_to_stream(path, data)
        else:
            _replace_file(Path(os.path.realpath(path)), data, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _write_to_stream(path: Path, data: bytes) -> None:
    descriptor = _descriptor_of(path)
    if descriptor is None:
        path.write_bytes(data)
        return
    # What was printed comes first. If that is stuck, this may still get through, on another descriptor.
    for printed in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            printed.flush()
    # Opening the path anew would start at the file's beginning, and truncate it.
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(data)


def _replace_file(path: Path, data: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_own_files(folder: Path, files: Mapping[str, bytes], ours: Mapping[str, str | None]) -> list[Path]:
    """Write `files` in place of those that an earlier call wrote. Nothing else is touched.

    `ours` maps each earlier name to the SHA-256 of the bytes written then, or to None if that is not known.
    A file that may have been edited since is first copied to NAME.edited-1, or to the next free number.
    Returns those copies.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and a folder is needed")
    for name, content in files.items():
        path = folder / name
        # The same content is ours too: an interrupted call wrote it before it could record that.
        if name not in ours and path.exists() and path.read_bytes() != content:
            raise InputError(f"{path}: gemmcheck did not write this file; move it, or choose another --out")

    # The names come from a stored file, which must not reach outside its folder.
    earlier = [name for name in ours if Path(name).name == name and (folder / name).exists()]
    edited = [name for name in earlier if _holds_edits(folder / name, written=ours[name], new=files.get(name))]
    copies = [_keep_copy(folder / name) for name in edited]

    for name in earlier:
        if name not in files:
            (folder / name).unlink()
    for name, content in files.items():
        write_atomically(folder / name, content, mode=_SCRIPT_MODE if name.endswith(".sh") else _FILE_MODE)
    return copies


def _holds_edits(path: Path, written: str | None, new: bytes | None) -> bool:
    """Line endings and a byte order mark are no edits: Git and editors change those unasked."""
    content = path.read_bytes()
    plain = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return not any(form == new or hashlib.sha256(form).hexdigest() == written for form in (content, plain))


def _keep_copy(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.edited-{number}") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    write_atomically(copy, path.read_bytes(), mode=path.stat().st_mode & 0o777)
    return copy
