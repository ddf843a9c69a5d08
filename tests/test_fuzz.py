"""`gemmcheck fuzz`: what it draws, what it chooses to check, and what it keeps."""

import json
import random
import re
from dataclasses import replace

import pytest

from generators import GemmConfig
from generators.errors import InputError
from generators.options import OPTIONS
from generators.suite.case import Case, Pipeline
from runner.backends.targets import Target
from runner.cli.main import main
from runner.compiler.toolchain import BuildSpec
from runner.engine.job import Job
from runner.engine.machine import Machine
from runner.engine.plan import BATCH_SIZE
from runner.engine.settings import Settings
from runner.results.known_failures import BUILT_IN_FILE, read_known_failures
from runner.results.results_file import read_run
from runner.triage.fuzz import bugs, fuzzer
from runner.triage.fuzz.configs import mutant, traits
from runner.triage.fuzz.corpus import Corpus
from runner.triage.fuzz.dead_ends import DeadEnds
from runner.triage.fuzz.forecast import Forecast
from runner.triage.fuzz.guide import Candidate, Guide
from runner.triage.fuzz.space import PINNED, Route, Space
from tests.support import ROOT, START_SUMS_AT_ONE, edit

SM_80 = Target.parse("cuda:sm_80")
SPACE = Space(most_multiply_adds=2**20, pipelines=[Pipeline("fast", ("--flag",))])
STORED = ROOT / "tests/data/format-1/cuda-sm_80.corpus"


def drawn(space, seed, batches):
    rng = random.Random(seed)
    return [case for _ in range(batches) for case in space.batch(rng)]


def test_a_seed_gives_one_sequence_that_reaches_every_field_and_dialect():
    cases = drawn(SPACE, 1, batches=60)
    assert cases == drawn(SPACE, 1, batches=60) != drawn(SPACE, 2, batches=60)
    seen = set().union(*(traits(case.config, case.pipeline.flags) for case in cases))
    assert seen >= {option.field for option in OPTIONS} | {"tA", "tB", "--flag", "i4", "f64"}
    assert seen >= {"torch", "onnx", "stablehlo", "tosa"}
    assert {"f4E2M1FN", "f8E4M3FN"} <= {c.config.operand_element_type for c in cases if c.config.scale_element_type}


def test_every_intrinsic_is_pinned_in_a_case_that_its_id_names():
    offer = Machine(Settings(), print).offer(Target.parse("gfx942"))
    space = Space(most_multiply_adds=2**23, offer=offer)
    rng = random.Random(1)
    cases = [space.case(rng, Route(PINNED)) for _ in range(500)]
    assert {case.pipeline.pin.intrinsic for case in cases} == set(offer.intrinsics)
    assert [space.case_named(case.id).mlir for case in cases[:50]] == [case.mlir for case in cases[:50]]


def test_the_largest_pins_that_sum_into_c_fit_the_shared_memory():
    machine, target, rng = Machine(Settings(), print), Target.parse("gfx942"), random.Random(1)
    space = Space(most_multiply_adds=2**23, offer=machine.offer(target))
    cases = (space.case(rng, Route(PINNED)) for _ in range(3000))
    in_place = [
        Case(replace(case.pipeline.pin.config(), accumulate=True), case.pipeline)
        for case in cases
        if case.pipeline.pin.shared_bytes_for_c(case.config)
    ]
    largest = sorted(in_place, key=lambda case: case.pipeline.pin.shared_bytes_for_c(case.config))[-3:]
    builds = machine.builder(BuildSpec(target)).build(largest, apart=largest)
    for case in largest:
        (dispatch,) = builds[case].decided.dispatches
        assert case.pipeline.pin.shared_bytes_for_c(case.config) <= dispatch.shared_memory <= 65536


def test_a_mutant_differs_from_its_parent_but_keeps_most_of_it():
    rng, parent = random.Random(0), GemmConfig(40, 50, 60, operand_element_type="bf16", bias=True)
    mutants = [mutant(rng, parent, "linalg", 2**20) for _ in range(200)]
    assert parent not in mutants
    for field in ("M", "N", "K", "tA", "operand_element_type", "bias"):
        assert 130 < sum(getattr(each, field) == getattr(parent, field) for each in mutants) < 200


def candidate(size, *choices, pairings=(), cost=1.0):
    return Candidate(Job(Case(GemmConfig(size, 1, 1)), SM_80, (), ()), frozenset(choices), frozenset(pairings), cost)


def picked(guide, least=0):
    return [job.case.config.M for job in guide.pick(most=9, least=least)]


def test_only_cases_that_reach_something_new_are_checked():
    guide = Guide(SPACE, reached={"old"})
    guide.consider([candidate(1, "old"), candidate(2, "a"), candidate(3, "a", "b"), candidate(4, "old", "c")])
    assert picked(guide) == [3, 4]


def test_a_dear_case_waits_for_a_cheap_one_that_reaches_the_same():
    guide = Guide(SPACE, reached=())
    guide.consider([candidate(1, "a", "b", cost=10), candidate(2, "a"), candidate(3, "b")])
    assert picked(guide) == [2, 3]


def test_with_no_new_choice_left_it_takes_a_known_path_with_a_new_trait():
    guide = Guide(SPACE, reached={"old"})
    guide.consider([candidate(1, "old"), candidate(2, "old", pairings=[("path", "relu")])])
    assert picked(guide, least=1) == [2]


def test_a_choice_whose_cases_never_compile_is_given_up():
    guide = Guide(SPACE, reached=())
    guide.consider([candidate(size, "a") for size in range(1, 9)])
    assert [len(picked(guide)) for _ in range(4)] == [1, 1, 0, 0]


def test_draws_follow_what_brings_new_choices_until_that_runs_dry():
    guide, rng = Guide(SPACE, reached=()), random.Random(0)

    def screen(choices_of):
        cases = [case for _ in range(15) for case in SPACE.batch(rng)]
        guide.consider(Candidate(Job(case, SM_80, (), ()), choices_of(case), frozenset(), 1) for case in cases)

    def share_with_relu():
        cases = [case for _ in range(15) for case in guide.batch(rng, parents=())]
        return sum(case.config.relu for case in cases) / len(cases)

    assert share_with_relu() < 0.25
    screen(lambda case: frozenset([case.id] if case.config.relu else []))
    assert 0.45 < share_with_relu() < 1
    seen = frozenset(guide.sighted)
    screen(lambda case: seen)
    assert share_with_relu() < 0.25


def test_the_forecast_prefers_what_is_cheap_and_was_not_reached_before():
    cheap, dear, old = (Case(GemmConfig(8, 8, 8, **{field: True})) for field in ("relu", "bias", "causal"))
    forecast = Forecast(reached=[f"old {number}" for number in range(30)])
    for number in range(30):
        forecast.note(cheap, frozenset([f"cheap {number}"]), cost=1)
        forecast.note(dear, frozenset([f"dear {number}"]), cost=3)
        forecast.note(old, frozenset([f"old {number}"]), cost=1)
    forecast.learn()
    assert forecast.promise(cheap) > forecast.promise(dear) > forecast.promise(old)


def test_a_case_that_can_share_a_module_goes_first():
    guide = Guide(SPACE, reached=())
    first, apart, together = candidate(1, *"abc"), candidate(2, "d")._replace(module="other"), candidate(3, "d")
    guide.consider([first, apart, together])
    assert picked(guide) == [1, 3]


def test_the_risk_of_a_known_failure_is_how_often_it_has_stopped_cases(gemmcheck, tmp_path):
    stopped, other = "1x3x4_NN_f32_f32_f32_batch2_sharedA_vectorA_viaTorch", "4x4x4_NN_f32_f32_f32"
    gemmcheck("run", stopped, other, "--target", "cpu", "--json", tmp_path / "results.json")
    results = {result.id: result for result in read_run(tmp_path / "results.json").results}
    dead_ends = DeadEnds(read_known_failures([BUILT_IN_FILE]))
    assert dead_ends.risk(results[stopped]) == 0
    for _ in range(3):
        dead_ends.note(results[stopped])
    assert (dead_ends.risk(results[stopped]), dead_ends.risk(results[other])) == (0.75, 0)
    dead_ends.note(replace(results[stopped], excuses=()))
    assert dead_ends.risk(results[stopped]) == 0.6


def test_no_case_is_drawn_on_which_the_compiler_is_known_to_hang(gemmcheck, wrapped_compiler, tmp_path):
    entry = 'name = "a"\nreason = "b"\nstage = "compile"\ndiagnostic = "timed out"\nwhere = [{ tB = "T" }]'
    (tmp_path / "known.toml").write_text(f"format = 2\n[[failure]]\n{entry}")
    compiler = wrapped_compiler("")
    words = "--target=sm_80", "--no-emulate", "--seed=1", "--cases=1", "--reduce-seconds=1e-9", f"--iree={compiler}"
    gemmcheck("fuzz", *words, "--known-failures=known.toml")
    assert set(re.findall(r"_[NT]([NT])_", (tmp_path / "compiles.log").read_text())) == {"N"}
    edit(tmp_path / "known.toml", '{ tB = "T" }', "{ M = { min = 0 } }")
    assert gemmcheck("fuzz", *words, "--known-failures=known.toml").refused("times out on all cases")


def test_a_failure_of_screening_alone_does_not_replace_a_finding(gemmcheck, wrapped_compiler, tmp_path):
    """Every whole compile of a transposed B fails, and in the same words the screening of every A that is not."""
    planted = 'echo "x: error: planted"; exit 1'
    compiler = wrapped_compiler(
        f"""case "$*" in
  *--compile-to=flow*) if grep -q '@gemm_[0-9xD]*_NN' "$1"; then {planted}; fi ;;
  *--compile-from=flow*) ;;
  *) if grep -q '@gemm_[0-9xD]*_.T' "$1"; then {planted}; fi ;;
esac"""
    )
    words = "--target=sm_80", "--no-emulate", "--seed=1", "--cases=8", "--reduce-seconds=1e-9", "--out=out"
    gemmcheck("fuzz", *words, f"--iree={compiler}")
    (finding,) = (each for each in findings_in(tmp_path / "out")["results"] if "planted" in each["message"])
    assert GemmConfig.parse(finding["id"].partition(".")[0]).tB == "T"


@pytest.mark.parametrize(
    ("target", "flags"),
    [("cpu:x86-64-v3", ()), ("cpu:x86-64-v3", ("--iree-opt-data-tiling",)), ("gfx942", ()), ("vulkan:ampere", ())],
)
def test_screening_finds_the_decisions_of_a_whole_compile(target, flags):
    ids = ["33x17x40_NT_f16_f32_f16_bias", "64x32x64_NN_f32_f32_f32_dynM_assume32", "8x9x10_TN_tf32_f32_f32"]
    cases = [Case(GemmConfig.parse(id)) for id in ids]
    builder = Machine(Settings(), print).builder(BuildSpec(Target.parse(target), flags))
    screened, whole = (each.build(cases, apart=()) for each in (builder.changed(stops_at_decisions=True), builder))
    assert all(screened[case].decided.choices == whole[case].decided.choices != set() for case in cases)


def test_screening_stops_at_an_invalid_op_and_does_not_hang_on_it():
    case = Case(GemmConfig.parse("8x2x1_NN_i8_i32_i8_zeroArow_rowbias_viaOnnx"))
    builder = Machine(Settings(timeout=30), print).builder(BuildSpec(SM_80)).changed(stops_at_decisions=True)
    assert builder.build([case], apart=())[case].symptom.op == "tensor.cast"


def findings_in(folder):
    return json.loads((folder / "findings.json").read_text())


def test_a_second_run_goes_on_from_the_corpus(gemmcheck, tmp_path):
    def run(out):
        gemmcheck("fuzz", "--target=sm_80", "--no-emulate", "--seed=1", "--cases=3", "--corpus=kept", f"--out={out}")
        return findings_in(tmp_path / out)["environment"], Corpus.open(tmp_path / "kept", SM_80)

    first, after_first = run("first")
    assert not after_first.choices(only_compiled=False)  # A run that emulates would check them again.
    assert sum(first["tried"].values()) == 3 < first["screened"]
    assert first["new_decisions"] == len(after_first.choices()) > 0
    second, after_second = run("second")
    assert after_second.entries[: len(after_first.entries)] == after_first.entries
    assert second["new_decisions"] == len(after_second.choices() - after_first.choices()) > 0


@pytest.mark.parametrize(("share", "screens_again"), [(0, True), (1, False)])
def test_near_the_end_it_checks_what_it_has_screened_before_it_screens_more(
    monkeypatch, tmp_path, share, screens_again
):
    monkeypatch.setattr(fuzzer, "_SHARE_FOR_THE_BACKLOG", share)
    machine = Machine(Settings(target=("sm_80",), no_emulate=True), print)
    search = fuzzer.Fuzzer(machine, SM_80, seed=1, folder=tmp_path, corpus=Corpus(SM_80), say=print)
    search.run(seconds=1e6, most_cases=4, reduce_seconds=0)
    assert (search.tried.total(), search.screened > BATCH_SIZE) == (4, screens_again)


def test_findings_are_grouped_and_reduced_once_and_what_is_known_is_left_out(gemmcheck, wrapped_compiler, tmp_path):
    """This compiler refuses every transposed A in one way, and all else in another, which is known."""
    compiler = wrapped_compiler(
        """if grep -q '@gemm_[0-9xD]*_T' "$1"; then echo "x: error: planted"; else echo "x: error: old"; fi; exit 1"""
    )
    (tmp_path / "known.toml").write_text('[[failure]]\nname = "a"\nreason = "b"\nstage = "compile"\ndiagnostic = "old"')
    words = "--target=sm_80", "--seed=1", "--cases=2", "--known-failures=known.toml", f"--iree={compiler}"
    words += "--corpus=kept", "--markdown=summary.md"
    assert gemmcheck("fuzz", *words, "--out=out").status == 1
    (finding,) = findings_in(tmp_path / "out")["results"]
    assert (finding["id"], finding["flags"]) == ("1x1x1_TN_f32_f32_f32", [])
    assert (tmp_path / "out/01-1x1x1_TN_f32_f32_f32/run.sh").exists()
    summary = (tmp_path / "summary.md").read_text()
    assert "1 new finding." in summary and "planted" in summary and "gemmcheck run 1x1x1_TN_f32_f32_f32" in summary
    assert gemmcheck("fuzz", *words, "--out=out").refused("earlier findings")
    again = gemmcheck("fuzz", *words, "--out=again")
    assert again.status == 1 and "0 new findings, and 1 of earlier runs" in again.out
    assert [path.name for path in (tmp_path / "again").iterdir()] == ["findings.json"]
    # Once it is mended, it no longer stands for what else fails in the same words.
    wrapped_compiler(
        """if grep -q '@gemm_[0-9xD]*_.T' "$1"; then echo "x: error: planted"; else echo "x: error: old"; fi; exit 1"""
    )
    assert "1 new finding, in" in gemmcheck("fuzz", *words, "--out=mended").out
    assert [each.id for each in Corpus.open(tmp_path / "kept", SM_80).reduced] == ["1x1x1_NT_f32_f32_f32"]


def test_a_finding_whose_time_runs_out_is_left_for_the_next_run(wrapped_compiler, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(bugs, "_MOST_SECONDS", 0)
    monkeypatch.chdir(tmp_path)
    compiler = wrapped_compiler('echo "x: error: planted"; exit 1')
    main(["fuzz", "--target=sm_80", "--seed=1", "--cases=1", "--corpus=kept", "--out=out", f"--iree={compiler}"])
    corpus = Corpus.open(tmp_path / "kept", SM_80)
    assert "(not reduced)" in capsys.readouterr().out and (len(corpus.reduced), len(corpus.unreduced)) == (0, 1)
    assert list(tmp_path.glob("out/01-*/run.sh"))


def test_wrong_values_are_found_in_the_emulator_and_kept_with_no_time_to_reduce(gemmcheck, wrapped_compiler, tmp_path):
    words = "--target=sm_80", "--seed=1", "--cases=3", "--reduce-seconds=1e-9", "--out=found", "--corpus=kept"
    ran = gemmcheck("fuzz", *words, "--iree", wrapped_compiler(START_SUMS_AT_ONE))
    assert ran.status == 1 and "emulating and not executing" in ran.out
    found = findings_in(tmp_path / "found")
    assert any(result["emulated"] and result["stage"] == "check" for result in found["results"])
    assert sum(found["environment"]["tried"].values()) == 3
    assert Corpus.open(tmp_path / "kept", SM_80).unreduced


def test_a_stored_corpus_opens_whole(tmp_path):
    (copy := tmp_path / STORED.name).write_text(STORED.read_text())
    corpus = Corpus.open(tmp_path, SM_80)
    assert corpus.entries and corpus.reduced and corpus.unreduced
    corpus.save()
    before, after = (json.loads(path.read_text()) for path in (STORED, copy))
    assert before["cases"] == after["cases"]
    for key in ("reduced", "unreduced"):
        assert all(old.items() <= new.items() for old, new in zip(before[key], after[key], strict=True))


def damaged(**changes):
    return json.dumps(json.loads(STORED.read_text()) | changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", ":1: not a fuzzer"),
        ('{"format": 2}', "upgrade gemmcheck"),
        (damaged(target="cpu"), "'target' is not cuda:sm_80. Delete it"),
        (damaged(cases=3), "needs the list 'cases'"),
        (damaged(cases=[{"id": "nonsense", "choices": []}]), "damaged"),
        (damaged(cases=[3]), "damaged"),
        (damaged(reduced=[{"id": 3}]), "damaged"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_damaged_corpus_is_refused(tmp_path, text, message):
    (tmp_path / STORED.name).write_text(text)
    with pytest.raises(InputError, match=f"{STORED.name}.*{message}"):
        Corpus.open(tmp_path, SM_80)
