"""What `verify` says, and what the allowances give away."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from generators.config import GemmConfig
from runner import verify
from runner.backends.targets import target_names
from runner.oracle.allowances import ALLOWANCES, granted
from runner.oracle.contract import Contract
from runner.oracle.diagnosis import diagnose
from runner.oracle.examination import examine
from runner.oracle.kernel import Call, CallError
from runner.oracle.patterns import FLOAT_PATTERNS, INTEGER_PATTERNS
from runner.oracle.python_kernel import PythonKernel
from runner.results.failure import ChangedInput, Crash, Diagnosis
from runner.results.signature import PATTERNS
from tests.catalogue import FAULTY, Gemm
from tests.catalogue.damage import at, flush, keep, rounding, sums_in, sums_keep, through, toward_zero, with_products
from tests.catalogue.hardware import rdna3_wmma, rounding_to_odd
from tests.catalogue.orders import summed

FAULTS = {entry.name: entry for entries in FAULTY.values() for entry in entries}
F32 = GemmConfig(9, 11, 20, operand_element_type="f32")


def judge(case, gemm, **options):
    config = GemmConfig.parse(f"19x13x37_NN_{case}")
    return verify(config, gemm.kernel(config), **options)


def judge_fault(name, **options):
    config = FAULTS[name].config("small")
    return verify(config, FAULTS[name].gemm.kernel(config), **options)


@np.errstate(all="ignore")
def matmul(a, b):
    return a @ b


def test_a_pass_lists_its_patterns():
    verdict = verify(F32, matmul)
    assert verdict and verdict.passed
    assert all(pattern in verdict.message for pattern in (*FLOAT_PATTERNS, "inputs"))
    assert (verdict.cause, verdict.allowances) == ("", ())
    assert 0 < verdict.error_ratio < 16


def test_a_failure_says_what_was_seen_and_what_was_due():
    verdict = verify(GemmConfig(2, 3, 0, operand_element_type="f32"), lambda a, b: np.eye(2, 3, 2, a.dtype))
    assert "C[0, 2] = 1, should be 0; 1 of 6 elements are wrong in pattern dense" in verdict.message


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda a, b: matmul(a, b).T, "has shape (11, 9), should be (9, 11)"),
        (lambda a, b: matmul(a, b)[None], "has shape (1, 9, 11), should be (9, 11)"),
        (lambda a, b: matmul(a, b).astype(float), "has dtype float64, should be float32"),
        (lambda a, b: None, "has dtype object"),
        (lambda a, b: 1 // 0, "the kernel raised ZeroDivisionError"),
        (lambda a: a, "the kernel raised TypeError"),
    ],
)
def test_no_usable_result_is_a_failed_verdict(kernel, message):
    verdict = verify(F32, kernel)
    assert not verdict
    assert message in verdict.message


def test_a_group_must_return_every_result():
    verdict = verify(replace(F32, groups=((2, 2, 2),)), lambda a, b, c, d: [matmul(a, b)])
    assert "returned 1 results, and should return 2" in verdict.message


def test_a_result_may_have_any_strides():
    assert verify(F32, lambda a, b: np.asfortranarray(matmul(a, b)))


def test_a_kernel_that_breaks_during_the_diagnosis_still_gets_a_verdict():
    kernel, calls = FAULTS["TF32"].gemm.kernel(F32), itertools.count()
    examine(F32, Contract.of(F32), lambda arguments: (next(calls), Call([kernel(*arguments)], None))[1])
    usable, calls = next(calls), itertools.count()
    verdict = verify(F32, lambda a, b: kernel(a, b) if next(calls) < usable else a)
    assert not verdict
    assert verdict.cause == ""


def test_one_element_of_an_operand_may_not_lose_one_bit():
    for k in range(0, 37, 4):
        assert not judge("f32_f32_f32", Gemm(a=at(np.s_[:, 2, k], keep(23))))


def test_a_changed_input_is_named():
    assert "overwrote its input c (argument 2)" in judge_fault("addmm overwrites C").message


def test_a_bias_of_no_axes():
    for batch in range(1, 9):  # Each is another seed, and only some draw a NaN for the bias.
        config = GemmConfig(3, 1, 5, vector="rhs", bias=True, batch=batch)
        assert verify(config, Gemm().kernel(config))


@pytest.mark.parametrize("options", [{"allow": ["tf23"]}, {"reference": "f16"}])
def test_an_unknown_name_is_refused(options):
    with pytest.raises(ValueError, match=r"tf23|f16"):
        verify(F32, matmul, **options)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("TF32", "the operands keep 11 bits, as TF32 does"),
        ("TF32 in B only", "B keeps 11 bits, as TF32 does"),
        ("TF32 in the last row of A", "A keeps 11 bits, as TF32 does; only the last row is wrong"),
        ("TF32 in the last group", "B keeps 11 bits, as TF32 does; only problem 3 of the group is wrong"),
        ("bf16x3", "the operands keep 16 bits"),
        ("f64 as f32", "the operands keep 24 bits, as f32 does"),
        ("i16 weights through f16", "B keeps 11 bits, as f16 does"),
        ("f16 sums", "sums are rounded to f16"),
        ("bf16 sums", "sums are rounded to bf16"),
        ("f8 sums keep 14 bits", "sums keep 14 bits"),
        ("rounded toward zero", "the result is rounded toward zero"),
        ("ties away from zero", "ties in the result are rounded away from zero"),
        ("f16 overflow saturates", "the result saturates where it should overflow"),
        ("f16 subnormal results flushed", "subnormal results are flushed to zero"),
        ("f16 subnormals flushed in A", "subnormals in A are flushed to zero"),
        ("subnormal bias flushed", "subnormals in the bias are flushed to zero"),
        ("subnormals flushed in the last k", "some subnormals are flushed to zero"),
        ("13 bits within 16 k", "sums keep 13 bits"),
        ("f32 result through f16", "the result passes through f16"),
        ("the last k left out", "the last k is left out of every sum"),
        ("two rows swapped", "only rows 2 to 3 are wrong"),
        ("the last batch takes the first B", "only the last batch is wrong"),
    ],
)
def test_the_cause_of_a_fault_is_named(fault, cause):
    verdict = judge_fault(fault)
    assert verdict.cause == cause
    assert cause in verdict.message


def _directed(sign):
    return Gemm(truncate=rounding(lambda exact, nearest, other: sign * other > sign * nearest))


@pytest.mark.parametrize(
    ("case", "gemm", "cause"),
    [
        ("f16_f32_f16", Gemm(out=at(np.s_[..., -3:], np.negative)), "only the last 3 columns are wrong"),
        ("i8_i32_i32", Gemm(out=at(np.s_[..., -3:], np.invert)), "only the last 3 columns are wrong"),
        ("f16_f32_f16", Gemm(a=at(np.s_[..., -5:], np.zeros_like)), "the last 5 of K are left out of every sum"),
        ("f32_f32_f32", Gemm(a=through("f2"), b=through("f2")), "the operands keep 11 bits, as f16 does"),
        ("f16_f32_f16", _directed(1), "the result is rounded up"),
        ("f16_f32_f16", _directed(-1), "the result is rounded down"),
    ],
)
def test_further_causes(case, gemm, cause):
    assert judge(case, gemm).cause == cause


@pytest.mark.parametrize(
    "fault",
    [
        "the sticky bit ignored",  # Its wrong elements alone look rounded toward zero.
        "E4M3FN read with infinities",  # These three fail the accumulator pattern, and lose no bit of a sum.
        "E5M2 cast to A's E4M3FN",
        "products rounded to f16",
        "ui4 weights read as i4",
        "both triangles read",
        "two k swapped in B",
        "NaN leaks through padding",
        "alpha scales C too",
        "a zero block of 32 k ends the loop",  # Its wrong results lack the last k, and its right ones do not.
        "f32 products keep 22 bits, into f16",  # A product with a power of two looks like a narrow operand.
        "a logarithmic multiplier",
        "B cached by its address",
    ],
)
def test_no_cause_is_named_where_none_fits(fault):
    verdict = judge_fault(fault)
    assert not verdict
    assert verdict.cause == ""


@pytest.mark.parametrize(
    ("case", "gemm", "cause", "allowances"),
    [
        ("f16_f32_f32", Gemm(a=flush(2.0**-14), b=flush(2.0**-14)), "subnormal operands", "flush-f16"),
        ("f32_f32_f32_alpha3", Gemm(b=flush(2.0**-126), out=flush(2.0**-126)), "some subnormals", "flush-f32"),
        ("f16_f32_f16", Gemm(out=flush(2.0**-14)), "subnormal results", "flush-f16"),
        (
            "f16xf32_f32_f32",
            Gemm(a=flush(2.0**-14), b=flush(2.0**-126), out=flush(2.0**-126)),
            "subnormal operands and results",
            "flush-f32 and flush-f16",
        ),
        (
            "bf16_f32_bf16_alpha3",
            Gemm(a=flush(2.0**-126), b=flush(2.0**-126), dot=with_products(flush(2.0**-126)), out=flush(2.0**-126)),
            "subnormal operands and results",
            "flush-f32",
        ),
        ("f8E4M3FN_f32_f32", Gemm(b=flush(2.0**-6)), "subnormals in B", None),
    ],
)
def test_a_flush_is_named_with_the_allowance_that_permits_it(case, gemm, cause, allowances):
    verdict = judge(case, gemm)
    assert verdict.cause == f"{cause} are flushed to zero"
    if allowances:
        assert f"allow {allowances}: it then passes" in verdict.message
        assert judge(case, gemm, allow=allowances.split(" and "))
    else:
        assert "allow" not in verdict.message


def _cutting_subnormals(values, dtype):
    return np.where(np.abs(values) < 2.0**-14, toward_zero(values, dtype), values.astype(dtype))


@pytest.mark.parametrize(
    ("case", "gemm"),
    [
        ("f16_f32_f32", Gemm(a=lambda a: np.where(np.abs(a) < 2.0**-14, a / 2, a))),
        ("f16_f32_f16", Gemm(truncate=_cutting_subnormals)),
        ("f16_f32_f16_scaleB16", Gemm(truncate=_cutting_subnormals)),
        ("f32_f32_f32_alpha0p1", Gemm(blend=lambda sums, alpha, beta, c: sums * (alpha * np.float32(1 + 2.0**-22)))),
    ],
)
def test_a_small_error_is_not_taken_for_a_flush_or_for_lost_bits(case, gemm):
    verdict = judge(case, gemm)
    assert (verdict.passed, verdict.cause) == (False, "")


@pytest.mark.parametrize("seed", range(8))
def test_a_kernel_that_is_only_sometimes_wrong_has_no_cause(seed):
    rng = np.random.default_rng(seed)

    def racing(a, b):
        return matmul(a, b if rng.random() > 0.1 else at(rng.integers(len(b)), np.zeros_like)(b))

    verdict = verify(F32, racing, repeat=5)
    assert (verdict.passed, verdict.cause) == (False, "")


def test_columns_that_the_mask_hides_do_not_single_out_the_others():
    config = GemmConfig.parse("5x40x9_NN_f32_f32_f32_causal")
    assert verify(config, Gemm(out=np.negative).kernel(config)).cause == ""
    one_column = Gemm(out=at(np.s_[..., 1], np.negative))
    assert "column 1" in verify(config, one_column.kernel(config)).cause


def test_verify_repeats_each_call():
    calls = itertools.count()
    assert verify(F32, lambda a, b: (next(calls), matmul(a, b))[1])
    once = next(calls)

    def wrong_on_a_later_call():
        calls = itertools.count()
        return lambda a, b: matmul(a, b) + (next(calls) == 3 * once // 2)

    assert verify(F32, wrong_on_a_later_call())
    assert (
        "sometimes wrong: 1 of 3 calls on the same operands" in verify(F32, wrong_on_a_later_call(), repeat=3).message
    )
    assert "always wrong: 3 of 3" in judge_fault("TF32", repeat=3).message
    assert not judge_fault("B cached by its address and a sample", repeat=2)


@pytest.mark.parametrize("repeat", [0, -1, 1.5, "2", True, None])
def test_a_bad_repeat_is_refused(repeat):
    with pytest.raises(ValueError, match="repeat must be a whole number"):
        verify(F32, matmul, repeat=repeat)


def test_an_overwritten_input_fails_no_other_pattern():
    config = FAULTS["addmm overwrites C"].config("small")

    def in_place(a, b, c):
        c += matmul(a, b)
        return c

    found = examine(config, Contract.of(config), PythonKernel(config, in_place))
    assert (list(found.failed), found.error) == (["inputs"], None)


def test_a_kernel_may_return_an_argument_or_lock_it():
    assert verify(GemmConfig.parse("3x4x0_NN_f32_f32_f32_beta1"), lambda a, b, c: c)
    assert verify(F32, lambda a, b: (a.setflags(write=False), matmul(a, b))[1])


def test_f64_may_be_computed_in_long_double():
    @np.errstate(all="ignore")
    def kernel(a, b, c):
        return (0.1 * (a.astype(np.longdouble) @ b) + np.longdouble(0.3) * c).astype(np.float64)

    assert verify(GemmConfig.parse("64x64x20_NN_f64_f64_f64_alpha0p1_beta0p3"), kernel)


def test_an_allowance_never_fails_a_kernel_that_it_describes():
    assert judge("f32_f32_f32", Gemm(dot=sums_keep(23, np.trunc)), allow=["matrix-sums"])


def _finite(values):
    return np.where(np.isfinite(values), values, 0)


# For each allowance, a kernel that needs it and a fault nearby that it must not excuse.
NEEDS = {
    "tf32": ("f32_f32_f32", Gemm(a=keep(11, np.trunc), b=keep(11, np.trunc)), Gemm(b=keep(10))),
    "matrix-sums": ("f16_f32_f32", Gemm(dot=sums_keep(23, np.trunc)), Gemm(dot=sums_keep(22))),
    "fp8-sums": ("f8E4M3FN_f32_f32", Gemm(dot=sums_keep(13, np.trunc)), Gemm(dot=sums_keep(12))),
    "rdna3-sums": ("f16_f32_f32", Gemm(dot=rdna3_wmma("f16")), Gemm(dot=sums_keep(17))),
    "bfdot-sums": ("bf16_f32_f32", Gemm(dot=summed(rounding_to_odd)), Gemm(dot=sums_keep(23, np.trunc))),
    "flush-f32": ("f32_f32_f32", Gemm(a=flush(2.0**-126), out=flush(2.0**-126)), Gemm(a=flush(2.0**-125))),
    "flush-f16": ("f16_f32_f16", Gemm(b=flush(2.0**-14), out=flush(2.0**-14)), Gemm(out=flush(2.0**-13))),
    "finite-only": ("f16_f32_f16", Gemm(a=_finite, out=_finite), FAULTS["NaN leaks through padding"].gemm),
    "any-rounding": ("f16_f32_f16", Gemm(truncate=toward_zero), Gemm(out=keep(10))),
}


@pytest.mark.parametrize("name", ALLOWANCES)
def test_an_allowance_gives_away_just_what_it_names(name):
    case, needy, faulty = NEEDS[name]
    assert not judge(case, needy)
    verdict = judge(case, needy, allow=[name])
    assert verdict, verdict.message
    assert verdict.allowances == (name,)
    assert not judge(case, faulty, allow=[name])


@pytest.mark.parametrize("name", ALLOWANCES)
def test_no_other_allowance_stands_in_for_it(name):
    case, needy, _ = NEEDS[name]
    other_roundings = {"matrix-sums", "fp8-sums", "rdna3-sums", "any-rounding"}
    includes_it = {"matrix-sums": {"rdna3-sums"}, "bfdot-sums": other_roundings}.get(name, set())
    assert not judge(case, needy, allow=ALLOWANCES.keys() - {name} - includes_it)


@pytest.mark.parametrize(
    ("gemm", "cause"),
    [
        (Gemm(a=keep(8), b=keep(8)), "the operands keep 8 bits, as bf16 does"),
        (Gemm(dot=sums_in(np.float16)), "sums are rounded to f16"),
        (Gemm(a=through(np.float16), b=through(np.float16)), ""),
    ],
)
def test_allowing_tf32_still_catches_worse(gemm, cause):
    verdict = judge("f32_f32_f32", gemm, allow="tf32")
    assert not verdict
    assert verdict.cause == cause


@pytest.mark.parametrize("gemm", [Gemm(a=keep(11)), Gemm(b=keep(52)), Gemm(dot=sums_keep(52))])
def test_f64_is_never_computed_in_less(gemm):
    verdict = judge("f64_f64_f64", gemm, allow=ALLOWANCES)
    assert not verdict
    assert "tf32" not in verdict.allowances


@pytest.mark.parametrize(
    ("types", "target", "due"),
    [
        ("f32_f32_f32", "cuda:sm_80", ()),
        ("f16_f32_f16", "cuda:sm_80", ("matrix-sums",)),
        ("f8E4M3FN_f32_f32", "cuda:sm_90", ("matrix-sums", "fp8-sums")),
        ("f16_f16_f16", "cpu", ()),
        ("f32_f32_f32", "cpu", ("flush-f32",)),
        ("i8_i32_i32", "vulkan", ()),
        ("f16_f32_f32", "rocm:mi250x", ("matrix-sums", "flush-f32", "flush-f16")),
    ],
)
def test_a_target_gets_only_its_own_allowances(types, target, due):
    assert granted(GemmConfig.parse(f"4x4x4_NN_{types}"), target_names(target), ()) == due


def test_an_f32_reference_changes_only_realistic_data():
    kernel = Gemm(widen=True).kernel(F32)
    by_f64, by_f32 = (verify(F32, kernel, reference=reference) for reference in ("f64", "f32"))
    assert by_f64 and by_f32
    assert by_f64.error_ratio < 0.01 < by_f32.error_ratio
    assert not judge_fault("A loses its last bit", reference="f32")


def test_a_large_error_that_cannot_be_proved_wrong_is_a_warning():
    verdict = judge("f32_f32_f32", NEEDS["tf32"][1], allow=["tf32"])
    assert verdict
    assert "past the usual 16" in verdict.message


def test_a_check_that_proves_little_says_so():
    assert "weak check" not in judge("f16_f32_f16_relu", Gemm()).message
    verdict = judge("f16_f32_f16_alpha1e30", Gemm())
    assert verdict
    assert "weak check" in verdict.message


@pytest.mark.parametrize(("period", "wrong_repeats"), [(1, 4), (2, 2), (None, 0)])
def test_repeats_tell_sometimes_from_always(period, wrong_repeats):
    calls = itertools.count()

    def kernel(arguments):
        is_wrong = bool(period) and next(calls) % period == 0
        return Call([matmul(*arguments) * (2 if is_wrong else 1)], None)

    examination = examine(F32, Contract.of(F32), kernel, repeat=4)
    assert examination.wrong_repeats == wrong_repeats
    assert examination.passed == (period is None)
    assert examination.patterns == list(FLOAT_PATTERNS)


def as_kernel(function, changed=None):
    return lambda arguments: Call([function(*arguments)], changed)


def test_each_failed_pattern_has_one_typed_symptom():
    config = GemmConfig(2, 3, 0, operand_element_type="f32")
    kernel = as_kernel(lambda a, b: np.eye(2, 3, 2, a.dtype), changed=[1])
    examination = examine(config, Contract.of(config), kernel)
    wrong, changed = examination.symptoms
    assert (wrong.pattern, wrong.count, wrong.size, wrong.problem, wrong.index) == ("dense", 1, 6, None, (0, 2))
    assert (wrong.actual, wrong.lowest, wrong.highest) == ("1", "0", "0")
    assert changed == ChangedInput(name="rhs", position=1)
    assert examination.wrong_map == ("009", "000")


def test_a_call_that_fails_keeps_its_symptom():
    crash = Crash(process="the worker", signal="SIGSEGV")

    def kernel(arguments):
        raise CallError(crash)

    examination = examine(F32, Contract.of(F32), kernel)
    assert (examination.error, examination.passed) == (crash, False)
    assert diagnose(examination, kernel) is None


def test_an_error_of_our_own_is_not_blamed_on_the_kernel():
    with pytest.raises(ZeroDivisionError):
        examine(F32, Contract.of(F32), lambda arguments: 1 // 0)


@pytest.mark.parametrize(
    ("gemm", "due"),
    [
        (Gemm(a=keep(16), b=keep(16)), Diagnosis("the operands keep 16 bits", operand_bits=(16,))),
        (Gemm(a=keep(20), b=keep(16)), Diagnosis("A keeps 20 bits and B keeps 16 bits", operand_bits=(16, 20))),
        (Gemm(b=keep(16)), Diagnosis("B keeps 16 bits", operand_bits=(16,))),
        (Gemm(dot=sums_in(np.float16)), Diagnosis("sums are rounded to f16", sum_bits=11)),
        (Gemm(), None),
    ],
)
def test_a_diagnosis_has_the_lost_bits_as_numbers(gemm, due):
    kernel = as_kernel(gemm.kernel(F32))
    assert diagnose(examine(F32, Contract.of(F32), kernel), kernel) == due


def test_known_failures_can_name_every_pattern():
    assert sorted(PATTERNS) == sorted([*FLOAT_PATTERNS, *INTEGER_PATTERNS, "inputs"])


@pytest.mark.parametrize("words", ["", "_symmLU"])
def test_a_kernel_that_flushes_only_its_f16_sums_passes_where_that_is_allowed(words):
    config = GemmConfig.parse(f"9x7x9_NN_f8E5M2_f16_f8E5M2{words}")

    def kernel(a, b):
        a, b, result_type = a.astype(np.float64), b.astype(np.float64), a.dtype
        a = np.where(np.tri(9, dtype=bool), a.T, a) if config.symmetric else a
        sums = (a[:, :, None] * b[None]).sum(axis=1).astype(np.float16)
        return np.where(np.abs(sums) < 2.0**-14, np.float16(0), sums).astype(result_type)

    verdict = verify(config, kernel, allow=["flush-f16"])
    assert verdict, verdict.message
