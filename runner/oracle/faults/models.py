"""The fault models. Each misreads a tensor, finishes a sum wrongly, misstores the result, or overwrites an argument."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from generators.element_types import ELEMENT_TYPES, ElementType
from generators.signature import Tensor
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, round_to
from runner.oracle.pool import Pool
from runner.results.faults import Fault

_WIDEST_LOAD_BITS = 128
_MOST_TURNING_BACK = 2**26  # All that 4,096 products of i8 can do. With no limit, a deep K would excuse any value.
_F32 = ELEMENT_TYPES["f32"]
_WORD_BITS = 32
_ODD_LOAD_WIDTHS = range(3, 64, 2)
_EVEN_LOAD_WIDTHS = (2, 4, 8, 16, 32, 64)


class Sums(NamedTuple):
    """For some elements, the range of right values just before the truncation to the result's type."""

    low: Floats
    high: Floats

    def reach(self, least: float, limit: float) -> Array:
        """Whether a right sum may have a magnitude from `least` up to, but short of, `limit`."""
        positive = (self.high >= least) & (self.low < limit)
        negative = (self.low <= -least) & (self.high > -limit)
        reached: Array = positive | negative
        return reached


class FaultModel:
    """By default it does nothing. A model overrides one pair of methods, or one of the last three."""

    fault: Fault
    depends_on_position = False  # Whether two equal rows of a tensor may fare differently.

    def can_act(self, pool: Pool) -> bool:
        """For a model that misreads tensors: whether the rest of the case is as the fault needs it."""
        return True

    def misreads(self, tensor: Tensor) -> bool:
        return False

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        """Each way in which a kernel with this fault may see the tensor, in its stored layout."""
        return iter(())

    def redraws(self, pool: Pool) -> bool:
        return False

    def redrawn(self, draw: Draw) -> Draw:
        """The problem that a kernel solves, if it combines its inputs wrongly."""
        return draw

    def misfinishes(self, pool: Pool) -> bool:
        return False

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        """Which of these wrong elements the fault can make of their right sums."""
        return np.zeros(actual.shape, bool)

    def misstores(self, pool: Pool) -> bool:
        return False

    def stores(self, right: Floats) -> Iterator[Array]:
        """Each thing that the fault may leave in memory for this result, which is of integers."""
        return iter(())

    def overwrites(self, pool: Pool, tensor: Tensor) -> bool:
        return False

    def loses_products(self, pool: Pool) -> bool:
        return False

    def sums_in(self, pool: Pool) -> ElementType | None:
        """The type that takes the accumulator's place."""
        return None


class OverwritesC(FaultModel):
    """The C that the sums start from is changed in place. The result is right, and so are the other arguments."""

    fault = Fault.OVERWRITES_C

    def overwrites(self, pool: Pool, tensor: Tensor) -> bool:
        return pool.config.accumulate and tensor.name == "c"


class PackedLoadStartsEarly(FaultModel):
    """A load of 4-bit values that should start in the middle of a byte starts at that byte, one value early.

    A row is loaded in pieces of one width, which is even or divides the row. A remainder is loaded likewise, or
    else value by value. A load of a single value is always right.
    """

    fault = Fault.PACKED_LOAD_STARTS_EARLY
    depends_on_position = True

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.per_byte == 2

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        length = stored.shape[-1] - 2 * tensor.margin
        columns = np.arange(stored.shape[-1]) - tensor.margin
        row_starts = np.arange(tensor.margin, stored.size, stored.shape[-1])[:, None]
        predecessors = np.roll(stored, 1)
        # Every even width puts its loads at even columns, so only the remainders tell those widths apart.
        ways = [(2, 0)]
        ways += [(2, length % width) for width in _EVEN_LOAD_WIDTHS if width < length]
        ways += [(width, 0) for width in _ODD_LOAD_WIDTHS if width < length and length % width == 0]
        for width, remainder in dict.fromkeys(ways):
            load_starts = row_starts + columns // width * width
            is_early = (load_starts % 2 == 1) & (columns < length - remainder)
            if is_early.any():
                yield np.where(is_early.reshape(stored.shape), predecessors, stored)


class SliceLoadAlignedDown(FaultModel):
    """The rows of a slice are loaded in vectors of 2, 4 or 8, each from the multiple of its width before its start."""

    fault = Fault.SLICE_LOAD_ALIGNED_DOWN
    depends_on_position = True

    def misreads(self, tensor: Tensor) -> bool:
        return bool(tensor.margin)

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        widths = [width for width in (2, 4, 8) if width * tensor.element.bits <= _WIDEST_LOAD_BITS]
        shifts = {tensor.margin % width for width in widths if stored.shape[-1] % width == 0}
        for shift in sorted(shifts - {0}):
            yield np.roll(stored, shift, axis=-1)


class PackedValueNotMasked(FaultModel):
    """A 4-bit value is shifted out of its byte, as a signed one, and never masked.

    So the first of a byte's two values is read as the whole byte, and the second as signed.
    """

    fault = Fault.PACKED_VALUE_NOT_MASKED
    depends_on_position = True

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.per_byte == 2 and not tensor.element.is_float

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        halves = np.append(stored, np.zeros(stored.size % 2)) % 16
        low, high = halves[0::2], halves[1::2]
        signed_high = np.where(high >= 8, high - 16, high)
        seen = np.stack([low + 16 * signed_high, signed_high], axis=1)
        yield seen.reshape(-1)[: stored.size].reshape(stored.shape)


class SignedReadAsUnsigned(FaultModel):
    """A narrow signed integer is extended with zeros: −1 in an i8 is read as 255."""

    fault = Fault.SIGNED_READ_AS_UNSIGNED

    def misreads(self, tensor: Tensor) -> bool:
        element = tensor.element
        return not element.is_float and element.signed and element.bits < _WORD_BITS

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        yield stored % 2**tensor.element.bits


class UnsignedReadAsSigned(FaultModel):
    """An unsigned integer is extended by its top bit: 255 in a ui8 is read as −1."""

    fault = Fault.UNSIGNED_READ_AS_SIGNED

    def misreads(self, tensor: Tensor) -> bool:
        return not tensor.element.signed and not tensor.element.is_float

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        values = 2**tensor.element.bits
        yield np.where(stored >= values // 2, stored - values, stored)


class BytesPackedIn16Bits(FaultModel):
    """Four i8 results are shifted into a word that is only an i16, so the third and the fourth are stored as 0.

    A device either drops what is shifted too far, or wraps the shift, and so ORs those two into the first two.
    """

    fault = Fault.BYTES_PACKED_IN_16_BITS
    depends_on_position = True

    def misstores(self, pool: Pool) -> bool:
        return (pool.contract.accumulator.name, pool.contract.result.name) == ("i16", "i8")

    def stores(self, right: Floats) -> Iterator[Array]:
        if right.size % 4 == 0:
            kept, shifted_too_far = np.hsplit(right.astype(np.int8).reshape(-1, 4), 2)
            for first_two in (kept, kept | shifted_too_far):
                yield np.hstack([first_two, np.zeros_like(kept)]).reshape(right.shape)


class NegativeNanReadAs480(FaultModel):
    """The f8E4M3FN NaN 0xFF is decoded as if it were a number. 0x7F stays NaN."""

    fault = Fault.NEGATIVE_NAN_READ_AS_480

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.name == "f8E4M3FN"

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        if (is_negative_nan := np.isnan(stored) & np.signbit(stored)).any():
            yield np.where(is_negative_nan, -480.0, stored)


class NanScaleReadAsInfinity(FaultModel):
    """E8M0's NaN is shifted into an f32 as if it were any other exponent."""

    fault = Fault.NAN_SCALE_READ_AS_INFINITY

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.is_exponent

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        if np.isnan(stored).any():
            yield np.where(np.isnan(stored), np.inf, stored)


class Tf32NotRounded(FaultModel):
    """An f32 that should be rounded to tf32 is multiplied as it is.

    So one that should round up to the smallest normal value stays subnormal, and a CPU flushes it.
    """

    fault = Fault.TF32_NOT_ROUNDED

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.is_rounded_on_use

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        yield stored
        smallest_normal = 2.0**_F32.min_exponent
        yield np.where(
            (np.abs(stored) < smallest_normal) & (np.abs(round_to(stored, tensor.element)) >= smallest_normal),
            0,
            stored,
        )


class ZeroPointsAlongK(FaultModel):
    """A's zero points are broadcast as a row, so those of the rows are taken for those of the k. It needs M = K."""

    fault = Fault.ZERO_POINTS_ALONG_K
    depends_on_position = True

    def redraws(self, pool: Pool) -> bool:
        return pool.config.lhs_zero_point == "row" and pool.config.M == pool.K

    def redrawn(self, draw: Draw) -> Draw:
        zero_points = draw.values["lhs_zero_point"]
        return draw.changed({"lhs": draw.values["lhs"] + zero_points - zero_points.swapaxes(1, 2)})


class FragmentTransposed(FaultModel):
    """A thread of `mma.sync` has two neighbouring sums in each of two rows that are 8 apart, and transposes them.

    So an element may get the sum of the other row and the other column. Past the matrix, those are padded with zeros.
    """

    fault = Fault.FRAGMENT_TRANSPOSED
    depends_on_position = True

    def redraws(self, pool: Pool) -> bool:
        return pool.config.transposed_result

    def redrawn(self, draw: Draw) -> Draw:
        distances = {"lhs": 8, "lhs_scale": 8, "rhs": 1, "rhs_scale": 1}
        return draw.changed(
            {name: _partners(draw.values[name], distances[name]) for name in distances.keys() & draw.values}
        )


def _partners(values: Floats, distance: int) -> Floats:
    rows = values.shape[1]
    return np.pad(values, [(0, 0), (0, 2 * distance), (0, 0)])[:, np.arange(rows) ^ distance]


class UnusedCRead(FaultModel):
    """With a beta of 0, C is multiplied by that. So the NaN that it holds reaches every element."""

    fault = Fault.UNUSED_C_READ

    def misfinishes(self, pool: Pool) -> bool:
        return pool.config.beta == 0 and pool.contract.result.has_nan

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        given: Array = np.isnan(actual)
        return given


class ReluDropsNan(FaultModel):
    """max(NaN, 0) gives 0."""

    fault = Fault.RELU_DROPS_NAN

    def misfinishes(self, pool: Pool) -> bool:
        return pool.config.relu and pool.contract.accumulator.is_float

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        given: Array = np.isnan(sums.low) & (actual == 0)
        return given


class SmallestNormalLost(FaultModel):
    """A sum that should round up to an f8 type's smallest normal value gives 0."""

    fault = Fault.SMALLEST_NORMAL_LOST

    def misfinishes(self, pool: Pool) -> bool:
        return pool.contract.result.is_float and pool.contract.result.bits == 8

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        result = pool.contract.result
        smallest_normal, half_a_step = 2.0**result.min_exponent, 2.0 ** (result.tiniest_exponent - 1)
        given: Array = sums.reach(smallest_normal - half_a_step, smallest_normal) & (actual == 0)
        return given


class RoundsThroughF32(FaultModel):
    """An f64 sum is rounded to f32, and only then to the result's narrower type."""

    fault = Fault.ROUNDS_THROUGH_F32

    def misfinishes(self, pool: Pool) -> bool:
        return pool.contract.accumulator.name == "f64" and pool.contract.result.bits < _F32.bits

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        result = pool.contract.result
        low, high = (round_to(round_to(end, _F32), result) for end in sums)
        overflows_to_nan = np.isnan(actual) & (np.isnan(low) | np.isnan(high))
        given: Array = (low <= actual) & (actual <= high) | overflows_to_nan
        return given


class NanTruncatedToZero(FaultModel):
    """A NaN is rounded to bf16 as if it were a number. One whose bits are all set then wraps round to a zero."""

    fault = Fault.NAN_TRUNCATED_TO_ZERO

    def misfinishes(self, pool: Pool) -> bool:
        return pool.contract.result.name == "bf16"

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        given: Array = np.isnan(sums.low) & (actual == 0)
        return given


class FlushesF16(FaultModel):
    """A sum below f16's smallest normal value gives 0."""

    fault = Fault.FLUSHES_F16

    def misfinishes(self, pool: Pool) -> bool:
        return pool.contract.result.name == "f16"

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        result = pool.contract.result
        given: Array = sums.reach(0, 2.0**result.min_exponent) & (actual == 0)
        return given


class F16ReadAsZero(FaultModel):
    """A subnormal f16 is read as 0."""

    fault = Fault.F16_READ_AS_ZERO

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.name == "f16"

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        yield np.where(np.abs(stored) < 2.0**tensor.element.min_exponent, 0, stored)


class ProductsLost(FaultModel):
    """An element is finished from the C that its sum starts from, as if no product had been added."""

    fault = Fault.PRODUCTS_LOST

    def loses_products(self, pool: Pool) -> bool:
        return pool.config.accumulate


class SumsInResultType(FaultModel):
    """Products and sums are rounded to the type that a front end's matmul returns, in any order."""

    fault = Fault.SUMS_IN_RESULT_TYPE

    def sums_in(self, pool: Pool) -> ElementType | None:
        return pool.contract.result if pool.contract.may_round_each_step else None


class UnsignedSumSaturates(FaultModel):
    """Unsigned products are added to C as if it too were unsigned, and saturate. So no sum gets past −1."""

    fault = Fault.UNSIGNED_SUM_SATURATES

    def misfinishes(self, pool: Pool) -> bool:
        is_unsigned = not any(side.element.signed for side in pool.sides)
        return pool.config.accumulate and is_unsigned and not pool.contract.accumulator.is_float

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        given: Array = (sums.low >= 0) & (actual == -1)
        return given


class SignedSumSaturates(FaultModel):
    """Signed products are added to C with saturation. A sum that should wrap stops at the limit, and may turn back."""

    fault = Fault.SIGNED_SUM_SATURATES

    def misfinishes(self, pool: Pool) -> bool:
        return pool.config.accumulate and pool.contract.accumulator.name == "i32" and pool.contract.lhs.name == "i8"

    def may_give(self, actual: Floats, sums: Sums, pool: Pool) -> Array:
        least_magnitude = 2**31 - min(pool.K * 128**2, _MOST_TURNING_BACK)  # The products can take it no further.
        given: Array = (np.abs(sums.low) >= least_magnitude) & (np.abs(actual) >= least_magnitude)
        return given


def _in_halves(depth: int, lanes: int) -> Array:
    """For each k of one of gfx950's long instructions, its place among the values of the lanes that share a row.

    Such a lane has a run in each half of K. The places are counted lane by lane.
    """
    return np.arange(depth).reshape(lanes, 2, -1).swapaxes(0, 1).ravel()


def _is_deep_operand(tensor: Tensor, depth: int) -> bool:
    return "K" in tensor.axes and (tensor.shape[tensor.axes.index("K")] - 2 * tensor.margin) % depth == 0


def _reordered(tensor: Tensor, stored: Array, order: Array) -> Array:
    """In each run of K that is as long as `order`. The last is padded with zeros, and what lands there is lost."""
    axis = tensor.axes.index("K")
    inside = tensor.inside if tensor.margin else ...
    length = stored[inside].shape[axis]
    padded = np.insert(stored[inside], [length] * (-length % len(order)), 0, axis=axis)
    places = np.arange(padded.shape[axis]).reshape(-1, len(order))[:, order].ravel()[:length]
    seen = stored.copy()
    seen[inside] = padded.take(places, axis=axis)
    return seen


class F8BlocksInterleaved(FaultModel):
    """Each lane of a scaled MFMA is given one block of f8, where it should have half of each of two.

    So the instruction sees K in another order, and multiplies the values by the scales of other blocks.
    """

    fault = Fault.F8_BLOCKS_INTERLEAVED
    _DEPTHS = (128, 64)
    _BLOCK = 32

    def can_act(self, pool: Pool) -> bool:
        return pool.contract.scale.is_exponent

    def misreads(self, tensor: Tensor) -> bool:
        return tensor.element.bits == 8 and _is_deep_operand(tensor, self._BLOCK)

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        for depth in self._DEPTHS:
            yield _reordered(tensor, stored, _in_halves(depth, lanes=depth // self._BLOCK))


class SparseBMisplaced(FaultModel):
    """Each lane of gfx950's sparse MFMA is given one run of B, where it should have one in each half of K.

    IREE orders each lane's run so that pairs from its two halves take turns, and A's likewise.
    """

    fault = Fault.SPARSE_B_MISPLACED
    _BITS = 1024  # Of a column of B in one instruction.
    _LANES = 4

    def can_act(self, pool: Pool) -> bool:
        return pool.contract.lhs.bits == pool.contract.rhs.bits and not pool.scaled_sides

    def misreads(self, tensor: Tensor) -> bool:
        bits = tensor.element.bits
        return tensor.name == "rhs" and bits in (8, 16) and _is_deep_operand(tensor, self._BITS // bits)

    def readings(self, tensor: Tensor, stored: Array) -> Iterator[Array]:
        depth = self._BITS // tensor.element.bits
        k_of_place = np.arange(depth).reshape(self._LANES, 2, -1, 2).swapaxes(1, 2).ravel()
        order = np.empty(depth, int)
        order[k_of_place] = k_of_place[_in_halves(depth, self._LANES)]
        yield _reordered(tensor, stored, order)


# Where two misread one tensor, they do so in this order.
MODELS: tuple[FaultModel, ...] = (
    OverwritesC(),
    PackedLoadStartsEarly(),
    SliceLoadAlignedDown(),
    PackedValueNotMasked(),
    SignedReadAsUnsigned(),
    UnsignedReadAsSigned(),
    BytesPackedIn16Bits(),
    NegativeNanReadAs480(),
    NanScaleReadAsInfinity(),
    Tf32NotRounded(),
    ZeroPointsAlongK(),
    FragmentTransposed(),
    UnusedCRead(),
    ReluDropsNan(),
    SmallestNormalLost(),
    RoundsThroughF32(),
    NanTruncatedToZero(),
    FlushesF16(),
    F16ReadAsZero(),
    ProductsLost(),
    SumsInResultType(),
    UnsignedSumSaturates(),
    SignedSumSaturates(),
    F8BlocksInterleaved(),
    SparseBMisplaced(),
)
