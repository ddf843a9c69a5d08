"""AMD GPUs, through IREE's real `hip` driver over `data/hip_stand_in.c`."""

import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from generators import GemmConfig, emit_mlir
from generators.config import kernel_name
from generators.signature import signature
from generators.suite.case import Case
from runner.backends.backend import Device
from runner.backends.drivers import NoDevice
from runner.backends.rocm import ROCM
from runner.backends.targets import Target
from runner.compiler.toolchain import BuildSpec
from runner.device.executor import DeviceError, open_executor
from runner.engine.job import Job
from runner.engine.limits import skip_on
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.system.installation import locate
from tests.support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

COMPUTED = "4x4x4_NN_f32_f32_f32"  # The one kernel whose result the stand-in computes.
GFX942 = Target("rocm", "gfx942")
RUN_MODULE = locate(None).runtime.tools / "iree-run-module"


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("hip") / "libamdhip64.so"
    subprocess.run(["cc", "-shared", "-fPIC", ROOT / "tests/data/hip_stand_in.c", "-o", path], check=True)
    return path


@pytest.fixture
def host_with(library, tmp_path):
    """The environment of a host that has these GPUs."""
    return lambda gpus: {
        "IREE_HIP_DYLIB_PATH": str(library.parent),
        "STAND_IN_GPUS": gpus,
        "STAND_IN_LOG": str(tmp_path / "launches"),
    }


def gpus_used(ran):
    return set(map(int, (ran.folder / "launches").read_text().split()))


def targets_and_statuses(ran):
    return {(result["target"], result["status"]) for result in ran.results}


# Finding the library.


@pytest.mark.parametrize(
    ("setting", "is_found"),
    [
        ("{folder}", True),
        ("{folder}/", True),
        ("/absent;{folder}", True),
        ("file:/absent;;file:{folder}/libamdhip64.so", True),
        ("file:libamdhip64.so", True),
        ("{folder}/libamdhip64.so", False),
        ("file:{folder}/absent.so", False),
        ("/absent:{folder}", False),
        ("/absent", False),
        ("", False),
        (None, True),
    ],
)
def test_the_probe_finds_the_library_just_when_iree_does(shell, library, setting, is_found):
    """It is on the loader's path throughout, which IREE ignores once its variable is set."""
    variables = {"LD_LIBRARY_PATH": str(library.parent), "STAND_IN_GPUS": "gfx942"}
    if setting is not None:
        variables["IREE_HIP_DYLIB_PATH"] = setting.format(folder=library.parent)
    by_iree = shell(RUN_MODULE, "--list_devices=hip", env=variables)
    by_us = shell("python", "-c", "from runner.backends.rocm import ROCM; print(ROCM.gpus.probe())", env=variables)
    assert ("hip://" in by_iree.out) is is_found
    assert ("name='Stand-in 942', architecture='gfx942'" in by_us.out) is is_found, by_us.err
    assert is_found or "its driver is not where IREE_HIP_DYLIB_PATH=" in by_us.err


def test_a_library_that_only_iree_misses(gemmcheck, library, tmp_path):
    shutil.copy(library, tmp_path / "libamdhip64.so.7")
    ran = gemmcheck("doctor", env={"LD_LIBRARY_PATH": str(tmp_path), "STAND_IN_GPUS": "gfx942"})
    assert "its runtime does not see Stand-in 942. Set IREE_HIP_DYLIB_PATH" in ran.out


def test_a_broken_library_is_not_called_absent(monkeypatch, tmp_path):
    (tmp_path / "libamdhip64.so").write_text("damaged")
    monkeypatch.setenv("IREE_HIP_DYLIB_PATH", str(tmp_path))
    with pytest.raises(NoDevice, match="installed, but does not load"):
        ROCM.gpus.probe()


def test_a_driver_without_a_gpu(check, host_with):
    ran = check(COMPUTED, "--target", "rocm", env=host_with("") | {"HIP_VISIBLE_DEVICES": "9"})
    why = "no AMD GPU: its driver finds none with HIP_VISIBLE_DEVICES='9'"
    assert ran.results[0]["message"] == f"right in the emulator, but not executed on a device: {why}"
    assert f"run in the emulator: {why}" in ran.out


# Choosing a GPU.


def test_gpus_without_a_uuid_are_told_apart(check, host_with):
    ran = check(COMPUTED, "--target", "rocm", "--device", "hip://2", env=host_with("gfx942 gfx942 gfx942"))
    assert (targets_and_statuses(ran), gpus_used(ran)) == ({("rocm:gfx942", "verified")}, {2})


def test_a_gpu_that_the_compiler_lacks_costs_no_other_back_end(check, host_with):
    ran = check(COMPUTED, "--target", "cpu", "--target", "rocm", env=host_with("gfx1102"))
    assert ran.status == 0
    assert {("cpu", "verified"), ("rocm:gfx942", "compiled")} <= targets_and_statuses(ran)
    assert ran.err.count("the compiler has no target for Stand-in 1102 (gfx1102)") == 1


def test_a_gpu_that_the_compiler_lacks_cannot_be_required(check, host_with):
    words, host = (COMPUTED, "--target", "rocm"), host_with("gfx1102")
    assert check(*words, "--require-device", env=host).status == 1
    assert check(*words, "--device", "hip://0", env=host).refused("no target for Stand-in 1102")


@pytest.mark.parametrize("first", ["gfx1036", "gfx1103/integrated"], ids=["the compiler lacks it", "it is integrated"])
def test_the_first_gpu_is_passed_over(check, host_with, first):
    ran = check(COMPUTED, "--target", "rocm", env=host_with(f"{first} gfx942"))
    assert (targets_and_statuses(ran), gpus_used(ran)) == ({("rocm:gfx942", "verified")}, {1})


def test_an_integrated_gpu_keeps_its_number(check, host_with):
    ran = check(COMPUTED, "--target", "rocm", "--device", "hip://0", env=host_with("gfx1103/integrated gfx942"))
    assert (targets_and_statuses(ran), gpus_used(ran)) == ({("rocm:gfx1103", "verified")}, {0})


# Empty tensors.


def test_what_would_hang_is_compiled_and_the_rest_is_executed(check, host_with):
    empty_result, empty_inputs = "0x4x4_NN_f32_f32_f32_dynMNK", "4x4x0_NN_f32_f32_f32_dynMNK"
    ran = check(empty_result, empty_inputs, "--target", "rocm", "--timeout=20", env=host_with("gfx942"))
    results = {result["id"]: result for result in ran.results}
    assert results[empty_result]["status"] == "compiled" and "hangs" in results[empty_result]["message"]
    # The stand-in does not compute it, so the calls return, and are found wrong.
    assert results[empty_inputs]["stage"] == "check"


@pytest.mark.parametrize(
    ("case", "flags", "hangs"),
    [
        ("4x0x4_NN_f32_f32_f32", (), True),
        ("4x4x4_NN_f32_f32_f32_batch0", (), True),
        ("0x8x8_NN_f32_f32_f32_group0x6x7", (), True),
        ("8x8x8_NN_f32_f32_f32_accumulate_group0x8x8", (), True),
        ("8x16x0_NN_tf32_f32_f32_dynMNK", (), True),
        ("8x16x0_NN_f32_f32_f32_dynMNK", ("--iree-opt-data-tiling",), True),
        ("8x16x4_NN_tf32_f32_f32_bias", ("--iree-opt-data-tiling",), False),
        ("8x16x0_NT_i8_i32_i8_batch2_dynK", (), False),
        ("0x8x8_NN_f32_f32_f32_group5x6x7", (), False),
    ],
)
def test_which_cases_are_kept_from_the_driver(case, flags, hangs):
    job = Job(Case(GemmConfig.parse(case)), GFX942, flags)
    gpu = Device(name="MI300X", architecture="gfx942")
    assert (skip_on(replace(gpu, hangs_on_empty_allocation=True), job) is not None) is hangs
    assert skip_on(gpu, job) is None


def test_iree_still_hangs_on_an_empty_result(host_with, monkeypatch):
    """Once this fails, `hangs_on_empty_allocation` can be limited to earlier releases."""
    for name, value in host_with("gfx942").items():
        monkeypatch.setenv(name, value)
    machine, config = Machine(Settings(), print), GemmConfig.parse("0x4x4_NN_f32_f32_f32")
    module = machine.builder(BuildSpec(GFX942)).toolchain.compile(emit_mlir(config)).product
    tensors = signature(config)
    with closing(open_executor(machine.installation.runtime, "hip", timeout=2)) as executor:
        executor.load(module)
        with pytest.raises(DeviceError, match="timed out"):
            executor.call(kernel_name(config), tensors, [np.ones(each.shape, "f") for each in tensors.arguments])
