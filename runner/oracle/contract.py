"""What a kernel is held to: its config's types, less what the allowances give away."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generators.config import GemmConfig, types_of
from generators.element_types import ELEMENT_TYPES, ElementType
from generators.errors import unknown
from runner.oracle.allowances import ALLOWANCES, REFERENCES
from runner.oracle.numbers import round_to

_OTHER_ROUNDINGS = {"matrix-sums", "fp8-sums", "bfdot-sums", "any-rounding"}  # Allowances, for adds.
_NARROW_PRODUCTS = ("torch", "onnx", "stablehlo")  # Their matmuls of f16 and bf16 return that type.
_MATRIX_SUM_BITS = 23
_FP8_SUM_BITS = 13
_TRUNCATING_ADD = 4  # The error of an add that need not round to nearest, in unit roundoffs.
_RDNA3_SUM_BITS = 18  # So that `bounds.drift_slack` stays within half a unit of the patterns' sums.


@dataclass(frozen=True, kw_only=True)
class Contract:
    lhs: ElementType  # The values that A must keep, which may be fewer than it stores.
    rhs: ElementType
    dequantized: ElementType
    scale: ElementType
    accumulator: ElementType
    result: ElementType
    sum_bits: int  # Integers up to 2^sum_bits must add exactly.
    alpha: float  # As the accumulator's type holds it.
    beta: float
    may_round_each_step: bool  # Of the epilogue, to the result's type. See `stepwise.py`.
    allowances: tuple[str, ...]
    reference: str  # The type in which the reference adds realistic data.

    @classmethod
    def of(cls, config: GemmConfig, allowances: tuple[str, ...] = (), reference: str = "f64") -> "Contract":
        if reference not in REFERENCES:
            raise unknown("reference", reference, REFERENCES)
        types = types_of(config)
        lhs, rhs = (
            ELEMENT_TYPES["tf32"] if operand.name == "f32" and "tf32" in allowances else operand
            for operand in (types.lhs, types.rhs)
        )
        bits = types.accumulator.precision
        if "matrix-sums" in allowances and types.accumulator.name == "f32":
            bits = _MATRIX_SUM_BITS
        if "rdna3-sums" in allowances and types.accumulator.name == "f32":
            bits = _RDNA3_SUM_BITS
        if "fp8-sums" in allowances and max(lhs.bits, rhs.bits) <= 8:
            bits = min(bits, _FP8_SUM_BITS)
        scalars = np.array([config.alpha, config.beta or 0.0])
        if types.accumulator.is_float:
            scalars = round_to(scalars, types.accumulator)
        alpha, beta = scalars.tolist()
        return cls(
            lhs=lhs,
            rhs=rhs,
            dequantized=types.dequantized,
            scale=types.scale,
            accumulator=types.accumulator,
            result=types.result,
            sum_bits=bits,
            alpha=alpha,
            beta=beta,
            may_round_each_step=config.dialect in _NARROW_PRODUCTS and types.is_usual and types.result.bits == 16,
            allowances=allowances,
            reference=reference,
        )

    def may_flush(self, element: ElementType) -> bool:
        return element.name in self._flushed

    @cached_property
    def _flushed(self) -> set[str]:
        return {flushed for name in self.allowances for flushed in ALLOWANCES[name].flushes}

    def floor(self, element: ElementType) -> int:
        """The exponent of the smallest value of `element` that must survive."""
        return element.min_exponent if self.may_flush(element) else element.tiniest_exponent

    @cached_property
    def alpha_size(self) -> int:
        """The least exponent of two that is not below alpha's magnitude."""
        return math.ceil(math.log2(abs(self.alpha)))

    def ceiling(self, element: ElementType) -> int:
        """The exponent of the greatest binade of `element` that a kernel can multiply by alpha first."""
        return max(min(element.max_exponent, self.accumulator.max_exponent - self.alpha_size), element.min_exponent)

    @property
    def add_roundoff(self) -> float:
        """The greatest relative error of an add."""
        return 2.0**-self.sum_bits * (1 if self.adds_round_to_nearest else _TRUNCATING_ADD)

    @cached_property
    def adds_round_to_nearest(self) -> bool:
        return _OTHER_ROUNDINGS.isdisjoint(self.allowances) and not self.sums_drift

    @property
    def sums_drift(self) -> bool:
        """Whether an add may be inexact although the accumulator holds its result."""
        return "rdna3-sums" in self.allowances and self.accumulator.name != "f64"

    @property
    def keeps_non_finite(self) -> bool:
        return "finite-only" not in self.allowances

    @property
    def result_rounds_to_nearest(self) -> bool:
        """Vulkan's latitude is for its own types. IREE rounds to the others with integer code."""
        return "any-rounding" not in self.allowances or self.result.name not in ("f16", "f32", "f64")
