"""CPUs, through LLVM. Their code is not audited, since it is executed."""

import re

from generators.suite.versions import in_range
from runner.backends.backend import Backend, Device, Needs, first_group

_LLVM_CPUS = """
    generic x86-64 x86-64-v2 x86-64-v3 x86-64-v4 nehalem westmere sandybridge ivybridge haswell broadwell skylake
    skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server tigerlake rocketlake alderlake
    raptorlake meteorlake arrowlake lunarlake pantherlake sapphirerapids emeraldrapids graniterapids diamondrapids
    sierraforest znver1 znver2 znver3 znver4 znver5
"""

# LLVM's names for the features that a kernel's code may use, and Linux's where they differ.
_CODE_FEATURES = re.compile(
    r"sse|ssse|avx(?!10)|amx|fma|f16c|bmi|xop|gfni|movbe|popcnt|lzcnt|sve|sme|i8mm|bf16|dotprod|fullfp16"
)
_LINUX_NAMES = {"sse3": "pni", "bmi": "bmi1", "lzcnt": "abm", "dotprod": "asimddp", "fullfp16": "asimdhp"}


def _compiler_flags(architecture: str, version: str) -> tuple[str, ...]:
    cpu = f"--iree-llvmcpu-target-cpu={architecture or 'host'}"
    if in_range(version, "<3.4"):
        return "--iree-hal-target-backends=llvm-cpu", cpu
    return "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", cpu


def _read_needs(module: str) -> Needs | None:
    machine = first_group(r'target_triple = "(\w+)', module)
    features = re.findall(r"\+([\w.-]+)", first_group(r'cpu_features = "(.*?)"', module))
    return Needs(machine, tuple(dict.fromkeys(features))) if machine else None


def _misfit(device: Device, needs: Needs) -> str:
    if device.architecture != needs.architecture:
        return f"{device.name} is {device.architecture}, not {needs.architecture}"
    present = {_plain(feature) for feature in device.features}
    missing = [
        feature for feature in needs.features if _CODE_FEATURES.match(feature) and _plain(feature) not in present
    ]
    return f"this CPU lacks {', '.join(missing)}" if missing else ""


def _plain(feature: str) -> str:
    """One spelling for LLVM's name and Linux's."""
    return re.sub(r"[_.-]", "", _LINUX_NAMES.get(feature, feature))


CPU = Backend(
    name="cpu",
    aliases=("llvm-cpu", "local", "local-task"),
    is_default=True,
    default_architecture="",
    architectures=tuple(_LLVM_CPUS.split()),
    nicknames={"host": ""},
    compiler_flags=_compiler_flags,
    read_needs=_read_needs,
    instruction_set=None,
    drivers=("local-task", "local-sync"),
    gpus=None,
    misfit=_misfit,
)
