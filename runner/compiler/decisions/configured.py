"""Reads an executable as it stands once the compiler has chosen how to lower it, in MLIR's custom or generic form."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from generators.suite.intrinsic import Intrinsic, names_in
from generators.suite.pins import Codegen
from runner.results.codegen import Decisions

Tiles = dict[str, tuple[int, ...]]

_FUNCTION_START = re.compile(r'(?=\bfunc\.func @|"func\.func"\()')
_FUNCTION_NAME = re.compile(r'@"?([\w$]+)|sym_name = "([\w$]+)"')
_PIPELINE = re.compile(r"translation_info<\s*(?:pipeline = )?(?:#\w+\.(\w+)(?:<(\w+)>)?|(\w+))")
_BACK_END_PREFIX = re.compile(r"^(LLVMGPU|CPU|SPIRV|VMVX)")
_LOWERING_CONFIG = re.compile(r"lowering_config = #\w+\.lowering_config(?=<)")
_SIZES = r"(?:-?\d+|\[\d+\])(?:, (?:-?\d+|\[\d+\]))*"  # A scalable size has brackets of its own.
_NOT_SIZES = ("promote_operands", "interchange", "output_shape")
_OUTERMOST_LEVELS = {"workgroup", "distribution"}


class Configured(NamedTuple):
    name: str
    decisions: Decisions  # Without what only the emitted code can say.
    text: str


def functions_in(executable: str) -> Iterator[Configured]:
    """There are several where the compiler has specialized a dispatch."""
    target, *functions = _FUNCTION_START.split(executable)
    for text in functions:
        name, pipeline = _FUNCTION_NAME.search(text), _PIPELINE.search(text)
        if name and pipeline:
            yield Configured(name[1] or name[2], _decisions(text, _pipeline(pipeline), target), text)


def plain_pipeline(name: str) -> str:
    """One spelling for all releases."""
    return _BACK_END_PREFIX.sub("", name)


def _pipeline(match: re.Match[str]) -> str:
    attribute, member, bare = match.groups()
    if member or bare:
        return plain_pipeline(member or bare)
    return {"vmvx_pipeline": "Default", "no_pipeline": "None"}.get(attribute, attribute)


def _decisions(function: str, pipeline: str, target: str) -> Decisions:
    threads = re.search(r"translation_info<.*? workgroup_size = \[([\d, ]+)\]", function)
    tiles = _main_tiles(function)
    is_cooperative = pipeline == Codegen.COOPERATIVE_MATRIX
    return Decisions(
        pipeline=pipeline,
        intrinsic=_cooperative_intrinsic(function, tiles, target) if is_cooperative else _named_intrinsic(function),
        workgroup_size=_numbers(threads[1]) if threads else None,
        tile_sizes=tiles or None,
    )


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?\d+", text)))


def _main_tiles(function: str) -> Tiles:
    """The op that the workgroups are cut by has the most levels and loops. Others take their tiles from it."""
    configs = [_tiles(_bracketed(function, match.end())) for match in _LOWERING_CONFIG.finditer(function)]

    def rank(tiles: Tiles) -> tuple[bool, int]:
        return not _OUTERMOST_LEVELS.isdisjoint(tiles), sum(map(len, tiles.values()))

    return max(configs, key=rank, default={})


def _bracketed(text: str, start: int) -> str:
    """From the `<` at `start` to its `>`."""
    depth = 0
    for bracket in re.compile(r"<|(?<!-)>").finditer(text, start):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return text[start : bracket.end()]
    return text[start:]


def _tiles(config: str) -> Tiles:
    """SPIR-V's levels have no names, and nor have the CPU's of early releases. Of a basis, only the counts are kept."""
    if unnamed := re.search(r"tile_sizes = \[(.*)\]", config):
        levels = re.findall(rf"(?<!interchange = )\[({_SIZES})?\]", unnamed[1])
        return {f"level {number}": _numbers(sizes) for number, sizes in enumerate(levels) if sizes}
    named = re.findall(rf"(\w+)(?:(?<=_basis) = \[| = )\[({_SIZES})\]", config)
    return {level: _numbers(sizes) for level, sizes in named if level not in _NOT_SIZES}


def _named_intrinsic(function: str) -> str | None:
    if not (kind := re.search(r"mma_layout<(?:intrinsic = )?(\w+)", function)):
        return None
    # A scaled one is named with its operands.
    names = names_in(_bracketed(function, kind.start() + len("mma_layout")))
    return names[0] if names else kind[1]


def _cooperative_intrinsic(function: str, tiles: Tiles, target: str) -> str | None:
    """SPIR-V's configuration has only the shape, as its last tile. The target lists what has that shape."""
    shape = list(tiles.values())[-1][-3:] if tiles else ()
    contraction = re.search(r"ins\([^)]*?x([a-z]\w*)>.* outs\([^)]*?x([a-z]\w*)>\).*lowering_config", function)
    for intrinsic in Intrinsic.in_attribute(target):
        has_types = not contraction or (intrinsic.lhs.mlir, intrinsic.accumulator.mlir) == contraction.groups()
        if intrinsic.shape == shape and has_types:
            return intrinsic.name
    return None
