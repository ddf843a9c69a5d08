"""AMD GPUs, through AMDGPU assembly and the HIP runtime."""

import ctypes
import os
import re
from collections.abc import Mapping

from generators.suite.intrinsic import Intrinsic
from generators.suite.pins import Codegen
from generators.suite.versions import in_range
from runner.backends.arithmetic import llvm_ir
from runner.backends.backend import (
    LLVM_GPU_PIPELINES,
    Backend,
    Device,
    Gpus,
    Needs,
    read_gpu_needs,
    uri_by_uuid_or_position,
)
from runner.backends.drivers import check_start, load_driver
from runner.backends.instruction_set import InstructionSet, Listing, MatrixInstruction, Resources

_PRODUCTS_BY_ARCHITECTURE: dict[str, tuple[str, ...]] = {
    "gfx906": (),
    "gfx908": ("mi100", "cdna1"),
    "gfx90a": ("mi210", "mi250", "mi250x", "cdna2"),
    "gfx942": ("mi300a", "mi300x", "mi308x", "mi325x"),
    "gfx950": ("mi350x", "mi355x"),
    **dict.fromkeys(("gfx1010", "gfx1030", "gfx1031", "gfx1032", "gfx1034", "gfx1035", "gfx1036"), ()),
    "gfx1100": ("rx7900xt", "rx7900xtx", "w7800", "w7900"),
    "gfx1101": ("rx7700xt", "rx7800xt", "v710", "w7700"),
    "gfx1102": (),
    "gfx1103": (),
    "gfx1150": (),
    "gfx1151": (),
    "gfx1152": (),
    "gfx1200": ("rx9060xt",),
    "gfx1201": ("r9700", "rx9070", "rx9070xt"),
    "gfx1250": (),
}

_LIBRARY = "libamdhip64.so"
_LIBRARY_VARIABLE = "IREE_HIP_DYLIB_PATH"
_HIDING_VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_NAME_BYTES = 256  # The first field of `hipDeviceProp_t`.
_INTEGRATED = 16  # Of `hipDeviceAttribute_t`.


def _compiler_flags(architecture: str, version: str) -> tuple[str, ...]:
    name = "rocm" if in_range(version, ">=3.11") else "hip"
    return "--iree-hal-target-device=hip", f"--iree-{name}-target={architecture}"


def _read_matrix(text: str) -> MatrixInstruction:
    match = re.search(r"_(?P<accumulator>b?[fi]\d+)_\d+x\d+x\d+(?:_\d+b)?_?(?P<operand>[a-z]+\d+)", text)
    if not match:
        return MatrixInstruction(text=text, operand="unknown", accumulator="unknown")
    operand = match["operand"].replace("xf32", "tf32")
    return MatrixInstruction(text=text, operand=operand, accumulator=match["accumulator"])


def _pinned_by(compilation_info: str) -> list[str]:
    return [_instruction_of(intrinsic) for intrinsic in Intrinsic.in_attribute(compilation_info)]


def _instruction_of(intrinsic: Intrinsic) -> str:
    """`MFMA_F32_32x32x8_F16` is `v_mfma_f32_32x32x8_f16`. Where a name varies between GPUs, this is its start."""
    (m, n, k), sums = intrinsic.shape, intrinsic.accumulator.name
    if intrinsic.family == "VDMFMA":
        return f"v_smfmac_{sums}_{n}x{n}x{k // intrinsic.parts}_"
    if intrinsic.is_virtual:
        return f"v_mfma_{sums}_{m}x{n}x"
    family = re.sub(r"R\d$", "", intrinsic.family).lower()
    blocks = f"{intrinsic.blocks}b_" if intrinsic.blocks else ""
    operand = intrinsic.lhs.name if intrinsic.lhs.bits > 8 else ""  # Those of 8 bits have several spellings.
    return f"v_{family}_{sums}_{m}x{n}x{k}_{blocks}{operand}"


def _read_resources(dumps: Mapping[str, str]) -> dict[str, Resources]:
    """The assembly ends with a record of each kernel. Where there are accumulation registers, `vgpr_count` has them."""
    resources, with_dynamic_memory = {}, _users_of_dynamic_memory(dumps)
    for name, assembly in dumps.items():
        records = assembly.partition("\namdhsa.kernels:")[2].split("\n  - ")[1:] if name.endswith(".rocmasm") else []
        for record in records:
            facts = dict(re.findall(r"^(?:    )?\.(\w+): +'?([\w$]+)", record, re.MULTILINE))
            if "vgpr_count" in facts:
                spills = int(facts.get("vgpr_spill_count", 0)) + int(facts.get("sgpr_spill_count", 0))
                shared = None if facts["name"] in with_dynamic_memory else int(facts["group_segment_fixed_size"])
                resources[facts["name"]] = Resources(int(facts["vgpr_count"]), spills, shared)
    return resources


def _users_of_dynamic_memory(dumps: Mapping[str, str]) -> set[str]:
    """Early releases give the size of shared memory at the launch, and so it is not in the code."""
    marker = "@__dynamic_shared_memory__"
    modules = [text for name, text in dumps.items() if name.endswith(_LLVM_IR.suffix) and marker in text]
    functions = (each for text in modules for each in re.findall(_LLVM_IR.function, text, re.DOTALL))
    return {name for name, body in functions if marker in body}


_LLVM_IR = Listing(suffix=".optimized.ll", function=r'\ndefine [^@\n]*@"?([\w$]+)"?\((.*?)\n\}')
_AMDGPU = InstructionSet(
    dump_flag="--iree-hal-dump-executable-intermediates-to",
    code=Listing(suffix=".rocmasm", function=r"\n([\w$]+_dispatch_\w+):(.*?)\n\s*\.(?:section|Lfunc_end)"),
    # If executables are linked, the assembly's LDS offsets depend on the other kernels of the module.
    hashed_code=_LLVM_IR,
    labels=r"[!#]\d+|@__\w*shared_memory[\w.]*",
    matrix=r"v_(mfma|smfmac|wmma|swmmac)_[a-z0-9_]+",
    multiplies_f64=r"v_(fma|fmac|mul)_f64",
    narrows_f64=r"v_cvt_f32_f64",
    narrows_f32=r"v_cvt_(pk_|pkrtz_)?b?f16_f32",
    read_steps=llvm_ir.read_steps,
    read_matrix=_read_matrix,
    pinned_by=_pinned_by,
    read_resources=_read_resources,
)


def _probe() -> list[Device]:
    hip = _load_runtime()
    count = ctypes.c_int()
    check_start(hip.hipGetDeviceCount(ctypes.byref(count)), _HIDING_VARIABLES)
    return [_device(hip, ordinal) for ordinal in range(count.value)]


def _load_runtime() -> ctypes.CDLL:
    """The library that IREE's runtime will load, since another may have other GPUs.

    IREE's variable lists folders and `file:PATH` entries between semicolons. Once it is set, even to nothing,
    IREE looks nowhere else. Without it we look further than IREE does, so as to tell of a GPU that it misses.
    """
    if (setting := os.environ.get(_LIBRARY_VARIABLE)) is None:
        versions = ("", ".7", ".6")
        return load_driver([f"{folder}{_LIBRARY}{each}" for folder in ("", "/opt/rocm/lib/") for each in versions])
    files = [
        entry.removeprefix("file:") if entry.startswith("file:") else f"{entry}/{_LIBRARY}"
        for entry in setting.split(";")
    ]
    return load_driver(files, if_absent=f"its driver is not where {_LIBRARY_VARIABLE}={setting!r} says")


def _device(hip: ctypes.CDLL, ordinal: int) -> Device:
    """The struct changes between ROCm releases, but starts with the name and holds `gfx...` as text."""
    properties, memory = ctypes.create_string_buffer(1 << 14), ctypes.c_size_t()
    get_properties = getattr(hip, "hipGetDevicePropertiesR0600", None) or hip.hipGetDeviceProperties
    get_properties(properties, ordinal)
    hip.hipDeviceTotalMem(ctypes.byref(memory), ordinal)
    is_integrated = ctypes.c_int()
    hip.hipDeviceGetAttribute(ctypes.byref(is_integrated), _INTEGRATED, ordinal)
    architecture = re.search(rb"gfx[0-9a-f]+", properties.raw[_NAME_BYTES:])
    return Device(
        name=properties.value.decode(errors="replace"),
        architecture=architecture[0].decode() if architecture else "unknown",
        largest_buffer=memory.value // 4,
        is_integrated=bool(is_integrated.value),
        # `hipMalloc` of no bytes gives a null pointer, and IREE's driver then waits for ever for a real one.
        hangs_on_empty_allocation=True,
    )


def _lacks_types(architecture: str) -> tuple[str, ...]:
    """CDNA before gfx950 lacks the OCP's f8, and so does RDNA up to the third."""
    return ("f8E4M3FN", "f8E5M2") if re.match(r"gfx(9[0-4]|10|11[0-5])", architecture) else ()


def _misfit(device: Device, needs: Needs) -> str:
    if device.architecture != needs.architecture:
        return f"{device.name} is {device.architecture}, not {needs.architecture}"
    return ""


ROCM = Backend(
    name="rocm",
    aliases=("hip",),
    is_default=True,
    default_architecture="gfx942",
    architectures=tuple(_PRODUCTS_BY_ARCHITECTURE),
    products={
        product: architecture for architecture, products in _PRODUCTS_BY_ARCHITECTURE.items() for product in products
    },
    nicknames={"cdna3": "gfx942", "cdna4": "gfx950"},
    architecture_prefix="gfx",
    compiler_flags=_compiler_flags,
    # Linking renames a kernel's shared memory, which moves it. Its registers would then depend on its batch.
    batch_flags=("--iree-hal-link-executables=false",),
    read_needs=read_gpu_needs,
    instruction_set_of=lambda _: _AMDGPU,
    lacks_types=_lacks_types,
    pipeline_names=LLVM_GPU_PIPELINES,
    codegens=(Codegen.TILE_AND_FUSE, Codegen.VECTOR_DISTRIBUTE),
    is_emulated=True,
    drivers=("hip",),
    gpus=Gpus(
        noun="AMD GPU",
        probe=_probe,
        uri_of=uri_by_uuid_or_position,
        architectures_for=lambda device: [device.architecture],
        remedy="install ROCm's HIP runtime on a host with an AMD GPU, or take a bundle to one",
        if_unlisted=f"Set {_LIBRARY_VARIABLE} to the folder of {_LIBRARY}, such as /opt/rocm/lib, or to file:PATH",
        brands=("amd", "radeon", "instinct", "mi100", "mi2", "mi3", "gfx", "radv"),
    ),
    misfit=_misfit,
)
