"""`gemmcheck compare`, on the real compiler."""

import pytest

from tests.support import DEMOTION, f32

LARGE, SMALL = "512x512x256_NT_f16_f32_f32", "64x64x64_NT_f16_f32_f32"

# One subgroup gets the whole tile, whose sums do not fit in its registers.
SPEC = """
!op = !transform.any_op
!param = !transform.any_param
module attributes {iree_codegen.tuning_spec_with_default_entrypoint, transform.with_named_sequence} {
  transform.named_sequence @__kernel_config(%root: !op {transform.consumed}) -> !op
      attributes {iree_codegen.tuning_spec_entrypoint} {
    %after = transform.foreach_match in %root @with_512_rows -> @force : (!op) -> !op
    transform.yield %after : !op
  }
  transform.named_sequence @with_512_rows(%gemm: !op {transform.readonly}) -> (!op, !param) {
    %sizes:4 = transform.iree.match.contraction %gemm, lhs_type = f16, rhs_type = f16, output_type = f32
      : !op -> !transform.param<i64>
    transform.iree.match.dims_equal %sizes#1, [512] : !transform.param<i64>
    %one_subgroup = transform.param.constant #iree_codegen.compilation_info<
      lowering_config = #iree_gpu.lowering_config<{workgroup = [128, 256, 0], reduction = [0, 0, 1],
        subgroup = [4, 8, 0], promote_operands = [0, 1], mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>}>,
      translation_info = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse>
        workgroup_size = [64, 1, 1] subgroup_size = 64>> -> !param
    transform.yield %gemm, %one_subgroup : !op, !param
  }
  transform.named_sequence @force(%gemm: !op {transform.readonly}, %info: !param {transform.readonly}) {
    transform.annotate %gemm "compilation_info" = %info : !op, !param
    transform.yield
  }
}
"""


@pytest.fixture
def with_spec(gemmcheck, tmp_path):
    (tmp_path / "spec.mlir").write_text(SPEC)
    words = "--target=gfx942", "--compile-only", "--new-flag=--iree-codegen-tuning-spec-path=spec.mlir"
    return lambda *more: gemmcheck("compare", *words, *more)


def test_a_tuning_spec_that_spills_is_a_regression_and_its_cases_are_named(with_spec, gemmcheck, tmp_path):
    ran = with_spec(LARGE, SMALL, "--old-json=old.json", "--new-json=new.json", "--markdown=changes.md")
    assert ran.status == 1, ran.err
    changes = ran.out.partition("New spills (1): regression")[2]
    assert f"Matched by a tuning spec (1)\n  {LARGE} on rocm:gfx942" in changes and SMALL not in changes
    assert "-> MFMA_F32_32x32x8_F16" in changes and "-> 128x256x0" in changes and "spills 0 -> " in changes
    assert "changed nothing" not in ran.out and "New spills" in (tmp_path / "changes.md").read_text()
    stored = gemmcheck("diff", "old.json", "new.json")
    assert stored.status == 1 and changes in stored.out


def test_a_spec_that_matches_nothing_is_said_to(with_spec):
    ran = with_spec(SMALL)
    assert ran.status == 0 and "spec.mlir changed nothing: the spec does not match its one case" in ran.out


def test_nothing_is_said_of_code_that_did_not_compile(with_spec):
    ran = with_spec(*f32("4x5x0"))
    assert "no case compiles" in ran.out and "changed nothing" not in ran.out


def test_a_flag_that_acts_after_the_decisions_is_not_taken_for_idle(gemmcheck):
    flag = "--iree-llvmcpu-debug-symbols=false"
    ran = gemmcheck("compare", *f32("8x8x8"), "--target=cpu", f"--new-flag={flag}")
    assert ran.status == 0 and f"{flag} changed the kernels' code" in ran.out


def test_of_several_flags_the_idle_ones_are_named(gemmcheck):
    idle, quoted = "--iree-rocm-specialize-dispatches", "--iree-llvmcpu-stack-allocation-limit=65536"
    flags = [flag.replace("--compile-flag", "--new-flag") for flag in DEMOTION]
    ran = gemmcheck("compare", *f32("8x8x8"), "--target=cpu", f"--new-flag={idle}", f"--new-flag={quoted}", *flags)
    assert ran.status == 1 and "Newly failing (1)" in ran.out
    assert [line.split()[1] for line in ran.out.splitlines() if "changed nothing" in line] == [idle, quoted]
    assert f"{quoted} changed nothing in the kernels" in ran.out


def test_the_end_of_tf32_is_a_fix_and_no_regression(gemmcheck, iree_3_1):
    ran = gemmcheck("compare", *f32("256x256x256"), "--target=sm_80", "--no-emulate", f"--old-iree={iree_3_1}")
    assert ran.status == 0, ran.out + ran.err
    assert all(words in ran.out for words in ("went from 3.1", "Fixed (1)", "What a fix cost (1)", "No regressions"))


def test_what_cannot_be_compared_is_refused(gemmcheck, tmp_path):
    words = "compare", SMALL, "--target=cpu"
    assert gemmcheck(*words).refused("the two sides are the same")
    assert gemmcheck(*words, "--old-flag=--iree-codegen-tuning-spec-path=typo.mlir").refused("typo.mlir: no such file")
    assert gemmcheck(*words, "--old-iree=absent").refused("absent")
    assert gemmcheck(*words, "--new-flag=--no-such-flag").refused("--no-such-flag")
    assert gemmcheck(*words, "--new-flag=--iree-opt-level=O3", "--old-json=a.json", "--new-json=a.json").refused(
        "a.json"
    )
    assert not list(tmp_path.iterdir())
