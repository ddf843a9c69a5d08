"""Finds the IREE under test: its compiler, and the runtime that belongs to it."""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from generators.errors import InputError, SetupError

# In a wheel, the `iree-compile` on PATH is a Python wrapper around this.
_WHEEL_COMPILER = "compiler/_mlir_libs/iree-compile"
_WHEEL_TOOLS = "_runtime_libs"


class Runtime(NamedTuple):
    tools: Path  # The folder of `iree-run-module`.
    version: str  # Empty for a source build.
    python: str | None  # An interpreter that imports `iree.runtime`, if the bindings were built.
    python_path: str = ""
    launcher: tuple[str, ...] = ()  # What starts its tools, if they are for another kind of CPU.

    @property
    def label(self) -> str:
        return self.version or "source build"


class Installation(NamedTuple):
    compiler: Path | None
    runtime: Runtime | None

    @property
    def required_compiler(self) -> Path:
        if self.compiler is None:
            raise SetupError("no IREE compiler: run `pip install iree-base-compiler`, or name one with --iree")
        return self.compiler

    @property
    def required_runtime(self) -> Runtime:
        if self.runtime is None:
            raise SetupError("no IREE runtime: run `pip install iree-base-runtime`, or give --compile-only")
        return self.runtime


def locate(iree: Path | None) -> Installation:
    """`iree` is a binary, a virtual environment or a build folder. None means the installed wheels."""
    if iree is None:
        return _installed()
    path = iree.expanduser().absolute()
    if not path.exists():
        raise InputError(f"--iree {iree}: no such file or folder")
    if _is_pip_wrapper(path):
        path = path.parent.parent
    if (path / "pyvenv.cfg").exists():
        found = _wheels(list(path.glob("lib/python*/site-packages/iree")), str(path / "bin/python"))
    else:
        found = _build(path)
    if found.compiler is None and found.runtime is None:
        raise InputError(f"--iree {iree}: not an executable iree-compile, nor an environment or build with one")
    return Installation(found.compiler, found.runtime or _installed().runtime)


def _installed() -> Installation:
    spec = importlib.util.find_spec("iree")
    return _wheels([Path(each) for each in (spec and spec.submodule_search_locations) or []], sys.executable)


def _is_pip_wrapper(path: Path) -> bool:
    return (
        path.is_file()
        and (path.parent.parent / "pyvenv.cfg").exists()
        and path.stat().st_size < 4096
        and b"from iree.compiler" in path.read_bytes()
    )


def _wheels(packages: list[Path], python: str) -> Installation:
    compiler = next((each / _WHEEL_COMPILER for each in packages if (each / _WHEEL_COMPILER).is_file()), None)
    tools = next((each / _WHEEL_TOOLS for each in packages if (each / _WHEEL_TOOLS / "version.py").is_file()), None)
    if tools is None:
        return Installation(compiler, None)
    version = re.search(r'^VERSION = "(.*)"', (tools / "version.py").read_text("utf-8"), re.MULTILINE)
    return Installation(compiler, Runtime(tools=tools, version=version[1] if version else "", python=python))


def _build(path: Path) -> Installation:
    candidates = [path, *(path / folder / "iree-compile" for folder in ("tools", "bin", "."))]
    compiler = next((each for each in candidates if each.is_file() and os.access(each, os.X_OK)), None)
    if compiler is None or not shutil.which("iree-run-module", path=compiler.parent):
        return Installation(compiler, None)
    bindings = compiler.parent.parent / "runtime/bindings/python"
    if any(bindings.glob(f"iree/{_WHEEL_TOOLS}/_runtime.{sys.implementation.cache_tag}*")):
        runtime = Runtime(tools=compiler.parent, version="", python=sys.executable, python_path=str(bindings))
    else:
        runtime = Runtime(tools=compiler.parent, version="", python=None)
    return Installation(compiler, runtime)
