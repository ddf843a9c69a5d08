"""NVIDIA GPUs, through PTX and the CUDA driver."""

import ctypes
import re
from collections.abc import Mapping

from generators.suite.intrinsic import Intrinsic
from generators.suite.pins import Codegen
from runner.backends.arithmetic import ptx
from runner.backends.backend import (
    LLVM_GPU_PIPELINES,
    MX_TYPES,
    Backend,
    Device,
    Gpus,
    Needs,
    first_group,
    read_gpu_needs,
    uri_by_uuid_or_position,
)
from runner.backends.drivers import check_start, load_driver
from runner.backends.instruction_set import InstructionSet, Listing, MatrixInstruction, Resources

# NVIDIA's own list. Whether a release of IREE can compile for one is for its compiler to say.
_CAPABILITIES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121)

_PRODUCTS = {
    "pascal": "sm_60",
    "volta": "sm_70",
    "turing": "sm_75",
    **dict.fromkeys(("ampere", "a100"), "sm_80"),
    **dict.fromkeys(("rtx3070", "rtx3070ti", "rtx3080", "rtx3080ti", "rtx3090", "rtx3090ti"), "sm_86"),
    **dict.fromkeys(("ada", "rtx4090"), "sm_89"),
}
_NICKNAMES = {
    "v100": "sm_70",
    "t4": "sm_75",
    **dict.fromkeys(("a10", "a40"), "sm_86"),
    **dict.fromkeys(("l4", "l40", "l40s"), "sm_89"),
    **dict.fromkeys(("hopper", "h100", "h200", "gh200"), "sm_90"),
    **dict.fromkeys(("b200", "gb200"), "sm_100"),
    "rtx5090": "sm_120",
}

# Of `CUdevice_attribute`.
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76


def _compiler_flags(architecture: str, _version: str) -> tuple[str, ...]:
    return "--iree-hal-target-device=cuda", f"--iree-cuda-target={architecture}"


def _read_matrix(text: str) -> MatrixInstruction:
    types = re.findall(r"\.(tf32|bf16|[fsu]\d+|e\dm\d)\b", text)
    if text.startswith("wmma") and len(types) == 2:  # Only its f16 form leaves the operands out.
        return MatrixInstruction(text=text, operand="f16", accumulator=min(types))
    accumulator, operand, *_ = [*types, "unknown", "unknown"]
    return MatrixInstruction(text=text, operand=operand, accumulator=accumulator.replace("s32", "i32"))


def _pinned_by(compilation_info: str) -> list[str]:
    """`NV_MMA_SYNC_F32_16x8x16_F16` pins `mma.sync.aligned.m16n8k16.row.col.f32.f16`."""
    spellings = {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2", "i8": "s8", "i32": "s32"}
    pinned = []
    for intrinsic in Intrinsic.in_attribute(compilation_info):
        if intrinsic.family == "NV_MMA_SYNC":
            m, n, k = intrinsic.shape
            types = (spellings.get(each.name, each.name) for each in (intrinsic.accumulator, intrinsic.lhs))
            pinned.append(f"mma.sync.aligned.m{m}n{n}k{k}.row.col.{'.'.join(types)}")
    return pinned


def _read_resources(dumps: Mapping[str, str]) -> dict[str, Resources]:
    """PTX has no count of registers before ptxas. Its shared memory is dynamic, and the export has the size."""
    resources = {}
    for export in re.findall(r'"hal\.executable\.export".*', dumps[_TRANSLATES]):
        size = int(first_group(r"workgroup_local_memory = (\d+)", export) or 0)
        resources[first_group(r'sym_name = "(.*?)"', export)] = Resources(shared_memory=size)
    return resources


_TRANSLATES = "iree-hal-translate-target-executable-variants"
_LISTING = Listing(suffix=".ptx", function=r"\.entry ([\w$]+)\((.*?)\n\}\n")
_PTX = InstructionSet(
    dump_flag="--iree-hal-dump-executable-binaries-to",
    code=_LISTING,
    hashed_code=_LISTING,
    labels=r"\$L__\w+|__\w*shared_memory\w*|__local_depot\d+",
    matrix=r"(wgmma\.mma_async|wmma\.mma|tcgen05\.mma|mma\.sp|mma\.sync)[a-z0-9_.:]*",
    multiplies_f64=r"(fma|mul|mad)\.[a-z.]*f64",
    narrows_f64=r"cvt\.[a-z.]*(f32|f16|bf16)\.f64",
    narrows_f32=r"cvt\.[a-z.]*(tf32|f16|bf16)(x2)?\.f32",
    read_steps=ptx.read_steps,
    read_matrix=_read_matrix,
    pinned_by=_pinned_by,
    read_resources=_read_resources,
    dumped_passes=(_TRANSLATES,),
)


def _probe() -> list[Device]:
    cuda = load_driver(["libcuda.so.1"])
    count = ctypes.c_int()
    check_start(cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)), ["CUDA_VISIBLE_DEVICES"])
    return [_device(cuda, ordinal) for ordinal in range(count.value)]


def _device(cuda: ctypes.CDLL, ordinal: int) -> Device:
    name, uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    major, minor, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    cuda.cuDeviceGetName(name, len(name), ordinal)
    cuda.cuDeviceGetUuid(uuid, ordinal)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, ordinal)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, ordinal)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), ordinal)
    return Device(
        name=name.value.decode(errors="replace"),
        architecture=f"sm_{major.value}{minor.value}",
        uuid=uuid.raw.hex(),
        largest_buffer=memory.value // 4,
    )


def _capability(architecture: str) -> int:
    return int(re.sub(r"\D", "", architecture))


def _older_than(architecture: str) -> list[str]:
    """The driver translates older PTX."""
    return [f"sm_{each}" for each in reversed(_CAPABILITIES) if each < _capability(architecture)]


def _architectures_for(device: Device) -> list[str]:
    """A GPU that is newer than our list does not get its own name, which `--target` would refuse in a rerun."""
    own = [device.architecture] if _capability(device.architecture) in _CAPABILITIES else []
    return own + _older_than(device.architecture)


def _misfit(device: Device, needs: Needs) -> str:
    if _capability(device.architecture) < _capability(needs.architecture):
        return f"{device.name} is {device.architecture}, below {needs.architecture}"
    return ""


CUDA = Backend(
    name="cuda",
    is_default=True,
    default_architecture="sm_80",
    architectures=tuple(f"sm_{each}" for each in _CAPABILITIES),
    refuses_other_architectures=True,
    products=_PRODUCTS,
    nicknames=_NICKNAMES,
    older_than=_older_than,
    compiler_flags=_compiler_flags,
    read_needs=read_gpu_needs,
    instruction_set_of=lambda _: _PTX,
    lacks_types=lambda _: MX_TYPES,
    pipeline_names=LLVM_GPU_PIPELINES,
    codegens=(Codegen.TILE_AND_FUSE, Codegen.VECTOR_DISTRIBUTE),
    is_emulated=True,
    drivers=("cuda",),
    gpus=Gpus(
        noun="NVIDIA GPU",
        probe=_probe,
        uri_of=uri_by_uuid_or_position,
        architectures_for=_architectures_for,
        remedy="install NVIDIA's driver on a host with a GPU, or take a bundle to one",
        brands=("nvidia", "geforce", "tesla", "rtx", "gtx", "v100", "a10", "h100", "h200", "h800", "b200", "l4", "t4"),
    ),
    misfit=_misfit,
)
