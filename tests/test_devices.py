import shutil
import subprocess
import sys

import pytest

from runner.backends.backend import Device, Needs
from runner.backends.targets import BACKENDS, backend_of_uri


def device(uri, name, architecture, features=(), subgroup_sizes=()):
    return Device(uri=uri, name=name, architecture=architecture, features=features, subgroup_sizes=subgroup_sizes)


H200 = device("cuda://0", "H200", "sm_90")
MI300X = device("hip://0", "MI300X", "gfx942")
GEFORCE = device("vulkan://0", "GeForce", "nvidia", ("fp32", "fp16", "matrix"), (32,))
RADEON = device("vulkan://0", "Radeon", "amd", ("fp32", "fp16", "matrix"), (64, 32))
XEON = device("local-task", "Xeon", "x86_64", ("pni", "sse4_2", "avx2", "bmi1", "avx512_vnni"))


@pytest.mark.parametrize(
    ("device", "needs", "fits"),
    [
        (H200, Needs("sm_89"), True),
        (H200, Needs("sm_120"), False),
        (MI300X, Needs("gfx942"), True),
        (MI300X, Needs("gfx90a"), False),
        (GEFORCE, Needs("sm_80", ("fp16", "matrix"), (32,)), True),
        (GEFORCE, Needs("sm_80", ("fp64",), (32,)), False),
        (GEFORCE, Needs("rdna3", (), (32, 64)), False),
        (RADEON, Needs("rdna3", ("matrix",), (32, 64)), True),
        (RADEON, Needs("subgroup32", (), (32,)), False),
        (XEON, Needs("x86_64", ("sse3", "sse4.2", "bmi", "avx512vnni", "cx16")), True),
        (XEON, Needs("x86_64", ("avx512f",)), False),
        (XEON, Needs("aarch64"), False),
    ],
)
def test_fit(device, needs, fits):
    assert (not backend_of_uri(device.uri).misfit(device, needs)) is fits


@pytest.mark.parametrize(
    ("device", "best"), [(H200, "sm_90"), (MI300X, "gfx942"), (GEFORCE, "ampere"), (RADEON, "rdna3")]
)
def test_what_to_compile_for_a_device(device, best):
    assert backend_of_uri(device.uri).gpus.architectures_for(device)[0] == best


def test_a_hidden_software_device_is_opened_by_its_uuid():
    lavapipe = Device(name="llvmpipe", architecture="mesa", uuid="0123456789abcdef" * 2, is_software=True)
    assert BACKENDS["vulkan"].gpus.uri_of(lavapipe, 0, []) == "vulkan://01234567-89ab-cdef-0123-456789abcdef"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_amd_gpu_is_read_from_the_hip_runtime(shell, tmp_path):
    (tmp_path / "hip.c").write_text("""#include <string.h>
int hipGetDeviceCount(int *count) { *count = 1; return 0; }
int hipDeviceTotalMem(size_t *bytes, int device) { *bytes = 4000; return 0; }
int hipGetDevicePropertiesR0600(char *p, int device) {
  strcpy(p, "AMD Instinct MI300X"); strcpy(p + 1160, "gfx942:sramecc+:xnack-"); return 0; }
""")
    subprocess.run(["cc", "-shared", "-fPIC", "hip.c", "-o", "libamdhip64.so.7"], cwd=tmp_path, check=True)
    code = "from runner.backends.rocm import ROCM; (d,) = ROCM.gpus.probe(); print(d.name, d.architecture)"
    assert (
        shell(sys.executable, "-c", code, env={"LD_LIBRARY_PATH": str(tmp_path)}).out == "AMD Instinct MI300X gfx942\n"
    )
