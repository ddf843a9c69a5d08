"""Allowances for matrix instructions go only to kernels that have one."""

import pytest

from generators import GemmConfig
from runner.backends.targets import Target
from runner.compiler.audit.dumps import read_dispatch
from runner.compiler.audit.evidence import Evidence
from runner.oracle.allowances import granted

ON_MATRIX_UNITS, MATVEC = "64x64x64_NN_f16_f32_f32", "1x64x1024_NT_f16_f32_f16"
MMA = "mma.sync.aligned.m16n8k16.row.col"

SUMS_OF_23_BITS = """
func.func @gemm_5x7x9_NN_f16_f32_f16(%lhs: tensor<5x9xf16>, %rhs: tensor<9x7xf16>) -> tensor<5x7xf16> {
  %zeros = arith.constant dense<0.0> : tensor<5x7xf32>
  %mask = arith.constant -2 : i32
  %sums = linalg.generic {
      indexing_maps = [
        affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%lhs, %rhs : tensor<5x9xf16>, tensor<9x7xf16>) outs(%zeros : tensor<5x7xf32>) {
  ^bb0(%a: f16, %b: f16, %out: f32):
    %a_wide = arith.extf %a : f16 to f32
    %b_wide = arith.extf %b : f16 to f32
    %product = arith.mulf %a_wide, %b_wide : f32
    %sum = arith.addf %out, %product : f32
    %bits = arith.bitcast %sum : f32 to i32
    %kept = arith.andi %bits, %mask : i32
    %cut = arith.bitcast %kept : i32 to f32
    linalg.yield %cut : f32
  } -> tensor<5x7xf32>
  %result = arith.truncf %sums : tensor<5x7xf32> to tensor<5x7xf16>
  return %result : tensor<5x7xf16>
}
"""


def terms(ran):
    return {result["id"]: (result["allowances"], result["loosened"]) for result in ran.results}


def test_a_run_and_its_bundle_grant_by_the_emitted_code(gemmcheck, check):
    cases = ON_MATRIX_UNITS, MATVEC, "--target", "cuda:sm_80"
    due = {ON_MATRIX_UNITS: (["matrix-sums"], False), MATVEC: ([], False)}
    assert terms(check(*cases, "--compile-only")) == due
    assert gemmcheck("bundle", *cases, "--out=b.zip").status == 0
    assert terms(check("b.zip", "--compile-only")) == due
    asked = check("b.zip", "--compile-only", "--allow=matrix-sums")
    assert terms(asked) == due | {MATVEC: (["matrix-sums"], True)}


def test_a_kernel_without_one_must_keep_every_bit_of_its_sums(gemmcheck, check, shell, tmp_path, lavapipe):
    """The fault shows only under the run's own contract, so a reproducer that drew under another would not find it."""
    gemmcheck("generate", "--shape=5x7x9", "--dtype=f16", "--out=mine")
    (path,) = (tmp_path / "mine").glob("*.mlir")
    path.write_text(SUMS_OF_23_BITS)
    case = "mine", "--target", "vulkan:lavapipe"
    assert check(*case, "--allow=matrix-sums").status == 0
    assert gemmcheck("repro", *case, "--out=out").status == 0
    assert "elements are wrong" in (ran := shell("out/run.sh")).out and ran.status == 1


@pytest.mark.parametrize(
    ("target", "types", "code", "due"),
    [
        ("cuda:sm_89", "f8E4M3FN_f32_f32", f"{MMA}.f32.e4m3.e4m3.f32", "matrix-sums fp8-sums"),
        ("cuda:sm_89", "f8E4M3FN_f32_f32", f"{MMA}.f32.f16.f16.f32", "matrix-sums"),
        ("cuda:sm_89", "f8E4M3FN_f32_f32", "fma.rn.f32", ""),
        ("cuda:sm_80", "tf32_f32_f32", f"{MMA}.f32.tf32.tf32.f32", "matrix-sums"),
        ("cuda:sm_80", "i8_f32_f32_scaleArow", f"{MMA}.s32.s8.s8.s32", ""),
        ("rocm:gfx942", "f8E4M3FNUZ_f32_f32", "v_mfma_f32_16x16x32_fp8_fp8", "matrix-sums"),
        ("rocm:gfx942", "f16xbf16_f32_f32", "v_mfma_f32_16x16x4_f32", ""),
    ],
)
def test_the_instruction_decides_and_not_the_operands(target, types, code, due):
    target = Target.parse(target)
    evidence = Evidence((read_dispatch(target.instruction_set, "matmul", code),))
    config = GemmConfig.parse(f"16x16x16_NN_{types}")
    assert granted(config, target.names, (), evidence.matrix_operands) == tuple(due.split())


def test_code_that_was_not_read_may_have_one():
    unread = Evidence(unreadable="the compiler dumped nothing").matrix_operands
    assert granted(GemmConfig.parse(MATVEC), Target.parse("cuda:sm_80").names, (), unread) == ("matrix-sums",)
