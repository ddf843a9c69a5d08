import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from runner.backends.backend import Device, Needs
from runner.backends.drivers import NoDevice, load_driver
from runner.backends.targets import BACKENDS, Target, backend_of_uri
from runner.device.discovery import Present, find_devices
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.system.installation import locate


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


@pytest.fixture
def machine_with(monkeypatch):
    """The real compiler, on a host whose driver lists these devices."""

    def make(*devices, iree=None):
        monkeypatch.setattr("runner.engine.machine.find_devices", lambda *_: Present(devices))
        return Machine(Settings(iree=iree), print)

    return make


def test_a_gpu_that_the_compiler_lacks_gets_older_ptx(machine_with):
    assert machine_with(H200).resolve(Target("cuda")) == Target("cuda", "sm_89")


def test_vulkan_prefers_a_discrete_gpu(machine_with):
    integrated = replace(RADEON, uri="vulkan://1", is_integrated=True)
    assert machine_with(integrated, GEFORCE).resolve(Target("vulkan")) == Target("vulkan", "ampere")


def test_a_vulkan_gpu_that_the_compiler_lacks_gets_a_plain_target(machine_with, iree_3_1):
    rdna4 = replace(RADEON, name="AMD Radeon RX 9070")
    assert machine_with(rdna4).resolve(Target("vulkan")) == Target("vulkan", "rdna4")
    assert machine_with(rdna4, iree=iree_3_1).resolve(Target("vulkan")) == Target("vulkan", "subgroup64")


def test_a_uri_that_two_devices_have_is_the_first_ones(monkeypatch):
    """As when two Vulkan drivers serve one GPU."""
    twins = tuple(Device(name=name, architecture="mesa", uuid="ab" * 16, is_software=True) for name in ("a", "b"))
    monkeypatch.setattr("runner.device.discovery._ask_driver", lambda _: Present(twins))
    assert [each.name for each in find_devices(BACKENDS["vulkan"], locate(None)).devices] == ["a"]


def test_a_driver_that_is_absent_is_said_to_be():
    with pytest.raises(NoDevice, match=r"^its driver is not installed$"):
        load_driver(["libgemmcheck-absent.so", "/absent/libgemmcheck-absent.so"])


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("status", "why"),
    [
        (100, "its driver finds none with CUDA_VISIBLE_DEVICES=''"),
        (803, "its driver is installed, but does not start (error 803)"),
    ],
)
def test_no_gpu_is_said_plainly(gemmcheck, tmp_path, status, why):
    (tmp_path / "cuda.c").write_text(f"int cuInit(int flags) {{ return {status}; }}")
    subprocess.run(["cc", "-shared", "-fPIC", "cuda.c", "-o", "libcuda.so.1"], cwd=tmp_path, check=True)
    no_vulkan = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(tmp_path / "absent.json"))
    ran = gemmcheck("doctor", env={"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""} | no_vulkan)
    assert ran.status == 0 and f"  no NVIDIA GPU: {why}\n" in ran.out
    assert re.search("  no Vulkan device: (no driver is installed for one|Vulkan is not installed)\n", ran.out)
