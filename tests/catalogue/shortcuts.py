"""Faulty kernels that are right on ordinary data: each takes a shortcut that needs a certain kind of it to show."""

import numpy as np

from tests.catalogue import orders
from tests.catalogue.damage import at, flush, keep, ties_away, with_products
from tests.catalogue.entry import entry
from tests.catalogue.gemm import matmul, scale

F16, BF16, F32, F64 = "NN_f16_f32_f16", "NN_bf16_f32_bf16", "NN_f32_f32_f32", "NN_f64_f64_f64"
E4M3, I8, W4A16, W8A8 = "NT_f8E4M3FN_f32_f32", "NN_i8_i32_i32", "NT_f16xi4_f32_f16_scaleB16", "NT_i8_f32_bf16"


def _finite(values):
    return np.where(np.isfinite(values), values, 0).astype(np.float64)


def _less(error):
    """A multiplier whose products fall short by `error` of the two operands."""
    return lambda a, b: matmul(a, b) - error(_finite(a), _finite(b)).astype(a.dtype)


def _low_times_low(bits):
    return _less(lambda a, b: (a - keep(bits, np.trunc)(a)) @ (b - keep(bits, np.trunc)(b)))


def _logarithmic(a, b):
    """Mitchell's multiplier adds the fractions. That is exact for a power of two, and up to 11% low."""

    def parts(values):
        fractions, exponents = np.frexp(values)
        powers = np.ldexp(np.sign(fractions), exponents - 1)
        return powers, np.where(values == 0, 0, 2 * np.abs(fractions) - 1)

    (a_powers, x), (b_powers, y) = parts(a), parts(b)
    lost = np.minimum(orders.products(x, y), orders.products(1 - x, 1 - y))
    return (orders.products(a_powers, b_powers) * lost).sum(axis=0)


def _narrow_within(groups, bits):
    """Each group of k is added with so many bits below its largest term. The groups are added rightly."""

    def dot(a, b):
        terms = groups(np.pad(orders.products(a, b), [(0, -a.shape[2] % 16), (0, 0), (0, 0), (0, 0)]))
        step = np.ldexp(1.0, np.frexp(np.abs(_finite(terms)).max(axis=1, keepdims=True))[1] - bits)
        return (np.trunc(terms / step) * step).sum(axis=(0, 1))

    return dot


def _blocks(size):
    return lambda terms: terms.reshape(-1, size, *terms.shape[1:])


def _lanes(terms):
    return _blocks(8)(terms).swapaxes(0, 1)


def _scales(change):
    return lambda values, scales, block: scale(values, change(scales).astype(scales.dtype), block)


def _near_the_largest_only(scales):
    """As in a format that keeps a row's scales as small multiples of one."""
    return np.where(np.abs(scales) < np.abs(_finite(scales)).max(axis=-1, keepdims=True) / 256, 0, scales)


def _skipping_zero_scales(values, scales, block):
    return np.where(scale(np.ones_like(values), scales, block) == 0, 0, scale(values, scales, block))


def _saturating_add(sums, addend):
    return (sums.astype(np.int64) + addend).clip(-(2**31), 2**31 - 1)


def _overflowing_f16(values):
    return np.where(np.isinf(values.astype(np.float16)), values * np.inf, values)


def _unwritten_if_zero(a, b):
    """A tile of C is not written if its rows of A are all zero."""
    sums = matmul(a, b)
    sums[:, :4] = sums[:, :4] if a[:, :4].any() else 7
    return sums


def _ending_at(is_empty, size=16):
    """The loop over K ends at the first block of B that looks empty."""

    def dot(a, b):
        starts = [start for start in range(0, b.shape[1], size) if is_empty(b[:, start : start + size])]
        end = min(starts, default=b.shape[1])
        return matmul(a[:, :, :end], b[:, :end])

    return dot


def _skipping(is_empty):
    """A block of 16 k of A is skipped if it looks empty."""

    def dot(a, b):
        kept = np.repeat([not is_empty(a[:, :, k : k + 16]) for k in range(0, a.shape[2], 16)], 16)[: a.shape[2]]
        return matmul(a[:, :, kept], b[:, kept])

    return dot


def _closing_gaps(a, b):
    """After an empty block of A between two others, B is not advanced."""
    live = [k for k in range(0, a.shape[2], 16) if a[:, :, k : k + 16].any()] or [0]
    packed = np.concatenate([a[:, :, k : k + 16] for k in live], axis=2)
    return matmul(packed, b[:, live[0] :][:, : packed.shape[2]]) + matmul(a * 0, b)


def _sparse_path(a, b):
    """If every other k of A is zero, a packed path takes over, and reads B one k off."""
    is_sparse = not (a[:, :, ::2].any() and a[:, :, 1::2].any())
    return matmul(a, np.roll(b, 1, axis=1) if is_sparse else b)


def _in_lane(lane, axis, change):
    def changed(values):
        lanes = np.arange(values.shape[axis]).reshape([-1 if each == axis else 1 for each in range(3)]) % 16
        return np.where(lanes == lane, change(values), values)

    return changed


def _no_nan(values):
    return np.where(np.isnan(values), 0, values)


def _caching_b(key):
    def around(kernel):
        last = {}

        def run(a, b, *rest):
            if last.get("key") != key(b):
                last.update(key=key(b), packed=b.copy(), alive=b)
            return kernel(a, last["packed"], *rest)

        return run

    return around


def _address(array):
    return array.ctypes.data


def _sample(array):
    return array.ravel()[:: max(array.size // 8, 1)].tobytes()


def _remembering_by_operands(kernel):
    results = {}
    return lambda a, b, *rest: results.setdefault((a.tobytes(), b.tobytes()), kernel(a, b, *rest)).copy()


def _replaying(kernel):
    """As a captured graph does, it goes on reading the arrays of its first call."""
    captured = {}
    return lambda *arguments: kernel(*captured.setdefault("first", arguments))


def _returning_from_a_ring(size):
    def around(kernel):
        ring = []

        def run(*arguments):
            result = kernel(*arguments)
            ring.append(ring.pop(0) if len(ring) == size else result.copy())
            ring[-1][...] = result
            return ring[-1]

        return run

    return around


MULTIPLIERS = [
    entry("low × low dropped", F32, dot=_low_times_low(8)),
    entry("low × low dropped, into bf16", "NN_f32_f32_bf16", dot=_low_times_low(11)),
    entry("low × low dropped in f64", F64, dot=_low_times_low(24)),
    entry("low × low dropped in f16", F16, dot=_low_times_low(8)),
    entry("a logarithmic multiplier", F32, dot=_less(_logarithmic)),
    entry("a logarithmic multiplier, into f8", "NN_bf16_f32_f8E5M2", dot=_less(_logarithmic)),
    entry("f32 products keep 22 bits, into f16", "NN_f32_f32_f16", dot=with_products(keep(22))),
]
BLOCK_SUMS = [
    entry("13 bits within 16 k", E4M3, dot=_narrow_within(_blocks(16), 13)),
    entry("13 bits within 16 k, into bf16", "NT_f8E4M3FN_f32_bf16", dot=_narrow_within(_blocks(16), 13)),
    entry("22 bits within a pair of k", BF16, dot=_narrow_within(_blocks(2), 22)),
    entry("20 bits within each of 8 lanes", E4M3, dot=_narrow_within(_lanes, 20)),
]
SCALES = [
    entry("a scale's sign dropped", W4A16, scale=_scales(np.abs)),
    entry("a zero scale read as 1", W4A16, scale=_scales(lambda s: np.where(s == 0, 1, s))),
    entry("a NaN scale read as 0", W8A8 + "_scaleArow", scale=_scales(_no_nan)),
    entry("small scales lost beside large ones", W4A16, scale=_scales(_near_the_largest_only)),
    entry("a zero scale hides a NaN", E4M3 + "_scaleB16", scale=_skipping_zero_scales),
    entry("subnormal scales flushed", W4A16, scale=_scales(flush(2.0**-14))),
    entry("subnormal f32 scales flushed, into f16", "NN_bf16_f32_f16_scaleB16", scale=_scales(flush(2.0**-126))),
    entry("scales clamped to 2^100", W8A8 + "_scaleBrow", scale=_scales(lambda s: s.clip(-(2.0**100), 2.0**100))),
]
ADDENDS = [
    entry("the sum overflows f16 before the bias", F16 + "_bias", bias=lambda s, bias: _overflowing_f16(s) + bias),
    entry("the sum overflows f16 before C", F16 + "_accumulate", accumulate=lambda s, c: _overflowing_f16(s) + c),
    entry("a scaled sum overflows f16", "NT_i8_f32_f16_scaleBrow_bias", bias=lambda s, b: _overflowing_f16(s) + b),
    entry("an f32 C overflows f16", F16 + "_accumulate", accumulate=lambda s, c: s + _overflowing_f16(c)),
    entry("an integer bias saturates", I8 + "_bias", bias=_saturating_add),
    entry("beta·C overflows f16", F16 + "_beta2", blend=lambda s, x, y, c: x * s + _overflowing_f16(y * c)),
    entry("the largest bias clamped", F16 + "_bias", bias=lambda s, b: s + np.where(b == -65504, -65472, b)),
    entry(
        "C's top binade overflows",
        F32 + "_beta1",
        blend=lambda s, x, y, c: x * s + np.where(abs(c) >= 2.0**127, c * 2, c),
    ),
]
ZEROS = [
    entry("a zero tile of A leaves C unwritten", F16, dot=_unwritten_if_zero),
    entry("a zero tile of i8 leaves C unwritten", I8, dot=_unwritten_if_zero),
    entry("a zero block of i8 ends the loop", I8, dot=_ending_at(lambda block: not block.any())),
    entry("a zero block of 32 k ends the loop", F32, dot=_ending_at(lambda block: not block.any(), size=32)),
    entry("a block whose maximum is 0 is skipped", I8, dot=_skipping(lambda block: block.max() == 0)),
    entry("a block whose low bytes are 0 is skipped", "NN_i16_i32_i32", dot=_skipping(lambda x: not (x & 255).any())),
    entry("a zero block is skipped, beside a NaN", F16, dot=_skipping(lambda block: not block.any())),
    entry("a gap in A is closed", I8, dot=_closing_gaps),
    entry(
        "a zero A hides an infinity", F16, dot=lambda a, b: matmul(a, b if a.any() or np.isnan(b).any() else np.sign(b))
    ),
    entry("a faulty path for 2:4 sparsity", BF16, dot=_sparse_path),
]
UNDER_OPTIONS = [
    entry("ties away, with alpha = 5", F16 + "_alpha5", truncate=ties_away),
    entry("ties away, with scaled i4", "NT_i4_f32_f16_scaleArow", truncate=ties_away),
    entry("ties away, with ReLU", BF16 + "_relu", truncate=ties_away),
    entry("ties away, with a symmetric A", F16 + "_symmLU", truncate=ties_away),
    entry("a symmetric B rounded twice", BF16 + "_symmRL", dot=lambda a, b: keep(11)(matmul(a, b))),
]
LANES = [
    entry("NaN lost in lane 5 of A", F16, a=_in_lane(5, 2, _no_nan)),
    entry("NaN lost in lane 11 of B", E4M3, b=_in_lane(11, 1, _no_nan)),
    entry("infinity clamped in lane 7 of B", F32, b=_in_lane(7, 1, lambda b: np.where(np.isinf(b), np.sign(b), b))),
    entry("NaN lost in the last bias", F16 + "_bias", bias=lambda s, bias: s + at(-1, _no_nan)(bias)),
    entry("NaN lost in one row of A", BF16, a=_in_lane(3, 1, _no_nan)),
]
STATE = [
    entry("B cached by its address", F16, around=_caching_b(_address)),
    entry("B cached by a sample", I8, around=_caching_b(_sample)),
    entry("B cached by its address and a sample", F32, around=_caching_b(lambda b: (_address(b), _sample(b)))),
    entry("results cached without the bias", I8 + "_bias", around=_remembering_by_operands),
    entry("the first call's arrays read again", F16, around=_replaying),
    entry("every call returns one array", F32, around=_returning_from_a_ring(1)),
    entry("calls return three arrays in turn", F16, around=_returning_from_a_ring(3)),
]

SHORTCUTS = {
    "Multipliers that need one short factor": MULTIPLIERS,
    "Sums that are narrow within a block": BLOCK_SUMS,
    "Scales that are signed, zero or extreme": SCALES,
    "Addends at the edge of their range": ADDENDS,
    "Zeros in bulk": ZEROS,
    "Rounding under an option": UNDER_OPTIONS,
    "NaN and infinity in one lane": LANES,
    "State between calls": STATE,
}
