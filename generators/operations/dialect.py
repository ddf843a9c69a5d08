"""The dialect in which a config is written, and what each front end can say. `generators.mlir` has the emitters."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from generators.errors import InputError
from generators.operations.operation import Choice

if TYPE_CHECKING:
    from generators.config import GemmConfig
    from generators.element_types import ElementType
    from generators.operand_types import Types


class DialectError(InputError):
    """A config that is right in linalg, and that its dialect cannot say."""


class _Vocabulary(NamedTuple):
    title: str
    operands: tuple[str, ...]
    accumulators: tuple[str, ...]
    fields: tuple[str, ...]
    limit: Callable[[GemmConfig, Types], str] = lambda config, types: ""  # Any further reason to refuse a config.


_FLOATS = ("f16", "bf16", "f32", "f64")
_INTEGERS = ("i8", "ui8", "i16", "i32")
_F8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
_RESULTS = (*_FLOATS, "i8", "i16", "i32")  # A cast to f8 saturates in some, and in others is left open.

_IN_ALL = (
    "dialect",
    "batch",
    "dynamic",
    "vector",
    "constant_rhs",
    "alpha",
    "beta",
    "bias",
    "row_bias",
    "relu",
    "transposed_result",
    "groups",
)
_IN_MOST = (*_IN_ALL, "shared_lhs", "shared_rhs", "causal")
_ZERO_POINTS = ("lhs_zero_point", "rhs_zero_point")

# The operand and accumulator types of TOSA's MATMUL. That of i16 sums in i48, which is no type of ours.
_TOSA_SUMS = {
    "f16": ("f16", "f32"),
    "bf16": ("f32",),
    "f32": ("f32",),
    "f8E4M3FN": ("f16",),
    "f8E5M2": ("f16",),
    "i8": ("i32",),
}


def _beyond_onnx(config: GemmConfig, types: Types) -> str:
    if (config.lhs_zero_point or config.rhs_zero_point) and not types.are_bytes:
        return "zero points are for MatMulInteger, whose operands are i8 or ui8"
    return ""


def _beyond_stablehlo(config: GemmConfig, types: Types) -> str:
    names = types.lhs.name, types.rhs.name, types.accumulator.name
    if "tf32" in names and names != ("tf32", "tf32", "f32"):
        return "its algorithm for tf32 has that on both sides, and sums in f32"
    return ""


def _beyond_tosa(config: GemmConfig, types: Types) -> str:
    if types.lhs is not types.rhs:
        return "its matmul takes operands of one type"
    if types.accumulator.name not in _TOSA_SUMS[types.lhs.name]:
        return f"its matmul sums {types.lhs.name} in {' or '.join(_TOSA_SUMS[types.lhs.name])}"
    if 0 in (config.batch, config.M, config.N, config.K) or any(0 in shape for shape in config.groups):
        return "it has no empty tensors"
    if len(config.dynamic) > 1 and (config.batch is None or config.vector):
        return "its matmul has three axes, and a reshape to those keeps only one size dynamic"
    return ""


_WIDE_SUMS = ("f32", "f64", "i32")
_FRONT_ENDS = {
    "torch": _Vocabulary("torch", (*_FLOATS, *_INTEGERS), _WIDE_SUMS, _IN_MOST),
    "onnx": _Vocabulary("ONNX", (*_FLOATS, *_INTEGERS), _WIDE_SUMS, (*_IN_MOST, *_ZERO_POINTS), _beyond_onnx),
    "stablehlo": _Vocabulary("StableHLO", (*_FLOATS, "tf32", *_F8, *_INTEGERS), _RESULTS, _IN_MOST, _beyond_stablehlo),
    "tosa": _Vocabulary("TOSA", tuple(_TOSA_SUMS), ("f16", "f32", "i32"), _IN_ALL, _beyond_tosa),
}


class Dialect(Choice):
    field = "dialect"
    word = "via"
    help = "write the ops of this dialect"
    default = "linalg"
    fuzz_odds = 0.35

    def __init__(self) -> None:
        super().__init__(spellings={name: name.capitalize() for name in ("linalg", *_FRONT_ENDS)})
        self.fuzz_values = tuple(_FRONT_ENDS)

    def convert(self, value: Any) -> str:
        return super().convert(value.lower() if isinstance(value, str) else value)

    def check_last(self, config: GemmConfig, types: Types, fields: list[str]) -> None:
        vocabulary = _FRONT_ENDS[config.dialect]
        reason = _unknown_word(vocabulary, types, fields) or _unheld_factor(config, types)
        if reason := reason or vocabulary.limit(config, types):
            raise DialectError(f"{vocabulary.title} cannot say this: {reason}")

    def fit(self, fields: dict[str, Any]) -> None:
        kept = (*_FRONT_ENDS[fields[self.field]].fields, "M", "N", "K", "tA", "tB")
        for name in [name for name in fields if name not in kept and not name.endswith("_element_type")]:
            del fields[name]


def product_type(dialect: str, types: Types) -> ElementType:
    """That of the tensor which the dialect's matmul returns, and so of the epilogue after it."""
    returns_operand_type = dialect in ("torch", "onnx", "stablehlo") and types.is_usual
    return types.result if returns_operand_type else types.accumulator


def _unknown_word(vocabulary: _Vocabulary, types: Types, fields: list[str]) -> str:
    for field in fields:
        if field not in vocabulary.fields:
            return f"{field} is written only in {_dialects_with(field)}"
    for operand in (types.lhs, types.rhs):
        if operand.name not in vocabulary.operands:
            return f"its matmul takes no {operand.name}"
    if types.accumulator.name not in vocabulary.accumulators:
        return f"it has no way to ask for sums in {types.accumulator.name}"
    if types.result.name not in _RESULTS:
        return f"it does not round to {types.result.name} as linalg does"
    return ""


def _unheld_factor(config: GemmConfig, types: Types) -> str:
    element = product_type(config.dialect, types)
    for name, factor in (("alpha", config.alpha), ("beta", config.beta)):
        if factor and not 2.0**element.min_exponent <= abs(factor) <= element.largest:
            return f"its epilogue is in {element.name}, and {name} = {factor} is outside the normal range of that"
    return ""


def _dialects_with(field: str) -> str:
    return ", ".join(["linalg", *(name for name, each in _FRONT_ENDS.items() if field in each.fields)])
