"""Emulation as users meet it: what it finds in the real compiler's kernels, and what it is called."""

import sys
import zipfile

import pytest

from tests.support import edit, f32
from tests.test_bundle import restate, rewrite

ARCHITECTURES = "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "sm_80", "sm_89"
RIGHT = "33x20x50_NN_f16_f32_f16"
RACE = "64x132x2_NN_f32_f32_f32_dynK"
UNSIGNED = "16x32x32_NT_ui8xi8_i32_i32"
NONE_KNOWN = "--known-failures=none"
CAST_TO_F32 = "tensor.bitcast %bits : tensor<8x8xi32> to tensor<8x8xf32>"
GLOBAL_START = """util.global private mutable @start : i32
util.initializer {
  %zero = arith.constant 0 : i32
  %hidden = util.optimization_barrier %zero : i32
  util.global.store %hidden, @start : i32
  util.return
}"""
SUMS_START_AT_ONE_IN_LATER_CALLS = """%bits = util.global.load @start : i32
  %zero = arith.bitcast %bits : i32 to f32
  %one = arith.constant 0x3F800000 : i32
  util.global.store %one, @start : i32"""


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")


def excuses(ran):
    return {result["id"]: [excuse["name"] for excuse in result["excuses"]] for result in ran.results}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_right_kernels_pass_on_every_architecture(check, architecture):
    cases = (
        "64x64x64_NT_f16_f32_f16",
        "32x48x64_NN_i8_i32_i32",
        "1x8x1024_NT_f32_f32_f32",
        "5x6x7_TN_f64_f64_f64_dynMNK",
    )
    ran = check(*cases, "--target", architecture, NONE_KNOWN)
    assert [(result["status"], result["emulated"], result["device"]) for result in ran.results] == [
        ("compiled", True, "")
    ] * len(cases)
    assert all("dense" in result["patterns"] or "integers" in result["patterns"] for result in ran.results)
    assert ran.status == 0


def test_a_wrong_kernel_fails_with_its_diagnosis(check, gemmcheck, tmp_path):
    gemmcheck("generate", "--shape=16x16x16", "--dtype=f32", "--out=mine")
    edit(*(tmp_path / "mine").glob("*.mlir"), "constant 0.0", "constant 1.0")
    ran = check("mine", "--target", "cuda", "--target", "rocm")
    assert [(result["status"], result["stage"], result["emulated"]) for result in ran.results] == [
        ("failed", "check", True)
    ] * 2
    assert ran.status == 1 and "this was not seen on a device" in ran.out


def test_the_public_bugs_of_rocm_are_caught_and_known(check):
    bugs = {
        UNSIGNED: ["rocm-unsigned-as-signed"],
        RACE: ["dynamic-k-fill-race"],
        "10x12x9_NN_f32_f32_f32_relu": ["rocm-relu-drops-nan"],
        "5x7x9_NN_f32_f32_f32_accumulate": ["outs-overwritten"],
        "2x2x9_NN_ui4_i32_i32": ["i4-rows-misread"],
        "16x16x32_NT_f64_f64_f8E4M3FNUZ": ["f64-rounded-twice"],
    }
    assert check(*bugs, "--target", "gfx942", NONE_KNOWN).statuses == dict.fromkeys(bugs, "failed")
    known = check(*bugs, "--target", "gfx942")
    assert (known.status, excuses(known)) == (0, bugs)


def test_sm_89_fails_as_an_h200_did(check):
    """As release 0.1 recorded it, with the passing neighbour of each failure."""
    seen = {
        "16x16x32_NN_f16_f32_f32_accumulate": "overwrote its input c",
        "5x7x9_NT_f32_f32_f32_dynMNK_accumulate": "overwrote its input c",
        "9x14x21_NN_f64_f64_f64_accumulate": "overwrote its input c",
        "16x16x32_NN_f16_f32_f16_accumulate": "right in the emulator",
        "4x6x5_NT_i4_i32_i32": "wrong in pattern integers",
        "6x5x4_NT_i4_i32_i32": "right in the emulator",
        "0x16x1_NN_f32_f32_f32_dynMNK": "CUDA_ERROR_INVALID_VALUE",
        "8x16x0_NN_f32_f32_f32_dynMNK": "right in the emulator",
    }
    messages = {result["id"]: result["message"] for result in check(*seen, "--target", "sm_89", NONE_KNOWN).results}
    assert {id: words for id, words in seen.items() if words in messages[id]} == seen


def test_a_race_fails_a_case_whose_values_are_right(check):
    (result,) = check(RACE, "--target", "sm_80", NONE_KNOWN).results
    (failure,) = result["failures"]
    assert (result["status"], result["stage"], failure["symptom"]["rule"]) == ("failed", "run", "global-race")
    assert all(words in result["message"] for words in ("thread (8, 0, 0)", "byte 528 of binding 2", "= load float"))


def test_emulated_is_never_called_verified(check, gemmcheck, tmp_path):
    ran = check(RIGHT, "--target", "gfx942", "-v", "--junit=junit.xml")
    assert f"EMULATED {RIGHT} on rocm:gfx942" in ran.out and "VERIFIED" not in ran.out
    assert "<skipped" in (tmp_path / "junit.xml").read_text()
    report = gemmcheck("report", "results.json").out
    assert "1 emulated" in report and "1 verified" not in report and "Nothing was executed on a device" in report
    assert check(RIGHT, "--target", "gfx942", "--require-device").status == 1


@pytest.mark.parametrize("option", ["--no-emulate", "--compile-only"])
def test_it_can_be_turned_off(check, option):
    (result,) = check(RACE, "--target", "sm_80", option).results
    assert (result["status"], result["emulated"]) == ("compiled", False)


def test_pytest_counts_it_apart(shell, tmp_path):
    (tmp_path / "mine.gemm.toml").write_text(f'[[cases]]\nids = ["{RIGHT}", "{RACE}"]')
    pytest_ = sys.executable, "-m", "pytest", "mine.gemm.toml", "--gemm-target=sm_80"
    last_line = shell(*pytest_).out.splitlines()[-1]
    assert "1 xfailed, 1 emulated" in last_line and "passed" not in last_line
    assert "2 compiled but not executed" in shell(*pytest_, "--gemm-no-emulate").out


def test_a_case_past_the_budget_stays_compiled(check):
    ran = check("256x256x8_NN_f32_f32_f32_dynMNK", *f32("2048x2048x2048"), "--target", "sm_80")
    assert [(each["status"], each["emulated"], "budget" in each["message"]) for each in ran.results] == [
        ("compiled", False, True)
    ] * 2


def test_an_unknown_construct_leaves_the_case_compiled(gemmcheck, check, tmp_path):
    gemmcheck("generate", "--shape=8x8x8", "--dtype=f32", "--relu", "--out=mine")
    edit(*(tmp_path / "mine").glob("*.mlir"), "arith.maximumf", "math.atan2")
    ran = check("mine", "--target", "sm_80")
    assert (ran.status, ran.results[0]["status"], ran.results[0]["emulated"]) == (0, "compiled", False)
    assert "the emulator does not know" in ran.results[0]["message"]


def test_a_fault_of_the_emulator_is_not_blamed_on_iree(check, at_startup):
    broken = at_startup("import runner.emulator.lockstep as module\nmodule.Lockstep.run = lambda self: 1 / 0")
    ran = check(UNSIGNED, "--target", "gfx942", env=broken)
    assert (ran.status, ran.results[0]["status"], ran.results[0]["failures"]) == (0, "compiled", [])
    assert "a bug of gemmcheck's (ZeroDivisionError" in ran.out


def test_a_bundle_carries_what_the_emulator_needs(gemmcheck, check, tmp_path):
    assert gemmcheck("bundle", RIGHT, UNSIGNED, "--target=gfx942", "--out=b.zip").status == 0
    assert [(each["status"], each["emulated"]) for each in check("b.zip", NONE_KNOWN).results] == [
        ("failed", True),
        ("compiled", True),
    ]
    assert check("b.zip", "--require-device").status != 0

    with zipfile.ZipFile(tmp_path / "b.zip") as file:
        code = next(name for name in file.namelist() if name.startswith("code/"))
    rewrite(tmp_path / "b.zip", lambda members: members.update({code: members[code].replace(b"fadd", b"fsub") + b" "}))
    assert gemmcheck("run", "b.zip").refused("does not match its hash")

    def as_from_release_0_1(manifest):
        for case in (case for batch in manifest["batches"] for case in batch["cases"]):
            del case["module"]["code"]

    rewrite(tmp_path / "b.zip", restate(as_from_release_0_1))
    assert gemmcheck("run", "b.zip").refused("lacks the code that the emulator needs")
    assert check("b.zip", "--compile-only").status == 0


def test_a_reproducer_is_for_a_real_gpu_and_says_how_it_was_found(gemmcheck, tmp_path):
    assert gemmcheck("repro", UNSIGNED, "--target=gfx942", "--out=values").status == 0
    script = (tmp_path / "values/run.sh").read_text()
    assert "found by emulation" in script and "${DEVICE:-hip}" in script and "accepted0.txt" in script
    assert (tmp_path / "values/expected0.bin").stat().st_size == 16 * 32 * 4
    assert "By emulation, and not on a GPU" in (tmp_path / "values/issue.md").read_text()

    assert gemmcheck("repro", RACE, "--target=sm_80", "--out=race").status == 0
    assert "Right values do not show that the bug is mended" in (tmp_path / "race/run.sh").read_text()


def test_reduce(gemmcheck, tmp_path):
    ran = gemmcheck("reduce", "10x12x9_NN_f32_f32_f32_bias_relu", "--target=gfx942", "--out=small")
    assert "1x1x1_NN_f32_f32_f32_relu fails on rocm:gfx942 (emulated)" in ran.out


def test_a_proposal_for_a_hazard_excuses_it(check, gemmcheck, tmp_path):
    check(RACE, "--target", "sm_80", NONE_KNOWN)
    assert gemmcheck("known", "results.json", "--write", "--file=mine.toml", "--reason=A race.").status == 0
    assert "emulated = true" in (tmp_path / "mine.toml").read_text()
    assert check(RACE, "--target", "sm_80", "--known-failures=mine.toml").statuses == {RACE: "known-failure"}


@pytest.mark.parametrize(
    ("edits", "status", "words"),
    [
        (
            {"%lhs: tensor<8x8xf32>": "%bits: tensor<8x8xi32>", "  %zero =": f"  %lhs = {CAST_TO_F32}\n  %zero ="},
            "failed",
            "holds f32, and should hold i32",
        ),
        ({"%lhs: ": "%spare: tensor<8xf32>, %lhs: "}, "failed", "takes 3 arguments, and got 2"),
        (
            {
                "func.func": f"{GLOBAL_START}\nfunc.func",
                "%zero = arith.constant 0.0 : f32": SUMS_START_AT_ONE_IN_LATER_CALLS,
            },
            "compiled",
            "functions that change a global",
        ),
    ],
)
def test_host_code_that_is_wrong_on_a_device_is_not_right_here(gemmcheck, check, tmp_path, edits, status, words):
    gemmcheck("generate", "--shape=8x8x8", "--dtype=f32", "--out=mine")
    for old, new in edits.items():
        edit(*(tmp_path / "mine").glob("*.mlir"), old, new)
    on_cpu, emulated = sorted(check("mine", "--target=cpu", "--target=gfx942").results, key=lambda each: each["target"])
    assert (on_cpu["status"], emulated["status"]) == ("failed", status)
    assert words in emulated["message"]
