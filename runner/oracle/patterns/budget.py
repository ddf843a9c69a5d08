"""How large the integers of a sum may be, and where in the types' ranges they are put."""

import math
from typing import NamedTuple

from runner.oracle.numbers import ceil_log2, clamp, odd_part
from runner.oracle.pool import Pool, Side

_SCALE_SPREAD = 2  # Scales vary over this many binades, which costs as many bits.
_NARROW_SUM_BITS = 11  # Sums of no more bits can spare only one for each side's scales.
_FEWEST_SUM_BITS = 4  # The epilogue leaves the sum at least so many.
_MOST_BUDGETS = 8
_BITS_OF_A_FEW_ROUNDINGS = 5  # Even of adds that do not round to nearest.
_SMALLEST_PRODUCT_LIMIT = 16  # Below this, operands shrink no further to keep the results in range.


class Room(NamedTuple):
    """How the S bits of the accumulator are divided among the sum, the scales and the epilogue.

    The products add up to at most 2^bits units before scaling. A scale is ±2^j times the least one, with
    j from 0 to `scale_spread`, so each scaled side costs that many bits. That keeps the sum exact.

    The other bits are left so that the epilogue rounds little or not at all; `placement.py` decides which.
    Alpha costs those of `leading_bits`. Addends cost one: alpha times the sum then stays within
    2^(S−1) units, and they share the other half, each within 2^addend_bits.
    """

    bits: int
    scale_spread: int = 0
    addend_bits: int = 0  # Of an addend times its factor. With none, the addends are 0.
    budgets: int = 1  # For draws. Alpha leaves a sum fewer terms, so it takes more of them to reach every k.

    @classmethod
    def each(cls, pool: Pool) -> list["Room"]:
        """One that pays for the options, and one that leaves the sum all the bits that it would have without them."""
        sum_bits = pool.contract.sum_bits
        spread = (_SCALE_SPREAD if sum_bits > _NARROW_SUM_BITS else 1) if pool.scaled_sides else 0
        alpha_cost = leading_bits(pool, pool.contract.alpha).cost
        epilogue_cost = alpha_cost + (1 if pool.addends else 0)
        if pool.contract.scale.is_exponent:  # Their operands leave many bits unused, and nothing else would fill them.
            needed = pool.lhs.precision + pool.rhs.precision + ceil_log2(max(pool.K, 1))
            spread = max(spread, (sum_bits - epilogue_cost - needed) // len(pool.scaled_sides))
        for_sums = sum_bits - len(pool.scaled_sides) * spread
        paying = cls(
            bits=max(for_sums - epilogue_cost, min(for_sums, _FEWEST_SUM_BITS)),
            scale_spread=spread,
            addend_bits=sum_bits - 1 - ceil_log2(addend_shares(pool)) if pool.addends else 0,
            budgets=min(2**alpha_cost, _MOST_BUDGETS),
        )
        return list(dict.fromkeys([paying, cls(bits=sum_bits)]))


def addend_shares(pool: Pool) -> int:
    """Into how many shares the addends' half of the accumulator is cut."""
    return max(len(pool.addends), 2)


class LeadingBits(NamedTuple):
    """A factor that moves the unit by 2^exponent, and makes a count of units at most `cost` bits longer."""

    cost: int
    exponent: int


def leading_bits(pool: Pool, factor: float) -> LeadingBits:
    """Those of its odd part, up to half of the accumulator's.

    A factor such as 0.1 has more, and so its terms round. But the sum that is left has at most 2^(S/2 − 2)
    terms in `dense`, and 2^(S/2) units, so that all their roundings together stay below one unit.
    """
    odd, exponent = odd_part(factor)
    cost = min(ceil_log2(odd), pool.contract.sum_bits // 2)
    return LeadingBits(cost=cost, exponent=exponent + ceil_log2(odd) - cost)


def widths(pool: Pool) -> list[int]:
    """For a sum of two or three terms: all the accumulator's bits, and then few enough that alpha hides none."""
    sum_bits = pool.contract.sum_bits
    room_for_alpha = min(leading_bits(pool, pool.contract.alpha).cost, _BITS_OF_A_FEW_ROUNDINGS)
    return list(dict.fromkeys([sum_bits, sum_bits - room_for_alpha]))


class BitBudget(NamedTuple):
    """Operands are integers of magnitude up to `wide` and `thin`, times a power of two each.

    At most `terms` products of one sign meet in a sum, and terms·wide·thin <= 2^room.bits. A partial sum
    lies between the total of the negative products and that of the positive ones. So in any order it is
    a whole number of units, the unit being 2^(wide_exponent + thin_exponent), within the room.

    Each exponent makes all of its side's integers normal values of their type. The unit is a normal
    value of the accumulator's type, and low enough that the largest sum is finite. An alpha at the edge
    of its range may push it below what suits alpha, and the results then get a bound.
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
        alpha_unit, alpha_size = leading_bits(pool, contract.alpha).exponent, contract.alpha_size
        headroom = alpha_size + (2 if room.addend_bits else 0)
        product_limit = 2**room.bits // terms
        while True:
            wide_limit = _odd_up_to(min(2**wide.precision - 1, product_limit))
            thin_limit = _odd_up_to(min(2**thin.precision - 1, product_limit // wide_limit))
            likely_sum = thin_limit * _likely_sum(pool, room, wide_limit, terms=terms, cancel=cancel)
            result_bits = ceil_log2(likely_sum) + scale_bits
            wide_low, wide_high = _exponents(pool, room, wide, wide_limit)
            thin_low, thin_high = _exponents(pool, room, thin, thin_limit)
            # The unit's exponent: the least that does not underflow, and the one that suits the result.
            low = max(wide_low + thin_low, accumulator.min_exponent - min(alpha_unit, 0))
            wanted = min(-alpha_size, _top_exponent(pool) - result_bits - headroom)
            if wanted >= low or product_limit < _SMALLEST_PRODUCT_LIMIT:
                break
            product_limit //= 2
        finite = accumulator.max_exponent - room.bits - scale_bits
        finite_with_alpha = finite - max(alpha_size, 0) - (1 if room.addend_bits else 0)
        # The operands' and the sum's own ranges come first: a scalar at the edge of its range can leave no choice.
        ceiling = min(wide_high + thin_high, finite)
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


def _likely_sum(pool: Pool, room: Room, wide_limit: int, *, terms: int, cancel: bool) -> int:
    """A size that few sums pass, if the thin side's values are ±1."""
    if cancel and not room.scale_spread:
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
    if not side.scale:
        return element.min_exponent, element.max_exponent - largest.bit_length()
    scale = pool.contract.scale
    greatest = min(element.max_exponent, scale.max_exponent) - largest.bit_length() - room.scale_spread
    return max(element.min_exponent, scale.min_exponent), greatest
