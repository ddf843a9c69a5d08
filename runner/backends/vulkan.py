"""Vulkan devices, through SPIR-V."""

import math
import re
from collections.abc import Mapping, Sequence

from generators.suite.pins import Codegen
from generators.suite.versions import in_range
from runner.backends.arithmetic import spirv
from runner.backends.backend import MX_TYPES, Backend, Device, Gpus, Needs, PipelineNames, read_gpu_needs, uri_by_uuid
from runner.backends.instruction_set import InstructionSet, Listing, MatrixInstruction, Resources
from runner.backends.vulkan_probe import probe

_LAVAPIPE_SUBGROUP_SIZE = 8

_OUR_TARGETS = ("default", "lavapipe", *(f"subgroup{size}" for size in (4, 8, 16, 32, 64, 128)))
_IREE_TARGETS = """
    llvmpipe pascal volta turing ampere ada rdna1 rdna2 rdna3 rdna4 valhall valhall1 valhall2 valhall3 valhall4
    adreno apple
"""


def _compiler_flags(architecture: str, version: str) -> tuple[str, ...]:
    if architecture == "lavapipe":
        return (_plain_device_flag(architecture, _LAVAPIPE_SUBGROUP_SIZE, version),)
    if match := re.fullmatch(r"subgroup(\d+)", architecture):
        return (_plain_device_flag(architecture, int(match[1]), version),)
    if architecture == "default":
        return ("--iree-hal-target-device=vulkan",)
    return "--iree-hal-target-device=vulkan", f"--iree-vulkan-target={architecture}"


def _plain_device_flag(name: str, subgroup_size: int, version: str) -> str:
    """A desktop Vulkan 1.3 device without matrix units. IREE's named targets misfit lavapipe."""
    limits = {
        "compute": "fp64|fp32|fp16|int64|int32|int16|int8",
        "storage": "b64|b32|b16|b8",
        "subgroup": "shuffle|arithmetic",
        "dot": "dp4xi8toi32",
        **({"mma": "[]"} if in_range(version, "<3.9") else {}),
        "subgroup_size_choices": f"[{subgroup_size}]",
        "max_workgroup_sizes": f"[1024, 1024, {1024 if name == 'lavapipe' else 64}]",
        "max_thread_count_per_workgroup": 1024,
        "max_workgroup_memory_bytes": 32768,
        "max_workgroup_counts": "[65535, 65535, 65535]",
    }
    described = ", ".join(f"{key} = {value}" for key, value in limits.items())
    gpu = f'#iree_gpu.target<arch = "{name}", features = "spirv:v1.6,cap:Shader", wgp = <{described}>>'
    key = "iree_codegen.target_info" if in_range(version, ">=3.7") else "iree.gpu.target"
    executable = f'#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", {{{key} = {gpu}}}>'
    return f'--iree-hal-target-device=#hal.device.target<"vulkan", [{executable}]> : !hal.device'


def _read_matrix(line: str) -> MatrixInstruction:
    """SPIR-V has one instruction for all shapes and types, so those are made part of its name."""
    matrices = re.findall(r"coopmatrix<(\d+)x(\d+)x(\w+)", line)
    m, k, operand = matrices[0]
    _, n, accumulator = matrices[-1]
    return MatrixInstruction(
        text=f"CooperativeMatrixMulAdd.m{m}n{n}k{k}.{accumulator}.{operand}",
        operand=operand,
        accumulator=accumulator.lstrip("su"),
    )


def _matrix_pattern(text: str) -> str:
    *_, accumulator, operand = text.split(".")
    return f"CooperativeMatrixMulAdd.*x{operand}, .*-> .*{accumulator},"


def _pinned_by(compilation_info: str) -> list[str]:
    """The cooperative-matrix pipeline takes its last tile for the shape of the instruction."""
    if Codegen.COOPERATIVE_MATRIX not in compilation_info:
        return []
    shapes = re.findall(r"(\d+),\s*(\d+),\s*(\d+)\s*\]\s*\]", compilation_info)
    return [f"CooperativeMatrixMulAdd.m{m}n{n}k{k}." for m, n, k in shapes]


def _read_resources(dumps: Mapping[str, str]) -> dict[str, Resources]:
    """Registers are the driver's business. Each dump has one function, after the variables that it uses."""
    resources = {}
    for name, module in dumps.items():
        if name.endswith(_LISTING.suffix) and (function := re.search(r"spirv\.func @([\w$]+)", module)):
            arrays = re.findall(r"GlobalVariable .*array<(\d+) x (?:vector<(\d+)x)?\D+(\d+).*, Workgroup>", module)
            bits = sum(math.prod(int(factor or 1) for factor in array) for array in arrays)
            resources[function[1]] = Resources(shared_memory=bits // 8)
    return resources


_CONTAINER = "(vector<[0-9]+x|!spirv.coopmatrix<[0-9x]+)?"
_LISTING = Listing(suffix=".spirv.mlir", function=r"spirv\.func @([\w$]+)\([^\n]*(.*?)\n  \}")
_SPIRV = InstructionSet(
    dump_flag="--iree-hal-dump-executable-intermediates-to",
    code=_LISTING,
    hashed_code=_LISTING,
    labels=r"__\w*(?:workgroup_mem|resource_var)\w*",
    matrix=r"spirv\.(KHR|NV)\.CooperativeMatrixMulAdd.*",
    multiplies_f64=r"spirv\.(FMul|GL\.Fma|Dot|VectorTimesScalar).*f64",
    narrows_f64=rf"spirv\.FConvert.*f64[^%]* to {_CONTAINER}(f32|f16|bf16)",
    narrows_f32=rf"spirv\.FConvert.*f32[^%]* to {_CONTAINER}(f16|bf16)",
    read_steps=spirv.read_steps,
    read_matrix=_read_matrix,
    matrix_pattern=_matrix_pattern,
    pinned_by=_pinned_by,
    read_resources=_read_resources,
)


def _uri_of(device: Device, _position: int, listed: Sequence[str]) -> str | None:
    """Older runtimes hide lavapipe from their list, but open it by its UUID."""
    dashed = re.sub(r"(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-", device.uuid, count=1)
    return uri_by_uuid(device, listed) or (f"vulkan://{dashed}" if device.is_software else None)


def _architectures_for(device: Device) -> list[str]:
    """The last is a target that we describe ourselves, so every compiler has it."""
    size = device.subgroup_sizes[0]
    if device.is_software and size == _LAVAPIPE_SUBGROUP_SIZE:
        return ["lavapipe"]
    plain = f"subgroup{size}"
    if "matrix" in device.features and device.architecture == "nvidia":
        return ["turing" if re.search(r"RTX 20|T4\b", device.name) else "ampere", plain]
    if "matrix" in device.features and device.architecture == "amd":
        return ["rdna4" if re.search(r"RX 9\d{3}|GFX12", device.name) else "rdna3", plain]
    return [plain]


def _misfit(device: Device, needs: Needs) -> str:
    # Only a target that has a choice of subgroup sizes asks for one. Otherwise a shader gets the default.
    sizes = device.subgroup_sizes if len(needs.subgroup_sizes) > 1 else device.subgroup_sizes[:1]
    if not set(needs.subgroup_sizes) <= set(sizes):
        wanted = " and ".join(map(str, needs.subgroup_sizes))
        return f"{device.name} has a subgroup size of {device.subgroup_sizes[0]}, not {wanted}"
    if missing := sorted(set(needs.features) - set(device.features)):
        return f"{device.name} lacks {', '.join(missing)}"
    vendor = "nvidia" if needs.architecture.startswith("sm_") else "amd"
    if "matrix" in needs.features and device.architecture != vendor:
        return f"{device.name} does not have the matrix shapes of {needs.architecture}"
    return ""


VULKAN = Backend(
    name="vulkan",
    aliases=("vulkan-spirv",),
    is_default=True,
    default_architecture="lavapipe",
    architectures=(*_OUR_TARGETS, *_IREE_TARGETS.split()),
    compiler_flags=_compiler_flags,
    read_needs=read_gpu_needs,
    instruction_set_of=lambda _: _SPIRV,
    pipeline_names=PipelineNames("#iree_gpu.spirv_pipeline", old_prefixes=("SPIRV",)),
    codegens=(Codegen.COOPERATIVE_MATRIX,),
    lacks_types=lambda _: MX_TYPES,
    drivers=("vulkan",),
    gpus=Gpus(
        noun="Vulkan device",
        probe=probe,
        uri_of=_uri_of,
        architectures_for=_architectures_for,
        remedy="install a Vulkan driver; `apt-get install mesa-vulkan-drivers libvulkan1` gives lavapipe",
        brands=("llvmpipe", "lavapipe", "swiftshader"),
    ),
    misfit=_misfit,
    compiles_at_load=True,
)
