"""Entries with examples: their signature, scope and examples, and what a new failure is said to resemble."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators.errors import InputError
from runner.results.failure import Crash, Diagnostic, Failure, Stage
from runner.results.faults import Fit
from runner.results.judge import judge
from runner.results.known_failures import read_known_failures
from runner.results.outcome import Outcome
from tests.samples import error, wrong_values

EXAMPLE, OTHER = "4x4x0_NN_f16_f32_f16", "9x7x0_NT_f16_f32_f16_bias"
HEAD = f"""[[failure]]
name = "bug"
reason = "Why."
upstream = "https://example.org/1"
examples = [{{ id = "{EXAMPLE}", target = "cuda:sm_80" }}]
targets = "cuda"
where = {{ K = 0 }}
"""
ILLEGAL = 'stage = "compile"\ndiagnostic = "legalize operation \'a.b\'"\n'
CRASH = 'stage = "compile"\nsignal = "SIGFPE"\nstack = "summarize"\n'
MODEL = 'stage = "check"\nfault = "relu-drops-nan"\n'
RACE = 'stage = "check"\nno_model = "It is a race."\npatterns = "dense"\ndevice = "A100"\n'


def outcome(id, *failures, target="cuda:sm_80", **fields):
    reached = (Stage.COMPILE,) if failures and failures[0].stage == "compile" else tuple(Stage)
    defaults = {"iree": "3.14.0", "device": "NVIDIA A100", "features": (), "patterns": ("dense", "inputs")}
    return Outcome(id=id, target=target, failures=failures, reached=reached, **defaults | fields)


def crash(*frames, signal="SIGFPE"):
    return Failure(Stage.COMPILE, Crash(process="the compiler", signal=signal, frames=frames))


def fitted(*faults):
    return replace(wrong_values("dense"), fits=(Fit(faults=faults),) if faults else ())


ILLEGAL_OP = Failure(Stage.COMPILE, Diagnostic("error: failed to legalize operation 'a.b'", op="a.b"))
SHOWS = [
    (ILLEGAL, ILLEGAL_OP),
    (CRASH, crash("a::summarizeRegion")),
    (MODEL, fitted("relu-drops-nan")),
    (RACE, fitted()),
]


@pytest.mark.parametrize(("signature", "failure"), SHOWS)
def test_it_may_show_in_scope_and_must_in_its_examples(entries, signature, failure):
    known = entries(HEAD + signature)
    assert judge(outcome(OTHER, failure, target="cuda:sm_89"), known).status == "known-failure"
    assert judge(outcome("1x1x1_NN_f16_f32_f16_group2x2x0", failure), known).status == "known-failure"
    assert judge(outcome("1x1x1_NN_f16_f32_f16", failure), known).status == "failed"
    assert judge(outcome(OTHER), known).status == "verified"
    assert judge(outcome(EXAMPLE), known).status == "unexpected-pass"
    assert judge(outcome(EXAMPLE, target="cuda:sm_89"), known).status == "verified"
    assert judge(outcome(EXAMPLE, flags=("--iree-opt-level=O3",)), known).status == "verified"


def test_an_example_that_fails_by_another_known_bug_is_stale(entries):
    known = entries(HEAD + ILLEGAL + (HEAD + CRASH).replace('"bug"', '"other"'))
    result = judge(outcome(EXAMPLE, ILLEGAL_OP), known)
    assert (result.status, result.stale_entries) == ("unexpected-pass", ("other",))


def test_an_example_is_held_only_to_what_was_seen(entries):
    known = entries(HEAD + MODEL.replace("relu-drops-nan", "overwrites-c"))
    assert judge(outcome(EXAMPLE, patterns=("dense",)), known).status == "verified"
    assert judge(replace(outcome(EXAMPLE), reached=(Stage.COMPILE,)), known).status == "compiled"
    on_some_hosts = entries((HEAD + ILLEGAL).replace('"cuda:sm_80"', '"cuda:sm_80", features = "-fp64"'))
    assert judge(outcome(EXAMPLE, features=("fp64",)), on_some_hosts).status == "verified"
    assert judge(outcome(EXAMPLE), on_some_hosts).status == "unexpected-pass"


@pytest.mark.parametrize("failure", [fitted(), fitted("rounds-through-f32"), wrong_values("dense")])
def test_a_model_excuses_only_what_it_fits(entries, failure):
    assert judge(outcome(OTHER, failure), entries(HEAD + MODEL)).status == "failed"


def test_a_crash_is_told_by_its_stack_and_without_names_by_its_signal(entries):
    known = entries(HEAD + CRASH)
    assert judge(outcome(OTHER, crash("a::summarizeRegion")), known).excuses[0].caveat == ""
    assert "signal and scope alone" in judge(outcome(OTHER, crash()), known).known_reason
    assert judge(outcome(OTHER, crash(signal="SIGSEGV")), known).status == "failed"
    assert judge(outcome(OTHER, crash("a::tile")), known).status == "failed"


def test_a_bug_without_a_model_says_so(entries):
    known = entries(HEAD + RACE)
    assert "no fault model" in judge(outcome(OTHER, fitted()), known).known_reason
    assert judge(outcome(OTHER, fitted(), device="NVIDIA H100"), known).status == "failed"


@pytest.mark.parametrize(
    ("signature", "new", "difference"),
    [
        (ILLEGAL, outcome(OTHER, ILLEGAL_OP, target="cpu"), "it is known only on cuda, and this is cpu"),
        (ILLEGAL, outcome("1x1x1_NN_f16_f32_f16", ILLEGAL_OP), "it is known only where K is 0"),
        (ILLEGAL + 'iree = "<3.9"', outcome(OTHER, ILLEGAL_OP), "only on IREE <3.9, and this is 3.14.0"),
        (ILLEGAL, outcome(OTHER, Failure(Stage.COMPILE, Diagnostic("'a.b' op is odd", op="a.b"))), "about a.b"),
        (CRASH, outcome(OTHER, crash("mlir::Type::getContext", "a::tile")), "is in a::tile, and not in summarize"),
        (MODEL, outcome(EXAMPLE, fitted()), "relu-drops-nan does not give these values"),
        (RACE, outcome(OTHER, fitted(), device="H100"), "only on A100, and this is H100"),
    ],
)
def test_a_new_failure_says_what_it_resembles(entries, signature, new, difference):
    result = judge(new, entries(HEAD + signature))
    assert result.status == "failed"
    (said,) = map(str, result.resembles)
    assert said.startswith("resembles known failure bug (https://example.org/1), but ") and difference in said


@pytest.mark.parametrize(
    ("signature", "new"),
    [
        (ILLEGAL, outcome(OTHER, error("compile", "something else"))),
        (CRASH, outcome(OTHER, crash("a::tile"), target="cpu")),
        (MODEL, outcome(OTHER, fitted())),
        (RACE, outcome(OTHER, fitted(), target="cpu")),
    ],
)
def test_what_is_unlike_resembles_nothing(entries, signature, new):
    assert judge(new, entries(HEAD + signature)).resembles == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + 'stage = "check"\npatterns = "dense"', ":8: wrong values need a `fault` model"),
        (HEAD + RACE.replace('device = "A100"', ""), ":9: .* limited by both `device` and `where`"),
        (HEAD.replace("K = 0", "") + RACE, ":9: .* limited by both"),
        (HEAD + MODEL.replace("drops", "dorps"), ":9: unknown fault model .* did you mean 'relu-drops-nan'"),
        (HEAD + CRASH.replace("SIGFPE", "FPE"), ":9: unknown signal"),
        (HEAD + ILLEGAL + 'stack = "f"', ":10: stack needs a `signal`"),
        (HEAD + ILLEGAL + 'fault = "overwrites-c"', ":10: only stage check has fault"),
        (HEAD + ILLEGAL + f'ids = ["{OTHER}"]', ":10: .* has no `ids`"),
        (HEAD + 'stage = "compile"\ndiagnostic = ["a", ""]', ":8: .* needs `diagnostic`"),
        (HEAD.replace(":sm_80", "") + ILLEGAL, ":5: an example needs one target, such as cuda:sm_80"),
        (HEAD.replace("4x4x0", "4x4x1") + ILLEGAL, ":5: .* is out of scope: the entry holds only where K is 0"),
        (HEAD + ILLEGAL + 'flags = "--x"', ":5: .* is out of scope: the entry holds only with --x"),
        (HEAD.replace("4x4x0", "4x4") + ILLEGAL, ":5: .* is not a case ID"),
        (HEAD.replace("[{", "[] # ") + ILLEGAL, ":5: an entry has 1 to 3 examples, not 0"),
    ],
)
def test_bad_entries(entries, text, message):
    with pytest.raises(InputError, match=message):
        entries(text)


VALUES = st.sampled_from(['""', '"x"', "1", "true", "[]", "[1]", '["cpu"]', "{}", "[{}]", "{ id = 1 }", "[[]]"])
KEYS = st.sampled_from(["examples", "stack", "signal", "fault", "no_model", "upstream", "diagnostic", "where"])


@given(st.sampled_from([ILLEGAL, CRASH, MODEL, RACE]), KEYS, VALUES)
def test_any_value_is_read_or_refused_with_its_line(tmp_path_factory, signature, key, value):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    kept = [line for line in (HEAD + signature).splitlines() if not line.startswith(f"{key} ")]
    path.write_text("\n".join([*kept, f"{key} = {value}"]))
    try:
        assert judge(outcome(OTHER), read_known_failures([path])).status == "verified"
    except InputError as refusal:
        assert str(refusal).startswith(f"{path}:")


@pytest.mark.parametrize("signature", [CRASH, MODEL, RACE])
def test_the_letter_case_of_a_name_does_not_matter(entries, signature):
    retyped = signature.replace("SIGFPE", "sigfpe")
    for name in ("compile", "check", "relu-drops-nan", "dense"):
        retyped = retyped.replace(name, name.upper())
    assert entries(HEAD + retyped) == entries(HEAD + signature)


@pytest.mark.parametrize(
    ("flags", "status"), [(("--a",), "known-failure"), (("--b=1",), "known-failure"), (("--b=false", "--c"), "failed")]
)
def test_any_of_some_flags(entries, flags, status):
    head = HEAD.replace('"cuda:sm_80" }', '"cuda:sm_80", flags = "--a" }')
    known = entries(head + ILLEGAL + 'any_flags = ["--a", "--b"]')
    assert judge(outcome(OTHER, ILLEGAL_OP, flags=flags), known).status == status


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + RACE.replace("A100", " "), "both `device` and `where`"),
        (HEAD.replace("K = 0", "K = {}") + RACE, "both `device` and `where`"),
        (HEAD.replace("K = 0", "K = { not = [] }") + RACE, "both `device` and `where`"),
        (HEAD + MODEL + 'signal = "SIGSEGV"', "nothing crashes at stage check"),
        (HEAD.replace('80" }', '80", features = "+a" }') + MODEL + 'features = "-a"', "rules out"),
    ],
)
def test_an_entry_that_could_never_hold_or_always_would_is_refused(entries, text, message):
    with pytest.raises(InputError, match=message):
        entries(text)


@pytest.mark.parametrize(
    ("last_item", "line"), [("{ K = 0 },\n{ K = -1 }", 7), ("{ K = 0 },\n\n# A comment.\n{ Q = 1 }", 9)]
)
def test_an_error_in_a_list_names_the_line_of_its_item(entries, last_item, line):
    with pytest.raises(InputError, match=f"known.toml:{line}: "):
        entries(f'[[failure]]\nname = "a"\nreason = "b"\nwhere = [\n{{ K = 1 }},\n{last_item}\n]\n{ILLEGAL}')


def test_a_model_that_reorders_k_counts_from_the_start_of_a_slice(check):
    case = "8x16x64_NN_bf16_f32_f32_sliceB1.VDMFMA_F32_8x16x64x1_BF16_TileAndFuse_1x1_1x1x1"
    (result,) = check(case, "--target", "gfx950").results
    assert [excuse["name"] for excuse in result["excuses"]] == ["gfx950-sparse-b-layout"]
