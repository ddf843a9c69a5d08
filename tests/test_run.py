"""`gemmcheck run`, against the real compiler and runtime."""

import re
import shlex
from xml.etree import ElementTree

import pytest

from runner.system.installation import locate
from tests.support import DEMOTION, edit, f32

(SMALL,) = f32("4x6x8")


def test_all_four_targets_and_only_what_ran_is_verified(gemmcheck, tmp_path, lavapipe):
    ran = gemmcheck("run", SMALL, "--json", "results.json", "--junit", "junit.xml")
    assert ran.status == 0
    executed = {result["target"].partition(":")[0]: bool(result["device"]) for result in ran.results}
    assert executed.keys() == {"cpu", "cuda", "rocm", "vulkan"}
    assert executed["cpu"] and executed["vulkan"]
    assert all(result["status"] == ("verified" if result["device"] else "compiled") for result in ran.results)
    skipped = ElementTree.parse(tmp_path / "junit.xml").findall(".//skipped")
    assert len(skipped) == list(executed.values()).count(False)


def test_every_option_computes_what_the_reference_does(check):
    words = [
        "5x6x7_TT_f16_f32_f16_batch2_dynBMNK",
        "5x6x8_NT_f16xi4_f32_f16_scaleB4",
        "4x4x6_NN_tf32_f32_f32",
        "6x5x6_TN_f32_f32_f32_symmLL_alpha0p1_beta2",
        "5x1x7_NN_bf16_f32_bf16_vectorB_beta0",
        "5x6x7_NN_ui8xi8_i32_i8_bias_relu_causal",
        "3x4x5_NN_f64_f64_f64_batch2_sharedB_group0x4x5and2x2x2",
    ]
    assert check(*words).statuses == dict.fromkeys(words, "verified")


def test_an_edited_fill_turns_exactly_that_case_red(gemmcheck, check, shell, tmp_path):
    gemmcheck("generate", "--shape=4x6x8", "--shape=5x6x8", "--shape=6x6x8", "--out", "my $folder")
    edit(tmp_path / "my $folder/gemm_5x6x8_NN_f16_f32_f16.mlir", "constant 0.0", "constant 1.0")
    ran = check("my $folder")
    (failed,) = (result for result in ran.results if result["status"] != "verified")
    assert (ran.status, failed["id"], failed["stage"]) == (1, "5x6x8_NN_f16_f32_f16", "check")
    assert "should be" in failed["message"] and "of 30 elements are wrong" in failed["message"]
    again = shell("sh", "-c", failed["rerun"])
    assert again.status == 1
    assert failed["message"] in again.out


def test_the_demotion_flags_fail_f32_and_the_cause_is_named(check):
    (result,) = check(*f32("33x20x50"), *DEMOTION).results
    assert (result["status"], result["stage"]) == ("failed", "check")
    assert result["cause"] == "the operands keep 8 bits, as bf16 does"
    assert set(DEMOTION) <= set(shlex.split(result["rerun"]))
    assert check(*f32("33x20x50"), *DEMOTION, "--allow", "tf32").status == 1


def test_a_module_never_runs_on_a_device_that_it_does_not_fit(check, lavapipe):
    ran = check(SMALL, "--target", "vulkan:valhall", "--require-device")
    assert (ran.status, ran.statuses[SMALL]) == (1, "compiled")
    assert re.search("no GPU: only llvmpipe|subgroup size", ran.results[0]["message"])


def test_a_shader_that_lavapipe_would_take_minutes_over_stays_compiled(check, at_startup, lavapipe):
    """A kernel that is really so long takes half a minute to compile."""
    lower_limit = at_startup("from runner.engine import limits; limits._SOFTWARE_SHADER_LINES = 10")
    (result,) = check(SMALL, "--target", "vulkan:lavapipe", env=lower_limit).results
    assert result["status"] == "compiled" and "shader is too long" in result["message"]


def test_known_failures_are_strict(check, crashing_compiler, tmp_path):
    entry = '[[failure]]\nname = "a"\nreason = "b"\nstage = "compile"\ndiagnostic = "SIGFPE"\n'
    (tmp_path / "known.toml").write_text(entry)
    ran = check(*f32("3x3x3"), SMALL, "--known-failures", "known.toml", "--iree", crashing_compiler)
    assert (ran.status, list(ran.statuses.values())) == (1, ["known-failure", "unexpected-pass"])


def test_unsupported(check):
    lacking = check("8x8x8_NN_f8E4M3FN_f32_f32", "--target", "rocm:gfx942")
    assert lacking.refused("every case is unsupported")
    assert "not supported on gfx942" in lacking.results[0]["message"]
    huge = check(*f32("900000x900000x900000"), SMALL)
    assert (huge.status, sorted(huge.statuses.values())) == (0, ["unsupported", "verified"])
    assert "memory budget" in huge.out


def test_a_build_folder_without_bindings_runs_with_its_own_tool(check, build_folder, tmp_path):
    build_folder(f"touch {tmp_path}/used")
    assert check("40x24x8_NT_f16xi4_f32_f16", "--iree", "build").statuses == {"40x24x8_NT_f16xi4_f32_f16": "verified"}
    assert (tmp_path / "used").exists()
    assert check(*f32("33x20x50"), "--iree", "build", *DEMOTION).results[0]["stage"] == "check"


def test_an_old_release_runs_with_its_own_runtime(check, iree_3_1, lavapipe):
    ran = check("6x8x4_TN_f16_f32_f16_batch2", "--iree", iree_3_1, "--target", "cpu", "--target", "vulkan")
    assert [result["status"] for result in ran.results] == ["verified"] * 2


def test_a_compiler_without_its_runtime_is_named_once(check, iree_3_1):
    ran = check(*f32("2x2x2", "3x3x3"), "--iree", locate(iree_3_1).compiler)
    assert ran.refused("cannot load the modules")
    assert ran.err.count("cannot load the modules") == 1
    assert check(*f32("2x2x2"), "--iree", locate(iree_3_1).compiler, "--compile-only").status == 0


def test_a_product_is_compiled_by_its_name_and_matched_by_its_architecture(check, tmp_path):
    (tmp_path / "a.gemm.toml").write_text('[[cases]]\nshapes = "4x4x4"\ntargets = "rocm:gfx942"')
    (result,) = check("a.gemm.toml", "--target", "hip:mi300x", "--compile-only").results
    assert (result["target"], result["status"]) == ("rocm:mi300x", "compiled")


@pytest.mark.parametrize("command", ["run", "repro", "reduce"])
def test_the_rerun_command_keeps_compile_only(check, shell, command):
    (result,) = check(*f32("64x64x64"), "--target", "cuda:sm_80", "--compile-only", *DEMOTION).results
    _, _, *words = shlex.split(result["rerun"])
    assert "--compile-only" in words
    more = {"run": [], "repro": ["--out=out"], "reduce": ["--out=out", "--seconds=0"]}[command]
    again = shell("gemmcheck", command, *words, *more)
    assert again.status == (1 if command == "run" else 0)
    assert result["message"] in again.out


def test_dump_dir(check, tmp_path):
    check(SMALL, "--target", "cuda:sm_80", "--dump-dir", "dump")
    assert {".mlir", ".ptx", ".log"} <= {path.suffix for path in (tmp_path / "dump/cuda-sm_80" / SMALL).iterdir()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["edgs"], "did you mean 'edges'"),
        (["4x4x4_NN_f17_f32_f32"], "unknown element type"),
        (["absent.gemm.toml"], "no such file"),
        ([SMALL, "--target", "tpu"], "unknown target"),
        ([SMALL, "--target", "cuda:sm_999"], "unknown target"),
        ([SMALL, "--target", "rocm:gfx1"], "refuses target"),
        ([SMALL, "--target", "vulkan:nothing"], "refuses target"),
        ([SMALL, "--target", "cpu:nothing"], "refuses target"),
        ([SMALL, "--compile-flag=--no-such-flag"], "Unknown command line argument"),
        ([SMALL, "--iree", "absent"], "no such file"),
        ([SMALL, "--allow", "tf33"], "unknown allowance"),
        ([SMALL, "--shard", "0/2"], "malformed --shard"),
        ([SMALL, "--only", "other"], "no case is selected"),
        ([SMALL, "--timeout", "0"], "above zero"),
        ([SMALL, "--device", "tpu://0"], "unknown device"),
        ([SMALL, "--junit", "."], "is a folder"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_bad_input(check, words, message):
    assert check(*words).refused(message)


def test_doctor(gemmcheck):
    ran = gemmcheck("doctor")
    assert ran.status == 0
    assert "cpu: executed" in ran.out and locate(None).runtime.version in ran.out
