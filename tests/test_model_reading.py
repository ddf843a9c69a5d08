"""What `--from` finds in a model, with the real compiler. A module holds many functions, to save time."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from generators import GemmConfig, emit_mlir
from generators.importers import Flags, read_file

MODELS = Path(__file__).parent / "data" / "models"
TOKENS = 24

IN_LINALG = """
    7x9x11_NN_f16_f32_f16  7x9x11_NT_bf16_f32_f32  7x9x11_TN_i8_i32_i8  7x9x11_TT_f64_f64_f64  1x1x5_TT_f32_f32_f32
    0x9x11_NT_f32_f32_f32  7x9x11_NN_tf32_f32_f32  7x9x12_NT_ui8xi4_i32_i32  7x9x11_NN_f8E4M3FN_f32_f8E5M2
    7x9x11_NN_f32_f32_f32_batch1  7x9x11_TT_f32_f32_f32_batch3_sharedB  7x9x11_NT_f32_f32_f32_batch3_sharedA
    7x1x11_TN_f32_f32_f32_vectorB  1x9x11_NT_f32_f32_f32_batch2_vectorA  7x9x11_NN_f32_f32_f32_batch3_gatherB5
    24x24x24_NN_f32_f32_f32_dynMNK  24x9x24_NT_f32_f32_f32_dynMK_assume8  7x9x11_NT_f16_f32_f16_constB
    7x9x11_TN_f32_f32_f32_sliceA2_sliceB3  7x9x7_NN_f32_f32_f32_symmLU  7x9x9_NT_f32_f32_f32_symmRL
    7x9x11_NN_i8_i32_i32_zeroAtensor_zeroBtensor  7x9x11_NT_ui8_i32_i32_zeroArow_zeroBrow
    7x9x70_NT_f16xui4_f32_f16_zeroBrow_scaleB32  7x9x11_NN_i8_f32_f32_scaleArow_scaleBrow
    7x9x64_NT_f4E2M1FN_f32_f32_scaleA32_scaleB32_scaleE8M0  7x9x40_NN_bf16xf8E5M2_f32_bf16_scaleB32_scaleE8M0
    7x9x11_NN_f16_f32_f16_alpha0p1_betam2_bias_rowbias_relu_causal_resultT  7x9x11_NN_i8_i32_i16_alpha3_beta1_relu
    7x9x11_NN_f16_f32_f16_accumulate_bias  1x9x11_NN_f16_f32_f16_causal  7x9x11_NN_i8_i32_i32_alpham1_bias
"""
IN_EVERY_FRONT_END = """
    7x9x11_NN_f32_f32_f32  7x9x11_NT_f16_f32_f32  7x9x11_TN_f32_f32_f32  7x9x11_NN_f32_f32_f32_resultT
    7x9x11_NT_f32_f32_f32_constB_bias_relu  7x9x11_TT_f32_f32_f32_alpha0p5_beta2  7x9x11_NN_f32_f32_f32_rowbias
    24x9x11_NN_f32_f32_f32_dynM_bias
"""


def read(tmp_path, configs):
    path = tmp_path / "model.mlir"
    path.write_text("".join(map(emit_mlir, configs)))
    return read_file(path, Flags(tokens=[TOKENS]))


def losses(imported):
    return [note for note in imported.notes if f"assumed {TOKENS} for" not in note and "--tokens" not in note]


@pytest.mark.parametrize("dialect", ["linalg", "torch", "onnx", "stablehlo", "tosa"])
def test_the_mlir_of_a_config_gives_it_back(tmp_path, dialect):
    configs = [GemmConfig.parse(id) for id in (IN_LINALG if dialect == "linalg" else IN_EVERY_FRONT_END).split()]
    imported = read(tmp_path, [replace(config, dialect=dialect) for config in configs])
    assert [config.id for config in imported.configs] == [config.id for config in configs]
    assert (losses(imported), imported.warnings) == ([], ())


def test_narrow_sums_are_reported_as_iree_lowers_them_and_warned_of(tmp_path):
    asked = [GemmConfig(7, 9, 11, "N", "N", name, "f32", dialect="stablehlo") for name in ("f16", "bf16")]
    imported = read(tmp_path, asked)
    assert [config.id for config in imported.configs] == ["7x9x11_NN_f16_f16_f16", "7x9x11_NN_bf16_bf16_bf16"]
    assert [re.search(r"sums in (\w+).*on line \d", each)[1] for each in imported.warnings] == ["f16", "bf16"]


@pytest.mark.parametrize("id", ["7x9x11_NT_f32xui8_f32_f32_viaStablehlo", "7x9x11_NN_ui8_i32_i32_batch3_viaOnnx"])
def test_an_unsigned_operand_keeps_its_type_or_is_warned_of(tmp_path, id):
    """IREE 3.14 loses the sign of both. It keeps the types of the GEMM beside it."""
    config = GemmConfig.parse(id)
    signed = GemmConfig.parse(id.replace("7x9", "5x9").replace("ui8", "i8"))
    imported = read(tmp_path, [config, signed])
    warnings = [each for each in imported.warnings if "unsigned operand as signed" in each and "times" not in each]
    assert len(warnings) == len(imported.warnings) == (0 if "ui8" in imported.configs[0].id else 1)


def test_warnings_for_other_widths(tmp_path):
    types = [("ui16", "i32"), ("ui8", "ui8"), ("f8E4M3FN", "f8E4M3FN")]
    (path := tmp_path / "model.mlir").write_text(
        "".join(
            f"func.func @{operand}(%a: tensor<4x4x{operand}>, %b: tensor<4x4x{operand}>) -> tensor<4x4x{result}> {{ "
            "%r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : "
            f"(tensor<4x4x{operand}>, tensor<4x4x{operand}>) -> tensor<4x4x{result}> "
            f"return %r : tensor<4x4x{result}> }}\n"
            for operand, result in types
        )
    )
    sums, sign = read_file(path).warnings
    assert re.search(r"sums in f8E4M3FN, where 16 \+ 1 is 16.*\(on line 3\)", sums)
    assert re.search(r"unsigned operand as signed.*\(on line 1\)", sign)


def test_a_group_comes_apart_with_a_note(tmp_path):
    imported = read(tmp_path, [GemmConfig(7, 9, 11, shared_lhs=True, groups="7x5x11")])
    assert imported.configs == [GemmConfig(7, 9, 11), GemmConfig(7, 5, 11)]
    shared, grouped = losses(imported)
    assert "dropped that several GEMMs share one A" in shared
    assert "dropped the grouping" in grouped


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.mlir")), ids=lambda path: path.stem)
def test_a_model_gives_the_cases_and_notes_in_its_comments(path):
    text, imported = path.read_text(), read_file(path, Flags(tokens=[TOKENS]))
    assert sorted(config.id for config in imported.configs) == sorted(re.findall(r"// CASE (.*)", text))
    expected = re.findall(r"// NOTE (.*)", text)
    assert [note for note in expected if not any(note in each for each in imported.notes)] == []
    assert [each for each in imported.notes if not any(note in each for note in expected)] == []


REDUCTION = """
func.func @other(%a: tensor<8x16xf32>, %b: tensor<16x12xf32>, %c: tensor<8x12xf32>) -> tensor<8x12xf32> {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i,j,k) -> (i,k)>, affine_map<(i,j,k) -> (k,j)>, affine_map<(i,j,k) -> (i,j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<8x16xf32>, tensor<16x12xf32>) outs(%c : tensor<8x12xf32>) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    BODY
    linalg.yield %next : f32
  } -> tensor<8x12xf32>
  return %r : tensor<8x12xf32>
}
"""


@pytest.mark.parametrize(
    ("body", "is_noted"),
    [
        ("%next = math.fma %x, %y, %out : f32", True),
        ("%product = arith.mulf %x, %y : f32\n%next = arith.subf %out, %product : f32", True),
        ("%sum = arith.addf %x, %y : f32\n%next = arith.maximumf %out, %sum : f32", False),
    ],
)
def test_products_that_are_not_simply_added_are_noted(tmp_path, body, is_noted):
    path = tmp_path / "model.mlir"
    path.write_text(emit_mlir(GemmConfig(7, 9, 11)) + REDUCTION.replace("BODY", body))
    assert any("not simply added" in note for note in read_file(path, Flags()).notes) == is_noted


@pytest.mark.parametrize(("mode", "is_noted"), [("toward_zero", True), ("to_nearest_even", False)])
def test_another_rounding_mode_is_noted(tmp_path, mode, is_noted):
    path, plain = tmp_path / "model.mlir", emit_mlir(GemmConfig.parse("7x9x11_NN_f16_f32_f16"))
    path.write_text(re.sub(r"(arith\.truncf %\w+)", rf"\1 {mode}", plain))
    assert any("rounding mode" in note for note in read_file(path, Flags()).notes) == is_noted
