"""How large the integers of a sum may be, and where in the types' ranges they are put."""

import math
from typing import NamedTuple

from runner.oracle.numbers import ceil_log2, clamp, odd_part
from runner.oracle.pool import Pool, Side

_SCALE_SPREAD = 2  # Scales vary over this many binades, which costs as many bits.
_NARROW_SUM_BITS = 11  # Sums of no more bits can spare only one for each side's scales.
_MOST_EPILOGUE_BITS = 8  # An epilogue that would cost more, or leave the sum less than
_FEWEST_SUM_BITS = 4  # this, is allowed to round.
_SMALLEST_PRODUCT_LIMIT = 16  # Below this, operands shrink no further to keep the results in range.


class Room(NamedTuple):
    """How the S bits of the accumulator are divided among the sum, the scales and the epilogue.

    The products add up to at most 2^bits units before scaling. A scale is 2^j times the least one, with
    j from 0 to `scale_spread`, so each scaled side costs that many bits. Alpha is odd·2^e: its power of two
    only moves the unit, and its odd part costs ceil(log2(odd)) bits. Addends cost one bit: alpha times
    the sum then stays within 2^(S−1) units, and they share the other half, each within 2^addend_bits.
    So the total is within 2^S units, and no step of the epilogue rounds, fused or not.

    A scalar such as 0.1 has too many bits for that. Then `exact_epilogue` is false: the sum keeps the
    bits and stays exact, and the reference puts a bound on the epilogue.
    """

    bits: int
    scale_spread: int
    addend_bits: int  # Of an addend times the odd part of its factor.
    exact_epilogue: bool

    @classmethod
    def of(cls, pool: Pool) -> "Room":
        sum_bits = pool.contract.sum_bits
        spread = _SCALE_SPREAD if sum_bits > _NARROW_SUM_BITS else 1
        bits = sum_bits - len(pool.scaled_sides) * spread
        alpha_cost = _cost(pool.contract.alpha)
        factor_cost = max((_cost(addend.factor) for addend in pool.addends), default=0)
        addends_cost = 1 if pool.addends else 0
        exact = max(alpha_cost, factor_cost) + addends_cost <= min(bits - _FEWEST_SUM_BITS, _MOST_EPILOGUE_BITS)
        return cls(
            bits=bits - alpha_cost - addends_cost if exact else bits,
            scale_spread=spread,
            addend_bits=sum_bits - 1 - ceil_log2(addend_shares(pool)),
            exact_epilogue=exact,
        )


def addend_shares(pool: Pool) -> int:
    """Into how many shares the addends' half of the accumulator is cut."""
    return max(len(pool.addends), 2)


def _cost(factor: float) -> int:
    return ceil_log2(odd_part(factor).odd)


class BitBudget(NamedTuple):
    """Operands are integers of magnitude up to `wide` and `thin`, times a power of two each.

    At most `terms` products of one sign meet in a sum, and terms·wide·thin <= 2^room.bits. A partial sum
    lies between the total of the negative products and that of the positive ones. So in any order it is
    a whole number of units, the unit being 2^(wide_exponent + thin_exponent), within the room.

    Each exponent makes all of its side's integers normal values of their type. The unit is a normal
    value of the accumulator's type, and low enough that the largest sum is finite. An alpha at the edge
    of its range may push it below what suits alpha, but the draw's epilogue then gets a bound.
    """

    wide: int
    thin: int
    wide_exponent: int
    thin_exponent: int
    result_bits: int  # Of the largest sum that is likely. Exactness does not rest on it.

    @classmethod
    def of(cls, pool: Pool, room: Room, wide: Side, thin: Side, *, terms: int, cancel: bool) -> "BitBudget":
        """The widest operands whose results are still likely to fit the result type's range."""
        contract, accumulator = pool.contract, pool.contract.accumulator
        scale_bits = len(pool.scaled_sides) * room.scale_spread
        alpha_unit, alpha_size = odd_part(contract.alpha).exponent, math.ceil(math.log2(abs(contract.alpha)))
        headroom = alpha_size + (2 if pool.addends else 0)
        product_limit = 2**room.bits // terms
        while True:
            wide_limit = _odd_up_to(min(2**wide.element.precision - 1, product_limit))
            thin_limit = _odd_up_to(min(2**thin.element.precision - 1, product_limit // wide_limit))
            likely_sum = thin_limit * _likely_sum(pool, wide_limit, terms=terms, cancel=cancel)
            result_bits = ceil_log2(likely_sum) + scale_bits
            wide_low, wide_high = _exponents(pool, room, wide, wide_limit)
            thin_low, thin_high = _exponents(pool, room, thin, thin_limit)
            # The unit's exponent: the least that does not underflow, and the one that suits the result.
            low = max(wide_low + thin_low, accumulator.min_exponent - min(alpha_unit, 0))
            wanted = min(-alpha_size, _top_exponent(pool) - result_bits - headroom)
            if wanted >= low or product_limit < _SMALLEST_PRODUCT_LIMIT:
                break
            product_limit //= 2
        finite_with_alpha = accumulator.max_exponent - contract.sum_bits - max(alpha_unit, 0)
        # The operands' and the sum's own ranges come first: a scalar at the edge of its range can leave no choice.
        ceiling = min(wide_high + thin_high, accumulator.max_exponent - room.bits - scale_bits)
        unit = clamp(min(wanted, finite_with_alpha), low, ceiling)
        thin_exponent = clamp(unit - clamp(unit // 2, wide_low, wide_high), thin_low, thin_high)
        return cls(
            wide=wide_limit,
            thin=thin_limit,
            wide_exponent=unit - thin_exponent,
            thin_exponent=thin_exponent,
            result_bits=result_bits,
        )


def _top_exponent(pool: Pool) -> int:
    """Results past this power of two may overflow or saturate, and then say little of their sums."""
    largest = min(pool.contract.result.largest, pool.epilogue.saturates_at)
    return math.frexp(largest)[1] - 1


def _likely_sum(pool: Pool, wide_limit: int, *, terms: int, cancel: bool) -> int:
    """A size that few sums pass, if the thin side's values are ±1."""
    if cancel and not pool.scaled_sides:
        return 8  # All that is left is about two steps, each of at most 3.
    if not (pool.lhs.element.signed or pool.rhs.element.signed):
        return wide_limit * terms
    all_terms = 2 * terms if cancel else terms
    four_deviations = 4 * (math.isqrt(terms) + 1)
    return wide_limit * min(all_terms, four_deviations)


def _odd_up_to(number: int) -> int:
    return max(1, (number - 1) | 1)


def _exponents(pool: Pool, room: Room, side: Side, largest: int) -> tuple[int, int]:
    """The least and the greatest at which all of a side's integers are normal values, once scaled."""
    element = pool.contract.dequantized if side.scale else side.element
    if not element.is_float:
        return 0, 0
    spread = room.scale_spread if side.scale else 0
    return element.min_exponent, element.max_exponent - largest.bit_length() - spread
