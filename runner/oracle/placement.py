"""How far a right kernel can be from the reference, wherever it applies alpha and adds the addends.

It may multiply an operand, a scale, each product, each block of K or the finished sum by alpha, and it may add
an addend first, last or in between. The pattern has proved that its products, and any sum of three or more,
are exact. This decides for each element whether alpha and the addends leave it so, and bounds it otherwise.
For a draw that has no such proof, it decides the same of the products and their sums.

An element's *terms* are its nonzero products times alpha, and its nonzero addends times their factors.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from generators.config import types_of
from generators.element_types import ELEMENT_TYPES
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, lowest_bits, odd_part, round_to
from runner.oracle.pool import Pool, Side

_REFERENCE_ROUNDOFF = 2.0 ** -ELEMENT_TYPES["f64"].precision
_ROUNDINGS_OF_A_PRODUCT = 4  # Its own, one for each scale, and the reference's.


def placement_slack(pool: Pool, draw: Draw) -> Floats:
    """For the total before its last rounding to the accumulator's type. Infinite if right kernels may overflow."""
    contract, terms = pool.contract, _Terms(pool, draw)
    underflow = 2.0 ** contract.floor(contract.accumulator)
    slack = np.zeros_like(terms.total)
    if (rounds := ~(terms.peak < terms.unit * 2.0**contract.sum_bits)).any():
        slack += np.where(rounds, terms.rounding_error(), 0)
    if not draw.is_proved:
        slack += np.where(rounds, terms.products_error(), 0) + terms.narrowing_error()
    if (underflows := terms.unit < underflow).any():
        slack += np.where(underflows, 2 * terms.count * underflow, 0)
    if abs(contract.alpha) > 1:  # A product may underflow before alpha multiplies it. Under a proof, only a lone one.
        count = 1 if draw.is_proved else terms.products_count
        slack += np.where(terms.products_unit < underflow, count * abs(contract.alpha) * underflow, 0)
    slack += terms.operand_underflow() * underflow + terms.scalar_error()
    # Terms of one sign overflow only if their total does, and the ends of its range show that.
    is_plain_overflow = (terms.size == np.abs(terms.total)) & terms.is_finite & contract.adds_round_to_nearest
    may_overflow = (terms.peak + slack > contract.accumulator.largest) & ~is_plain_overflow
    if abs(contract.alpha) < 1:
        may_overflow |= terms.products_peak > contract.accumulator.largest
    if not draw.is_proved:
        may_overflow |= terms.factors_may_leave_range()
    return np.where(may_overflow | np.isnan(slack), np.inf, np.where(terms.is_finite, slack, 0))


def factors_may_leave_range(pool: Pool, draw: Draw) -> Array | bool:
    return _Terms(pool, draw).factors_may_leave_range()


class _Terms:
    """Tables of the pool's result shape. A value that is not finite counts as 0, but for `is_finite`."""

    def __init__(self, pool: Pool, draw: Draw) -> None:
        self._pool, self._draw, self._alpha = pool, draw, abs(pool.contract.alpha)
        lhs, rhs = (draw.scaled(side) for side in pool.sides)
        drawn = [(addend, draw.values[addend.name]) for addend in pool.addends if addend.name in draw.values]
        rows, columns = (np.isfinite(values).all(axis=2, keepdims=True) for values in (lhs, rhs))
        self.is_finite = rows & np.swapaxes(columns, 1, 2)
        for _, values in drawn:
            self.is_finite = self.is_finite & np.isfinite(values)
        lhs, rhs = _finite(lhs), _finite(rhs)
        self._addends = [(addend, _finite(values)) for addend, values in drawn]
        self._lhs, self._rhs = np.abs(lhs), np.abs(rhs)
        self._lhs_bits, self._rhs_bits = lowest_bits(lhs), lowest_bits(rhs)
        self._least_bit = min(bits.min(initial=np.inf) for bits in (self._lhs_bits, self._rhs_bits))
        self._is_scaled = any(side.scale_name in draw.values for side in pool.sides)
        self._sums, self._products_size = _product(lhs, rhs), _product(self._lhs, self._rhs)
        self.products_count = _product(np.sign(self._lhs), np.sign(self._rhs))
        self.products_peak = self._products_size / 2 + np.abs(self._sums) / 2
        addends = [addend.factor * values for addend, values in self._addends]
        self.total = sum(addends, pool.contract.alpha * self._sums)
        self.size = sum(map(np.abs, addends), self._alpha * self._products_size)
        # No partial sum passes the total of the positive terms, or that of the negative ones.
        self.peak = self.size / 2 + np.abs(self.total) / 2

    @cached_property
    def count(self) -> Floats:
        return sum((values != 0 for _, values in self._addends), self.products_count)

    @cached_property
    def unit(self) -> Floats:
        """A power of two that divides every term."""
        unit: Floats = self.products_unit * 2.0 ** odd_part(self._alpha).exponent
        for addend, values in self._addends:
            unit = np.minimum(unit, lowest_bits(values) * 2.0 ** odd_part(addend.factor).exponent)
        return unit

    @cached_property
    def products_unit(self) -> Floats:
        """What divides a row's products with all columns divides those with one, and a column's likewise."""

        def of_rows(bits: Floats, others: Floats) -> Floats:
            units: Floats = (bits * others.min(axis=1, keepdims=True, initial=np.inf)).min(axis=2, initial=np.inf)
            return units

        rows, columns = of_rows(self._lhs_bits, self._rhs_bits), of_rows(self._rhs_bits, self._lhs_bits)
        units = np.maximum(rows[:, :, None], columns[:, None, :])
        if not self._draw.is_proved:  # Columns of a constant differ in their bits, and so may the rows that meet them.
            own = (bits.min(axis=2, keepdims=True, initial=np.inf) for bits in (self._lhs_bits, self._rhs_bits))
            units = np.maximum(units, _outer(*own))
        return np.where(self.products_count == 0, np.inf, units)

    def rounding_error(self) -> Floats:
        """Each of count − 1 adds rounds a partial sum, and so does alpha where it multiplies one in place of an add.

        The last rounding is left out, if it is to nearest: the reference rounds the ends of the range instead.
        So a lone product times alpha has no slack. The reference's own roundings are no more than these.
        """
        contract = self._pool.contract
        u = contract.add_roundoff
        added, multiplied = np.maximum(self.count - 1, 0) * self.peak, self._rounded_by_factors()
        growth = np.exp((self.count + 2) * u)  # Errors add to the values that are rounded next.
        error: Floats
        if not contract.adds_round_to_nearest:
            error = growth * (u * added + 2.0 ** (1 - contract.accumulator.precision) * multiplied)
            return error + _REFERENCE_ROUNDOFF * (added + multiplied + self.peak)
        rounded = added + multiplied
        error = u * (growth * rounded - self.peak) + _REFERENCE_ROUNDOFF * (rounded + self.peak)
        factors = self._alpha, *(addend.factor for addend, _ in self._addends)
        if contract.accumulator.name == "f64" and any(odd_part(factor).odd > 1 for factor in factors):
            return error  # x87's wider type has under twice the bits, so rounding through it is not rounding once.
        return np.where((self.count <= 2) & (rounded <= self.peak) & np.isfinite(self.peak), 0, error)

    def _rounded_by_factors(self) -> Floats:
        """The sum of all that a multiplication may round. One by a power of two rounds nothing."""
        rounded = np.zeros_like(self.total)
        for addend, values in self._addends:
            if odd_part(addend.factor).odd > 1:
                rounded += abs(addend.factor) * _unless_power_of_two(np.abs(values), lowest_bits(values))
        if odd_part(self._alpha).odd > 1:
            products = _product(_unless_power_of_two(self._lhs, self._lhs_bits), self._rhs)
            products += _product(self._lhs, _unless_power_of_two(self._rhs, self._rhs_bits))
            # A sum of two products may round before alpha multiplies it.
            sum_rounds = self.products_peak >= self.products_unit * 2.0**self._pool.contract.sum_bits
            is_sum = self.products_count > 1
            rounded += self._alpha * (products + np.where(sum_rounds & is_sum, self.products_peak, 0))
        return rounded

    def products_error(self) -> Floats:
        """A product may round, unless one factor is a power of two. So may a partial sum that a scale multiplies."""
        sides = (self._lhs, self._lhs_bits), (self._rhs, self._rhs_bits)
        rows, columns = (_unless_power_of_two(*side).any(axis=2, keepdims=True) for side in sides)
        u = self._pool.contract.add_roundoff
        error = _ROUNDINGS_OF_A_PRODUCT * u * np.exp((self.count + 2) * u) * self._alpha * self._products_size
        return np.where(_outer(rows, columns) | self._is_scaled, error, 0)

    def narrowing_error(self) -> Floats | float:
        """Of a constant that has more bits than an allowance asks a kernel to keep."""
        kept = self._pool.rhs.element
        if not kept.is_float or kept == types_of(self._pool.config).rhs:
            return 0.0
        is_narrowed = (round_to(self._rhs, kept) != self._rhs).any(axis=2)[:, None, :]
        return np.where(is_narrowed, 2.0 ** (2 - kept.precision) * self._alpha * self._products_size, 0)

    def factors_may_leave_range(self) -> Array | bool:
        """Whether a product of some of the operands, their scales and alpha may leave the accumulator's range."""
        if not self._is_scaled and self._alpha == 1:
            return False
        contract, least, most = self._pool.contract, [], []
        for side in self._pool.sides:
            factors = [
                _finite(self._draw.values[name]) for name in (side.name, side.scale_name) if name in self._draw.values
            ]
            least.append(math.prod(lowest_bits(each).min(axis=2, keepdims=True, initial=1) for each in factors))
            most.append(math.prod(np.abs(each).max(axis=2, keepdims=True, initial=1) for each in factors))
        too_small = _outer(*least) * min(self._alpha, 1) < 2.0 ** contract.floor(contract.accumulator)
        too_large = (
            _outer(*most) * max(self._alpha, 1) * np.maximum(self.products_count, 1) > contract.accumulator.largest
        )
        # What alpha alone loses is bounded, unless it leaves a 0 to meet an infinity.
        leaves_range: Array = too_large | (too_small & (self._is_scaled | ~self.is_finite))
        return leaves_range

    def scalar_error(self) -> Floats | float:
        """A kernel that works in a wider type may keep more of alpha and beta, and then rounds in that type too."""
        contract = self._pool.contract
        scaled = [(abs(self._pool.config.alpha - contract.alpha), self._sums)]
        scaled += [(addend.factor_error, values) for addend, values in self._addends]
        if not any(error for error, _ in scaled):
            return 0.0
        moved: Floats = sum((error * np.abs(values) for error, values in scaled), np.zeros_like(self.total))
        wider_roundoff = 2.0 ** -(2 * contract.accumulator.precision)
        return moved + np.where(moved > 0, (self.count + 2) * wider_roundoff * self.size, 0)

    def operand_underflow(self) -> Floats | float:
        """Alpha times an operand or a scale may underflow. This is the size of all that then multiplies the loss."""
        accumulator = self._pool.contract.accumulator
        if self._alpha == 1 or (self._alpha * self._least_bit >= 2.0**accumulator.min_exponent and not self._is_scaled):
            return 0.0
        lhs, rhs = map(self._losses, self._pool.sides)
        return _product(lhs, self._rhs) + _product(self._lhs, rhs)

    def _losses(self, side: Side) -> Floats:
        contract = self._pool.contract
        least_bit = 2.0 ** (contract.floor(contract.accumulator) - odd_part(self._alpha).exponent)

        def underflows(values: Floats) -> Floats:
            is_subnormal = (values != 0) & (values * self._alpha < 2.0**contract.accumulator.min_exponent)
            return np.where(is_subnormal & (lowest_bits(values) < least_bit), 1.0, 0.0)

        values, scales = np.abs(_finite(self._draw.values[side.name])), self._draw.scales(side)
        if scales is None:
            return underflows(values)
        scales = np.abs(_finite(scales))
        losses: Floats = underflows(values * scales) + underflows(values) * scales + values * underflows(scales)
        return losses


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0)


def _product(lhs: Floats, rhs: Floats) -> Floats:
    return lhs @ rhs.swapaxes(1, 2)


def _outer(rows: Any, columns: Any) -> Array:
    """Of a value for each row of A and one for each column of B."""
    table: Array = rows * columns.swapaxes(1, 2)
    return table


def _unless_power_of_two(magnitudes: Floats, bits: Floats) -> Floats:
    return np.where(magnitudes == bits, 0, magnitudes)
