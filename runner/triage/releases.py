"""IREE's published releases, each in a virtual environment of its own that is kept for next time."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from generators.errors import SetupError, unknown
from generators.suite.versions import release
from runner.system.pip import PIP, install_once, output_of

OLDEST = "3.1"


def published() -> list[str]:
    """Those that have both a compiler and a runtime, oldest first."""
    versions = _listed("iree-base-compiler") & _listed("iree-base-runtime")
    return sorted((version for version in versions if release(version) >= release(OLDEST)), key=release)


def release_named(name: str, versions: Sequence[str]) -> str:
    """`3.4` is `3.4.0`."""
    if re.fullmatch(r"\d+\.\d+(\.\d+)?", name):
        for version in versions:
            if release(version) == release(name):
                return version
    raise unknown("release", name, versions)


def _listed(package: str) -> set[str]:
    answer = output_of(*PIP, "index", "versions", package, purpose="list IREE's releases", timeout=120)
    if not (listed := re.search(r"Available versions: (.*)", answer)):
        raise SetupError(f"could not list IREE's releases: pip names no version of {package}")
    return {version for version in listed[1].split(", ") if re.fullmatch(r"[\d.]+", version)}


def environment_of(version: str, root: Path) -> Path:
    folder = root / "releases" / version
    install_once(folder, lambda: _install(version, folder))
    return folder


def _install(version: str, folder: Path) -> None:
    packages = ["numpy", "ml_dtypes!=0.7.0", f"iree-base-compiler=={version}", f"iree-base-runtime=={version}"]
    options = ["--no-compile", "--force-reinstall", "--no-deps", "--only-binary=:all:"]
    purpose = f"install IREE {version}"
    output_of(sys.executable, "-m", "venv", "--without-pip", str(folder), purpose=purpose)
    output_of(*PIP, "--python", str(folder / "bin/python"), "install", *options, *packages, purpose=purpose)
