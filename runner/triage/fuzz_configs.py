"""The fuzzer's sequence of cases. It depends on the seed and the pipelines alone, never on results.

Each operation states its own odds, in `generators.operations`. Those of sizes and types are here.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from generators.config import GemmConfig, multiply_adds, operations_of, types_of
from generators.element_types import ELEMENT_TYPES, MX_BLOCK
from generators.errors import InputError
from generators.options import OPTIONS
from generators.sizes import ceil_div
from generators.suite.case import Case, Pipeline
from generators.type_spellings import type_fields
from runner.engine.plan import BATCH_SIZE

_CANDIDATES = 3
_WIDEST_TILE = 32  # Sizes are classed by how they align, up to this.

_ALIGNED_SIZES = (16, 32, 48, 64, 96, 128, 256)
_TINY_SIZES = (1, 1, 2, 3, 4, 5, 6, 7)
_TILE_SIZES = (8, 16, 32, 64, 128)
_STEPS_OFF_A_TILE = (-1, 0, 0, 1, 2, 4)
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


def traits(config: GemmConfig, flags: Sequence[str] = ()) -> frozenset[str]:
    """All that sets a case apart from a plain f32 matmul, other than how large it is."""
    sizes = {"M": config.M, "N": config.N, "K": config.K, "batch": config.batch}
    layouts = {"tA": config.tA, "tB": config.tB}
    found = {element.name for element in types_of(config).elements} - {"f32", "i32"}
    found.update(operation.field for operation in operations_of(config))
    found.update(name for name, layout in layouts.items() if layout == "T")
    found.update(f"{name}=0" for name, size in sizes.items() if size == 0)
    return frozenset(found.union(flags))


def batches_of_cases(seed: int, pipelines: Sequence[Pipeline], most_multiply_adds: int) -> Iterator[list[Case]]:
    """Of a few candidates, each case is the one with the largest share of pairs of traits not yet tried."""
    rng = random.Random(seed)
    tried: set[tuple[str, str]] = set()
    half_of_them_default = [*(Pipeline() for _ in pipelines), *pipelines]
    while True:
        pipeline = rng.choice(half_of_them_default or [Pipeline()])
        cases = []
        for _ in range(BATCH_SIZE):
            candidates = [_config(rng, most_multiply_adds) for _ in range(_CANDIDATES)]
            pairs = {config: _pairs(config, pipeline) for config in candidates}
            best = max(candidates, key=lambda config: len(pairs[config] - tried) / len(pairs[config]))
            tried |= pairs[best]
            cases.append(Case(best, pipeline))
        yield cases


def _pairs(config: GemmConfig, pipeline: Pipeline) -> set[tuple[str, str]]:
    classes = {_size_class("M", config.M), _size_class("N", config.N), _size_class("K", config.K)}
    return set(itertools.combinations(sorted(traits(config, pipeline.flags) | classes), 2))


def _size_class(name: str, size: int) -> str:
    """Sizes are alike if the same powers of two divide them, and both or neither fit in one tile."""
    alignment = min(size & -size, _WIDEST_TILE)
    return f"{name} {alignment} {size > _WIDEST_TILE}"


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


def _config(rng: random.Random, most_multiply_adds: int) -> GemmConfig:
    """Draws until the fields go together."""
    while True:
        config = _valid(_fields(rng))
        if config and multiply_adds(config) <= most_multiply_adds:
            return config


def _fields(rng: random.Random) -> dict[str, Any]:
    aligned = rng.random() < _ODDS_OF_ALIGNED_SIZES
    fields: dict[str, Any] = {name: _size(rng, aligned) for name in "MNK"}
    for operation in OPTIONS:
        if operation.fuzz_odds and rng.random() < operation.fuzz_odds:
            fields[operation.field] = rng.choice(operation.fuzz_values)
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
    for operation in OPTIONS:
        if operation.field in fields:
            operation.fit(fields)
    return fields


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
