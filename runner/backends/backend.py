"""What a back end's file has to say."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from generators.element_types import MX_FORMATS, MX_SCALE
from generators.suite.pins import Codegen
from generators.suite.versions import in_range
from runner.backends.instruction_set import InstructionSet

MX_TYPES = (MX_FORMATS["mxfp4"], MX_SCALE)  # The element types that came with those formats.


@dataclass(frozen=True)
class Needs:
    """What a module asks of a device, as the compiler describes its target."""

    architecture: str  # A CPU's machine type, `sm_80`, `gfx942`, or a Vulkan target's name.
    features: tuple[str, ...] = ()
    subgroup_sizes: tuple[int, ...] = ()
    model: str = ""  # A CPU's name, which for `host` is what the compiler took it for.


class PipelineNames(NamedTuple):
    """Where the compiler has the names of a back end's pipelines."""

    attribute: str  # Empty if there is only one.
    old_prefixes: tuple[str, ...]  # What they begin with before 3.12.


LLVM_GPU_PIPELINES = PipelineNames("#iree_gpu.pipeline", old_prefixes=("LLVMGPU",))


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    architecture: str  # A CPU's machine type, `sm_90`, `gfx942`, or a Vulkan device's vendor.
    uri: str = ""  # For IREE's runtime. A driver does not know it.
    uuid: str = ""  # Hexadecimal digits alone.
    features: tuple[str, ...] = ()
    subgroup_sizes: tuple[int, ...] = ()  # The default first.
    largest_buffer: int = 2**63
    is_software: bool = False
    is_integrated: bool = False
    hangs_on_empty_allocation: bool = False
    most_multiply_adds: int | None = None  # Of a case, for a device that interprets its code.


class Gpus(NamedTuple):
    """How a back end's GPUs are found."""

    # What one is called in a message.
    noun: str
    # Asks the vendor's driver, in a process of its own. Raises NoDevice if there is no driver that works.
    probe: Callable[[], list[Device]]
    # From a probed device, its position, and the URIs that IREE's runtime lists. None if IREE cannot open it.
    uri_of: Callable[[Device, int, Sequence[str]], str | None]
    # The architectures to compile for a device, the best first.
    architectures_for: Callable[[Device], Sequence[str]]
    # What `doctor` advises when there is none.
    remedy: str
    # What may help when the driver has a GPU, and IREE's runtime does not list it.
    if_unlisted: str = ""
    # Words, in lower case, that mark a device's name as one of this back end's.
    brands: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Backend:
    name: str
    aliases: tuple[str, ...] = ()  # IREE's names for it, and for its device.
    is_default: bool  # Whether it runs when no target is named.

    # What the bare name means where there is no GPU. Empty if the bare name is a target itself.
    default_architecture: str
    # Those that we know of. A suite that names another gets a warning.
    architectures: tuple[str, ...]
    # Whether `--target` refuses all others. Otherwise that is left to the compiler.
    refuses_other_architectures: bool = False
    # Names that the compiler takes for a product, and the architecture of each.
    products: Mapping[str, str] = field(default_factory=dict)
    # Names that the compiler does not take, and the architecture that `--target` reads each as.
    nicknames: Mapping[str, str] = field(default_factory=dict)
    # What marks a name as one of its architectures, though we do not know of it.
    architecture_prefix: str | None = None
    # From a feature that follows an architecture, as in `aarch64+i8mm`, the features that it implies besides.
    # None if its architectures take no features.
    implied_by: Callable[[str], Sequence[str]] | None = None
    # Those whose modules also run on an architecture's GPUs, the best first.
    older_than: Callable[[str], Sequence[str]] = lambda _: ()

    # From an architecture or a product, and the compiler's version.
    compiler_flags: Callable[[str, str], tuple[str, ...]]
    # For a module of several kernels, to compile each as it would be alone. They must change nothing for a kernel of
    # one dispatch. Any other is then compiled alone, and without them.
    batch_flags: tuple[str, ...] = ()
    # From a module that the compiler has annotated with its target.
    # With None, no case is executed, and the run fails.
    read_needs: Callable[[str], Needs | None]
    # Of an architecture. None if its code is not audited.
    instruction_set_of: Callable[[str], InstructionSet | None]
    # The element types that an architecture lacks. A case that has one, and that the compiler refuses, is unsupported.
    lacks_types: Callable[[str], tuple[str, ...]] = lambda _: ()
    # If some such cases do compile: a pattern for the errors that come of those types. Any other is a failure.
    refusal_of_type: str = ""
    pipeline_names: PipelineNames
    # For an architecture that means this host: named ones that may give the same code, the likeliest first.
    names_for_host: Callable[[str, Needs], Sequence[str]] = lambda _architecture, _needs: ()
    # The pipelines in which an intrinsic can be pinned.
    codegens: tuple[Codegen, ...] = ()
    # Whether its kernels are LLVM IR of a kind that `runner/emulator` executes.
    is_emulated: bool = False

    drivers: tuple[str, ...]  # IREE's, the usual one first.
    gpus: Gpus | None  # None if modules run on the host's CPU.
    most_multiply_adds: int | None = None  # Of a case on the host's CPU, if its code is interpreted.
    # Why a device cannot run a module with these needs, or "". Running it anyway can give wrong values silently.
    misfit: Callable[[Device, Needs], str]
    # Whether the driver compiles at load, so that one kernel that it refuses takes its module along.
    compiles_at_load: bool = False


def local_device_flags(compiler_backend: str, version: str) -> tuple[str, ...]:
    """For a back end that runs on the host's CPU."""
    if in_range(version, "<3.4"):
        return (f"--iree-hal-target-backends={compiler_backend}",)
    return "--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={compiler_backend}"


def first_group(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else ""


def read_gpu_needs(module: str) -> Needs | None:
    """From the `#iree_gpu.target` attribute, which all GPU back ends share."""
    features = first_group(r"compute = +([\w|]+)", module).split("|")
    if "mma = [<" in module:
        features.append("matrix")
    sizes = re.findall(r"\d+", first_group(r"subgroup_size_choices = \[(.*?)\]", module))
    architecture = first_group(r'\barch = "(.*?)"', module)
    return Needs(architecture, tuple(features), tuple(map(int, sizes))) if architecture else None


def uri_by_uuid(device: Device, listed: Sequence[str]) -> str | None:
    return next((uri for uri in listed if device.uuid and device.uuid in uri.replace("-", "")), None)


def uri_by_uuid_or_position(device: Device, position: int, listed: Sequence[str]) -> str | None:
    """GPUs that have no UUID are all listed under one URI, which opens the first. The others go by their number."""
    if position >= len(listed):
        return uri_by_uuid(device, listed)
    if listed[position] in listed[:position]:
        return f"{listed[position].partition('://')[0]}://{position}"
    return uri_by_uuid(device, listed) or listed[position]
