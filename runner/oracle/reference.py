"""The right answer for a draw. It shares no arithmetic with the emitter."""

from typing import NamedTuple

import numpy as np

from generators.element_types import ELEMENT_TYPES, ElementType
from runner.oracle.bounds import drift_slack, summation_slack
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, round_to
from runner.oracle.placement import factors_may_leave_range, placement_slack
from runner.oracle.pool import Pool
from runner.oracle.products import float_product, integer_product
from runner.oracle.stepwise import Range, stepwise_range


class Expected(NamedTuple):
    """Tables of the pool's result shape, before any mask. Unless something leaves a choice, `low` is `high`."""

    unrounded: Floats  # Before the final truncation.
    value: Floats
    low: Floats
    high: Floats
    error_unit: Floats | None = None  # u·|A||B|, for a draw whose sums round.

    def accepts(self, actual: Floats, where: tuple[Array, ...]) -> Array:
        """+0 equals −0, any NaN equals any NaN, and a range without ends accepts NaN too."""
        low, high = self.low[where], self.high[where]
        may_be_nan = np.isnan(self.value[where]) | ((low == -np.inf) & (high == np.inf))
        accepted: Array = ((low <= actual) & (actual <= high)) | (np.isnan(actual) & may_be_nan)
        return accepted


def expect(pool: Pool, draw: Draw) -> Expected:
    if not pool.contract.accumulator.is_float:
        return _of_integers(pool, draw)
    return _of_exact_sums(pool, draw) if draw.exact_sums else _of_rounded_sums(pool, draw)


def _of_integers(pool: Pool, draw: Draw) -> Expected:
    """Sums wrap in the accumulator's type, and the truncation wraps again."""
    contract = pool.contract
    product_bits = sum(side.element.bits + bool(side.zero_point) for side in pool.sides)
    sums = integer_product(draw.values["lhs"], draw.values["rhs"], product_bits=product_bits)
    total = int(contract.alpha) * _wrap(sums, contract.accumulator)
    for addend in pool.addends:
        if addend.name in draw.values:
            total = total + int(addend.factor) * draw.values[addend.name].astype(np.int64)
    total = pool.epilogue.activate(_wrap(total, contract.accumulator))
    value = _wrap(total, contract.result).astype(np.float64)
    low = high = value
    if pool.epilogue.activations and not draw.is_proved:  # On a sum that wraps, a wider accumulator would differ.
        true_sums = draw.values["lhs"] @ draw.values["rhs"].swapaxes(1, 2)
        size = sum(map(np.abs, _addends(pool, draw)), np.abs(contract.alpha * true_sums))
        low, high = _unbounded(low, high, size > contract.accumulator.largest)
    return Expected(unrounded=value, value=value, low=low, high=high)


def _wrap(values: Array, element: ElementType) -> Array:
    return values.astype(element.dtype).astype(np.int64)


def _of_exact_sums(pool: Pool, draw: Draw) -> Expected:
    """One right value, unless alpha, an addend or a scale may make it round, or the sums may drift."""
    contract = pool.contract
    lhs, rhs = draw.scaled(pool.lhs), draw.scaled(pool.rhs)
    total = sums = lhs @ rhs.swapaxes(1, 2) if draw.is_finite else float_product(lhs, rhs)
    addends, slack = _addends(pool, draw), None
    # A·B alone is exact, or else a sum of two terms whose one rounding is that of the result.
    is_scaled = any(side.scale_name in draw.values for side in pool.scaled_sides)
    if contract.alpha != 1 or addends or is_scaled or not draw.is_proved:
        total, slack = sum(addends, contract.alpha * total), placement_slack(pool, draw)
    if contract.sums_drift:
        drift = drift_slack(pool, lhs, rhs, addends_size=sum(map(np.abs, addends), np.zeros(1)))
        slack = drift if slack is None else slack + drift
    return _finished(pool, total, slack, _stepwise(pool, draw, sums, slack))


def _of_rounded_sums(pool: Pool, draw: Draw) -> Expected:
    """A range that holds the result of every order of adding."""
    contract = pool.contract
    lhs, rhs = draw.scaled(pool.lhs), draw.scaled(pool.rhs)
    dtype = ELEMENT_TYPES[contract.reference].dtype
    sums = (lhs.astype(dtype) @ rhs.astype(dtype).swapaxes(1, 2)).astype(np.float64)
    addends = _addends(pool, draw)
    total = sum(addends, contract.alpha * sums)
    products_size = np.abs(lhs) @ np.abs(rhs).swapaxes(1, 2)
    size = sum(map(np.abs, addends), abs(contract.alpha) * products_size)
    slack = summation_slack(pool, draw, size, products_size)
    if not draw.is_proved:
        slack = np.where(factors_may_leave_range(pool, draw), np.inf, slack)
    stepwise = _stepwise(pool, draw, sums, slack)
    narrowest = contract.result if stepwise else contract.accumulator
    return _finished(pool, total, slack, stepwise)._replace(error_unit=size * 2.0**-narrowest.precision)


def _stepwise(pool: Pool, draw: Draw, sums: Floats, slack: Floats | None) -> Range | None:
    has_steps = pool.config.alpha != 1 or bool(pool.addends)
    return stepwise_range(pool, draw, sums, slack) if pool.contract.may_round_each_step and has_steps else None


def _addends(pool: Pool, draw: Draw) -> list[Floats]:
    return [addend.factor * draw.values[addend.name] for addend in pool.addends if addend.name in draw.values]


def _finished(pool: Pool, total: Floats, slack: Floats | None, stepwise: Range | None) -> Expected:
    """Activate and truncate `total` ± `slack`, and widen the range by what the dialect and the allowances give away."""
    contract, result = pool.contract, pool.contract.result
    least = most = unrounded = pool.epilogue.activate(total)
    if stepwise:  # An overflow on the way may meet an infinity of the other sign.
        slack = np.where(stepwise.may_be_nan & ~np.isnan(total), np.inf, 0 if slack is None else slack)
    if slack is not None:
        # The last step rounds to the accumulator's type, unless the kernel works in a wider one.
        least, most = total - slack, total + slack
        if stepwise:
            least, most = np.minimum(least, stepwise.least), np.maximum(most, stepwise.most)
        least = pool.epilogue.activate(np.minimum(least, round_to(least, contract.accumulator)))
        most = pool.epilogue.activate(np.maximum(most, round_to(most, contract.accumulator)))
    low = high = value = round_to(unrounded, result)
    if slack is not None or not contract.result_rounds_to_nearest:
        down, up = (np.rint, np.rint) if contract.result_rounds_to_nearest else (np.floor, np.ceil)
        low, high = round_to(least, result, down), round_to(most, result, up)
        # Where just a part of it overflows a type without infinity, no range can say what is right.
        unbounded = (np.isnan(low) != np.isnan(high)) | (np.isnan(low) & (least < 0) & (most > 0))
        if slack is not None:
            unbounded |= slack == np.inf
        low, high = _unbounded(low, high, unbounded)
    if contract.may_flush(result):
        subnormal = np.minimum(np.abs(least), np.abs(most)) < 2.0**result.min_exponent
        low = np.where(subnormal, np.minimum(low, 0), low)
        high = np.where(subnormal, np.maximum(high, 0), high)
    if not contract.keeps_non_finite:
        low, high = _unbounded(low, high, ~(np.isfinite(value) & np.isfinite(total)))
    return Expected(unrounded=unrounded, value=value, low=low, high=high)


def _unbounded(low: Floats, high: Floats, where: Array) -> tuple[Floats, Floats]:
    return np.where(where, -np.inf, low), np.where(where, np.inf, high)
