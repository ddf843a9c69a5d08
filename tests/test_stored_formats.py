"""What a release stored must open in every later one. Never change the files; add a folder per format."""

import json

from generators import GemmConfig
from generators.suite.folder import read_folder
from generators.suite.suite_file import read_suite
from runner.engine.bundle import read_bundle
from runner.results.judge import judge
from runner.results.known_failures import read_known_failures
from runner.results.outcome import Outcome
from runner.results.results_file import read_run, write_run
from tests.support import ROOT

STORED = ROOT / "tests/data/format-1"


def test_ids():
    ids = (STORED / "ids.txt").read_text().split()
    assert [GemmConfig.parse(id).id for id in ids] == ids


def test_suite():
    cases = read_suite(STORED / "suite.toml").cases
    assert [case.id.removesuffix(".fast") for case in cases] == [
        "2x2x2_NN_f32_f32_f32",
        "4x6x8_NT_f16_f32_f16",
        "4x6x8_NT_i8_i32_i32",
        "4x6x8_NT_i8_i32_i32_batch2",
    ]
    assert (cases[0].tier, cases[0].required_instructions) == ("nightly", (("cuda", "mma.sync"),))


def test_generated_folder(check):
    assert not read_folder(STORED / "folder")[0].edited
    assert check(STORED / "folder").statuses == {"4x6x8_NN_f16_f32_f16_dynM_bias": "verified"}


def test_known_failures():
    (entry,) = read_known_failures([STORED / "known-failures.toml"])
    assert entry.is_strict and entry.scope.covers(
        Outcome(
            id=GemmConfig(1, 1, 6).id,
            target="cpu",
            flags=("--iree-opt-level=O3",),
            iree="3.14.0",
            features=("avx2",),
            device="AMD EPYC",
        )
    )


def test_known_failures_of_format_2():
    crash, modelled, unmodelled, strict = read_known_failures([ROOT / "tests/data/format-2/known-failures.toml"])
    (example,) = crash.examples
    outcome = Outcome(id=example.id, target="cpu", flags=example.flags, iree="3.14.0", features=("avx2",))
    assert crash.scope.covers(outcome) and crash.must_show_in(outcome)
    assert (crash.signature.signal, crash.signature.stack) == ("SIGFPE", ("first", "second"))
    assert (modelled.signature.fault, unmodelled.signature.no_model) == ("overwrites-c", "It is a race.")
    assert [entry.is_strict for entry in (crash, modelled, unmodelled, strict)] == [False, False, False, True]


def test_results():
    failed, verified = read_run(STORED / "results.json").results
    assert (failed.failures[0].stage, verified.status, verified.patterns[0]) == ("compile", "verified", "dense")


def test_results_keep_every_key_and_value_when_written_again(tmp_path):
    run = read_run(STORED / "results.json")
    write_run(tmp_path / "again.json", run)
    old, new = (json.loads(path.read_text()) for path in (STORED / "results.json", tmp_path / "again.json"))
    assert new["format"] == 1
    assert old["environment"].items() <= new["environment"].items()
    for before, after in zip(old["results"], new["results"], strict=True):
        for failure_before, failure_after in zip(before.pop("failures"), after["failures"], strict=True):
            assert failure_before.items() <= failure_after.items()
        assert before.items() <= after.items()
    assert read_run(tmp_path / "again.json") == run
    assert [judge(result, ()) for result in run.results] == run.results


def test_bundle(check):
    assert read_bundle(STORED / "bundle.zip").iree_version.startswith("3.14")
    results = check(STORED / "bundle.zip", "--compile-only", "--known-failures=none").results
    assert [(result["status"], len(result["matrix_instructions"] or ())) for result in results] == [
        ("compiled", 1),
        ("failed", 0),
    ]
