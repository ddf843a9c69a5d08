"""IREE's published releases, each in a virtual environment of its own that is kept for next time."""

import fcntl
import re
import sys
from pathlib import Path

from generators.errors import SetupError
from generators.suite.versions import release
from runner.system.processes import run_command

OLDEST = "3.1"


def published() -> list[str]:
    """Those that have both a compiler and a runtime, oldest first, from the index that pip is set up to use."""
    versions = _listed("iree-base-compiler") & _listed("iree-base-runtime")
    return sorted((version for version in versions if release(version) >= release(OLDEST)), key=release)


def _listed(package: str) -> set[str]:
    answer = run_command([sys.executable, "-m", "pip", "index", "versions", package], timeout=120)
    if not (listed := re.search(r"Available versions: (.*)", answer.output)):
        raise SetupError(f"pip could not list IREE's releases: {_last_line(answer.output)}")
    return {version for version in listed[1].split(", ") if re.fullmatch(r"[\d.]+", version)}


def environment_of(version: str, root: Path) -> Path:
    """Installs it unless an earlier call finished doing so."""
    folder = root / "releases" / version
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            _install(version, folder)
            (folder / "installed").touch()
    return folder


def _install(version: str, folder: Path) -> None:
    packages = ["numpy", "ml_dtypes!=0.7.0", f"iree-base-compiler=={version}", f"iree-base-runtime=={version}"]
    options = ["--no-compile", "--force-reinstall", "--no-deps", "--only-binary=:all:"]
    create = [sys.executable, "-m", "venv", "--without-pip", str(folder)]
    install = [sys.executable, "-m", "pip", "--python", str(folder / "bin/python"), "install", *options, *packages]
    for command in (create, install):
        if (answer := run_command(command, timeout=1800)).status != 0:
            raise SetupError(f"could not install IREE {version}: {_last_line(answer.output)}")


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2] or "no answer"
