"""No wrong kernel passes, and no work is dropped in silence. All through the commands, as users meet them."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from runner.system.installation import locate
from tests.support import DEMOTION, START_SUMS_AT_ONE, edit, f32, stages_or_statuses

A, B, C = f32("2x2x2", "3x3x3", "4x4x4")
NO_GPU = "--target", "rocm:gfx90a"


def suite(folder, name, *ids, more=""):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(f"[[cases]]\nids = {list(ids)}\n{more}")
    return name


# The cache.


@pytest.mark.parametrize("folder", ["sources", "a@b"])
def test_a_changed_file_in_a_folder_that_a_flag_names(check, tmp_path, folder):
    assert check(C, f"--compile-flag=--iree-hal-dump-executable-sources-to={folder}", "--cache-dir=other").status == 0
    (source,) = (tmp_path / folder).glob("*.mlir")
    source = source.rename(source.with_name(source.name.removeprefix("module_")))
    flag = f"--compile-flag=--iree-hal-substitute-executable-sources-from={folder}"
    assert check(C, flag).status == 0
    edit(source, "constant 0.000000e+00", "constant 1.000000e+00")
    ran = check(C, flag)
    assert stages_or_statuses(ran) == ["check"]
    assert "builds are not cached" in ran.err


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("a@b.mlir", "--iree-preprocessing-transform-spec-filename={}"),
        (
            "spec",
            "--iree-preprocessing-pass-pipeline=builtin.module(iree-preprocessing-transform-interpreter{{transform-spec-path={}}})",
        ),
    ],
    ids=["with @", "in a pass pipeline"],
)
def test_a_changed_file_that_a_flag_names(check, tmp_path, name, flag):
    (tmp_path / name).write_text(
        "module attributes {transform.with_named_sequence} {\n"
        "  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {\n"
        "    transform.yield\n  }\n}\n"
    )
    words = A, f"--compile-flag={flag.format(tmp_path / name)}"
    assert check(*words).status == 0
    (tmp_path / name).write_text("not MLIR")
    assert check(*words).status != 0


def test_a_changed_compiler_behind_a_wrapper(check, wrapped_compiler, tmp_path):
    (tmp_path / "behind").write_text("")
    compiler = wrapped_compiler(f". {tmp_path}/behind")
    assert check(A, "--iree", compiler).status == 0
    (tmp_path / "behind").write_text(START_SUMS_AT_ONE)
    assert stages_or_statuses(check(A, "--iree", compiler)) == ["check"]


# Crashes that happen once.


def test_a_crash_while_a_batch_loads(check, build_folder, tmp_path):
    once = f"if grep -qs 3x3x3 module.vmfb && mkdir {tmp_path}/crashed 2>/dev/null; then kill -SEGV $$; fi"
    ran = check(A, B, "--iree", build_folder(once), "--jobs=1", "--cache-dir=own")
    assert (ran.status, stages_or_statuses(ran)) == (1, ["load", "verified"])
    assert "SIGSEGV" in ran.results[0]["message"] and "sometimes" in ran.results[0]["message"]


# Nothing is executed.


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_driver_that_crashes(gemmcheck, check, tmp_path):
    (tmp_path / "cuda.c").write_text("#include <stdlib.h>\nint cuInit(int flags) { abort(); }")
    subprocess.run(["cc", "-shared", "-fPIC", "cuda.c", "-o", "libcuda.so.1"], cwd=tmp_path, check=True)
    broken = {"LD_LIBRARY_PATH": str(tmp_path)}
    for target in ("cuda", "cuda:sm_80"):
        assert check(A, "--target", target, env=broken).refused("its driver died of SIGABRT")
        assert check(A, "--target", target, "--compile-only", env=broken).status == 0
    assert check(A, env=broken).status == 0
    doctor = gemmcheck("doctor", env=broken)
    assert doctor.refused("SIGABRT") and "rocm:" in doctor.out


def test_a_runtime_that_crashes_as_it_lists_devices(check, build_folder, lavapipe):
    build = build_folder('case "$1" in --list_devices*) kill -SEGV $$;; esac')
    assert check(A, "--target", "vulkan", "--iree", build).refused("--list_devices", "SIGSEGV")


def test_a_runtime_that_cannot_load_the_compilers_modules(check, build_folder):
    build = build_folder('echo "INVALID_ARGUMENT; bytecode version mismatch"; exit 1')
    assert check(A, "--iree", build).refused("cannot load the modules", "bytecode version mismatch")
    assert check(A, "--iree", build, "--compile-only").status == 0


def test_a_cpu_whose_features_linux_omits(gemmcheck, check, at_startup):
    forgetful = at_startup("""
        import pathlib, re
        real = pathlib.Path.read_text
        def read_text(path, *more, **keywords):
            text = real(path, *more, **keywords)
            return re.sub(r"(?m)^(flags|Features)(.*?:).*", r"\\1\\2 fpu", text) if path.name == "cpuinfo" else text
        pathlib.Path.read_text = read_text
    """)
    assert check(A, env=forgetful).statuses == {A: "verified"}
    gemmcheck("bundle", A, "--target=cpu", "--out=b.zip")
    assert check("b.zip", env=forgetful).statuses == {A: "verified"}


def test_require_device_with_a_known_audit_failure(check, tmp_path):
    entry = '[[failure]]\nname = "a"\nreason = "b"\nstage = "audit"\ndiagnostic = "f32"\ntargets = "rocm"'
    (tmp_path / "known.toml").write_text(entry)
    words = *f32("64x64x64"), *NO_GPU, *DEMOTION, "--known-failures=known.toml"
    assert check(*words, "--no-emulate").status == 0
    ran = check(*words, "--require-device")
    assert (ran.status, ran.results[0]["status"], ran.results[0]["fails_run"]) == (1, "known-failure", True)


def test_require_device_on_a_run_that_executes_nothing(check, shell, tmp_path):
    name = suite(tmp_path, "a.gemm.toml", A, more='compile_only = "cpu"')
    ran = check(name, "--require-device", "--junit=junit.xml")
    assert ran.status == 1 and "none of 1 cases was executed" in ran.out
    assert 'errors="1"' in (tmp_path / "junit.xml").read_text()
    assert check(name, B, "--require-device").status == 0
    assert shell(sys.executable, "-m", "pytest", name, "--gemm-target=cpu", "--gemm-require-device").status == 1


def test_require_device_under_pytest_when_only_other_tests_run(shell, tmp_path):
    (tmp_path / "test_other.py").write_text("def test_other():\n    assert True")
    words = "-m", "pytest", "test_other.py", suite(tmp_path, "a.gemm.toml", A), "--gemm-target=cpu", "--gemm-only=typo"
    assert shell(sys.executable, *words).status == 0
    assert shell(sys.executable, *words, "--gemm-require-device").status == 1


def test_the_table_counts_what_fails_the_run(check):
    ran = check(A, *NO_GPU, "--require-device")
    header, row = (line.split() for line in ran.out.splitlines() if re.match("target |rocm:gfx90a ", line))
    assert dict(zip(header, row, strict=True))["failed"] == "1"
    assert "1 of 1 results fail the run" in ran.out and ran.statuses == {A: "compiled"}


def test_inputs_that_went_unchecked_are_a_warning(check, build_folder):
    ran = check(A, "--iree", build_folder())
    assert ran.statuses == {A: "verified"}
    assert "inputs were not checked" in ran.results[0]["warnings"][0] and "inputs were not checked" in ran.out
    assert check(A).results[0]["warnings"] == []


# Work that was asked for.


def test_a_target_that_the_bundle_lacks(gemmcheck, check, shell):
    gemmcheck("bundle", A, "--target=cpu", "--out=b.zip")
    assert check("b.zip", "--target", "cpu", "--target", "cuda").refused("has no build for cuda")
    assert check("b.zip", B, "--target", "cuda").refused("has no build for cuda")
    ran = shell(sys.executable, "-m", "pytest", "b.zip", "--gemm-target=cpu", "--gemm-target=cuda")
    assert ran.status == 2 and "has no build for cuda" in ran.out
    assert check("b.zip", "--device=cuda://0").refused("no build of the bundle")
    assert "--tier changes nothing" in check("b.zip", "--tier=nightly").err


@pytest.mark.parametrize("front_end", ["run", "list", "pytest", "xdist"])
def test_an_unmatched_only_and_a_misspelt_target_are_warned_of(shell, tmp_path, front_end):
    more = f'[[cases]]\nids = "{B}"\ntargets = ["rocm:gxf942", "rocm:gfx9*", "cuda", "cpu:znver4"]'
    name = suite(tmp_path, "a.gemm.toml", A, more=more)
    only = [f"only={A}", "only=9x9*"]
    words = {
        "run": ["runner", "run", "--target=cpu", *(f"--{each}" for each in only)],
        "list": ["runner", "list", *(f"--{each}" for each in only)],
        "pytest": ["pytest", "--gemm-target=cpu", *(f"--gemm-{each}" for each in only)],
        "xdist": ["pytest", "-n2", "--gemm-target=cpu", *(f"--gemm-{each}" for each in only)],
    }[front_end]
    ran = shell(sys.executable, "-m", *words, name)
    warnings = [line for line in (ran.out + ran.err).splitlines() if line.startswith("warning: ")]
    assert (ran.status, len(warnings)) == (0, 2)
    assert "a.gemm.toml:5: unknown target 'rocm:gxf942'; did you mean 'rocm:gfx942'" in warnings[0]
    assert "--only 9x9* matches no case" in warnings[1]


def test_a_suite_or_a_target_that_gets_no_case_is_warned_of(check, tmp_path):
    on_cpu = suite(tmp_path, "a.gemm.toml", A, more='targets = "cpu"')
    later = suite(tmp_path, "b.gemm.toml", B, more='tier = "nightly"')
    ran = check(on_cpu, later, "--target", "cpu", *NO_GPU)
    assert "b.gemm.toml has no case" in ran.err and "no selected case is for rocm:gfx90a" in ran.err


def test_a_folder_with_a_built_in_suites_name(gemmcheck, tmp_path):
    suite(tmp_path, "edges/mine.gemm.toml", A)
    assert "write ./edges" in gemmcheck("list", "edges").err
    ran = gemmcheck("list", "./edges")
    assert (ran.out.split(), ran.err) == ([A], "")
    everything = gemmcheck("list").out
    gemmcheck("generate", "--shape=2x2x2", "--out=blas")
    assert "not as the built-in suite" in gemmcheck("list", "blas").err
    assert gemmcheck("list").out == everything


def test_run_takes_what_pytest_finds_in_suites(gemmcheck, check, tmp_path):
    gemmcheck("generate", "--shape=3x5x71")
    suite(tmp_path, "suites/models.gemm.toml", *f32("3x5x71"))
    assert set(check("--only=3x5x71_*").statuses) == {"3x5x71_NN_f16_f32_f16", *f32("3x5x71")}


# Shards.


@pytest.mark.parametrize(
    "second",
    [
        [A, C],
        [A, B, "--compile-flag=--iree-opt-level=O1"],
        [A, B, "--allow=tf32"],
    ],
    ids=["another suite", "other flags", "other allowances"],
)
def test_shards_of_different_runs_are_not_a_whole(gemmcheck, second):
    def shard(number, *words):
        gemmcheck("run", *words, "--target=cpu", "--compile-only", f"--shard={number}/2", f"--json={number}.json")

    shard(1, A, B)
    shard(2, *second)
    ran = gemmcheck("report", "1.json", "2.json")
    assert ran.status == 1 and "Shard 2/2 is missing" in ran.out
    shard(2, B, A)
    assert gemmcheck("report", "1.json", "2.json", "--expect-shards=2").status == 0


def test_runs_that_differ_in_flags_are_counted_apart(gemmcheck, tmp_path):
    gemmcheck("run", A, "--target=cpu", "--compile-only", "--json=plain.json")
    gemmcheck("run", A, "--target=cpu", "--compile-flag=--iree-opt-level=O1", "--json=tuned.json")
    ran = gemmcheck("report", "plain.json", "tuned.json", "--json=results.json")
    assert [(each["status"], each["flags"]) for each in ran.results] == [
        ("compiled", []),
        ("verified", ["--iree-opt-level=O1"]),
    ]
    assert "differ in --compile-flag" in ran.out


@pytest.mark.parametrize("more", [(), ("-n2",)], ids=["alone", "xdist"])
def test_pytest_and_run_cut_the_same_shards(gemmcheck, shell, tmp_path, more):
    suite(tmp_path, "s/a.gemm.toml", *f32("900x900x900"), more='targets = "cuda"')
    suite(tmp_path, "s/b.gemm.toml", A, B, C, *f32("5x5x5", "6x6x6", "7x7x7", "8x8x8", "9x9x9", "9x9x10", "9x9x11"))
    suite(tmp_path, "s/c.gemm.toml", A, B, C, *f32("1x2x3", "1x2x4", "1x2x5", "1x2x6"))
    options = ["target=cpu", "compile-only"]
    gemmcheck("run", "s", *(f"--{each}" for each in options), "--shard=1/2", "--json=1.json")
    gemm_options = (f"--gemm-{each}" for each in (*options, "shard=2/2", "json=2.json"))
    assert shell(sys.executable, "-m", "pytest", "s", *gemm_options, *more).status == 0
    first, second = ([each["id"] for each in json.loads((tmp_path / f"{n}.json").read_text())["results"]] for n in "12")
    assert len(first + second) == len({*first, *second}) == 14
    assert gemmcheck("report", "1.json", "2.json", "--expect-shards=2").status == 0


def test_the_real_compiler_is_cached_without_a_word(check):
    assert check(A, "--iree", locate(None).compiler).err == ""
