"""Crashes, hangs and interrupts cost one case, and leave nothing behind."""

import json
import os
import re
import signal
import sys
from contextlib import closing

import numpy as np
import pytest

from generators import GemmConfig, emit_mlir
from generators.config import kernel_name
from generators.signature import signature
from generators.suite.case import Case
from runner.backends.targets import Target
from runner.compiler.toolchain import BuildSpec
from runner.device.executor import DeviceError, open_executor
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.system import host
from tests.support import edit, eventually, f32, processes_marked, stages_or_statuses, start

CASES = f32("2x2x2", "3x3x3", "4x4x4", "5x5x5")
HANG = 'if grep -q 3x3x3 "$1"; then sleep 600; fi'


def test_a_compiler_crash_fails_one_case_of_its_batch(check, crashing_compiler):
    ran = check(*CASES[:3], "--iree", crashing_compiler, "--jobs", "1")
    assert stages_or_statuses(ran) == ["verified", "compile", "verified"]
    assert ran.results[1]["message"] == "the compiler died of SIGFPE"


def test_an_error_names_its_culprit_so_that_no_search_is_needed(check, wrapped_compiler, tmp_path):
    broken = "4x4x4_NN_f16_f32_f16"
    compiler = wrapped_compiler('sed -i s/arith.truncf/arith.extf/ "$1"')
    ran = check(*CASES[:2], broken, *CASES[2:], "--jobs", "1", "--iree", compiler)
    assert ran.results[2]["failures"][0]["symptom"]["op"] == "arith.extf"
    assert [id for id, status in ran.statuses.items() if status != "verified"] == [broken]
    assert [len(line.split()) for line in (tmp_path / "compiles.log").read_text().splitlines()] == [5, 1, 4]


def test_a_hanging_compiler_fails_one_case_and_is_not_cached(check, wrapped_compiler, tmp_path):
    compiler = wrapped_compiler(f"[ -e {tmp_path}/mended ] || {HANG}")
    ran = check(*CASES[:2], "--iree", compiler, "--timeout", "7", "--jobs", "2", env={"MARK": str(tmp_path)})
    assert stages_or_statuses(ran) == ["verified", "compile"]
    assert "timed out" in ran.results[1]["message"]
    assert not processes_marked(f"MARK={tmp_path}")
    (tmp_path / "mended").touch()
    assert check(*CASES[:2], "--iree", compiler).status == 0


def test_a_compiler_that_fills_the_memory_is_stopped_before_its_timeout(wrapped_compiler, monkeypatch):
    """It is a child of the wrapper that grows."""
    monkeypatch.setattr(host, "memory_bytes", lambda: 400 << 20)
    grow = f"{sys.executable} -c 'import time; held = b\"x\" * (350 << 20); time.sleep(600)'"
    machine = Machine(Settings(iree=wrapped_compiler(f'if grep -q 3x3x3 "$1"; then {grow}; fi')), print)
    small, growing = (Case(GemmConfig.parse(id)) for id in CASES[:2])
    builds = machine.builder(BuildSpec(Target.parse("cpu"))).build([small, growing], apart=[growing])
    assert builds[small].module
    assert builds[growing].symptom.seconds < 100
    assert re.fullmatch("the compiler timed out after .* most of the machine's memory", builds[growing].message)


@pytest.mark.parametrize(
    ("misbehaviour", "stage"),
    [("kill -SEGV $$", "compile"), ("sed -i '0,/constant 0.0/s//constant 1.0/' \"$1\"", "check")],
)
def test_a_failure_that_needs_the_batch_is_reported_as_such(check, wrapped_compiler, misbehaviour, stage):
    compiler = wrapped_compiler(f'if [ $(grep -c func.func "$1") -gt 1 ]; then {misbehaviour}; fi')
    for _ in ("cold", "warm"):
        ran = check(*CASES[:2], "--iree", compiler, "--jobs", "1")
        assert stages_or_statuses(ran) == [stage, "verified"]
        assert "only in a batch" in ran.results[0]["message"]
    assert check(CASES[0], "--iree", compiler, "--no-batch").status == 0


def test_a_module_that_does_not_load_fails_only_its_culprit(check, wrapped_compiler):
    import_absent = "func.func private @absent.f()\\nfunc.func @g() { func.call @absent.f() : () -> () return }\\n"
    compiler = wrapped_compiler(f'if grep -q 3x3x3 "$1"; then printf "{import_absent}" >> "$1"; fi')
    assert stages_or_statuses(check(*CASES[:3], "--iree", compiler, "--jobs", "1")) == ["verified", "load", "verified"]


def test_a_kernel_that_never_ends_fails_one_case(gemmcheck, check, tmp_path):
    gemmcheck("generate", "--shape=2x2x2", "--shape=3x3x3", "--dtype=f32", "--out=out")
    forever = """%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %many = arith.constant 2000000000 : index
  %late = scf.for %i = %c0 to %many step %c1 iter_args(%x = %sums) -> tensor<2x2xf32> {
    %y = arith.mulf %x, %lhs : tensor<2x2xf32>
    scf.yield %y : tensor<2x2xf32>
  }
  return %late"""
    edit(tmp_path / "out/gemm_2x2x2_NN_f32_f32_f32.mlir", "return %sums", forever)
    ran = check("out", "--timeout", "7", "--jobs", "1")
    assert stages_or_statuses(ran) == ["run", "verified"]
    assert "timed out" in ran.results[0]["message"]


def test_a_checking_process_that_dies_costs_one_case(check, wrapped_compiler):
    compiler = wrapped_compiler('if grep -q 3x3x3 "$1"; then kill -KILL $PPID; fi')
    ran = check(*CASES[:3], "--iree", compiler, "--jobs", "1")
    assert stages_or_statuses(ran) == ["verified", "run", "verified"]


def test_a_compiler_that_cannot_describe_its_target_does_not_give_a_green_run(check, wrapped_compiler):
    edit(compiler := wrapped_compiler(), "exec ", 'case "$*" in *--compile-to*) kill -SEGV $$;; esac\nexec ')
    ran = check(CASES[0], "--iree", compiler)
    assert (ran.status, stages_or_statuses(ran)) == (1, ["compiled"])


def test_the_worker_is_replaced_after_a_crash():
    config = GemmConfig.parse(CASES[0])
    machine = Machine(Settings(), print)
    module = machine.builder(BuildSpec(Target("cpu"))).toolchain.compile(emit_mlir(config)).product
    call = kernel_name(config), signature(config), [np.ones((2, 2), np.float32)] * 2
    with closing(open_executor(machine.installation.runtime, "local-task", 60)) as executor:
        executor.load(module)
        os.kill(executor._server.pid, signal.SIGSEGV)
        with pytest.raises(DeviceError, match="died of SIGSEGV"):
            executor.call(*call)
        executor.load(module)
        assert executor.call(*call)[0][0].tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_keeps_the_results_and_leaves_no_process(wrapped_compiler, check, tmp_path, how):
    compiler = wrapped_compiler(f"[ -e {tmp_path}/mended ] || {HANG}")
    (tmp_path / "a.gemm.toml").write_text(
        f'[pipelines.later]\n[[cases]]\nids = ["{CASES[0]}"]\n[[cases]]\nids = ["{CASES[1]}"]\npipelines = "later"'
    )
    words = ["a.gemm.toml", "--target=cpu", f"--iree={compiler}", "--jobs=1", "--json=results.json"]
    process = start(tmp_path, "runner", "run", *words)
    log = tmp_path / "compiles.log"
    assert eventually(lambda: log.exists() and "3x3x3" in log.read_text())
    process.send_signal(how)
    status = process.wait()
    assert eventually(lambda: not processes_marked(f"MARK={tmp_path}"), 10)
    if how == signal.SIGINT:
        saved = json.loads((tmp_path / "results.json").read_text())
        assert (status, saved["environment"]["complete"]) == (130, False)
        assert [result["status"] for result in saved["results"]] == ["verified"]
    (tmp_path / "mended").touch()
    assert check("a.gemm.toml", "--iree", compiler).status == 0


@pytest.mark.parametrize("command", [("run", "--jobs=1"), ("repro", "--out=out")])
def test_the_compiler_never_prints_its_ir_from_several_threads(gemmcheck, wrapped_compiler, command):
    """IREE 3.14 then deadlocks in about one of fifty compiles of a case with two dispatches."""
    compiler = wrapped_compiler(
        """case "$*" in
  *--mlir-disable-threading*) ;;
  *--mlir-print-ir*) echo "x: error: deadlock"; exit 1 ;;
esac"""
    )
    ran = gemmcheck(*command, "4x4x4_NN_f32_f32_f32", "--target=cpu", f"--iree={compiler}")
    assert ran.status == 0 if command[0] == "run" else ran.refused("does not fail")
