import contextlib
import dataclasses
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import generators
import runner
from generators import GemmConfig, emit_mlir
from generators.config import kernel_name, spell_types
from generators.errors import InputError
from generators.options import OPTIONS
from generators.type_spellings import type_fields
from tests.support import configs


def test_public_names():
    assert generators.__all__ == ["GemmConfig", "emit_mlir"]
    assert runner.__all__ == ["Verdict", "verify"]
    assert [field.name for field in dataclasses.fields(GemmConfig) if not field.kw_only] == [
        "M",
        "N",
        "K",
        "tA",
        "tB",
        "operand_element_type",
        "accumulator_element_type",
        "result_element_type",
    ]


def test_every_keyword_field_has_an_option_with_its_default():
    fields = {field.name: field.default for field in dataclasses.fields(GemmConfig) if field.kw_only}
    assert fields == {"rhs_element_type": None} | {option.field: option.default for option in OPTIONS}


@pytest.mark.parametrize(
    ("given_types", "filled_in"),
    [
        ("half", "f16/f32/f16"),
        ("bfloat16", "bf16/f32/bf16"),
        ("float32", "f32/f32/f32"),
        ("FP64", "f64/f64/f64"),
        ("i8", "i8/i32/i8"),
        ("tf32", "tf32/f32/f32"),
        ("xf32", "tf32/f32/f32"),
        ("i4", "i4/i32/i32"),
        ("float8_e4m3fn", "f8E4M3FN/f32/f8E4M3FN"),
        ("f16xi8", "f16xi8/f32/f16"),
        ("i8xbf16", "i8xbf16/f32/bf16"),
        ("f16/f16", "f16/f16/f16"),
        ("f16xf16", "f16/f32/f16"),
    ],
)
def test_default_types(given_types, filled_in):
    assert spell_types(GemmConfig(1, 1, 1, **type_fields(given_types))) == filled_in


@pytest.mark.parametrize(
    "types",
    ["f16/i32", "i8/f32", "f32/f16", "bf16/f16", "f16/f16/f32", "f16/f32/i8", "f64/f32", "f32/tf32", "i4/i32/i4"],
)
def test_types_that_do_not_go_together(types):
    with pytest.raises(ValueError, match="don't go together"):
        GemmConfig(1, 1, 1, **type_fields(types))


@pytest.mark.parametrize(
    "fields",
    [
        {"M": -1},
        {"M": 1.5},
        {"K": True},
        {"N": 2**31},
        {"tA": "X"},
        {"dynamic": "Q"},
        {"shared_rhs": True},
        {"alpha": 0},
        {"alpha": float("nan")},
        {"accumulate": True, "beta": 1},
        {"vector": "rhs"},
        {"symmetric": "left-upper"},
        {"rhs_scale": 0},
        {"operand_element_type": "i8", "alpha": 0.5},
        {"bias": "yes"},
    ],
    ids=str,
)
def test_bad_fields(fields):
    with pytest.raises(InputError):
        GemmConfig(**{"M": 2, "N": 3, "K": 4} | fields)


@given(configs())
def test_ids_are_lossless_and_safe(config):
    assert GemmConfig.parse(config.id) == config
    assert re.fullmatch(r"\w+", config.id, re.ASCII)


@given(configs(), st.integers(0, 80), st.text(max_size=3))
def test_a_damaged_id_is_read_or_refused(config, place, text):
    with contextlib.suppress(InputError):
        read = GemmConfig.parse(config.id[:place] + text + config.id[place + 1 :])
        assert GemmConfig.parse(read.id) == read


@given(configs())
def test_the_kernel_name_decides_the_mlir(config):
    """Cases that share a name share a compiled kernel, so their text must be the same."""
    other = dataclasses.replace(config, **{d: 77 for d in "MNK" if d in config.dynamic})
    assert (kernel_name(other), emit_mlir(other)) == (kernel_name(config), emit_mlir(config))


def test_the_truncation_follows_the_accumulator():
    mlir = emit_mlir(GemmConfig(2, 3, 4))
    assert "linalg.fill ins(%zero : f32)" in mlir
    assert "arith.truncf %sums : tensor<2x3xf32> to tensor<2x3xf16>" in mlir
    assert "arith.trunci" in emit_mlir(GemmConfig(2, 3, 4, operand_element_type="i8"))
    assert "trunc" not in emit_mlir(GemmConfig(2, 3, 4, result_element_type="f32"))
