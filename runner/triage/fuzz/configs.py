"""Random configs, and mutants of a config.

Each operation states its own odds, in `generators.operations`. Those of sizes and types are here.
"""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from generators.config import GemmConfig, multiply_adds, operations_of, types_of
from generators.element_types import ELEMENT_TYPES, MX_BLOCK
from generators.errors import InputError
from generators.options import OPTIONS
from generators.signature import signature
from generators.sizes import ceil_div
from generators.suite.pins import FIELDS_THAT_MUST_FIT
from generators.type_spellings import type_fields

_MOST_TRIES = 20
_MOST_BYTES = 2**21  # Of all tensors. A thin case has few products, and yet may take long to check.

_DRAWN_OPTIONS = [operation for operation in OPTIONS if operation.fuzz_odds and operation.field != "dialect"]
_TYPE_FIELDS = ("operand_element_type", "rhs_element_type", "accumulator_element_type", "result_element_type")

_ALIGNED_SIZES = (16, 32, 48, 64, 96, 128, 256)
_TINY_SIZES = (1, 1, 2, 3, 4, 5, 6, 7)
_TILE_SIZES = (8, 16, 32, 64, 128)
_STEPS_OFF_A_TILE = (-1, 0, 0, 1, 2, 4)
_FACTORS = (0.25, 0.5, 2, 3, 4, 8)
_DEEP_SIZES = (1024, 4096, 4099, 32768)

_ALL_TYPES = tuple(name for name, element in ELEMENT_TYPES.items() if not element.is_exponent)
_MX_SPELLINGS = ("mxfp4", "mxfp4", "mxfp8", "mxfp8e5m2", "mxfp8xmxfp4", "bf16xmxfp4")
_COMMON_TYPES = ("f16", "f16", "f32", "f32", "bf16", "i8")
_SUM_TYPES = (*_COMMON_TYPES, *_ALL_TYPES, "i32")

_ODDS_OF_ALIGNED_SIZES = 0.3
_ODDS_OF_A_DEEP_K = 0.06
_ODDS_OF_GROUPS = 0.06
_ODDS_OF_MX = 0.1
_ODDS_OF_WHOLE_MX_BLOCKS = 0.8
_ODDS_OF_A_COMMON_OPERAND = 0.6
_ODDS_OF_AN_RHS_TYPE = 0.15
_ODDS_OF_AN_ACCUMULATOR_TYPE = 0.5
_ODDS_OF_A_RESULT_TYPE = 0.6
_ODDS_OF_HEIRS = 0.8


def traits(config: GemmConfig, flags: Sequence[str] = ()) -> frozenset[str]:
    """All that sets a case apart from a plain f32 matmul, other than how large it is."""
    sizes = {"M": config.M, "N": config.N, "K": config.K, "batch": config.batch}
    layouts = {"tA": config.tA, "tB": config.tB}
    found = {element.name for element in types_of(config).elements} - {"f32", "i32"}
    found.update(operation.field for operation in operations_of(config))
    found.update(name for name, layout in layouts.items() if layout == "T")
    found.update(f"{name}=0" for name, size in sizes.items() if size == 0)
    if config.dialect != "linalg":
        found.add(config.dialect)
    return frozenset(found.union(flags))


def drawn_config(rng: random.Random, dialect: str, most_multiply_adds: int) -> GemmConfig:
    """Draws until the fields go together."""
    while True:
        if config := _config(_fields(rng), dialect, most_multiply_adds):
            return config


def mutant(rng: random.Random, parent: GemmConfig, dialect: str, most_multiply_adds: int) -> GemmConfig:
    """One or two changes away from the parent. A fresh config if none that was tried suits the dialect."""
    for _ in range(_MOST_TRIES):
        fields = {name: getattr(parent, name) for name in (*"MNK", "tA", "tB", *_TYPE_FIELDS)}
        fields |= {operation.field: operation.value(parent) for operation in operations_of(parent)}
        for change in rng.choices(_MUTATIONS, k=rng.choice((1, 1, 2))):
            change(rng, fields)
        if (config := _config(fields, dialect, most_multiply_adds)) and config != parent:
            return config
    return drawn_config(rng, dialect, most_multiply_adds)


def with_other_options(rng: random.Random, config: GemmConfig, parent: GemmConfig | None = None) -> GemmConfig:
    """The same sizes, and the same types up to the accumulator's. It inherits most options of a parent."""
    changes: dict[str, Any] = {"tA": rng.choice("NNT"), "tB": rng.choice("NT")} | _option_fields(rng)
    if parent:
        changes |= {each.field: each.value(parent) for each in operations_of(parent) if rng.random() < _ODDS_OF_HEIRS}
    if rng.random() < _ODDS_OF_A_RESULT_TYPE:
        changes["result_element_type"] = rng.choice(_SUM_TYPES)
    for field in [field for field in changes if field not in FIELDS_THAT_MUST_FIT and field != "batch"]:
        with contextlib.suppress(InputError):
            config = replace(config, **{field: changes[field]})
    return config


def _scale_a_size(rng: random.Random, fields: dict[str, Any]) -> None:
    name = rng.choice("MNK")
    fields[name] = max(int(fields[name] * rng.choice(_FACTORS)), 1)


def _step_a_size(rng: random.Random, fields: dict[str, Any]) -> None:
    """Onto a multiple of a tile, or just off one."""
    name, tile = rng.choice("MNK"), rng.choice(_TILE_SIZES)
    fields[name] = max(ceil_div(fields[name], tile), 1) * tile + rng.choice(_STEPS_OFF_A_TILE)


def _draw_a_size(rng: random.Random, fields: dict[str, Any]) -> None:
    fields[rng.choice("MNK")] = _size(rng, aligned=False)


def _transpose(rng: random.Random, fields: dict[str, Any]) -> None:
    name = rng.choice(("tA", "tB"))
    fields[name] = "N" if fields[name] == "T" else "T"


def _draw_the_types(rng: random.Random, fields: dict[str, Any]) -> None:
    for name in (*_TYPE_FIELDS, "scale_element_type"):
        fields.pop(name, None)
    fields |= _type_fields(rng)


def _toggle_an_option(rng: random.Random, fields: dict[str, Any]) -> None:
    operation = rng.choice(_DRAWN_OPTIONS)
    if fields.pop(operation.field, None) is None:
        fields[operation.field] = rng.choice(operation.fuzz_values)


_MUTATIONS = (_scale_a_size, _step_a_size, _draw_a_size, _transpose, _draw_the_types, _toggle_an_option)


def _size(rng: random.Random, aligned: bool) -> int:
    roll = rng.random()
    if aligned and roll < 0.85:
        return rng.choice(_ALIGNED_SIZES)
    if roll < 0.01:
        return 0
    if roll < 0.35:
        return rng.choice(_TINY_SIZES)
    if roll < 0.8:
        return rng.choice(_TILE_SIZES) + rng.choice(_STEPS_OFF_A_TILE)
    return rng.randint(9, 200)


def _config(fields: dict[str, Any], dialect: str, most_multiply_adds: int) -> GemmConfig | None:
    fields.pop("dialect", None)
    if dialect != "linalg":
        fields["dialect"] = dialect
    for operation in OPTIONS:
        if operation.field in fields:
            operation.fit(fields)
    config = _valid(fields)
    is_small = config and multiply_adds(config) <= most_multiply_adds and signature(config).nbytes <= _MOST_BYTES
    return config if is_small else None


def _fields(rng: random.Random) -> dict[str, Any]:
    aligned = rng.random() < _ODDS_OF_ALIGNED_SIZES
    fields: dict[str, Any] = {name: _size(rng, aligned) for name in "MNK"}
    fields |= _option_fields(rng)
    fields |= {"tA": rng.choice("NNT"), "tB": rng.choice("NT")}
    fields |= _type_fields(rng)
    if rng.random() < _ODDS_OF_A_DEEP_K:
        fields["K"] = rng.choice(_DEEP_SIZES)
    if rng.random() < _ODDS_OF_MX:
        fields |= {"rhs_element_type": None} | type_fields(rng.choice(_MX_SPELLINGS))
        if rng.random() < _ODDS_OF_WHOLE_MX_BLOCKS:
            fields["K"] = ceil_div(fields["K"], MX_BLOCK) * MX_BLOCK
    if rng.random() < _ODDS_OF_GROUPS:
        fields["groups"] = [[_size(rng, aligned) for _ in "MNK"] for _ in range(rng.randint(1, 2))]
    return fields


def _option_fields(rng: random.Random) -> dict[str, Any]:
    return {each.field: rng.choice(each.fuzz_values) for each in _DRAWN_OPTIONS if rng.random() < each.fuzz_odds}


def _type_fields(rng: random.Random) -> dict[str, str]:
    operands = _COMMON_TYPES if rng.random() < _ODDS_OF_A_COMMON_OPERAND else _ALL_TYPES
    fields = {"operand_element_type": rng.choice(operands)}
    if rng.random() < _ODDS_OF_AN_RHS_TYPE:
        fields["rhs_element_type"] = rng.choice(_ALL_TYPES)
    if rng.random() < _ODDS_OF_AN_ACCUMULATOR_TYPE:
        fields["accumulator_element_type"] = rng.choice(_SUM_TYPES)
    if rng.random() < _ODDS_OF_A_RESULT_TYPE:
        fields["result_element_type"] = rng.choice(_SUM_TYPES)
    return fields


def _valid(fields: dict[str, Any]) -> GemmConfig | None:
    """Keeps the operands' types rather than drawing anew, or the easiest ones would crowd out the rest."""
    for dropped in ((), ("accumulator",), ("result",), ("accumulator", "result")):
        defaults: dict[str, Any] = {f"{role}_element_type": "" for role in dropped}
        try:
            return GemmConfig(**fields | defaults)
        except InputError:
            continue
    return None
