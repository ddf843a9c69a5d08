"""torch, ONNX, StableHLO and TOSA: what is written, what is refused, and what counts as right."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from generators import GemmConfig, emit_mlir
from generators.suite.case import Case
from generators.suite.suite_file import read_suite
from runner import verify
from runner.backends.targets import Target
from runner.compiler.build import Compiled
from runner.compiler.toolchain import BuildSpec
from runner.engine.machine import Machine
from runner.engine.settings import Settings

IN_ALL = [
    "5x6x7_TT_f32_f32_f32_dynM_alpha3_beta2_bias_rowbias_relu_resultT",
    "5x6x7_NT_f16_f32_f32_constB_bias_group2x3x4",
    "5x1x7_NN_i8_i32_i8_batch2_vectorB_bias",
]
IN_MOST = ["5x6x7_NT_i16_i32_i32_batch2_sharedA_causal", "6x1x7_NN_f64_f64_f64_vectorB_causal"]
IN_SOME = [
    "5x6x7_NT_f16_f32_f16_alpha0p1_beta0p3_bias_viaTorch",
    "5x6x7_TN_bf16_f32_bf16_alpha0p1_beta0p3_bias_viaOnnx",
    "5x6x7_NN_f32_f32_f32_dynMN_causal_viaStablehlo",
    "5x6x7_NN_f64_f64_f64_alpha0p1_bias_viaOnnx",
    "5x6x7_NT_ui8xi8_i32_i32_batch2_zeroArow_zeroBrow_viaOnnx",
    "5x6x7_NN_ui8_i32_i32_zeroBtensor_viaOnnx",
]


def test_every_op_that_is_written_gives_the_right_result(check):
    cases = [f"{case}_via{dialect}" for case in IN_ALL for dialect in ("Torch", "Onnx", "Stablehlo", "Tosa")]
    cases += [f"{case}_via{dialect}" for case in IN_MOST for dialect in ("Torch", "Onnx", "Stablehlo")]
    ran = check(*cases, *IN_SOME, "--known-failures=none")
    assert ran.statuses == dict.fromkeys(cases + IN_SOME, "verified"), ran.out


@pytest.mark.parametrize(
    ("case", "text"),
    [
        ("NT_f16_f32_f16_bias_viaTorch", "torch.aten.linear %lhs, %rhs, %bias"),
        ("NT_f16_f32_f16_bias_viaOnnx", '"onnx.Gemm"(%lhs, %rhs, %bias)'),
        ("NN_ui8_i32_i32_zeroArow_viaOnnx", "%lhs_zero_point: !torch.vtensor<[4],ui8>"),
        ("NN_f16_f32_f16_viaStablehlo", "accumulation_type = f32"),
        ("NN_f16_f16_f16_viaStablehlo", "accumulation_type = f16"),
        ("NN_f16_f32_f16_viaTosa", "-> tensor<1x4x5xf32>"),
    ],
)
def test_a_dialect_has_its_own_ops(case, text):
    mlir = emit_mlir(GemmConfig.parse(f"4x5x6_{case}"))
    assert text in mlir
    assert "linalg" not in mlir


def test_the_audit_and_the_emulator_follow_the_async_function(check):
    ran = check("32x32x32_NT_f16_f32_f16_viaTorch", "--target", "gfx942", "--target", "sm_80")
    assert [(each["emulated"], each["status"], bool(each["matrix_instructions"])) for each in ran.results] == [
        (True, "compiled", True)
    ] * 2


def test_dialects_do_not_share_a_module():
    cases = [Case(GemmConfig(2, 2, 2, dialect=dialect)) for dialect in ("torch", "tosa", "linalg")]
    builds = Machine(Settings(), print).builder(BuildSpec(Target.parse("cpu"))).build(cases, apart=())
    assert [(type(build), build.warnings) for build in builds.values()] == [(Compiled, ())] * 3


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("4x5x6_NN_f16_f16_f16_viaTorch", "no way to ask for sums in f16"),
        ("4x5x6_NN_i4_i32_i32_viaOnnx", "takes no i4"),
        ("4x5x6_NN_i16_i32_i32_zeroAtensor_viaOnnx", "MatMulInteger"),
        ("4x5x6_NN_i8_i32_i32_zeroAtensor_viaTorch", "only in linalg, onnx"),
        ("4x5x6_NN_f32_f32_f32_accumulate_viaStablehlo", "accumulate"),
        ("4x5x6_NN_tf32xf32_f32_f32_viaStablehlo", "on both sides"),
        ("4x5x6_NN_f32_f32_f8E5M2_viaStablehlo", "f8E5M2"),
        ("4x5x6_NN_f16_f32_f16_alpha100000_viaTorch", "outside the normal range"),
        ("4x0x6_NN_f32_f32_f32_viaTosa", "no empty tensors"),
        ("4x5x6_NN_bf16_bf16_bf16_viaTosa", "sums in bf16"),
        ("4x5x6_NN_f32_f32_f32_dynMK_viaTosa", "one size dynamic"),
    ],
)
def test_what_a_dialect_cannot_say_is_refused(case, reason):
    with pytest.raises(ValueError, match=f"cannot say this: .*{reason}"):
        GemmConfig.parse(case)


def test_linalg_is_the_default_and_a_name_has_any_case():
    assert GemmConfig(4, 5, 6, dialect="linalg").id == GemmConfig(4, 5, 6).id
    assert GemmConfig(4, 5, 6, dialect="StableHLO") == GemmConfig.parse("4x5x6_NN_f16_f32_f16_viaStablehlo")


def suite(tmp_path, lines):
    (path := tmp_path / "my.gemm.toml").write_text(f'[[cases]]\nshapes = "4x5x6"\n{lines}\n')
    return [case.id for case in read_suite(path).cases]


def test_a_product_leaves_out_what_cannot_be_said(tmp_path):
    assert suite(tmp_path, 'types = ["f32", "f64"]\ndialect = ["tosa", "onnx"]') == [
        "4x5x6_NN_f32_f32_f32_viaTosa",
        "4x5x6_NN_f32_f32_f32_viaOnnx",
        "4x5x6_NN_f64_f64_f64_viaOnnx",
    ]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('types = "f64"\ndialect = "tosa"', ":1: TOSA cannot say this"),
        ('dialect = "tosa"\nshared_rhs = [false, true]', ":1: shared_rhs needs a batch"),
        (
            'dialect = "onnx"\npipelines = "p"\n[pipelines.p]\ncompilation_info = "#iree_codegen.compilation_info<>"',
            ":4: p has a compilation_info",
        ),
    ],
)
def test_no_other_mistake_is_left_out_in_silence(tmp_path, lines, words):
    with pytest.raises(ValueError, match=words):
        suite(tmp_path, lines)


def test_the_generator_leaves_out_default_shapes_and_no_others(gemmcheck):
    listed = gemmcheck("generate", "--dialect=tosa", "--list")
    assert "64x64x64_NN_f16_f32_f16_viaTosa" in listed.out
    assert "left out some cases, since TOSA cannot say this: it has no empty tensors" in listed.err
    assert gemmcheck("generate", "--dialect=tosa", "--shape=0x8x8", "--list").refused("no empty tensors")


def test_a_release_that_lacks_the_op_is_unsupported(check, iree_3_1):
    lacking = ["2x2x2_NN_f32_f32_f32_viaTosa", "2x2x2_NN_f32_f32_f32_batch2_gatherB2", "2x2x2_NN_i8_i32_i32_viaTorch"]
    ran = check(*lacking, "2x2x2_NN_f32_f32_f32_viaTorch", "--iree", iree_3_1)
    assert ran.statuses == dict.fromkeys(lacking, "unsupported") | {"2x2x2_NN_f32_f32_f32_viaTorch": "verified"}


@settings(max_examples=25)
@example("f16", 1, -2, [True] * 7)  # The product and beta·C overflow with opposite signs, and ReLU keeps the NaN.
@given(
    st.sampled_from(["f16", "bf16"]),
    st.sampled_from([1, 0.1, -3, 1000]),
    st.sampled_from([1, 0.3, -2]),
    st.lists(st.booleans(), min_size=7, max_size=7),
)
def test_any_of_the_steps_may_be_rounded(element, alpha, beta, roundings):
    config = GemmConfig(5, 6, 9, "N", "N", element, alpha=alpha, beta=beta, bias=True, relu=True, dialect="onnx")

    @np.errstate(all="ignore")
    def kernel(a, b, c, bias):
        choices = iter(roundings)

        def step(values):
            values = np.asarray(values, np.float32)
            return values.astype(a.dtype).astype(np.float32) if next(choices) else values

        product = step(np.einsum("mk,kn->mn", a.astype(np.float32), b.astype(np.float32)))
        total = step(step(step(alpha) * product) + step(step(beta) * c.astype(np.float32)))
        return np.maximum(step(total + bias.astype(np.float32)), 0).astype(a.dtype)

    verdict = verify(config, kernel)
    assert verdict, verdict.message
    assert "past the usual" not in verdict.message
