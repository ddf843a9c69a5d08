"""`gemmcheck doctor`."""

import argparse
import importlib.metadata
import platform

from generators.errors import InputError, SetupError
from runner.backends import arm
from runner.backends.backend import Backend, Needs
from runner.backends.targets import BACKENDS, Target
from runner.cli.checking import machine_for
from runner.compiler.toolchain import BuildSpec
from runner.engine import options
from runner.engine.job import InEmulator, OnDevices
from runner.engine.machine import Machine
from runner.results.outcome import Skip
from runner.version import VERSION


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The exit status is 2 if IREE's runtime is missing or cannot load the compiler's modules, "
        "or if a GPU driver crashes."
    )
    options.add_options(parser.add_argument, options.named("iree", "cache_dir"))


def execute(arguments: argparse.Namespace) -> int:
    machine = machine_for(arguments)
    packages = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("numpy", "ml_dtypes"))
    print(f"gemmcheck  {VERSION} on Python {platform.python_version()}, {packages}")
    try:
        print(f"compiler   {machine.compiler.version} at {machine.compiler.binary}")
        print(f"cache      {machine.cache.folder}, at most {machine.cache.limit >> 20} MiB")
        has_compiler = True
    except (InputError, SetupError) as error:
        print(f"compiler   {error}. Bundles run without one.")
        has_compiler = False
    runtime = machine.installation.required_runtime
    print(f"runtime    {runtime.label} at {runtime.tools}")

    troubles = []
    for backend in BACKENDS.values():
        try:
            print(f"\n{_use(machine, backend) if has_compiler else backend.name}")
            _show_devices(machine, backend)
        except InputError as error:
            print(f"\n{backend.name}: {error}")
        except SetupError as error:
            print(f"\n{backend.name}: {error}")
            troubles.append(error)
    _show_arm(machine)
    if troubles:
        raise troubles[0]
    return 0


def _show_arm(machine: Machine) -> None:
    """Asking fetches the aarch64 runtime, if there is a qemu for it."""
    target = Target.parse(arm.MACHINE)
    placement = machine.placement(target, Needs(arm.MACHINE))
    if isinstance(placement, OnDevices):
        print(f"\n{target}: executed\n  {placement.device.name}, with the runtime at {placement.runtime.tools}")
    elif isinstance(placement, Skip):
        print(f"\n{target}: compiled, NOT executed\n  {placement.text}")


def _use(machine: Machine, backend: Backend) -> str:
    target = machine.resolve(Target(backend.name))
    placement = machine.placement_for(machine.builder(BuildSpec(target)))
    if isinstance(placement, OnDevices):
        return f"{target}: executed"
    if isinstance(placement, InEmulator):
        how, skip = "compiled and emulated", placement.no_device
    else:
        how, skip = "compiled", placement
    misfit = f"\n  {skip.text}" if machine.devices(backend).devices else ""
    return f"{target}: {how}, NOT executed{misfit}"


def _show_devices(machine: Machine, backend: Backend) -> None:
    present = machine.devices(backend)
    for device in present.devices:
        sizes = f", subgroup size {device.subgroup_sizes[0]}" if device.subgroup_sizes else ""
        print(f"  {device.name} ({device.architecture}{sizes}), --device {device.uri}")
    if not present.devices and backend.gpus:
        print(f"  {present.why_none}\n  To execute: {backend.gpus.remedy}.")
