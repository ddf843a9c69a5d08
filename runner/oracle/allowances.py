"""Documented departures from IEEE arithmetic: who may take each, and on whose word.

Commands check names against this module before they have any use for numpy, so it does not import that.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from generators.config import GemmConfig, types_of
from generators.errors import unknown
from generators.suite.case import target_matches

REFERENCES = ("f64", "f32")  # The types in which the reference can add realistic data.

_SIXTEEN_BITS = ("f16", "bf16")
_F8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")


class Allowance(NamedTuple):
    name: str
    permits: str
    source: str
    targets: tuple[str, ...] = ()  # Those that get it without `--allow`.
    operands: tuple[str, ...] = ()  # On those targets, the operand types that get it. Empty for all.
    flushes: tuple[str, ...] = ()  # The types whose subnormals it gives away.


ALLOWANCES = {
    allowance.name: allowance
    for allowance in (
        Allowance(
            name="tf32", permits="f32 operands may keep only 11 bits", source="the user's choice; no target has it"
        ),
        Allowance(
            name="matrix-sums",
            permits="f32 sums may keep 23 bits, and adds need not round to nearest",
            source="the tests of Fasi, Higham, Mikaitis and Pranesh on NVIDIA tensor cores; assumed elsewhere",
            targets=("cuda", "rocm", "vulkan"),
            operands=(*_SIXTEEN_BITS, *_F8, "tf32"),
        ),
        Allowance(
            name="fp8-sums",
            permits="sums of f8 products may keep 13 bits",
            source="the DeepSeek-V3 report, section 3.3.2, on Hopper; assumed for Ada",
            targets=("cuda:sm_89", "cuda:sm_90"),
            operands=_F8,
        ),
        Allowance(
            name="flush-f32",
            permits="f32, bf16 and f64 subnormals may be read and written as zero",
            source="iree_task_worker_main in IREE's runtime; Vulkan's SPIR-V environment",
            targets=("cpu", "vulkan"),
            flushes=("f32", "tf32", "bf16", "f64"),
        ),
        Allowance(
            name="flush-f16",
            permits="f16 and bf16 subnormals may be read and written as zero",
            source="MIOpen's page on MI200 MFMA behavior; Vulkan's SPIR-V environment",
            targets=("rocm:gfx90a", "vulkan"),
            flushes=_SIXTEEN_BITS,
        ),
        Allowance(
            name="finite-only",
            permits="where the result should be NaN or infinite, it may be anything",
            source="Vulkan's SPIR-V environment, without SignedZeroInfNanPreserve",
            targets=("vulkan",),
        ),
        Allowance(
            name="any-rounding",
            permits="an inexact f16, f32 or f64 may be either neighbour",
            source="Vulkan's SPIR-V environment, without a RoundingMode execution mode",
            targets=("vulkan",),
        ),
    )
}


def allowance_names(names: Iterable[str]) -> tuple[str, ...]:
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in set(names) - ALLOWANCES.keys():
        raise unknown("allowance", name, ALLOWANCES)
    return names


def granted(config: GemmConfig, target_names: Sequence[str], asked: Iterable[str]) -> tuple[str, ...]:
    """The names of the target's allowances and the user's, without those that cannot matter here."""
    types = types_of(config)
    if not types.accumulator.is_float:
        return ()
    operands = {operand.name for operand in (types.lhs, types.rhs) if operand.is_float}
    used = operands | {types.accumulator.name, types.result.name}
    asked = set(asked)
    if "f32" not in operands:
        asked.discard("tf32")
    elif "tf32" in asked:
        operands = operands - {"f32"} | {"tf32"}

    def applies(allowance: Allowance) -> bool:
        typical = not allowance.operands or bool(operands and operands <= set(allowance.operands))
        wanted = allowance.name in asked or (typical and target_matches(allowance.targets, target_names))
        return wanted and (not allowance.flushes or bool(used & set(allowance.flushes)))

    return tuple(name for name, allowance in ALLOWANCES.items() if applies(allowance))
