"""Documented departures from IEEE arithmetic: who may take each, and on whose word.

Commands check names against this module before they have any use for numpy, so it does not import that.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from generators.config import GemmConfig, types_of
from generators.errors import unknown
from generators.operand_types import Types
from generators.suite.case import target_matches

REFERENCES = ("f64", "f32")  # The types in which the reference can add realistic data.

_SIXTEEN_BITS = ("f16", "bf16")


class Grant(NamedTuple):
    """Who gets an allowance without `--allow`."""

    targets: tuple[str, ...]
    # If any are named, the code must have a matrix instruction that takes one of them. `f8` stands for f4 too.
    matrix_operands: tuple[str, ...] = ()
    feature: str | None = None  # One that the target must have.
    dialect: str | None = None  # If named, its specification gives the allowance on every target.


# RDNA3 and RDNA3.5. A Vulkan driver has only WMMA for their cooperative matrices.
_RDNA3_WMMA = Grant(("*:gfx110?", "*:gfx115?", "*:rdna3"), matrix_operands=_SIXTEEN_BITS)
_MI200_MFMA = Grant(("rocm:gfx90a",), matrix_operands=_SIXTEEN_BITS)
# Every 64-bit Arm CPU has NEON, also where its target is just `cpu`.
_ARM_BF16 = Grant(("cpu",), matrix_operands=("bf16",), feature="neon")
_ARM_F16 = Grant(("cpu",), matrix_operands=("f16",), feature="neon")
_TOSA = Grant((), dialect="tosa")


class Allowance(NamedTuple):
    name: str
    permits: str
    source: str
    grants: tuple[Grant, ...] = ()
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
            grants=(Grant(("cuda", "rocm", "vulkan"), matrix_operands=(*_SIXTEEN_BITS, "f8", "tf32")),),
        ),
        Allowance(
            name="fp8-sums",
            permits="sums of f8 products may keep 13 bits",
            source="the DeepSeek-V3 report, section 3.3.2, on Hopper; assumed for Ada",
            grants=(Grant(("cuda:sm_89", "cuda:sm_90"), matrix_operands=("f8",)),),
        ),
        Allowance(
            name="rdna3-sums",
            permits="f32 sums may keep 18 bits, and even an exact sum may be off by 2^-20 of |A||B|",
            source="ROCm/rocm-systems issue 12056 and the model of gfx1100 in its rocjitsu; iree-org/iree 19016",
            grants=(_RDNA3_WMMA,),
        ),
        Allowance(
            name="bfdot-sums",
            permits="f32 adds may round to odd, but one that can be exact must be",
            source="BFDOT and BFMMLA in the Arm Architecture Reference Manual, without FEAT_EBF16; qemu's bfdotadd",
            grants=(_ARM_BF16,),
        ),
        Allowance(
            name="flush-f32",
            permits="f32, bf16 and f64 subnormals may be read and written as zero",
            source="iree_task_worker_main in IREE's runtime; Vulkan's SPIR-V environment; MMA-Sim; rocjitsu; TOSA",
            grants=(Grant(("cpu", "vmvx", "vulkan")), _MI200_MFMA, _RDNA3_WMMA, _TOSA),
            flushes=("f32", "tf32", "bf16", "f64"),
        ),
        Allowance(
            name="flush-f16",
            permits="f16 and bf16 subnormals may be read and written as zero",
            source="MIOpen's page on MI200 MFMA behavior; Vulkan's SPIR-V environment; IREE's fpu_state.c; TOSA",
            grants=(Grant(("vulkan",)), _MI200_MFMA, _ARM_F16, _TOSA),
            flushes=_SIXTEEN_BITS,
        ),
        Allowance(
            name="finite-only",
            permits="where the result should be NaN or infinite, it may be anything",
            source="Vulkan's SPIR-V environment, without SignedZeroInfNanPreserve",
            grants=(Grant(("vulkan",)),),
        ),
        Allowance(
            name="any-rounding",
            permits="an inexact f16, f32 or f64 may be either neighbour",
            source="Vulkan's SPIR-V environment, without a RoundingMode execution mode",
            grants=(Grant(("vulkan",)),),
        ),
    )
}


def allowance_names(names: Iterable[str]) -> tuple[str, ...]:
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in set(names) - ALLOWANCES.keys():
        raise unknown("allowance", name, ALLOWANCES)
    return names


def granted(
    config: GemmConfig,
    target_names: Sequence[str],
    asked: Iterable[str],
    matrix_operands: Collection[str] | None = None,
    features: Collection[str] = (),
) -> tuple[str, ...]:
    """The names of the target's allowances and the user's, without those that cannot matter here.

    `matrix_operands` are the types that the kernel's matrix instructions take. It is None if the code
    was not read. Then the kernel is taken to have one, since a right kernel must not fail.
    """
    types = types_of(config)
    if not types.accumulator.is_float:
        return ()
    operands = {operand.name for operand in (types.lhs, types.rhs) if operand.is_float}
    used = operands | {types.accumulator.name, types.result.name}
    asked = set(asked)
    if "f32" not in operands:
        asked.discard("tf32")
    taken = {_likely_matrix_operand(types, "tf32" in asked)} if matrix_operands is None else set(matrix_operands)

    def is_met(grant: Grant) -> bool:
        if grant.dialect:
            return grant.dialect == config.dialect
        has_instruction = not grant.matrix_operands or not taken.isdisjoint(grant.matrix_operands)
        has_feature = grant.feature is None or grant.feature in features
        return has_instruction and has_feature and target_matches(grant.targets, target_names)

    def applies(allowance: Allowance) -> bool:
        wanted = allowance.name in asked or any(map(is_met, allowance.grants))
        return wanted and (not allowance.flushes or bool(used & set(allowance.flushes)))

    return tuple(name for name, allowance in ALLOWANCES.items() if applies(allowance))


def _likely_matrix_operand(types: Types, allow_tf32: bool) -> str:
    floats = [operand for operand in (types.lhs, types.rhs) if operand.is_float] or [types.dequantized]
    widest = max(floats, key=lambda operand: (operand.bits, operand.precision))
    if widest.name == "f32" and allow_tf32:
        return "tf32"
    return "f8" if widest.bits <= 8 else widest.name
