"""Right kernels. Most differ from each other on random data."""

import numpy as np

from tests.catalogue import orders, placements
from tests.catalogue.entry import entry
from tests.catalogue.gemm import matmul
from tests.catalogue.orders import summed


def _fused(a, b):
    """Products are not rounded, as with a fused multiply-add."""
    terms = orders.products(a.astype(np.float64), b.astype(np.float64))
    total = np.zeros(terms.shape[1:], a.dtype)
    for piece in np.array_split(terms, min(len(terms), 64)):
        total = (total + piece.sum(axis=0)).astype(a.dtype)
    return total


def _padded(a, b):
    padding = -a.shape[2] % 32
    return matmul(np.pad(a, [(0, 0), (0, 0), (0, padding)]), np.pad(b, [(0, 0), (0, padding), (0, 0)]))


def _fused_blend(sums, alpha, beta, c):
    return (alpha * sums.astype(np.float64) + beta * c).astype(sums.dtype)


def _other_zeros_and_nans(result):
    return np.where((result == 0) | np.isnan(result), -result, result)


def _packing_b_when_it_changes(kernel):
    packed = {}
    return lambda a, b: kernel(a, packed.setdefault(b.tobytes(), b.copy()))


RIGHT = [
    entry("BLAS", "NN_f32_f32_f32"),
    entry("first k to last", "NT_f16_f32_f16", dot=summed(orders.running)),
    entry("last k to first", "TN_f32_f32_f32", dot=summed(orders.backward)),
    entry("pairwise", "TT_bf16_f32_bf16", dot=summed(orders.pairwise)),
    entry("a random order", "NN_f64_f64_f64", dot=summed(orders.shuffled)),
    entry("eight lanes", "NN_f8E4M3FN_f32_f8E4M3FN", dot=summed(orders.lanes)),
    entry("split-K", "NN_f16_f32_f32", dot=summed(orders.split)),
    entry("sorted by value", "NN_f32_f32_f32", dot=summed(orders.ascending)),
    entry("largest first", "NN_f16_f32_f16", dot=summed(orders.largest_first)),
    entry("each sign apart", "NN_f8E5M2_f32_f16", dot=summed(orders.signs_apart)),
    entry("fused multiply-add", "NN_f32_f32_f32", dot=_fused),
    entry("K padded with zeros", "NN_f16_f32_f16", dot=_padded),
    entry("f64 sums for f32", "NN_f32_f32_f32", widen=True),
    entry("f32 sums for f16", "NN_f16_f16_f16"),
    entry("f16 sums, as asked", "NN_f16_f16_f16", dot=summed(orders.signs_apart)),
    entry("bf16 sums, as asked", "NN_bf16_bf16_bf16", dot=summed(orders.running)),
    entry("i32 sums that wrap", "NN_i32_i32_i32", dot=summed(orders.shuffled)),
    entry("i64 sums for i32", "NN_ui8xi8_i32_i8_bias_relu", widen=True),
    entry("the other zero and NaN", "NN_f16_f32_f16_relu", out=_other_zeros_and_nans),
    entry("a fused epilogue", "NN_f32_f32_f32_alpha0p1_betam0p3", blend=_fused_blend),
    entry("an epilogue in f64", "NN_f16_f32_f16_alpha3_beta0p5_bias_relu_causal", widen=True),
    entry("W4A16 in lanes", "NT_f16xi4_f32_f16_scaleB16", dot=summed(orders.lanes)),
    entry("tf32, pairwise", "NN_tf32_f32_f32_accumulate", dot=summed(orders.pairwise)),
    entry("symmetric, backward", "TN_f32_f32_f32_symmLU", dot=summed(orders.backward)),
    entry("groups, split-K", "NN_bf16_f32_bf16_group0x4x4and3x5x0and7x3x9", dot=summed(orders.split)),
    entry("alpha on A", "NN_f32_f32_f32_alpha3", whole_sum=placements.on_a()),
    entry("a small alpha on A", "NN_f32_f32_f32_alpha0p001_beta1", whole_sum=placements.on_a(orders.signs_apart)),
    entry("alpha on B, from beta·C", "NN_f64_f64_f64_alpha0p1_betam0p3", whole_sum=placements.on_b()),
    entry("a large alpha on B", "NT_bf16_f32_bf16_alpham1000", whole_sum=placements.on_b(orders.lanes)),
    entry("alpha on each product", "NN_f16_f32_f16_alpha0p7_bias_relu", whole_sum=placements.on_products()),
    entry("alpha on blocks of 16 k", "NN_f32_f32_f32_alpha3_beta1", whole_sum=placements.on_blocks()),
    entry("alpha on blocks of 256 k", "NN_f16_f32_f32_alpha0p1", whole_sum=placements.on_blocks(size=256)),
    entry("alpha on blocks, in f16", "NN_f16_f16_f16_alpha0p3_beta2", whole_sum=placements.on_blocks()),
    entry("sums that start from the bias", "NN_f16_f32_f16_beta0p3_bias", whole_sum=placements.on_a()),
    entry("alpha and beta as f64", "NN_f32_f32_f32_alpha0p1_beta0p3", widen=True, round_scalars=False),
    entry("B packed anew when it changes", "NN_f16_f32_f16", around=_packing_b_when_it_changes),
]
