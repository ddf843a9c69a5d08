"""A pin makes the compiler use one intrinsic, in one of its pipelines and with one tiling."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from generators.config import GemmConfig, spell_types, types_of
from generators.element_types import MX_FORMATS, MX_SCALE
from generators.errors import unknown
from generators.suite.intrinsic import Intrinsic

RELEASES = ">=3.12"  # Those that read the attributes as they are written here.
MOST_TILES = 99  # Of subgroups or intrinsics along an axis.
_COUNT = r"([1-9]\d?)"  # From 1 to that.

_WORKGROUPS = 2  # Along each axis of a pin's own case, and its steps along K.

# They change the matmul's own loops or types, or there is none to pin.
FIELDS_THAT_MUST_FIT = (
    "lhs_scale",
    "rhs_scale",
    "scale_element_type",
    "lhs_zero_point",
    "rhs_zero_point",
    "dynamic",
    "vector",
    "shared_lhs",
    "shared_rhs",
    "groups",
    "dialect",
)


class Codegen(StrEnum):
    """IREE's pipelines that can be told which intrinsic to use."""

    TILE_AND_FUSE = "TileAndFuse"
    VECTOR_DISTRIBUTE = "VectorDistribute"
    COOPERATIVE_MATRIX = "CooperativeMatrixVectorize"

    @classmethod
    def named(cls, name: str) -> "Codegen":
        for codegen in cls:
            if codegen.lower() == name.lower():
                return codegen
        raise unknown("codegen pipeline", name, map(str, cls))

    def takes(self, intrinsic: Intrinsic) -> bool:
        if intrinsic.scale_block and intrinsic.lhs.name not in MX_FORMATS.values():
            return False  # IREE also lists operands that the instruction has no format for.
        if intrinsic.scale_block or intrinsic.family == "VDMFMA":
            return self is Codegen.TILE_AND_FUSE
        if intrinsic.family == "NV_WMMA":  # Its lane layout is not published, and only SPIR-V can do without one.
            return self is Codegen.COOPERATIVE_MATRIX
        return True


class Tiling(NamedTuple):
    subgroups: tuple[int, int]  # In a workgroup, along M and N.
    tiles: tuple[int, int, int]  # Intrinsics in one step of a subgroup, along M, N and K.

    def __str__(self) -> str:
        return "_".join("x".join(map(str, counts)) for counts in self)

    def simpler(self) -> list["Tiling"]:
        """Each has 1 for one of the counts, so its tile divides whatever this one's does."""
        counts = [*self.subgroups, *self.tiles]
        changed = ([*counts[:place], 1, *counts[place + 1 :]] for place, count in enumerate(counts) if count > 1)
        return [Tiling((rows, columns), (m, n, k)) for rows, columns, m, n, k in changed]

    @classmethod
    def at_end_of(cls, name: str) -> "Tiling | None":
        if not (match := re.search(f"_{_COUNT}x{_COUNT}_{_COUNT}x{_COUNT}x{_COUNT}$", name)):
            return None
        rows, columns, m, n, k = map(int, match.groups())
        return cls((rows, columns), (m, n, k))


@dataclass(frozen=True, kw_only=True)
class Pin:
    intrinsic: Intrinsic
    codegen: Codegen
    tiling: Tiling
    subgroup_size: int

    @property
    def name(self) -> str:
        """It depends on nothing else, so a case keeps its ID whatever other intrinsics a release has."""
        return f"{self.intrinsic.name}_{self.codegen}_{self.tiling}"

    @property
    def workgroup_tile(self) -> dict[str, int]:
        """By the config's field. Each size of a config must be a multiple of this."""
        (m, n, k), (rows, columns), (m_tiles, n_tiles, k_tiles) = self.intrinsic.shape, *self.tiling
        batch = {"batch": self.intrinsic.blocks} if self.intrinsic.blocks else {}
        return batch | {"M": rows * m_tiles * m, "N": columns * n_tiles * n, "K": k_tiles * k}

    @property
    def threads(self) -> int:
        """Of a workgroup."""
        return math.prod(self.tiling.subgroups) * self.subgroup_size

    @property
    def shared_bytes(self) -> int:
        """The least that it needs for the tiles of its operands, which VectorDistribute does not stage."""
        tile, intrinsic = self.workgroup_tile, self.intrinsic
        bits = (tile["M"] * intrinsic.lhs.bits + tile["N"] * intrinsic.rhs.bits) * tile["K"] * tile.get("batch", 1)
        return 0 if self.codegen is Codegen.VECTOR_DISTRIBUTE else bits // 8

    def shared_bytes_for_c(self, config: GemmConfig) -> int:
        """What it may need besides. TileAndFuse stages the tile of a C that is summed into in place."""
        in_place = config.accumulate and config.result_element_type == config.accumulator_element_type
        if not in_place or self.codegen is not Codegen.TILE_AND_FUSE or self._sums_from_zero:
            return 0
        tile = self.workgroup_tile
        return tile.get("batch", 1) * tile["M"] * tile["N"] * self.intrinsic.accumulator.bits // 8

    @property
    def _sums_from_zero(self) -> bool:
        """Then C is added afterwards."""
        return self.intrinsic.family == "NV_MMA_SYNC"

    def config(self, **fields: Any) -> GemmConfig:
        """The smallest that has several workgroups, and a loop over K."""
        intrinsic = self.intrinsic
        fields |= {name: _WORKGROUPS * size for name, size in self.workgroup_tile.items()}
        if block := intrinsic.scale_block:
            fields |= {"lhs_scale": block, "rhs_scale": block, "scale_element_type": MX_SCALE}
        return GemmConfig(
            operand_element_type=intrinsic.lhs.name,
            rhs_element_type=intrinsic.rhs.name,
            accumulator_element_type=intrinsic.accumulator.name,
            result_element_type=intrinsic.accumulator.name,
            **fields,
        )

    def misfit(self, config: GemmConfig) -> str:
        """Why the compiler would be right to refuse this pin on a config, or nothing."""
        own, types = self.config(), types_of(config)
        if types[:3] != types_of(own)[:3]:
            return f"it needs the types {spell_types(own).rpartition('/')[0]}"
        for field in FIELDS_THAT_MUST_FIT:
            if getattr(config, field) != getattr(own, field):
                return f"it needs {field} to be {getattr(own, field) or 'unset'}"
        if config.batch is not None and own.batch is None:
            return "it takes no batch"
        for name, tile in self.workgroup_tile.items():
            if not getattr(config, name) or getattr(config, name) % tile:
                return f"it needs {name} to be a multiple of {tile}"
        return ""

    @property
    def compilation_info(self) -> str:
        (rows, columns), _ = self.tiling
        if self.codegen is Codegen.COOPERATIVE_MATRIX:
            lowering, pipeline = self._spirv_lowering(), f"#iree_gpu.spirv_pipeline<{self.codegen}>"
            threads, options = [columns * self.subgroup_size, rows, 1], ", {pipeline_depth = 1, store_stage = 0}"
        else:
            lowering, pipeline = self._gpu_lowering(), f"#iree_gpu.pipeline<{self.codegen}>"
            threads, options = [self.threads, 1, 1], ""
        return (
            f"#iree_codegen.compilation_info<\n  lowering_config = {lowering},\n"
            f"  translation_info = #iree_codegen.translation_info<\n    pipeline = {pipeline}\n"
            f"    workgroup_size = {threads} subgroup_size = {self.subgroup_size}{options}>>"
        )

    def _spirv_lowering(self) -> str:
        tile, (rows, columns) = self.workgroup_tile, self.tiling.subgroups
        workgroup, subgroup = [tile["M"], tile["N"]], [tile["M"] // rows, tile["N"] // columns]
        levels = [workgroup, subgroup, [0, 0, tile["K"]], list(self.intrinsic.shape)]
        return f"#iree_codegen.lowering_config<tile_sizes = {levels}>"

    def _gpu_lowering(self) -> str:
        intrinsic, tile, (m_tiles, n_tiles, k_tiles) = self.intrinsic, self.workgroup_tile, self.tiling.tiles

        def per_loop(batch: int, m: int, n: int, k: int, within_block: int) -> list[int]:
            """A scaled matmul has a loop over blocks of K, and one within a block."""
            return [*([batch] if intrinsic.blocks else []), m, n, k, *([within_block] if intrinsic.scale_block else [])]

        entries: dict[str, object] = {
            "mma_kind": intrinsic.attribute,
            "workgroup": per_loop(intrinsic.blocks or 0, tile["M"], tile["N"], 0, 0),
        }
        if self.codegen is Codegen.TILE_AND_FUSE:  # It counts in intrinsics, where the other counts in elements.
            entries["subgroup"] = per_loop(1, m_tiles, n_tiles, 0, 0)
            entries["reduction"] = per_loop(0, 0, 0, k_tiles, 1)
            entries["promote_operands"] = list(range(4 if intrinsic.scale_block else 2))
            if self._sums_from_zero:
                entries["convert_acc_gemm"] = "unit"
        else:
            basis = per_loop(1, *self.tiling.subgroups, 1, 1)
            entries["subgroup_basis"] = [basis, list(range(len(basis)))]
            entries["reduction"] = per_loop(0, 0, 0, tile["K"], 1)
        lines = ",\n".join(f"    {key} = {value}" for key, value in entries.items())
        return f"#iree_gpu.lowering_config<{{\n{lines}}}>"
