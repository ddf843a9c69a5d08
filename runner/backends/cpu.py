"""CPUs, through LLVM. An architecture is one of LLVM's CPUs or a kind of machine, and then any features."""

import re
from typing import NamedTuple

from generators.suite.versions import in_range
from runner.backends import arm
from runner.backends.backend import Backend, Device, Needs, PipelineNames, first_group, local_device_flags
from runner.backends.instruction_set import InstructionSet
from runner.system import host

_LLVM_CPUS = """
    generic x86-64 x86-64-v2 x86-64-v3 x86-64-v4 nehalem westmere sandybridge ivybridge haswell broadwell skylake
    skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server tigerlake rocketlake alderlake
    raptorlake meteorlake arrowlake lunarlake pantherlake sapphirerapids emeraldrapids graniterapids diamondrapids
    sierraforest znver1 znver2 znver3 znver4 znver5
"""


class _Machine(NamedTuple):
    """The least CPU of a kind, which any host can compile for."""

    cpu: str
    features: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


_MACHINES = {
    arm.MACHINE: _Machine("generic"),
    "riscv64": _Machine("generic-rv64", features=("m", "a", "f", "d", "c"), flags=("--iree-llvmcpu-target-abi=lp64d",)),
}

# LLVM's names for the features that a kernel's code may use, and Linux's where they differ.
_CODE_FEATURES = re.compile(
    r"sse|ssse|avx(?!10)|amx|fma|f16c|bmi|xop|gfni|movbe|popcnt|lzcnt"
    r"|sve|sme|i8mm|bf16|dotprod|fullfp16|fp16fml|f32mm|f64mm|fp8|mops|cssc"
)
_LINUX_NAMES = {
    "sse3": "pni",
    "bmi": "bmi1",
    "lzcnt": "abm",
    "dotprod": "asimddp",
    "fullfp16": "asimdhp",
    "fp16fml": "asimdfhm",
}


def _compiler_flags(architecture: str, version: str) -> tuple[str, ...]:
    flags = list(local_device_flags("llvm-cpu", version))
    cpu, *features = architecture.split("+")
    if machine := _MACHINES.get(cpu):
        flags += [f"--iree-llvmcpu-target-triple={cpu}-unknown-unknown", *machine.flags]
        cpu, features = machine.cpu, [*machine.features, *features]
    flags.append(f"--iree-llvmcpu-target-cpu={cpu or 'host'}")
    if features:
        named = dict.fromkeys("+sve" if feature in arm.SVE_WIDTHS else f"+{feature}" for feature in features)
        flags.append(f"--iree-llvmcpu-target-cpu-features={','.join(named)}")
    # The host's code cannot ask for the width, and needs it for the size of a tensor that is packed in scalable tiles.
    if (bits := arm.sve_width(features)) and in_range(version, ">=3.12"):
        flags.append(f"--iree-experimental-vscale-value={bits // arm.BITS_PER_VSCALE}")
    return tuple(flags)


def _instruction_set_of(architecture: str) -> InstructionSet | None:
    """Only Arm's code is read, since its allowances depend on its instructions."""
    cpu = architecture.partition("+")[0]
    return arm.AARCH64 if (cpu if cpu in _MACHINES else host.machine()) == arm.MACHINE else None


def _read_needs(module: str) -> Needs | None:
    machine = first_group(r'target_triple = "(\w+)', module)
    features = re.findall(r"\+([\w.-]+)", first_group(r'cpu_features = "(.*?)"', module))
    if machine == arm.MACHINE:  # Every such CPU has it, and so the compiler may leave it out.
        features.append("neon")
    model = first_group(r'\bcpu = "(.*?)"', module)
    return Needs(machine, tuple(dict.fromkeys(features)), model=model) if machine else None


def _names_for_host(architecture: str, needs: Needs) -> list[str]:
    """A virtual machine may hide features of its CPU's model, and LLVM may not know the model at all."""
    cpu, plus, features = architecture.partition("+")
    levels = ["x86-64-v4", "x86-64-v3", "x86-64-v2"] if needs.architecture == "x86_64" else []
    models = [needs.model] if needs.model not in ("", "generic") else []
    return [] if cpu else [name + plus + features for name in (*models, *levels)]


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
    architectures=(*_LLVM_CPUS.split(), *_MACHINES),
    nicknames={"host": "", "arm64": arm.MACHINE, "rv64": "riscv64"},
    implied_by=lambda feature: ["sve"] if feature in arm.SVE_WIDTHS else [],
    compiler_flags=_compiler_flags,
    read_needs=_read_needs,
    instruction_set_of=_instruction_set_of,
    pipeline_names=PipelineNames("#iree_cpu.pipeline", old_prefixes=("CPU", "Mmt4d")),
    names_for_host=_names_for_host,
    drivers=("local-task", "local-sync"),
    gpus=None,
    misfit=_misfit,
)
