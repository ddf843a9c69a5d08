"""An Arm CPU on any other: qemu runs IREE's own aarch64 runtime, which runs the module's own machine code."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from generators.errors import SetupError
from runner.backends import arm
from runner.backends.backend import Device, Needs
from runner.backends.drivers import NoDevice
from runner.system.installation import Runtime
from runner.system.pip import PIP, install_once, output_of
from runner.system.processes import ending, run_command

RUNTIME_VARIABLE = "GEMMCHECK_AARCH64_TOOLS"
REMEDY = "run `apt-get install qemu-user libc6-arm64-cross libstdc++6-arm64-cross`, or take a bundle to an Arm host"

_PROGRAMS = ("qemu-aarch64", "qemu-aarch64-static")
_LIBRARIES_VARIABLE = "QEMU_LD_PREFIX"  # qemu's own.
DEBIAN_LIBRARIES = "/usr/aarch64-linux-gnu"
_WHEEL = "iree-base-runtime"
_WHEEL_PLATFORM = "manylinux_2_28_aarch64"
_USUAL_SVE_BITS = 256  # For a target that does not say.
_MOST_MULTIPLY_ADDS = 2**24  # Past this, a call takes many seconds.
_PROBE_SECONDS = 60


class Guest(NamedTuple):
    runtime: Runtime
    device: Device


def can_stand_in(needs: Needs, host: Device) -> bool:
    return needs.architecture == arm.MACHINE != host.architecture


def find_guest(needs: Needs, host_runtime: Runtime, cache_root: Path) -> Guest:
    """A CPU that has all the features that qemu can give. Raises NoDevice with what is missing."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        raise NoDevice(f"{_PROGRAMS[0]} is not installed; {REMEDY}")
    libraries = os.path.abspath(os.environ.get(_LIBRARIES_VARIABLE) or DEBIAN_LIBRARIES)
    if not os.path.isdir(libraries):
        raise _trouble(f"qemu has no aarch64 libraries in {libraries}; {REMEDY}")
    tools = _tools_like(host_runtime, cache_root)

    bits = arm.sve_width(needs.features) or _USUAL_SVE_BITS
    launcher = os.path.abspath(program), "-L", libraries, "-cpu", cpu_model(needs)
    listing = _ask(*launcher, str(tools / "iree-cpuinfo"))
    features = re.findall(r"^(\S+) +1$", listing, re.MULTILINE)
    release = re.search(r"version (\d[\d.]*)", _ask(program, "--version"))
    has_sve = any(feature.startswith("sve") for feature in needs.features)
    device = Device(
        name=f"qemu-aarch64 {release[1] if release else ''}".strip() + (f", {bits}-bit SVE" if has_sve else ""),
        architecture=arm.MACHINE,
        uri="local-sync",  # Threads only cost time there.
        features=(*features, f"sve{bits}"),
        most_multiply_adds=_MOST_MULTIPLY_ADDS,
    )
    return Guest(Runtime(tools=tools, version=host_runtime.version, python=None, launcher=launcher), device)


def cpu_model(needs: Needs) -> str:
    """For qemu's `-cpu`."""
    return f"max,sve-default-vector-length={(arm.sve_width(needs.features) or _USUAL_SVE_BITS) // 8}"


def _tools_like(host_runtime: Runtime, cache_root: Path) -> Path:
    """The folder of the same tools for aarch64."""
    if own := os.environ.get(RUNTIME_VARIABLE):
        tools = Path(own).absolute()
        if missing := [name for name in ("iree-run-module", "iree-cpuinfo") if not (tools / name).is_file()]:
            raise SetupError(f"{RUNTIME_VARIABLE}={own!r} has no {missing[0]}")
        return tools
    if not (version := _wheel_version(host_runtime)):
        raise NoDevice(f"a source build has no published runtime for qemu; set {RUNTIME_VARIABLE} to an aarch64 one")
    folder = cache_root.absolute() / "releases" / f"{version}-{arm.MACHINE}"
    options = "--no-compile", "--no-deps", "--only-binary=:all:", "--upgrade", f"--platform={_WHEEL_PLATFORM}"
    command = *PIP, "install", *options, f"--target={folder}", f"{_WHEEL}=={version}"

    def install() -> None:
        output_of(*command, purpose=f"fetch the aarch64 runtime of IREE {version} for qemu")

    try:
        install_once(folder, install)
    except SetupError as error:
        raise NoDevice(f"pip {error}") from None
    return folder / "iree/_runtime_libs"


def _wheel_version(runtime: Runtime) -> str:
    """As pip knows it: a release drops the `rc` of the build that became it. Empty for a source build."""
    from importlib.metadata import distributions

    packages = str(runtime.tools.parent.parent)
    return next((wheel.version for wheel in distributions(name=_WHEEL, path=[packages])), "")


def _trouble(text: str) -> Exception:
    """Whoever has set a variable expects cases to be executed."""
    settings = [
        f"{name}={os.environ[name]!r}" for name in (RUNTIME_VARIABLE, _LIBRARIES_VARIABLE) if os.environ.get(name)
    ]
    return SetupError(f"with {' and '.join(settings)}, {text}") if settings else NoDevice(text)


def _ask(*command: str) -> str:
    answer = run_command(command, timeout=_PROBE_SECONDS)
    if answer.status != 0:
        said = " ".join(answer.output.split())[:300] or ending(answer.status)
        raise _trouble(f"qemu cannot start IREE's aarch64 runtime ({said})")
    return answer.output
