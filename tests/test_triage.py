"""repro, reduce and bisect."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators import GemmConfig
from runner.cli.main import main
from runner.oracle.contract import Contract
from runner.oracle.trials import Trials
from runner.triage.accepted import accepted_words
from runner.triage.bisection import narrow_down
from tests.support import DEMOTION, edit, f32


def mend(script):
    """Take the demotion flags out, as if the compiler had been mended."""
    script.write_text("".join(line for line in script.read_text().splitlines(True) if "demote-contraction" not in line))


@pytest.mark.parametrize("target", ["cpu", "cuda:sm_80"])
def test_a_moved_reproducer_fails_until_the_bug_is_mended(gemmcheck, shell, tmp_path, target):
    assert gemmcheck("repro", *f32("32x32x32"), "--target", target, *DEMOTION, "--out=out").status == 0
    folder = (tmp_path / "out").rename(tmp_path / "else where")
    assert "demote-contraction-inputs-type=bf16" in (folder / "issue.md").read_text()
    assert shell(folder / "run.sh").status == 1
    mend(folder / "run.sh")
    mended = shell(folder / "run.sh")
    assert mended.status == 0, mended.out + mended.err


@pytest.fixture
def edited(gemmcheck, tmp_path):
    """A generated folder of one kernel, with one change."""

    def make(old, new, *options):
        gemmcheck("generate", "--shape=5x7x9", "--dtype=f32", *options, "--out=mine")
        edit(*(tmp_path / "mine").glob("*.mlir"), old, new)
        return "mine"

    return make


def test_a_compile_failure(gemmcheck, edited, shell, tmp_path):
    gemmcheck("repro", edited("linalg.matmul", "linalg.nothing"), "--target=cpu", "--out=out")
    assert shell("out/run.sh").status != 0
    edit(tmp_path / "out/repro.mlir", "linalg.nothing", "linalg.matmul")
    assert shell("out/run.sh").status == 0
    again = gemmcheck("repro", "mine", "--target=cpu", "--out=out")
    assert "Kept out/repro.mlir.edited-1" in again.out
    assert [path.name for path in (tmp_path / "out").glob("*.edited-*")] == ["repro.mlir.edited-1"]


def test_an_overwritten_input(gemmcheck, edited, shell):
    alias = """%storage = hal.tensor.export %c : tensor<?x7xf32>{%M} -> !hal.buffer_view
  %in_c = hal.tensor.alias %finished : tensor<?x7xf32>{%M} to %storage : !hal.buffer_view
  return %in_c"""
    gemmcheck("repro", edited("return %finished", alias, "--beta=2", "--dynamic=M"), "--target=cpu", "--out=out")
    ran = shell("out/run.sh")
    assert ran.status == 1
    assert "\n0 of 35 elements are wrong" in ran.out and "35 of 35 elements are wrong" in ran.out


def test_nothing_is_written_for_a_case_that_passes_or_over_foreign_files(gemmcheck, tmp_path):
    assert gemmcheck("repro", *f32("2x2x2"), "--target=cpu", "--out=out").refused("does not fail")
    (tmp_path / "run.sh").write_text("mine")
    assert gemmcheck("repro", *f32("32x32x32"), *DEMOTION, "--target=cpu", "--out=.").refused("did not write")
    assert [path.name for path in tmp_path.iterdir()] == ["run.sh"]


@pytest.mark.parametrize("result", ["f16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2"])
@pytest.mark.parametrize("allowances", [(), ("any-rounding", "finite-only", "flush-f16")])
@np.errstate(all="ignore")
def test_the_script_accepts_just_what_the_oracle_does(result, allowances):
    config = GemmConfig(2, 3, 4, result_element_type=result)
    trials = Trials(config, Contract.of(config, allowances))
    element = trials.contract.result
    words = np.arange(2**element.bits, dtype=f"u{element.bits // 8}")
    values = words.view(element.dtype).astype(np.float64)
    for trial in itertools.chain(*(itertools.islice(trials.of(name), 5) for name in ("result-range", "non-finite"))):
        (part,) = trial.parts
        for place, line in zip(np.ndindex(1, 2, 3), accepted_words(part).splitlines(), strict=True):
            ends = np.array([int(word, 16) for word in line.split()]).reshape(-1, 2, 1)
            assert (
                ((ends[:, 0] <= words) & (words <= ends[:, 1])).any(0) == part.expected.accepts(values, place)
            ).all()


def test_reduce_keeps_only_what_the_failure_needs(gemmcheck, shell, tmp_path):
    spare = "--compile-flag=--iree-opt-level=O1"
    gemmcheck("reduce", "67x45x130_NN_f32_f32_f32_bias", "--target=cpu", spare, *DEMOTION, "--out=out")
    record = json.loads((tmp_path / "out/repro.json").read_text())
    config = GemmConfig.parse(record["id"])
    assert max(config.M, config.N, config.K) <= 4 and not config.bias
    assert not any("opt-level" in flag for flag in record["flags"])
    assert [np.count_nonzero(np.fromfile(tmp_path / f"out/input{n}.bin", np.float32)) for n in "01"] == [1, 1]
    assert shell("out/run.sh").status == 1
    mend(tmp_path / "out/run.sh")
    assert shell("out/run.sh").status == 0


def test_reduce_says_when_its_time_ran_out_and_when_the_bug_is_known(gemmcheck, wrapped_compiler):
    compiler = wrapped_compiler("""echo "x: error: planted"; exit 1""")
    words = "reduce", "2x1x1_NN_f32_f32_f32", "--target=sm_80", f"--iree={compiler}", "--out=out"
    assert "The time ran out" in gemmcheck(*words, "--seconds=0").out
    finished = gemmcheck(*words).out
    assert "1x1x1_NN_f32_f32_f32 fails" in finished and "ran out" not in finished and "known failure" not in finished
    known = gemmcheck("repro", "1x3x4_NN_f32_f32_f32_batch2_sharedA_vectorA_viaTorch", "--target=cpu", "--out=known")
    assert "only with --known-failures none" in known.out


def test_only_a_missing_instruction_keeps_the_sizes(gemmcheck, wrapped_compiler, tmp_path):
    def reduced(*words):
        gemmcheck("reduce", *words, "--target=cuda:sm_80", "--out=out")
        return json.loads((tmp_path / "out/repro.json").read_text())["id"]

    compiler = wrapped_compiler("""echo "x: error: 'a.b' op requires a layout"; exit 1""")
    assert reduced("64x64x64_NN_i32_i32_i32", f"--iree={compiler}").startswith("1x1x1_")
    suite = '[[cases]]\nshapes = "64x64x64"\ntypes = "i32"\nrequire_instructions = { cuda = "mma.sync" }'
    (tmp_path / "a.gemm.toml").write_text(suite)
    assert reduced("a.gemm.toml") == "64x64x64_NN_i32_i32_i32"


def test_a_pins_tiling_shrinks_as_far_as_the_failure_allows(gemmcheck, wrapped_compiler, tmp_path):
    compiler = wrapped_compiler("""if grep -q 'reduction = .0, 0, 2' "$1"; then echo "x: error: planted"; exit 1; fi""")
    pin = "MFMA_F32_16x16x4_F32_TileAndFuse"
    gemmcheck(
        "reduce",
        f"32x32x8_NN_f32_f32_f32.{pin}_2x1_1x2x2",
        "--target=gfx942",
        f"--iree={compiler}",
        "--out=out",
        "--compile-only",
    )
    assert json.loads((tmp_path / "out/repro.json").read_text())["id"] == f"16x16x8_NN_f32_f32_f32.{pin}_1x1_1x1x2"


@given(st.integers(2, 20), st.data())
def test_bisection_brackets_the_first_bad_release(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    silent = data.draw(st.sets(st.integers(0, count)))
    good, *unknown, bad = narrow_down(range(count), lambda n: None if n in silent else n >= first_bad)
    assert good < first_bad <= bad
    assert set(unknown) <= silent


def test_bisect_on_real_releases(iree_3_1, monkeypatch, capsys):
    """Three names for each of two environments, so that only one download is needed."""
    versions = ["3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0", "3.6.0"]
    monkeypatch.setattr("runner.cli.bisect.published", lambda: versions)
    monkeypatch.setattr("runner.cli.bisect.environment_of", lambda v, _: iree_3_1 if v >= "3.4" else Path(sys.prefix))
    words = ["bisect", *f32("256x256x256"), "--target=cuda:sm_80"]
    assert main([*words, "--good=3.1", "--bad=3.6"]) == 0
    assert "First bad release: 3.4.0 (last good: 3.3.0)" in capsys.readouterr().out
    assert main([*words, "--good=3.1", "--bad=3.2"]) == 2
