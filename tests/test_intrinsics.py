"""Every intrinsic that the compiler lists is pinned, found in the code, and executed by the emulator."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators.errors import InputError
from generators.suite.intrinsic import Intrinsic, names_in
from generators.suite.pins import Tiling
from generators.suite.suite_file import read_suite
from runner.backends.targets import Target
from runner.engine.machine import Machine
from runner.engine.settings import Settings

PINNED = "32x32x32_NT_f16_f32_f32.MFMA_F32_16x16x16_F16_TileAndFuse_1x1_1x1x1"


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("MFMA_F32_32x32x8_F16", ((32, 32, 8), "f16", "f16", "f32", None)),
        ("MFMA_F32_16x16x32_F8E5M2FNUZ_F8E4M3FNUZ", ((16, 16, 32), "f8E5M2FNUZ", "f8E4M3FNUZ", "f32", None)),
        ("MFMA_I32_4x4x4x16B_I8", ((4, 4, 4), "i8", "i8", "i32", 16)),
        ("WMMAR3_BF16_16x16x16_BF16", ((16, 16, 16), "bf16", "bf16", "bf16", None)),
        ("NV_MMA_SYNC_F16_16x8x16_F16", ((16, 8, 16), "f16", "f16", "f16", None)),
        ("NEXT_YEARS_F64_8x4x2_F32", ((8, 4, 2), "f32", "f32", "f64", None)),
    ],
)
def test_a_name_says_all(name, facts):
    each = Intrinsic.named(name)
    assert (each.shape, each.lhs.name, each.rhs.name, each.accumulator.name, each.blocks) == facts


@given(st.text("MFA_IB2361x", max_size=30) | st.from_regex(r"MFMA_F32_\dx\dx\d(x\dB?)?_[A-Z]\w{1,4}", fullmatch=True))
def test_any_name_is_read_whole_or_not_at_all(name):
    intrinsic = Intrinsic.named(name)
    assert intrinsic is None or names_in(intrinsic.attribute) == [name]


@given(st.tuples(*[st.integers(1, 99)] * 2), st.tuples(*[st.integers(1, 99)] * 3))
def test_a_tiling_is_read_back_from_an_id(subgroups, tiles):
    tiling = Tiling(subgroups, tiles)
    assert Tiling.at_end_of(f"MFMA_F32_16x16x4_F32_TileAndFuse_{tiling}") == tiling


def real_intrinsics(target):
    offer = Machine(Settings(), print).offer(Target.parse(target))
    return {each.name for each in offer.intrinsics if not each.is_virtual}


@pytest.mark.parametrize(("target", "count"), [("gfx942", 29), ("gfx1100", 5), ("gfx1201", 9), ("sm_80", 3)])
def test_the_emulator_executes_every_intrinsic(check, target, count):
    ran = check("intrinsics", "--target", target)
    assert ran.status == 0
    right = [each for each in ran.results if each["emulated"] and not each["failures"] and each["matrix_instructions"]]
    executed = {each["id"].partition(".")[2].partition("_TileAndFuse")[0] for each in right}
    expected = {name for name in real_intrinsics(target) if not name.startswith("NV_WMMA")}
    assert expected <= executed and len(expected) == count


def test_list_shows_the_pins_of_its_target(gemmcheck):
    def listed(target):
        return gemmcheck("list", "intrinsics", "--tier", "nightly", "--target", target).out.split()

    assert {PINNED, PINNED.replace("TileAndFuse", "VectorDistribute")} <= set(listed("gfx942"))
    assert {id.partition(".")[2].partition("_")[0] for id in listed("gfx1100")} == {"WMMAR3"}
    assert all("CooperativeMatrixVectorize" in id for id in listed("vulkan:ampere"))


def test_an_id_is_all_that_a_pin_needs(check):
    other_sizes = PINNED.replace("32x32x32_NT", "16x48x64_TN")
    ran = check(PINNED, other_sizes, "--target", "gfx942")
    assert [(each["emulated"], each["matrix_instructions"]) for each in ran.results] == 2 * [
        (True, ["v_mfma_f32_16x16x16_f16"])
    ]
    assert check(PINNED.replace("32x32x32", "33x32x32"), "--target", "gfx942").refused("M to be a multiple of 16")


@pytest.mark.parametrize(
    ("id", "target", "cause"),
    [
        (PINNED, "gfx1100", "rocm:gfx1100: unknown intrinsic 'MFMA_F32_16x16x16_F16'"),
        (PINNED.replace("TileAndFuse", "TileFuse"), "gfx942", "did you mean 'TileAndFuse'"),
        (PINNED.replace("TileAndFuse", "CooperativeMatrixVectorize"), "gfx942", "cannot be pinned in Cooperative"),
        (PINNED.replace("32x32x32", "128x128x16").replace("_1x1_", "_8x8_"), "gfx942", "needs 4096 threads"),
        (PINNED.replace("32x32x32", "512x512x256").replace("1x1_1x1x1", "4x4_8x8x16"), "gfx942", "524288 bytes of"),
    ],
)
def test_a_pin_that_cannot_be_is_refused(check, id, target, cause):
    assert check(id, "4x4x4_NN_f32_f32_f32", "--target", target).refused(cause)


def test_a_name_that_matches_nothing_gets_a_warning(gemmcheck, tmp_path):
    (tmp_path / "a.gemm.toml").write_text('[[intrinsics]]\nnames = ["MFMA_F32_16x16x16_F61", "*_I8", "WMMA*"]\n')
    (warning,) = gemmcheck("list", "a.gemm.toml", "--target", "gfx942").err.splitlines()
    assert "a.gemm.toml:1: MFMA_F32_16x16x16_F61 matches no intrinsic of rocm:gfx942" in warning


def test_a_compiler_that_takes_another_intrinsic_fails_the_audit(check, wrapped_compiler):
    pin = "32x32x32_NT_f16_f32_f32.MFMA_F32_32x32x8_F16_TileAndFuse_1x1_1x1x1"
    compiler = wrapped_compiler(
        "sed -i 's/MFMA_F32_32x32x8_F16/MFMA_F32_16x16x16_F16/; s/= .32, 32, 0/= [16, 16, 0/' \"$1\""
    )
    (result,) = check(pin, "--target", "gfx942", "--iree", compiler, "--compile-only").results
    assert result["stage"] == "audit" and "32x32x8" in result["message"]


def test_pins_are_tests_under_pytest(shell, tmp_path):
    (tmp_path / "a.gemm.toml").write_text(
        '[[intrinsics]]\nnames = "*_16X16X16_f16"\ncodegen = "tileandfuse"\nvariants = "NT"\n'
    )
    ran = shell(sys.executable, "-m", "pytest", "a.gemm.toml", "-q", "--collect-only", "--gemm-target=gfx942")
    assert f"{PINNED}-rocm:gfx942\n" in ran.out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('codegen = "TileAndFuze"', "did you mean 'TileAndFuse'"),
        ("tiles = [1, 1]", "for each of M, N, K"),
        ("subgroups = [0, 1]", "from 1 to 99"),
        ('shapes = "4x4x4"', "shapes"),
    ],
)
def test_a_bad_block_names_its_line(tmp_path, line, cause):
    (tmp_path / "a.gemm.toml").write_text(f"format = 1\n[[intrinsics]]\n{line}\n")
    with pytest.raises(InputError, match=r"a\.gemm\.toml:3") as refusal:
        read_suite(tmp_path / "a.gemm.toml")
    assert cause in str(refusal.value)
