"""Arm under qemu, RISC-V, and VMVX."""

import os
import platform
import re
import sys
from pathlib import Path

import pytest

from generators import GemmConfig
from runner.oracle.allowances import granted
from runner.system.installation import locate
from tests.support import START_SUMS_AT_ONE, f32

(SMALL,) = f32("3x5x7")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="Arm is this host's own")


@on_x86
@pytest.mark.parametrize(
    ("target", "case", "instruction", "allowances"),
    [
        ("aarch64+bf16", "19x36x21_NN_bf16_f32_f32.ukernels", "bfmmla", ["bfdot-sums", "flush-f32"]),
        ("aarch64+sme", "19x36x21_NN_f32_f32_f32.scalable_transposed", "fmopa", ["flush-f32"]),
        ("aarch64+sve512", "19x36x21_NN_f32_f32_f32.scalable_data_tiling", None, ["flush-f32"]),
    ],
)
def test_qemu_is_a_device(arm, check, target, case, instruction, allowances):
    (result,) = check("pipelines", "--only", case, "--target", target, "--require-device").results
    assert (result["status"], result["allowances"]) == ("verified", allowances)
    assert result["device"].startswith("qemu") and ("512-bit" in result["device"]) == ("512" in target)
    assert instruction is None or instruction in result["matrix_instructions"]


@on_x86
def test_a_wrong_kernel_fails_there_and_so_does_its_reproducer(arm, gemmcheck, shell, wrapped_compiler, tmp_path):
    compiler = wrapped_compiler(START_SUMS_AT_ONE)
    assert gemmcheck("repro", SMALL, "--target", "arm64", "--iree", compiler, "--out", "bug").status == 0
    tools = {"GEMMCHECK_AARCH64_TOOLS": re.search("qemu.*with the runtime at (.*)", gemmcheck("doctor").out)[1]}
    assert shell("bash", "bug/run.sh", env=tools).status == 0
    assert shell("bash", "bug/run.sh", env=tools | {"PATH": f"{compiler.parent}:{os.environ['PATH']}"}).status == 1


@on_x86
def test_without_qemu_it_is_only_compiled(check, gemmcheck):
    no_qemu = {"PATH": str(Path(sys.executable).parent)}
    ran = check(SMALL, "--target", "aarch64", env=no_qemu)
    assert (ran.status, ran.statuses) == (0, {SMALL: "compiled"}) and "qemu-aarch64 is not installed" in ran.out
    assert check(SMALL, "--target", "aarch64", "--require-device", env=no_qemu).status == 1
    assert "apt-get install qemu-user" in gemmcheck("doctor", env=no_qemu).out


@on_x86
@pytest.mark.parametrize("variable", ["GEMMCHECK_AARCH64_TOOLS", "QEMU_LD_PREFIX"])
def test_a_variable_that_does_not_serve_is_named(arm, check, variable):
    x86_tools = str(locate(None).runtime.tools)
    assert check(SMALL, "--target", "aarch64", env={variable: x86_tools}).refused(variable)


def test_risc_v_is_only_compiled(check):
    assert check(SMALL, "--target", "riscv64+v+zvl512b").statuses == {SMALL: "compiled"}


def test_an_unknown_feature_is_named_as_it_was_typed(check):
    assert check(SMALL, "--target", "cpu:aarch64+dotprod+I9mm").refused("unknown feature 'I9mm'")


@pytest.mark.parametrize(
    ("types", "instructions", "features", "names"),
    [
        ("bf16_f32_f32", {"bf16"}, ["neon"], {"bfdot-sums", "flush-f32"}),
        ("bf16_f32_f32", set(), ["neon"], {"flush-f32"}),
        ("f16_f32_f32", {"f16"}, ["neon"], {"flush-f16", "flush-f32"}),
        ("f16_f32_f32", None, ["avx2"], {"flush-f32"}),
    ],
)
def test_arms_allowances_need_its_instructions(types, instructions, features, names):
    assert set(granted(GemmConfig.parse(f"8x8x8_NN_{types}"), ["cpu"], (), instructions, features)) == names


def test_only_an_error_about_the_type_makes_it_unsupported(check, wrapped_compiler):
    compiler = wrapped_compiler('echo "$1:2:1: error: something else broke" >&2; exit 1')
    assert check("3x5x7_NN_f32_f32_bf16", "--target", "vmvx", "--iree", compiler).status == 1


def test_vmvx_with_and_without_its_microkernels(check):
    f16, packed = "3x5x7_NN_f16_f32_f16", "19x36x21_NN_i8_i32_i32.vmvx_ukernels"
    assert check(SMALL, f16, "--target", "vmvx").statuses == {SMALL: "verified", f16: "unsupported"}
    ran = check("pipelines", "--only", packed, "--target", "vmvx")
    assert ran.statuses == {packed: "verified"} and "changes no code" not in ran.out
