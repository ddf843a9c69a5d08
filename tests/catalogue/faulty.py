"""Faulty kernels, by kind. Each has one fault, as small as we could make it."""

import itertools

import ml_dtypes
import numpy as np

from tests.catalogue import orders
from tests.catalogue.damage import (
    CORNER,
    EDGE_TILE,
    INNER,
    LAST_COLUMN,
    LAST_ROW,
    at,
    before_truncation,
    emulated,
    flush,
    is_tie,
    keep,
    only_at,
    rounding,
    saturating,
    split_k,
    sums_in,
    sums_keep,
    through,
    ties_away,
    toward_zero,
    with_operands,
    with_products,
)
from tests.catalogue.entry import entry
from tests.catalogue.gemm import blend, matmul, mirror, round_tf32, scale, truncate

F16, BF16, F32, F64 = "NN_f16_f32_f16", "NN_bf16_f32_bf16", "NN_f32_f32_f32", "NN_f64_f64_f64"
F16_F32, E4M3, E5M2, I8 = "NT_f16_f32_f32", "NT_f8E4M3FN_f32_f32", "NN_f8E5M2_f32_f32", "NN_i8_i32_i32"
W4A16, GROUPS = "NT_f16xi4_f32_f16_scaleB16", "_group0x4x4and3x5x0and7x3x9"
f16, bf16, tf32 = np.float16, ml_dtypes.bfloat16, keep(11)


def _zero(values):
    return np.zeros_like(values)


def _one_ulp(values):
    return np.nextafter(values, np.inf, dtype=values.dtype)


def _middle_k(change):
    return lambda a: at(np.s_[:, :, a.shape[2] // 2], change)(a)


def skipping_zeros(a, b):
    return orders.running(np.where(np.moveaxis(a, 2, 0)[..., None] == 0, 0, orders.products(a, b)))


def _reading_past_the_row(a, b):
    """K is padded with zeros in B only, so A's next row is multiplied by them."""
    return matmul(a, b) + np.roll(a[:, :, :1], -1, axis=1) * 0


def _rounding_by_adding(values, dtype):
    """The usual bit trick for bf16, without its test for NaN."""
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16).view(dtype)


def _saturating_pairs(a, b):
    """As x86's pmaddubsw."""
    terms = orders.products(a, b)
    return np.add.reduceat(terms, np.arange(0, len(terms), 2)).clip(-(2**15), 2**15 - 1).sum(axis=0)


def swap_nibbles(values):
    even = values.shape[-1] // 2 * 2
    return at(np.s_[..., :even], lambda pairs: pairs[..., np.arange(even) ^ 1])(values)


def _stale(place):
    def around(kernel):
        previous = []

        def run(*arguments):
            result = kernel(*arguments)
            stale = result.copy()
            stale[place] = previous.pop()[place] if previous else stale[place]
            previous.append(result)
            return stale

        return run

    return around


def _caching_b(kernel):
    seen = {}
    return lambda a, b, *rest: kernel(a, seen.setdefault("b", b.copy()), *rest)


def _overwriting(position):
    def around(kernel):
        def run(*arguments):
            result = kernel(*arguments)
            arguments[position].flat[-1] = 0
            return result

        return run

    return around


def _every_fifth_call(kernel):
    calls = itertools.count(1)
    return lambda a, b, *rest: kernel(a, b if next(calls) % 5 else at(-1, _zero)(b), *rest)


def _in_last_group(change):
    return lambda kernel: lambda *arguments: kernel(*arguments[:-1], change(arguments[-1]))


def _empty_sums_unwritten(a, b):
    return matmul(a, b) + (a.shape[2] == 0)


def _scale_edited(change):
    return lambda values, scales, block: scale(values, change(scales), block)


def _scale_one_k_late(values, scales, block):
    return values * scales[..., np.maximum(np.arange(values.shape[-1]) - 1, 0) // block]


def _scale_as_exponent(scales):
    return keep(1, np.trunc)(scales)


def _diagonal_twice(stored, upper):
    return mirror(stored, upper) * (1 + np.eye(stored.shape[-1], dtype=stored.dtype))


def _masked_by_multiplying(stored, upper):
    triangle = np.tri(stored.shape[-1], dtype=stored.dtype)
    return mirror(stored, upper) + 0 * stored * triangle


OPERANDS = [
    entry("TF32", F32, a=tf32, b=tf32),
    entry("TF32 in B only", F32, b=keep(11, np.trunc)),
    entry("TF32 in one edge tile", F32, dot=only_at(EDGE_TILE, with_operands(tf32), matmul)),
    entry("TF32 in one element of C", F32, dot=only_at(INNER, with_operands(tf32), matmul)),
    entry("TF32 in the last k", F32, a=at(LAST_COLUMN, tf32)),
    entry("TF32 in one middle k", F32, a=_middle_k(tf32)),
    entry("TF32 in the last row of A", F32, a=at(LAST_ROW, tf32)),
    entry("A loses its last bit", F32, a=keep(23, np.trunc)),
    entry("bf16x3", F32, dot=emulated(8, 2, 1)),
    entry("3xTF32", F32, dot=emulated(11, 2, 1)),
    entry("2xTF32 operands, all four products", F32, dot=emulated(11, 2, 2)),
    entry("f64 as f32", F64, a=through(np.float32), b=through(np.float32)),
    entry("f64 as two f32", F64, dot=emulated(24, 2, 1)),
    entry("f16 through bf16", F16, b=through(bf16)),
    entry("f16 loses its last bit in the last k", F16, b=at(LAST_ROW, keep(10))),
    entry("bf16 through f16", BF16, a=through(f16)),
    entry("f16 subnormals flushed in A", F16, a=flush(2.0**-14)),
    entry("subnormals flushed in the last k", F16, a=at(LAST_COLUMN, flush(2.0**-14))),
    entry("subnormals flushed for one element", BF16, dot=only_at(CORNER, with_operands(flush(2.0**-126)), matmul)),
    entry("subnormals flushed in B's last k", F16, b=at(LAST_ROW, flush(2.0**-14))),
    entry("f32 subnormals flushed in B", F32, b=flush(2.0**-126)),
    entry("f8 subnormals flushed", E4M3, b=flush(2.0**-6)),
    entry("E4M3FN read as E4M3FNUZ", E4M3, stored_a=lambda a: a.view(ml_dtypes.float8_e4m3fnuz)),
    entry("E4M3FN read with infinities", E4M3, stored_a=lambda a: a.view(ml_dtypes.float8_e4m3)),
    entry("one f8 value decoded wrongly", E5M2, b=lambda b: np.where(b == -0.00146484375, b * 2, b)),
]
SUMS = [
    entry("f16 sums", F16, dot=sums_in(f16)),
    entry("bf16 sums", BF16, dot=sums_in(bf16)),
    entry("f32 sums for f64", F64, dot=sums_in(np.float32)),
    entry("f16 sums in one edge tile", F16, dot=only_at(EDGE_TILE, sums_in(f16), matmul)),
    entry("f16 sums in one element", F16, dot=only_at(INNER, sums_in(f16), matmul)),
    entry("sums keep 23 bits", F16, dot=sums_keep(23, np.trunc)),
    entry("f8 sums keep 14 bits", E4M3, dot=sums_keep(14, np.trunc)),
    entry("bf16 sums for f16", "NN_f16_f16_f16", dot=sums_keep(8)),
    entry("adds round toward zero", F32, dot=lambda a, b: toward_zero(matmul(a.astype(float), b), a.dtype)),
    entry("f16 split-K partials", F16, dot=split_k(2, through(f16))),
    entry("bf16 split-K partials", BF16, dot=split_k(4, through(bf16))),
    entry("products rounded to f16", F16, dot=with_products(through(f16))),
    entry("products keep 21 bits", F16_F32, dot=with_products(keep(21))),
    entry("products rounded to bf16", BF16, dot=with_products(through(bf16))),
    entry("the last product rounded to f16", F16, dot=with_products(at(-1, keep(11)))),
]
RESULTS = [
    entry("rounded toward zero", F16, truncate=toward_zero),
    entry("ties away from zero", BF16, truncate=ties_away),
    entry("ties to odd", F16, truncate=rounding(is_tie)),
    entry("toward zero in the last column", F16, truncate=only_at(LAST_COLUMN, toward_zero, truncate)),
    entry("ties away in one element", F16, truncate=only_at(INNER, ties_away, truncate)),
    entry("bf16 rounded twice", BF16, truncate=before_truncation(keep(11))),
    entry("f64 to f16 through f32", "NN_f64_f64_f16", truncate=before_truncation(keep(24))),
    entry("the sticky bit ignored", F16, truncate=before_truncation(keep(23, np.trunc))),
    entry("subnormals rounded twice", F16, truncate=before_truncation(keep(11))),
    entry("f32 result through f16", F16_F32, out=through(f16)),
    entry("f16 overflow saturates", F16, truncate=saturating(65504)),
    entry("overflow saturates in one element", F16, truncate=only_at(CORNER, saturating(65504), truncate)),
    entry("subnormal results flushed in the last column", F16, out=at(LAST_COLUMN, flush(2.0**-14))),
    entry("f8 overflow saturates", "NN_f8E4M3FN_f32_f8E4M3FN", truncate=saturating(448)),
    entry("overflow comes early", F16, truncate=before_truncation(lambda x: np.where(x > 65504, np.inf, x))),
    entry("f16 subnormal results flushed", F16, out=flush(2.0**-14)),
    entry("f32 subnormal results flushed", F32, out=flush(2.0**-126)),
    entry("one element off by one ulp", F32, out=at(CORNER, _one_ulp)),
]
NON_FINITE = [
    entry("NaN in A read as zero", F16, a=lambda a: np.where(np.isnan(a), 0, a)),
    entry("infinity in B clamped", F16, b=lambda b: b.clip(-65504, 65504)),
    entry("NaN result stored as infinity", F32, out=lambda c: np.where(np.isnan(c), np.inf, c)),
    entry("NaN lost in the last row", F16, out=at(LAST_ROW, lambda c: np.where(np.isnan(c), 0, c))),
    entry("infinity loses its sign", E5M2, a=lambda a: np.where(np.isinf(a), np.inf, a)),
    entry("zeros of A skipped", F32, dot=skipping_zeros),
    entry("zeros of B skipped", F16, dot=lambda a, b: skipping_zeros(b.mT, a.mT).mT),
    entry("NaN leaks through padding", F16, dot=_reading_past_the_row),
    entry("NaN rounded into a number", "NN_f32_f32_bf16", truncate=_rounding_by_adding),
    entry("E4M3FN's NaN read as 480", E4M3, a=lambda a: np.where(np.isnan(a), 480, a)),
]
INDEXING = [
    entry("the last k left out", F16, a=at(LAST_COLUMN, _zero)),
    entry("a middle k counted twice", BF16, a=_middle_k(lambda a: 2 * a)),
    entry("one product left out of one element", BF16, dot=with_products(at(np.s_[7, :, 2, 3], _zero))),
    entry("one element of A read as zero", "NN_f16_f16_f16", a=at(np.s_[:, 2, 9], _zero)),
    entry("two k swapped in B", F16, b=at(np.s_[:, 8:10], lambda b: b[:, ::-1])),
    entry("two rows swapped", F32, out=at(np.s_[:, 2:4], lambda c: c[:, ::-1])),
    entry("a transpose ignored", "TN_f32_f32_f32", stored_a=lambda a: a.reshape(a.shape[::-1]).T),
    entry("one element is stale", F16, around=_stale(np.s_[-1, -1])),
    entry("B is cached between calls", F16, around=_caching_b),
    entry("an element of A is overwritten", F32, around=_overwriting(0)),
    entry("wrong on every fifth call", F16, around=_every_fifth_call),
]
INTEGERS = [
    entry("i16 sums", I8, dot=sums_in(np.int16)),
    entry("pairs of products saturate", I8, dot=_saturating_pairs),
    entry("i16 sums in f32", "NN_i16_i32_i32", dot=sums_in(np.float32)),
    entry("i32 sums in f64", "NN_i32_i32_i32", dot=lambda a, b: matmul(a.astype(float), b) % 2**32 // 1),
    entry("−128 read as −127", I8, a=lambda a: a.clip(-127)),
    entry("the last k not sign-extended", I8, b=at(LAST_ROW, lambda b: b & 255)),
    entry("the result saturates", "NN_i8_i32_i8", truncate=saturating(127)),
    entry("unsigned read as signed", "NN_ui8xi8_i32_i32", stored_a=lambda a: a.view(np.int8)),
    entry("i4 not sign-extended", "NN_i4_i32_i32", a=lambda a: a & 15),
    entry("i4 nibbles swapped", "NT_i8xi4_i32_i32", stored_b=swap_nibbles),
]
BLAS = [
    entry("alpha scales C too", F32 + "_alpha2_beta1", blend=lambda s, x, y, c: x * (s + y * c)),
    entry("alpha rounded to f16", F16 + "_alpha0p1", blend=lambda s, x, y, c: through(f16)(x) * s),
    entry("alpha rounded to f32", F64 + "_alpha0p1", blend=lambda s, x, y, c: keep(24)(x) * s),
    entry("beta rounded to f16", F16 + "_beta0p3", blend=lambda s, x, y, c: s + through(f16)(y) * c),
    entry("truncated before alpha", F16 + "_alpha3", blend=lambda s, x, y, c: x * keep(11)(s)),
    entry("truncated before adding C", F16 + "_beta1", blend=lambda s, x, y, c: keep(11)(s) + c),
    entry("beta·C rounded to f16", F16 + "_beta3", blend=lambda s, x, y, c: s + keep(11)(y * c)),
    entry("C loses its last bit", F32 + "_beta1", blend=lambda s, x, y, c: s + keep(23)(c)),
    entry("C through f16", BF16 + "_beta1", blend=lambda s, x, y, c: s + through(f16)(c)),
    entry("beta = 0 reads C", F32 + "_beta0", blend=lambda s, x, y, c: s + y * c),
    entry("beta ignored in one element", F16 + "_beta2", blend=only_at(CORNER, lambda s, x, y, c: s + c, blend)),
    entry("addmm overwrites C", F32 + "_beta1", around=_overwriting(2)),
    entry("accumulates from C in f16", F16 + "_accumulate", accumulate=lambda s, c: s + keep(11)(c)),
    entry("C ignored in the last row", I8 + "_accumulate", accumulate=lambda s, c: s + at(LAST_ROW, _zero)(c)),
    entry("matvec with f16 sums", F16 + "_vectorB", dot=sums_in(f16)),
    entry("matvec with a TF32 vector", F32 + "_vectorB", b=tf32),
    entry("vecmat skips the last k", BF16 + "_vectorA", a=at(LAST_COLUMN, _zero)),
    entry("TF32 in the last group", F32 + GROUPS, around=_in_last_group(tf32)),
    entry("a group with K = 0 is not zeroed", F16 + GROUPS, dot=_empty_sums_unwritten),
    entry("both triangles read", F32 + "_symmLU", mirror=lambda stored, upper: stored),
    entry("the wrong triangle read", I8 + "_symmRL", mirror=lambda stored, upper: mirror(stored, not upper)),
    entry("the diagonal counted twice", F16 + "_symmRU", mirror=_diagonal_twice),
    entry("the other triangle multiplied by 0", F32 + "_symmLU", mirror=_masked_by_multiplying),
    entry("symmetric with f16 sums", F16 + "_symmLL", dot=sums_in(f16)),
    entry("symmetric sums keep 22 bits", F16 + "_symmRL", dot=sums_keep(22)),
    entry("the last batch takes the first B", F16 + "_batch3", b=lambda b: b[[0, 1, 0]]),
    entry("shared B is TF32 after one batch", F32 + "_batch2_sharedB", b=lambda b: np.r_[b, tf32(b)]),
]
FUSED = [
    entry("bias added after truncation", F16 + "_bias", bias=lambda s, bias: keep(11)(s) + bias),
    entry("bias through bf16", F16 + "_bias", bias=lambda s, bias: s + keep(8)(bias)),
    entry("bias loses its last bit", F32 + "_bias", bias=lambda s, bias: s + keep(23)(bias)),
    entry("subnormal bias flushed", F16 + "_bias", bias=lambda s, bias: s + flush(2.0**-14)(bias)),
    entry("the last bias left out", BF16 + "_bias", bias=lambda s, bias: s + at(-1, _zero)(bias)),
    entry("ReLU before the bias", F16 + "_bias_relu", bias=lambda s, bias: np.maximum(s, 0) + bias),
    entry("ReLU loses NaN", F16 + "_relu", relu=lambda s: np.fmax(s, 0)),
    entry("ReLU by multiplying", F32 + "_relu", relu=lambda s: s * (s > 0)),
    entry("ReLU skips one element", F16 + "_relu", relu=only_at(INNER, np.copy, lambda s: np.maximum(s, 0))),
    entry("ReLU on each split-K partial", F32 + "_relu", dot=split_k(2, lambda s: np.maximum(s, 0))),
    entry("the mask hides the diagonal", F16 + "_causal", mask=lambda s: np.tril(s, -1)),
    entry("the mask misses one element", F16 + "_causal", mask=only_at(INNER, np.copy, np.tril)),
    entry("the mask by multiplying", F32 + "_causal", mask=lambda s: s * np.tril(np.ones_like(s))),
]
QUANTIZED = [
    entry("E5M2 cast to A's E4M3FN", "NN_f8E4M3FNxf8E5M2_f32_f32", b=through(ml_dtypes.float8_e4m3fn)),
    entry("i16 weights through f16", "NN_f16xi16_f32_f16", b=through(f16)),
    entry("ui4 weights read as i4", "NT_f16xui4_f32_f16", stored_b=lambda b: b.view(ml_dtypes.int4)),
    entry("block scales change one k late", W4A16, scale=_scale_one_k_late),
    entry(
        "the last block takes the scale before", W4A16, scale=_scale_edited(lambda s: np.c_[s[..., :-1], s[..., -2:-1]])
    ),
    entry("the last row's scale left out", "NT_i8_f32_f16_scaleArow", scale=_scale_edited(at(LAST_ROW, np.ones_like))),
    entry("W4A16 scales read as exponents", W4A16, scale=_scale_edited(_scale_as_exponent)),
    entry("f32 scales through bf16", E4M3 + "_scaleA16_scaleB16", scale=_scale_edited(keep(8))),
    entry("f32 scales through f16", "NT_i8_f32_f32_scaleArow_scaleBrow", scale=_scale_edited(through(f16))),
    entry("f16 scales through bf16", W4A16, scale=_scale_edited(keep(8))),
    entry("tf32 not rounded", "NN_tf32_f32_f32", round_tf32=np.copy),
    entry("tf32 cut, not rounded", "NN_tf32_f32_f32", round_tf32=keep(11, np.trunc)),
    entry("tf32 through f16", "NN_tf32_f32_f32", round_tf32=lambda x: through(f16)(round_tf32(x))),
]

MISTAKES = {
    "Operands lose bits or range": OPERANDS,
    "Sums and products lose bits": SUMS,
    "The result is rounded wrongly": RESULTS,
    "NaN and infinity": NON_FINITE,
    "Indexing and state": INDEXING,
    "Integers": INTEGERS,
    "BLAS forms": BLAS,
    "Bias, ReLU and the mask": FUSED,
    "Mixed types, scales and tf32": QUANTIZED,
}
