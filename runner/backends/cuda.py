"""NVIDIA GPUs, through PTX and the CUDA driver."""

import ctypes
import re

from runner.backends.backend import Backend, Device, Gpus, Needs, read_gpu_needs, uri_by_uuid_or_position
from runner.backends.instruction_set import InstructionSet, Listing, MatrixInstruction

# NVIDIA's own list. Whether a release of IREE can compile for one is for the cases to show.
_CAPABILITIES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121)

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


_LISTING = Listing(suffix=".ptx", function=r"\.entry (\w+)\((.*?)\n\}\n")
_PTX = InstructionSet(
    dump_flag="--iree-hal-dump-executable-binaries-to",
    code=_LISTING,
    hashed_code=_LISTING,
    labels=r"\$L__\w+|__\w*shared_memory\w*|__local_depot\d+",
    matrix=r"(wgmma\.mma_async|wmma\.mma|tcgen05\.mma|mma\.sp|mma\.sync)[a-z0-9_.:]*",
    multiplies_f64=r"(fma|mul|mad)\.[a-z.]*f64",
    narrows_f64=r"cvt\.[a-z.]*(f32|f16|bf16)\.f64",
    narrows_f32=r"cvt\.[a-z.]*(tf32|f16|bf16)(x2)?\.f32",
    read_matrix=_read_matrix,
)


def _probe() -> list[Device]:
    cuda = ctypes.CDLL("libcuda.so.1")
    count = ctypes.c_int()
    if status := cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        raise OSError(f"the CUDA driver answers with error {status}")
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


def _architectures_for(device: Device) -> list[str]:
    """The driver translates older PTX."""
    return [f"sm_{each}" for each in reversed(_CAPABILITIES) if each <= _capability(device.architecture)]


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
    compiler_flags=_compiler_flags,
    read_needs=read_gpu_needs,
    instruction_set=_PTX,
    drivers=("cuda",),
    gpus=Gpus(
        probe=_probe,
        uri_of=uri_by_uuid_or_position,
        architectures_for=_architectures_for,
        remedy="install NVIDIA's driver on a host with a GPU, or take a bundle to one",
    ),
    misfit=_misfit,
)
