"""Results read back whole, and a damaged file is refused with a message."""

import contextlib
import json

from hypothesis import given
from hypothesis import strategies as st

from generators.errors import InputError
from runner.compiler.diagnostics import symptom_of
from runner.results.failure import Crash, Diagnostic, Failure, Stage, Symptom
from runner.results.result import Result, Status
from runner.results.results_file import read_run, write_run
from runner.results.run import Run
from runner.results.timing import Timing
from runner.system.processes import Finished
from tests.samples import as_stored_by_0_1

SYMPTOMS = st.from_type(Symptom).filter(lambda symptom: symptom == symptom and "nan" not in repr(symptom))
FAILURES = st.builds(Failure, symptom=SYMPTOMS, repeats=..., confirmation=..., companions=...)
RESULTS = st.builds(
    Result, failures=st.lists(FAILURES, max_size=3).map(tuple), skip=..., diagnosis=..., excuses=...
).filter(lambda result: result.failures or result.status not in (Status.FAILED, Status.KNOWN_FAILURE))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "stage", "a"]), inner),
    max_leaves=4,
)
SAMPLE = Result(
    id="4x4x4_NN_f32_f32_f32",
    target="cpu",
    status=Status.FAILED,
    failures=(Failure(Stage.LOAD, Crash(process="the worker")),),
    timing=Timing((1.0,), flops=1, bytes=1),
)


@given(RESULTS)
def test_any_result_reads_back(tmp_path_factory, result):
    path = tmp_path_factory.getbasetemp() / "any.json"
    write_run(path, Run([result]))
    assert read_run(path).results == [result]


@given(st.data(), JSON, st.booleans())
def test_any_value_in_any_place_is_read_or_refused(tmp_path_factory, data, value, is_old):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    write_run(path, Run([SAMPLE]))
    if is_old:
        as_stored_by_0_1(path)
    document = json.loads(path.read_text())
    (result,) = document["results"]
    (failure,) = result["failures"]
    places = [document["environment"], result, result["timing"], failure, failure.get("symptom", failure)]
    place = data.draw(st.sampled_from(places))
    place[data.draw(st.sampled_from(sorted(place)))] = value
    path.write_text(json.dumps(document))
    with contextlib.suppress(InputError):
        assert len(read_run(path).results) == 1


def test_an_old_failure_that_names_no_stage_stays_a_failure(tmp_path):
    path = tmp_path / "old.json"
    path.write_text(json.dumps({"format": 1, "results": [{"id": SAMPLE.id, "target": "cpu", "status": "failed"}]}))
    write_run(path, read_run(path))
    (result,) = read_run(path).results
    assert (result.fails_run, len(result.failures)) == (True, 1)


def test_the_compilers_words_become_fields():
    error = "input.mlir:6:16: error: 'vector.bitcast' op has 4 lanes"
    assert symptom_of(Finished(1, f"a warning\n{error}\nnote"), 9) == Diagnostic(error, op="vector.bitcast")
    stack = "Stack dump without symbol names:\n0  libIREECompiler.so 0x00007f01 llvm::sys::Print + 59\n"
    crash = symptom_of(Finished(-6, f"iree-compile: Assertion `n > 0' failed.\n{stack}"), 9)
    assert (crash.signal, crash.frames) == ("SIGABRT", ())  # The nearest exported names say nothing of the site.
    assert crash.message == "the compiler died of SIGABRT: iree-compile: Assertion `n > 0' failed."
    assert symptom_of(Finished(None, error), 9).message == "the compiler timed out after 9 s"
