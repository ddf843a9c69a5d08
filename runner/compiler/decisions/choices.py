"""The measure of what a kernel reaches in the compiler: a few short texts for each dispatch.

Two kernels that share a text went the same way at that point. The texts leave out what makes no other code, such as
the exact size of a ragged tile, or nearly every shape would count as new.
"""

import re
from collections.abc import Iterator, Sequence

from runner.compiler.decisions.configured import Configured

_LOOP_RANGES = re.compile(r"_(?:dispatch|encoding)_\d+_\D*?_((?:\d+|D)(?:x(?:\d+|D))*)_")
_TENSOR_OP = re.compile(
    r'= "?((?:linalg|iree_linalg_ext)\.(?!index|yield)\w+|tensor\.(?:pad|\w+_slice|extract|\w+_shape)'
    r"|iree_codegen\.inner_tiled|scf\.for\w*)"
)
_SCALAR_OP = re.compile(r'= "?((?:arith|math)\.(?!constant|index_cast)\w+)')
_MICROKERNEL = re.compile(r'ukernel_descriptor<"(\w+)"')


def choices_of(function: Configured) -> frozenset[str]:
    decisions, path = function.decisions, function.decisions.path
    found = {f"pipeline {decisions.pipeline}"}
    if decisions.intrinsic:
        found.add(f"intrinsic {path}")
    found.update(f"intrinsic {name}" for name in _MICROKERNEL.findall(function.text))
    found.update(f"tiling {decisions.pipeline}: {tiling}" for tiling in _tilings(function))
    found.update(f"edges {path}: {edges}" for edges in _edges(function))
    found.add(f"fusion {decisions.pipeline}: {' '.join(sorted(set(_TENSOR_OP.findall(function.text))))}")
    found.update(f"fusion {path}: {op}" for op in _SCALAR_OP.findall(function.text))
    return frozenset(found)


def _tilings(function: Configured) -> Iterator[str]:
    if threads := function.decisions.workgroup_size:
        yield f"threads {_classes(threads)}"
    for level, sizes in (function.decisions.tile_sizes or {}).items():
        yield f"{level} {_classes(sizes)}"


def _classes(sizes: Sequence[int]) -> str:
    """Zero and the powers of two stand for themselves, and `n` for all others."""
    return "x".join("n" if size & (size - 1) else str(size) for size in sizes)


def _edges(function: Configured) -> Iterator[str]:
    """How each loop ends, and what the compiler does about the ones that a tile does not divide."""
    tiles = function.decisions.tile_sizes or {}
    if not tiles or not (ranges := _LOOP_RANGES.search(function.name)):
        return
    loops = ranges[1].split("x")
    levels = [sizes for level, sizes in tiles.items() if len(sizes) == len(loops) and not level.endswith("_basis")]

    def ending(position: int, size: str) -> str:
        if size == "D":
            return "dynamic"
        is_ragged = any(sizes[position] > 0 and int(size) % sizes[position] for sizes in levels)
        return "ragged" if is_ragged else "whole"

    endings = [ending(position, size) for position, size in enumerate(loops)]
    if "padding" in tiles:
        way = "padded"
    elif "enable_loop_peeling" in function.text:
        way = "peeled"
    else:
        way = "masked" if set(endings) != {"whole"} else "plain"
    yield f"{way}, {' '.join(endings)}"
