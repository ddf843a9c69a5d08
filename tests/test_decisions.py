"""What the compiler decided, as results record it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.compiler.decisions.choices import choices_of
from runner.compiler.decisions.configured import functions_in
from tests.support import f32

F16 = "128x128x128_NT_f16_f32_f32"
KEYS = ["pipeline", "intrinsic", "workgroup_size", "tile_sizes", "registers", "spills", "shared_memory"]


def codegen_of(ran):
    return {(result["target"], result["id"]): result["codegen"] for result in ran.results}


def test_each_back_end_has_every_key_and_null_for_what_it_lacks(check):
    targets = "cpu:x86-64-v3", "cuda:sm_80", "rocm:gfx942", "vulkan:rdna3"
    ran = check(F16, *(word for target in targets for word in ("--target", target)), "--compile-only")
    (cpu,), (cuda,), (rocm,), (vulkan,) = (codegen_of(ran)[target, F16] for target in targets)
    assert all(list(each) == KEYS and each["tile_sizes"] for each in (cpu, cuda, rocm, vulkan))
    assert [each["pipeline"] for each in (cpu, rocm, vulkan)] == [
        "DoubleTilingExpert",
        "TileAndFuse",
        "CooperativeMatrixVectorize",
    ]
    assert [(each["intrinsic"] or "")[:4] for each in (cpu, cuda, rocm, vulkan)] == ["", "NV_M", "MFMA", "WMMA"]
    assert [key for key in KEYS if rocm[key] is None] == []
    assert (cpu["registers"], cuda["registers"], cuda["spills"]) == (None, None, None)
    assert cuda["shared_memory"] > 0
    assert all(result["compile_seconds"] > 0 for result in ran.results)


def test_the_registers_are_those_of_the_assembly(check, tmp_path):
    (result,) = check(F16, "--target", "gfx942", "--compile-only", "--dump-dir=dump").results
    (assembly,) = tmp_path.glob("dump/**/*.rocmasm")
    stated = dict(re.findall(r"\.(vgpr_count|group_segment_fixed_size): +(\d+)", assembly.read_text()))
    (dispatch,) = result["codegen"]
    assert (dispatch["registers"], dispatch["shared_memory"]) == (
        int(stated["vgpr_count"]),
        int(stated["group_segment_fixed_size"]),
    )


def test_a_pin_is_what_was_decided_and_is_no_tuning_spec(check):
    case = "64x32x32_NT_f16_f32_f32.MFMA_F32_16x16x16_F16_VectorDistribute_2x1_1x1x1"
    (result,) = check(case, "--target", "gfx942", "--compile-only").results
    (dispatch,) = result["codegen"]
    assert (dispatch["pipeline"], dispatch["intrinsic"]) == ("VectorDistribute", "MFMA_F32_16x16x16_F16")
    assert (dispatch["workgroup_size"], dispatch["tile_sizes"]["workgroup"]) == ([128, 1, 1], [32, 16, 0])
    assert not result["tuned"]


@pytest.mark.parametrize("target", ["cpu", "gfx942"])
def test_they_depend_neither_on_the_batch_nor_on_the_cache_nor_on_a_bundle(gemmcheck, check, target):
    """The second and third have a dispatch in common, and the last has two of its own."""
    cases = F16, *f32("24x40x16"), "24x40x16_NN_f32_f32_f32_viaTorch", "16x16x32_NN_f16_f32_f32_group32x32x64"
    words = *cases, "--target", target, "--jobs=1"
    alone = codegen_of(check(*words, "--compile-only", "--no-batch", "--cache-dir=alone"))
    assert [len(dispatches) for dispatches in alone.values()].count(2) == 1
    for _ in ("cold", "warm"):
        assert codegen_of(check(*words, "--compile-only", "--cache-dir=together")) == alone
    gemmcheck("bundle", *words, "--cache-dir=together", "--out=b.zip")
    assert codegen_of(check("b.zip", "--compile-only")) == alone


def test_a_case_that_does_not_compile_has_none(check):
    (result,) = check(*f32("4x5x0")).results
    assert (result["stage"], result["codegen"]) == ("compile", None)


def test_an_early_release_is_read_too(check, iree_3_1):
    ran = check(F16, "--target", "gfx942", "--target", "cpu", "--compile-only", "--iree", iree_3_1)
    (rocm,) = codegen_of(ran)["rocm:gfx942", F16]
    assert (rocm["pipeline"], rocm["intrinsic"], rocm["spills"]) == ("VectorDistribute", "MFMA_F32_16x16x16_F16", 0)
    assert "Mmt4dTilingExpert" in [dispatch["pipeline"] for dispatch in codegen_of(ran)["cpu", F16]]


def executable(levels, loops="64x64x64"):
    config = ", ".join(f"{level} = {list(sizes)}" for level, sizes in levels.items())
    return f"""func.func @gemm_dispatch_0_matmul_{loops}_f32() attributes {{translation_info =
      #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse> workgroup_size = [64, 2, 1]>}} {{
      %0 = linalg.matmul {{lowering_config = #iree_gpu.lowering_config<{{{config}, promote_operands = [0, 1]}}>}}"""


LEVELS = st.sampled_from(["workgroup", "subgroup", "thread", "reduction", "padding"])


@given(st.dictionaries(LEVELS, st.lists(st.integers(0, 4096), min_size=1, max_size=6).map(tuple), min_size=1))
def test_any_tiles_are_read_back(levels):
    (function,) = functions_in(executable(levels))
    assert (function.decisions.tile_sizes, function.decisions.workgroup_size) == (levels, (64, 2, 1))


@given(st.integers(0, 400), st.integers(0, 400), st.text("<>[]{}=#, 1a-", max_size=5))
def test_damaged_text_gives_less_and_never_an_exception(start, end, filler):
    text = executable({"workgroup": (32, 32, 0), "reduction": (0, 0, 4)})
    assert all(choices_of(function) for function in functions_in(text[:start] + filler + text[max(start, end) :]))


def test_another_size_is_a_new_choice_only_if_it_ends_a_loop_otherwise():
    def choices(loops):
        (function,) = functions_in(executable({"workgroup": (32, 32, 0), "reduction": (0, 0, 4)}, loops))
        return choices_of(function)

    assert choices("64x64x64") == choices("96x128x8")
    assert choices("65x64x64") == choices("33x32x4")
    assert len({choices(loops) for loops in ("64x64x64", "65x64x64", "64x64x65", "Dx64x64")}) == 4
