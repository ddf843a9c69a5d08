import pytest

from generators import GemmConfig
from generators.suite.case import Case
from runner.backends.targets import Target
from runner.compiler.audit.dumps import read_dispatch
from runner.compiler.audit.evidence import Evidence
from runner.compiler.audit.rules import violations
from tests.support import DEMOTION, edit, f32

GPUS = "--target", "cuda:sm_80", "--target", "rocm:gfx942", "--compile-only"


def test_tf32_in_iree_3_1_is_caught_unless_allowed(check, iree_3_1):
    cases = *f32("256x256x256"), "3x3x3_NN_f32_f32_f32_group256x256x256"
    options = "--target", "cuda:sm_80", "--compile-only", "--jobs", "1"
    ran = check(*cases, *f32("3x3x3"), *options, "--iree", iree_3_1)
    # The group's dispatches are merged with those of the other two.
    assert {r["id"]: r["stage"] for r in ran.results} == dict.fromkeys(cases, "audit") | {f32("3x3x3")[0]: None}
    assert "TF32" in ran.results[0]["message"]
    allowed = check(*cases, *options, "--iree", iree_3_1, "--allow", "tf32")
    assert allowed.status == 0
    assert "tf32" in allowed.results[0]["allowances"]
    assert check(cases[0], *options).status == 0


def test_code_is_credited_to_the_same_case_in_a_batch_and_alone(check):
    cases = "64x64x64_NN_f16_f32_f32", "3x3x3_NN_f16_f32_f32", "3x3x3_NN_f16_f32_f32_group64x64x64"
    batched, alone = (
        {(r["id"], r["target"]): (r["matrix_instructions"], r["code_hash"]) for r in ran.results}
        for ran in (check(*cases, *GPUS, "--target", "vulkan:rdna3", option) for option in ("--jobs=1", "--no-batch"))
    )
    assert {key: found[0] for key, found in batched.items()} == {key: found[0] for key, found in alone.items()}
    assert [bool(batched[id, "vulkan:rdna3"][0]) for id in cases] == [True, False, True]


def test_the_code_hash_follows_the_code_and_not_the_batch(check):
    cases = "32x32x32_NN_f16_f32_f32", "64x64x64_NN_f16_f32_f32"
    batched, alone = (
        [result["code_hash"] for result in check(*cases, *GPUS, "--target", "vulkan:rdna3", *options).results]
        for options in (["--jobs=1", "--cache-dir=new"], ["--no-batch"])
    )
    assert batched == alone
    assert len(set(batched)) == 6


def test_demoted_operands_fail_without_a_gpu(check):
    assert [r["stage"] for r in check(*f32("64x64x64"), *GPUS, *DEMOTION).results] == ["audit"] * 2


def test_f64_done_in_less(check):
    flag = "--compile-flag=--iree-input-demote-f64-to-f32=true"
    ran = check("8x8x8_NN_f64_f64_f64", *GPUS, "--target", "vulkan:rdna3", flag)
    assert ["f64 is computed in less" in str(result["failures"]) for result in ran.results] == [True] * 3


def test_a_narrow_accumulator(gemmcheck, check, tmp_path):
    gemmcheck("generate", "--shape=64x64x64", "--out=out")
    path = tmp_path / "out/gemm_64x64x64_NN_f16_f32_f16.mlir"
    edit(path, "arith.truncf %sums : tensor<64x64xf32> to", "tensor.cast %sums : tensor<64x64xf32> to")
    edit(path, "f32>", "f16>")
    edit(path, ": f32", ": f16")
    ran = check("out", "--target", "cuda:sm_80", "--target", "vulkan:rdna3", "--compile-only")
    assert ["sums are kept in f16" in result["message"] for result in ran.results] == [True] * 2


def test_a_suite_can_require_matrix_instructions(check, tmp_path):
    suite = '[[cases]]\nshapes = "64x64x64"\ntypes = ["f16", "i32"]\n'
    suite += 'require_instructions = { cuda = "mma.sync", rocm = "v_mfma" }'
    (tmp_path / "a.gemm.toml").write_text(suite)
    assert [result["stage"] for result in check("a.gemm.toml", *GPUS).results] == [None, "audit"] * 2


def test_a_pinned_intrinsic_must_be_used(check, wrapped_compiler):
    words = "128x128x128_NT_f16_f32_f16.mfma_32x32x8_f16", "--target", "rocm:gfx942", "--compile-only"
    assert check(*words).results[0]["matrix_instructions"] == ["v_mfma_f32_32x32x8_f16"]
    deaf = wrapped_compiler('sed -i s/{compilation_info/{ignored/ "$1"')
    assert "requires v_mfma_f32_32x32x8_f16" in check(*words, "--iree", deaf).results[0]["message"]


def test_no_code_to_read_is_a_failure(check, wrapped_compiler):
    mute = wrapped_compiler('for a; do shift; case "$a" in --iree-hal-dump*) ;; *) set -- "$@" "$a";; esac; done')
    assert ["no code to audit" in r["message"] for r in check(*f32("4x4x4"), *GPUS, "--iree", mute).results] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("target", "types", "code", "is_wrong"),
    [
        ("rocm:gfx942", "f32_f32_f32", "v_mfma_f32_16x16x8_xf32 v[0:3], v1, v2", True),
        ("rocm:gfx942", "tf32_f32_f32", "v_mfma_f32_16x16x8_xf32 v[0:3], v1, v2", False),
        ("rocm:gfx90a", "f32_f32_f32", "v_mfma_f32_16x16x4f32 v[0:3], v1, v2", False),
        ("rocm:gfx90a", "bf16_f32_f32", "v_mfma_f32_16x16x16bf16_1k v[0:3], v1, v2", False),
        ("rocm:gfx1100", "bf16_f32_f32", "v_wmma_bf16_16x16x16_bf16 v[0:3], v1, v2", True),
        ("rocm:gfx950", "f8E5M2_f32_f32", "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v1, v2", False),
        ("cuda:sm_80", "f16_f32_f32", "wmma.mma.sync.aligned.row.row.m16n16k16.f16.f16 {%r1}", True),
        ("cuda:sm_80", "f16_f32_f32", "wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {%r1}", False),
        ("cuda:sm_80", "f16_f32_f32", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%r1}", True),
        ("cuda:sm_89", "f16_f32_f32", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%r1}", True),
        ("rocm:gfx942", "f16_f32_f32", "v_mfma_f32_16x16x32_fp8_fp8 v[0:3], v1, v2", True),
        ("cuda:sm_80", "i8_i32_i32", "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%r1}", False),
    ],
)
def test_instructions_that_no_release_emits_on_demand(target, types, code, is_wrong):
    target = Target.parse(target)
    dispatch = read_dispatch(target.instruction_set, "matmul", code)
    case = Case(GemmConfig.parse(f"16x16x16_NN_{types}"))
    assert len(dispatch.matrix) == 1
    assert bool(list(violations(case, target, Evidence((dispatch,)), allow_tf32=False))) is is_wrong
