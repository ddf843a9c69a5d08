"""The MX formats, from their names to gfx950's instruction. `catalogue/microscaling.py` has their faults."""

import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators import GemmConfig
from generators.element_types import ELEMENT_TYPES, MX_FORMATS
from generators.errors import InputError
from generators.type_spellings import type_fields
from runner import verify
from tests.catalogue import Gemm
from tests.catalogue.damage import keep
from tests.catalogue.microscaling import by_blocks
from tests.kernels import launch

SCALES = "_scaleA32_scaleB32_scaleE8M0"
FP4, FP8 = f"16x32x128_NT_f4E2M1FN_f32_f32{SCALES}", f"16x32x128_NT_f8E4M3FN_f32_f32{SCALES}"


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("mxfp4", f"f4E2M1FN_f32_f32{SCALES}"),
        ("MXFP8", f"f8E4M3FN_f32_f32{SCALES}"),
        ("mxfp8_e5m2/f32/bf16", f"f8E5M2_f32_bf16{SCALES}"),
        ("mxfp8xmxfp4", f"f8E4M3FNxf4E2M1FN_f32_f32{SCALES}"),
        ("bf16xmxfp4", "bf16xf4E2M1FN_f32_bf16_scaleB32_scaleE8M0"),
    ],
)
def test_spellings(spelling, words):
    config = GemmConfig(4, 6, 64, "N", "T", **type_fields(spelling))
    assert config.id == f"4x6x64_NT_{words}" and GemmConfig.parse(config.id) == config


@pytest.mark.parametrize(("spelling", "named"), [("mxfp6", "mxfp6"), ("MXint8", "MXint8"), ("f16xMXfp5", "MXfp5")])
def test_an_unknown_type_is_named_as_it_was_typed(shell, spelling, named):
    assert shell(sys.executable, "-m", "generators", "--dtype", spelling, "--list").refused(f"type '{named}'")


NAMES = st.sampled_from([*ELEMENT_TYPES, *MX_FORMATS])


@given(NAMES, NAMES, st.sampled_from("xX×"), st.sampled_from([str.lower, str.upper]))
def test_any_two_names_are_told_apart(lhs, rhs, times, in_case):
    fields = type_fields(f"{in_case(lhs)}{times}{in_case(rhs)}")
    assert [fields["operand_element_type"], fields["rhs_element_type"]] == [MX_FORMATS.get(n, n) for n in (lhs, rhs)]
    assert ("lhs_scale" in fields, "rhs_scale" in fields) == (lhs in MX_FORMATS, rhs in MX_FORMATS)


def test_a_column_for_one_operand_says_how_to_name_a_format(shell, tmp_path):
    (tmp_path / "a.csv").write_text("M,N,K,a_type,b_type\n16,32,64,bf16,mxfp4\n")
    assert shell(sys.executable, "-m", "generators", "--from", "a.csv", "--list").refused("as in bf16xmxfp4")


@pytest.mark.parametrize("shape", ["4x4x32", "64x64x32", "4x4x16", "2x2x40"])
def test_narrow_sums_show_in_a_single_block(shape):
    config = GemmConfig.parse(FP4.replace("16x32x128", shape))
    assert not verify(config, Gemm(scaled_dot=by_blocks(sum, lambda a, b: keep(11)(a @ b))).kernel(config))


def test_a_row_of_f4_must_fill_its_bytes():
    with pytest.raises(InputError, match="even"):
        GemmConfig(4, 4, 33, "N", "T", **type_fields("mxfp4"))


@pytest.mark.parametrize("shape", ["16x32x128", "5x6x4100", "270x35x64"])
def test_every_value_and_every_scale_is_drawn(shape):
    config = GemmConfig.parse(FP4.replace("16x32x128", shape))
    kernel, seen = Gemm().kernel(config), [set() for _ in range(4)]

    def spy(*arguments):
        for codes, argument in zip(seen, arguments, strict=True):
            codes.update(np.unique(argument.view(np.uint8)).tolist())
        return kernel(*arguments)

    assert verify(config, spy)
    assert [len(codes) for codes in seen] == [16, 16, 256, 256]


def test_each_target_executes_it_or_lacks_the_type(check):
    targets = "cpu", "gfx950", "gfx942", "sm_80", "vulkan:rdna3"
    ran = check(FP4, FP8, *(word for target in targets for word in ("--target", target)))
    found = {(each["target"], each["id"]): "emulated" if each["emulated"] else each["status"] for each in ran.results}
    assert ran.status == 0
    assert [key for key in sorted(found) if found[key] == "unsupported"] == [
        ("cuda:sm_80", FP4),
        ("cuda:sm_80", FP8),
        ("rocm:gfx942", FP8),
        ("vulkan:rdna3", FP4),
        ("vulkan:rdna3", FP8),
    ]
    (scaled,) = (each for each in ran.results if (each["target"], each["id"]) == ("rocm:gfx950", FP4))
    assert not scaled["failures"] and scaled["emulated"] and "mfma_scale" in scaled["matrix_instructions"][0]
    assert found["cpu", FP4] == "verified"


def test_a_wrong_kernel_is_reduced_and_reproduced(gemmcheck, shell, wrapped_compiler, tmp_path):
    compiler = wrapped_compiler('sed -i "s/%b, %b_scale/%b, %a_scale/" "$1"')
    ran = gemmcheck("reduce", FP4.replace("16x32x128", "2x2x64"), "--target", "cpu", "--iree", compiler, "--out", "bug")
    assert ran.status == 0, ran.err
    assert "1x1x32_NT" in (tmp_path / "bug/issue.md").read_text()
    assert shell("bash", "bug/run.sh").status == 0  # With the real compiler.


SCALED_MFMA = """
    %place = getelementptr <8 x i32>, ptr addrspace(1) %in, i32 %t
    %a = load <8 x i32>, ptr addrspace(1) %place, align 4
    %group = lshr i32 %t, 4
    %exponent = add i32 %group, 127
    %scale = shl i32 %exponent, 8
    %d = call <4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4.v8i32.v8i32({operands}, {scales})
    %first = extractelement <4 x float> %d, i32 0
    store float %first, ptr addrspace(1) %mine, align 4
"""


@pytest.mark.parametrize(
    ("dtype", "lane", "element", "block"),
    [
        (ml_dtypes.float4_e2m1fn, 16, 0, 1),
        (ml_dtypes.float4_e2m1fn, 48, 31, 3),
        (ml_dtypes.float8_e4m3fn, 16, 0, 0),
        (ml_dtypes.float8_e4m3fn, 32, 15, 1),
        (ml_dtypes.float8_e4m3fn, 0, 16, 2),
    ],
)
def test_which_scale_a_value_meets(dtype, lane, element, block):
    """As in the CDNA4 ISA guide: a lane has 32 k of f4, but 16 k of f8 from each half. Block b has the scale 2^b."""
    codes = np.zeros((64, 64), np.uint8)
    codes[lane, element] = np.array(3, dtype).view(np.uint8)
    is_f4 = dtype is ml_dtypes.float4_e2m1fn
    registers = codes[:, 0::2] | codes[:, 1::2] << 4 if is_f4 else codes[:, :32]
    number = 4 if is_f4 else 0
    body = SCALED_MFMA.format(
        operands=f"<8 x i32> %a, <8 x i32> %a, <4 x float> zeroinitializer, i32 {number}, i32 {number}",
        scales="i32 1, i32 %scale, i32 0, i32 126",
    )
    assert launch(body, "gfx950", data=registers, dtype=np.float32).out[0] == 9 * 2**block / 2


@pytest.mark.parametrize("spelling", ["fp8", "F8", "fp8xfp8", "bf16xfloat8/f32/bf16", "f16/f32/fp8"])
def test_a_bare_fp8_is_asked_for_its_kind_and_not_sent_to_mxfp8(spelling):
    with pytest.raises(InputError, match=r"several types; write one of f8E4M3FN, f8E5M2, f8E4M3FNUZ, f8E5M2FNUZ$"):
        type_fields(spelling)
