"""Each fault model excuses a numpy kernel that has its fault, and no kernel that has another besides."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16

from generators import GemmConfig
from runner.oracle.contract import Contract
from runner.oracle.examination import examine
from runner.oracle.faults.models import MODELS
from runner.oracle.python_kernel import PythonKernel
from runner.results.failure import Stage
from runner.results.faults import Fault
from runner.results.judge import judge
from runner.results.known_failures import BUILT_IN_FILE, read_known_failures
from runner.results.outcome import Outcome
from tests.catalogue.damage import sums_in
from tests.catalogue.forms import along_k
from tests.catalogue.gemm import Gemm, decode_exponents, matmul, scale, truncate

BUILT_IN = read_known_failures([BUILT_IN_FILE])


def overwriting(*positions):
    def around(kernel):
        def run(*arguments):
            result = kernel(*arguments)
            for position in positions:
                arguments[position][...] = 7
            return result

        return run

    return around


def odd_rows_start_early(stored):
    rows, flat = stored.reshape(-1, stored.shape[-1]).copy(), stored.ravel()
    length = rows.shape[1]
    for row in range(len(rows)):
        if row * length % 2:
            rows[row] = flat[row * length - 1 :][:length]
    return rows.reshape(stored.shape)


def shifted_and_not_masked(stored):
    flat = stored.ravel().astype(np.uint8)
    packed = (flat[0::2] | flat[1::2] << 4).view(np.int8)
    return np.stack([packed, packed >> 4], axis=1).reshape(stored.shape)


def packed_in_16_bits(result):
    words = [a | b << 8 | c << 16 % 16 | d << 24 % 16 for a, b, c, d in result.view(np.uint8).reshape(-1, 4).tolist()]
    return np.array(words, "<u4").view(np.int8).reshape(result.shape)


def fragments_transposed(a, b):
    m, n = a.shape[1], b.shape[2]
    padded = matmul(np.pad(a, [(0, 0), (0, -m % 16), (0, 0)]), np.pad(b, [(0, 0), (0, 0), (0, n % 2)]))
    fragments = padded.reshape(len(a), -1, 2, 8, padded.shape[2] // 2, 2)
    return fragments.swapaxes(2, 5).reshape(padded.shape)[:, :m, :n]


def nan_as_480(stored):
    return np.where(stored.view(np.uint8) == 0xFF, np.float32(-480), stored.astype(np.float32))


def losing_the_smallest_normal(values, dtype):
    rounded, smallest = truncate(values, dtype), 2.0**-6
    is_lost = (np.abs(values) < smallest) & (np.abs(rounded.astype(np.float32)) == smallest)
    return np.where(is_lost, np.zeros_like(rounded), rounded)


def flushing(values, dtype):
    return truncate(np.where(np.abs(values) < 2.0**-14, 0, values), dtype)


def nan_as_infinity(scales):
    return np.nan_to_num(decode_exponents(scales), nan=np.inf)


def nan_as_zero(values, dtype):
    return truncate(np.where(np.isnan(values), -0.0, values), dtype)


def a_block_for_each_lane(stored):
    """Lane l is given k from 32·l on. The instruction takes 16 of them for k from 16·l on, and 16 for 64 later."""
    seen = np.empty_like(stored)
    for lane, half in itertools.product(range(4), range(2)):
        seen[:, 64 * half + 16 * lane :][:, :16] = stored[:, 32 * lane + 16 * half :][:, :16]
    return seen


def scaled_in_f64(values, scales, block):
    """A value that meets the wrong scale may pass f32's range, which the instruction's own sums do not have."""
    return scale(values.astype(np.float64), scales, block)


def one_run_for_each_lane(stored):
    """A lane's 16 values are pairs from two runs of 8 in turn. Its last 8 are taken for the second half of K."""
    k_of_slot = [
        16 * lane + 8 * (pair % 2) + pair // 2 * 2 + i for lane in range(4) for pair in range(8) for i in (0, 1)
    ]
    seen = np.empty_like(stored)
    for slot, k in enumerate(k_of_slot):
        lane, place = divmod(slot, 16)
        seen[:, k_of_slot[place // 8 * 32 + lane * 8 + place % 8]] = stored[:, k]
    return seen


MX = "_f32_f32_scaleA32_scaleB32_scaleE8M0"

# For each model: a case, a target (and flags) with which the built-in list knows the fault, and a kernel that has it.
FAULTY = {
    Fault.OVERWRITES_C: ("5x7x9_NN_f32_f32_f32_accumulate", "cpu", Gemm(around=overwriting(2))),
    Fault.PRODUCTS_LOST: (
        "48x17x32_NN_f32_f32_f32_accumulate_causal",
        "rocm:gfx942",
        Gemm(accumulate=lambda sums, c: np.where(np.arange(17) % 2, c, sums + c)),
    ),
    Fault.UNSIGNED_SUM_SATURATES: (
        "5x7x8_NN_ui8_i32_i32_accumulate",
        "vulkan:lavapipe",
        Gemm(accumulate=lambda sums, c: np.where((c < 0) & (sums + c >= 0), -1, sums + c)),
    ),
    Fault.SIGNED_SUM_SATURATES: (
        "5x7x8_NN_i8_i32_i32_accumulate",
        "vulkan:lavapipe",
        Gemm(accumulate=lambda sums, c: np.clip(sums.astype("i8") + c, -(2**31), 2**31 - 1).astype(c.dtype)),
    ),
    Fault.SLICE_LOAD_ALIGNED_DOWN: (
        "2x16x4_NT_i32_i32_i32_sliceA2",  # With floats, the poison makes every sum NaN, whatever else is wrong.
        "vulkan:lavapipe",
        Gemm(stored_a=lambda stored: np.roll(stored, 2, axis=-1)),
    ),
    Fault.PACKED_LOAD_STARTS_EARLY: ("2x2x9_NN_ui4_i32_i32", "cpu", Gemm(stored_a=odd_rows_start_early)),
    Fault.PACKED_VALUE_NOT_MASKED: ("6x4x3_TN_ui4_i8_i8", "vulkan:lavapipe", Gemm(stored_b=shifted_and_not_masked)),
    Fault.SIGNED_READ_AS_UNSIGNED: (
        "2x16x16_NT_i16_i32_i32",
        "vulkan:lavapipe",
        Gemm(stored_b=lambda stored: stored.view(np.uint16)),
    ),
    Fault.UNSIGNED_READ_AS_SIGNED: (
        "16x32x32_NT_ui8xi8_i32_i32",
        "rocm:gfx942",
        Gemm(stored_a=lambda stored: stored.view(np.int8)),
    ),
    Fault.BYTES_PACKED_IN_16_BITS: ("6x8x16_NT_i8_i16_i8_batch2", "vulkan:lavapipe", Gemm(out=packed_in_16_bits)),
    Fault.NEGATIVE_NAN_READ_AS_480: (
        "9x8x12_NT_f8E4M3FN_f32_f32",
        "cpu",
        Gemm(stored_a=nan_as_480, stored_b=nan_as_480),
    ),
    Fault.RELU_DROPS_NAN: ("10x12x9_NN_f32_f32_f32_relu", "rocm:gfx942", Gemm(relu=lambda sums: np.fmax(sums, 0))),
    Fault.SMALLEST_NORMAL_LOST: ("16x16x32_NT_f32_f32_f8E4M3FN", "cpu", Gemm(truncate=losing_the_smallest_normal)),
    Fault.ROUNDS_THROUGH_F32: (
        "8x8x4_NN_f64_f64_bf16",
        "cpu",
        Gemm(truncate=lambda values, dtype: values.astype(np.float32).astype(dtype)),
    ),
    Fault.FLUSHES_F16: ("8x8x4_NN_f16_f64_f16", "cpu", Gemm(truncate=flushing)),
    Fault.F16_READ_AS_ZERO: (
        "1x1x7_NN_f16_f32_f32_vectorB",
        "cpu --iree-global-opt-data-tiling",
        Gemm(stored_a=lambda stored: flushing(stored, stored.dtype)),
    ),
    Fault.NAN_SCALE_READ_AS_INFINITY: (f"4x6x64_NT_f4E2M1FN{MX}", "vmvx", Gemm(exponents=nan_as_infinity)),
    Fault.NAN_TRUNCATED_TO_ZERO: ("5x7x9_NN_f32_f32_bf16", "vmvx", Gemm(truncate=nan_as_zero)),
    Fault.F8_BLOCKS_INTERLEAVED: (
        f"4x6x128_NT_f8E5M2{MX}",
        "rocm:gfx950",
        Gemm(stored_a=a_block_for_each_lane, stored_b=a_block_for_each_lane, scale=scaled_in_f64, widen=True),
    ),
    Fault.SPARSE_B_MISPLACED: (
        "8x16x64_NT_f16_f32_f32.VDMFMA_F32_8x16x64x1_F16_TileAndFuse_1x1_1x1x1",
        "rocm:gfx950",
        Gemm(stored_b=one_run_for_each_lane),
    ),
    Fault.SUMS_IN_RESULT_TYPE: ("5x6x40_NN_f16_f32_f16_bias_viaStablehlo", "cpu", Gemm(dot=sums_in(np.float16))),
    Fault.TF32_NOT_ROUNDED: ("5x6x7_NN_tf32_f32_f32_viaStablehlo", "cpu", Gemm(round_tf32=lambda values: values)),
    Fault.ZERO_POINTS_ALONG_K: ("7x6x7_NN_ui8_i32_i32_zeroArow_viaOnnx", "cpu", Gemm(centre=along_k)),
    Fault.FRAGMENT_TRANSPOSED: (
        "13x7x5_NT_f16_f32_f16_batch2_bias_resultT",
        "cuda:sm_80",
        Gemm(dot=fragments_transposed),
    ),
    Fault.UNUSED_C_READ: (
        "5x6x7_NN_f32_f32_f32_beta0_viaTorch",
        "cpu",
        Gemm(blend=lambda sums, alpha, beta, c: alpha * sums + beta * c),
    ),
}


def zero_last_element(result):
    result = result.copy()
    result.flat[-1] = 0
    return result


def zero_first_element(result):
    return np.flip(zero_last_element(np.flip(result)))


SECOND_FAULTS = {
    "the sums start at 1": {"dot": lambda a, b: matmul(a, b) + a.dtype.type(1)},
    "the last k is lost": {"dot": lambda a, b: matmul(a[..., :-1], b[:, :-1])},
    "one element is never written": {"out": zero_first_element},
}


def judged(id, target, gemm, entries=BUILT_IN):
    config = GemmConfig.parse(id.partition(".")[0])
    found = examine(config, Contract.of(config), PythonKernel(config, gemm.kernel(config)))
    assert found.error is None
    target, *flags = target.split()
    outcome = Outcome(
        id=id,
        target=target,
        flags=tuple(flags),
        iree="3.14.0",
        features=("f16c",),
        device="a device",
        reached=tuple(Stage),
        failures=tuple(found.check_failures),
        patterns=tuple(found.patterns),
    )
    return judge(outcome, entries)


def faults_of(result):
    by_name = {entry.name: entry.signature.fault for entry in BUILT_IN}
    return {by_name[excuse.name] for excuse in result.excuses}


def test_every_model_is_listed_tested_and_used():
    used = {entry.signature.fault for entry in BUILT_IN} - {""}
    assert {model.fault for model in MODELS} == set(FAULTY) == used == set(Fault)


@pytest.mark.parametrize("fault", Fault)
def test_a_kernel_with_the_fault_is_excused(fault):
    result = judged(*FAULTY[fault])
    assert (result.status, faults_of(result)) == ("known-failure", {fault})


@pytest.mark.parametrize("second", SECOND_FAULTS)
@pytest.mark.parametrize("fault", Fault)
def test_the_same_kernel_with_a_second_fault_is_red(fault, second):
    id, target, gemm = FAULTY[fault]
    both = replace(gemm, **SECOND_FAULTS[second])
    if "out" in SECOND_FAULTS[second]:
        both = replace(gemm, out=lambda result: zero_first_element(gemm.out(result)))
    assert judged(id, target, both).status == "failed"


@pytest.mark.parametrize("fault", Fault)
def test_no_other_model_excuses_the_fault(fault):
    others = [entry for entry in BUILT_IN if entry.signature.fault != fault]
    assert judged(*FAULTY[fault], others).status == "failed"


@pytest.mark.parametrize(
    ("fault", "neighbour"),
    [
        (Fault.OVERWRITES_C, {"around": overwriting(2, 1)}),
        (Fault.PACKED_LOAD_STARTS_EARLY, {"stored_a": lambda stored: np.roll(stored, -1)}),
        (Fault.PACKED_VALUE_NOT_MASKED, {"stored_b": lambda stored: shifted_and_not_masked(stored) & 31}),
        (Fault.SIGNED_READ_AS_UNSIGNED, {"stored_b": np.abs}),
        (Fault.UNSIGNED_READ_AS_SIGNED, {"stored_a": lambda stored: stored & 127}),
        (Fault.BYTES_PACKED_IN_16_BITS, {"out": np.zeros_like}),
        (Fault.NEGATIVE_NAN_READ_AS_480, {"stored_a": lambda stored: np.nan_to_num(nan_as_480(stored), nan=480)}),
        (Fault.RELU_DROPS_NAN, {"relu": lambda sums: np.nan_to_num(np.fmax(sums, 0), posinf=0)}),
        (Fault.SMALLEST_NORMAL_LOST, {"out": lambda c: np.where(abs(c.astype("f")) < 2**-6, np.zeros_like(c), c)}),
        (Fault.ROUNDS_THROUGH_F32, {"dot": lambda a, b: matmul(a.astype("f"), b.astype("f"))}),
        (Fault.FLUSHES_F16, {"out": lambda c: np.where(abs(c) <= 2**-14, np.zeros_like(c), c)}),
    ],
)
def test_a_fault_that_goes_a_little_further_is_red(fault, neighbour):
    id, target, gemm = FAULTY[fault]
    assert judged(id, target, replace(gemm, **neighbour)).status == "failed"


@pytest.mark.parametrize(
    "id", ["64x64x64_NT_i4_i32_i32", "16x64x256_NT_f16xui4_f32_f16_scaleB128", "2x2x9_NN_ui4_i32_i32"]
)
def test_a_kernel_that_never_reads_the_high_half_of_a_byte_is_red(id):
    def low_half_twice(stored):
        return np.repeat(stored.ravel()[::2], 2).reshape(stored.shape)

    assert judged(id, "cpu", Gemm(stored_b=low_half_twice)).status == "failed"


@pytest.mark.parametrize(
    ("id", "target", "gemm"),
    [
        ("33x17x20_NT_f16_f32_f16_accumulate", "cpu", Gemm(around=overwriting(2))),
        ("8x8x4_NN_f16_f32_f16", "cpu", Gemm(truncate=flushing)),
    ],
)
def test_a_modelled_fault_is_red_where_iree_does_not_have_it(id, target, gemm):
    assert judged(id, target, gemm).status == "failed"


def test_two_faults_in_one_element_are_excused_only_if_both_are_known():
    gemm = Gemm(stored_a=nan_as_480, stored_b=odd_rows_start_early)
    case = "9x8x13_NT_f8E4M3FNxi4_f32_f32", "cpu"
    assert faults_of(judged(*case, gemm)) == {Fault.NEGATIVE_NAN_READ_AS_480, Fault.PACKED_LOAD_STARTS_EARLY}
    result = judged(*case, gemm, [each for each in BUILT_IN if each.signature.fault != Fault.NEGATIVE_NAN_READ_AS_480])
    assert result.status == "failed" and "also have the fault negative-nan-read-as-480" in str(result.resembles[0])


def test_a_near_miss_names_an_element_that_the_model_does_not_predict():
    id, target, gemm = FAULTY[Fault.SIGNED_READ_AS_UNSIGNED]
    (resemblance,) = judged(id, target, replace(gemm, out=zero_last_element)).resembles
    assert resemblance.name == "spirv-sign-lost"
    assert resemblance.difference == "it does not predict 1 of 32 wrong elements, such as C[1, 15] = 0"


@settings(max_examples=25)
@example(2, 7, 33, "NN", "f16xi4_f32_f16", "_batch2_sharedB")  # Misread terms cancel, and round on the way.
@given(
    st.sampled_from([2, 5, 300]),
    st.sampled_from([3, 7, 259]),
    st.sampled_from([3, 9, 33]),
    st.sampled_from(["NN", "NT", "TN", "TT"]),
    st.sampled_from(["i4_i32_i32", "ui4xi4_i32_i8", "f16xi4_f32_f16"]),
    st.sampled_from(["", "_batch3", "_batch2_sharedB", "_bias_causal", "_group3x5x7"]),
)
def test_misread_rows_are_told_from_a_second_fault_at_any_shape(m, n, k, layout, types, words):
    id = f"{m}x{n}x{k}_{layout}_{types}{words}"
    gemm = Gemm(stored_b=odd_rows_start_early)
    assert judged(id, "cpu", gemm).status == "known-failure"
    if m * n < 1000:  # To rule out every way of loading takes longer.
        assert judged(id, "cpu", replace(gemm, **SECOND_FAULTS["the sums start at 1"])).status == "failed"


@pytest.mark.parametrize(
    "id",
    [
        "300x270x16_TN_f8E4M3FN_f32_f16_batch9",
        "12x7x12_NN_f8E4M3FN_f32_f32_symmLU",
        "7x12x12_NT_f8E4M3FN_bf16_bf16_symmRL_alpha0p1",
        "1x9x40_NN_f8E4M3FN_f32_f32_vectorA_scaleB4",
    ],
)
def test_a_model_follows_pools_layouts_and_scales(id):
    assert judged(id, "cpu", FAULTY[Fault.NEGATIVE_NAN_READ_AS_480][2]).status == "known-failure"


@pytest.mark.parametrize("options", ["batch2_scaleB4", "batch2_scaleA4_scaleB4", "batch2_alpha2"])
def test_a_nan_in_one_sum_does_not_keep_a_misread_one_from_rounding(options):
    def one_by_one(a, b):
        products = (a[..., None, :] * b.swapaxes(-1, -2)[..., None, :, :]).astype(bfloat16)
        return sum(np.moveaxis(products, -1, 0), bfloat16(0)).astype(a.dtype)

    gemm = Gemm(stored_a=nan_as_480, stored_b=nan_as_480, dot=one_by_one)
    id = f"9x8x17_NT_f8E4M3FN_bf16_bf16_{options}"
    assert judged(id, "cpu", gemm).status == "known-failure"
    assert judged(id, "cpu", replace(gemm, dot=lambda a, b: one_by_one(a, b) * 2)).status == "failed"


def test_each_product_of_a_narrow_sum_may_underflow_before_alpha_multiplies_it():
    result = judged("6x9x127_NT_f16_f32_f16_alpha2_viaStablehlo", "cpu", Gemm(dot=sums_in(np.float16)))
    assert (result.status, faults_of(result)) == ("known-failure", {Fault.SUMS_IN_RESULT_TYPE})


def test_a_model_does_not_reach_past_its_bug():
    not_a_number = Gemm(truncate=lambda values, dtype: np.full(values.shape, np.nan, dtype))
    assert judged("8x8x16_NN_f32_f32_f32_sliceA4", "vulkan:lavapipe", not_a_number).status == "failed"
    constant = Gemm(accumulate=lambda sums, c: np.full_like(c, 12345))
    assert judged("2x2x131072_NN_i8_i32_i32_accumulate", "vulkan:lavapipe", constant).status == "failed"
