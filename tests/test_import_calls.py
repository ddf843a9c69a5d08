"""Shared operands, default types and signatures, in every format of log."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators.errors import InputError
from tests.test_importers import F32, HIP, ROC, ids, read, seeded, trace

BATCHED = "GemmStridedBatchedTunableOp_float_NN,nn_4_6_8_B_3_ld_4_8_4,Default,0.1,"
WITH_BIAS = "GemmAndBiasTunableOp_float_NN,nn_4_6_8_ld_4_8_4,Default,0.1,"
# A batch of 3 in each format, with the strides of the log's A and B left open.
BATCHES = [
    HIP + "--batch_count 3 --stride_a {a} --stride_b {b} --stride_c 24 --stride_d 24",
    ROC + "-f gemm_strided_batched -r s --batch_count 3 --stride_a {a} --stride_b {b}",
    ROC + "-f gemm_strided_batched_ex -r s --batch_count 3 --stride_a {a} --stride_b {b} --stride_d 24",
    "- {{ rocblas_function: rocblas_sgemm_strided_batched, M: 4, N: 6, K: 8, batch_count: 3, "
    "stride_a: {a}, stride_b: {b}, stride_c: 24 }}",
    "- {{ function: matmul, M: 4, N: 6, K: 8, precision: s, batch_count: 3, stride_a: {a}, stride_b: {b} }}",
    BATCHED + "- {{ function: matmul, stride_a: {a}, stride_b: {b}, stride_c: 24, stride_d: 24 }}",
    "transA,transB,m,n,k,lda,a_type,b_type,d_type,compute_type,batch_count,stride_a,stride_b\n"
    "N,N,4,6,8,4,s,s,s,s,3,{a},{b}",
    trace(
        a="rows=4 cols=8 batch_count=3 batch_stride={a}",
        b="rows=8 cols=6 batch_count=3 batch_stride={b}",
        d="rows=4 cols=6 batch_count=3 batch_stride=24",
    ),
]


@pytest.mark.parametrize("template", BATCHES)
@pytest.mark.parametrize(("a", "b", "word"), [(32, 48, ""), (0, 48, "_sharedB"), (32, 0, "_sharedA")])
def test_a_stride_of_0_shares_an_operand(template, a, b, word):
    imported = read(template.format(a=a, b=b))
    assert ids(imported) == f"{F32}_batch3{word}"
    assert "dropped" not in "".join(imported.notes)


@seeded
@given(st.sampled_from("ab"), st.sampled_from(["", " batchCount=3"]), st.tuples(*[st.booleans()] * 3))
def test_a_descriptor_without_a_stride_is_shared_in_either_order(shared, count, row_major):
    descriptors = {}
    for name, (rows, columns), by_row in zip("abd", [(4, 8), (8, 6), (4, 6)], row_major, strict=True):
        batch = count if name == shared else f" batchCount=3 stridedBatchOffset={rows * columns}"
        descriptors[name] = f"rows={rows} cols={columns}{' order=ORDER_ROW' if by_row else ''}{batch}"
    imported = read(trace(**descriptors))
    (config,) = imported.configs
    is_lhs = (shared == "a") == row_major[2]
    assert (config.shared_lhs, config.shared_rhs, imported.notes) == (is_lhs, not is_lhs, [])


STRIDED = "-r s --batch_count 3 "
GEMV = "1x4x6_NN_{}_batch3_vectorA"


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        (ROC + STRIDED + "-f gemm_strided_batched --stride_b 0", F32 + "_batch3_sharedA", ""),
        (ROC + STRIDED + "-f gemm_strided_batched --stride_a 0 --stride_b 0", F32 + "_batch3_sharedB", "sharing of A"),
        (ROC + STRIDED + "-f gemm_batched --stride_a 0 --stride_b 48", F32 + "_batch3", ""),
        (ROC + STRIDED + "-f gemv_strided_batched --stride_x 0", "1x4x6_NN_f32_f32_f32_batch3_sharedA_vectorA", ""),
        (
            ROC + STRIDED + "-f symm_strided_batched --side R --stride_a 0",
            "6x4x6_NN_f32_f32_f32_batch3_sharedA_symmLL",
            "",
        ),
        (ROC + "-f gemv_batched --batch_count 3 --a_type f16_r", GEMV.format("f16_f32_f32"), "default type"),
        (
            ROC + "-f gemv_strided_batched --batch_count 3 --a_type bf16_r --c_type bf16_r --compute_type f32_r",
            GEMV.format("bf16_f32_bf16"),
            "",
        ),
        (ROC + "-f gemv_batched --batch_count 3 --a_type f64_r", GEMV.format("f64_f64_f64"), "default type"),
        (ROC + "-f gemm --a_type f16_r", "6x4x8_NN_f16_f16_f16", ""),
        (ROC + "-f gemm -r H --compute_type f32_r", "6x4x8_NN_f16_f16_f16", ""),
        (ROC + "-f symm -r s --a_type f64_r", "6x4x4_NN_f64_f64_f64_symmRL", ""),
        (ROC + "-f gemm_ex --a_type f16_r --b_type f16_r", "6x4x8_NN_f16_f32_f32", ""),
        (ROC + "-f gemm_ex -r bf16_r --compute_type f32_r", "6x4x8_NN_bf16_f32_bf16", ""),
        (WITH_BIAS + "- { function: matmul, alpha: 1.0000, activation: RELU }", F32 + "_bias_relu", ""),
        (WITH_BIAS + "- { function: matmul, activation: GELU, bias_type: f32_r }", F32 + "_bias", "GELU"),
        (WITH_BIAS + "- { alpha: 0.5000, activation: None }", F32 + "_alpha0p5_bias", ""),
        (WITH_BIAS + '"- { function: matmul";" activation: RELU";" beta: 0 }"', F32 + "_bias_relu", ""),
        (WITH_BIAS + "- { compute_type: xf32_r }", "6x4x8_NN_tf32_f32_f32_bias", ""),
        (BATCHED.replace("float", "Half") + "- { c_type: f32_r }", "6x4x8_NN_f16_f32_f32_batch3", ""),
        (
            "- { function: matmul, M: 4, N: 6, K: 8, precision: s, activation: RELU, bias_type: f32_r }",
            F32 + "_bias_relu",
            "",
        ),
    ],
)
def test_readings(text, expected, note):
    imported = read(text)
    assert ids(imported) == expected
    assert note in "".join(imported.notes) if note else not imported.notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROC + "-f gemv -r h", "rocblas-bench refuses"),
        (ROC + "-f gemv_batched -r h", "rocblas-bench refuses"),
        (ROC + "-f symm --a_type bf16_r", "rocblas-bench refuses"),
        (ROC + "-f gemm_ex --a_type f16_r", "A f16, B f32"),
        (ROC + "-f gemm_ex --a_type f16_r --b_type f16_r --c_type f16_r", "C f16, D f32"),
        (WITH_BIAS + "- { function: matmul, activ", "cut short"),
        ("#" + WITH_BIAS, "commented out"),
    ],
)
def test_skips(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
