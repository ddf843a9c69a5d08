"""What a compile depends on besides its MLIR, and whether a cache key can cover all of it.

A file that a flag names may name others, and a script may start any compiler. So nothing here tries
to follow them: a build is cached only if it can be shown to read no such thing.
"""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from runner.compiler.cache import key_of
from runner.system import host
from runner.system.processes import run_command

_LIBRARY = "libIREECompiler"
_COMPILER_VARIABLES = ("IREE_LLVM", "IREE_LOAD_PLUGINS", "IREE_COMPILER")
_PLAIN_VALUE = re.compile(r"[\w+,-]*")  # Words, numbers and lists of them. No dot, slash or bracket.
# In a flag's name, these speak of something outside the compiler, whatever the value is.
_OUTSIDE_WORDS = {"with", "from", "dir", "file", "filename", "path", "paths", "plugin", "link", "linker", "ptxas"}
_PASS_SYNTAX = re.compile(r"(?:builtin\.module|util\.func)\(|[){}=]")
_SEPARATOR = re.compile(r"""[\s=@,:;(){}\[\]"']""")


def binary_identity(binary: Path) -> str | None:
    """Changes with every rebuild. None unless this is IREE's own stub, which loads the compiler as a library."""
    real = binary.resolve()
    with real.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return None
    # With this variable, the loader lists the libraries and runs nothing.
    listing = run_command([real, "--version"], timeout=60, env={"LD_TRACE_LOADED_OBJECTS": "1"}).output
    libraries = [Path(path) for path in re.findall(r"^\t(?:\S+ => )?(.+) \(0x", listing, re.MULTILINE)]
    if not any(library.name.startswith(_LIBRARY) for library in libraries):
        return None
    return key_of([_stamp(file) for file in (real, linker_beside(binary), *libraries) if file.exists()])


def linker_beside(binary: Path) -> Path:
    return binary.resolve().with_name("iree-lld")


def _stamp(file: Path) -> tuple[str, int, int, int]:
    """A copy can keep a file's size and time of modification, but not its time of change."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def compiler_variables() -> list[str]:
    """Those of the environment that the compiler reads, each as `NAME=VALUE`."""
    return sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(_COMPILER_VARIABLES))


def may_name_a_file(setting: str) -> bool:
    """For a flag or a variable. A plain word may still be a file here, or a command on PATH. It errs towards yes."""
    name, _, value = setting.partition("=")
    if name.endswith("pass-pipeline"):  # Its passes and their options have names as flags do.
        value = _PASS_SYNTAX.sub(",", value)
        name += "-" + value.replace(",", "-")
    return (
        not _PLAIN_VALUE.fullmatch(value)
        or not _OUTSIDE_WORDS.isdisjoint(name.split("-"))
        or bool(named_paths(setting))
        or any(shutil.which(word) for word in value.split(",") if word not in ("", "true", "false"))
    )


def named_paths(flag: str) -> list[str]:
    """The files and folders in a flag's value, such as `a@b.mlir` in `--x=pass{spec=a@b.mlir@entry}`.

    A path may hold separators itself. So from each place where one could start, the longest that exists is taken.
    """
    value = flag.partition("=")[2]
    ends = [*(match.start() for match in _SEPARATOR.finditer(value)), len(value)]
    paths, taken_until = [], 0
    for start in (0, *(end + 1 for end in ends)):
        longest_first = (value[start:end] for end in reversed(ends) if end > start)
        if start >= taken_until and (path := next(filter(os.path.exists, longest_first), None)):
            paths.append(path)
            taken_until = start + len(path)
    return paths


def host_identity(flags: Sequence[str]) -> str:
    """What `host` in a flag stands for."""
    return host.cpu_identity() if any("host" in flag for flag in flags) else ""
