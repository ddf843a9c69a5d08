"""Faulty and right kernels for the forms that models have, and for the front ends."""

import ml_dtypes
import numpy as np

from tests.catalogue import orders
from tests.catalogue.damage import at, flush, keep, sums_in, through, toward_zero
from tests.catalogue.entry import entry
from tests.catalogue.faulty import skipping_zeros, swap_nibbles
from tests.catalogue.gemm import centre, gather, inside, matmul
from tests.catalogue.orders import summed

f16, bf16 = np.float16, ml_dtypes.bfloat16
U8, BOTH_ROWS, BOTH_TENSORS = "NN_ui8xi8_i32_i32", "_zeroArow_zeroBrow", "_zeroAtensor_zeroBtensor"
GPTQ = "NT_f16xui4_f32_f16_zeroBrow_scaleB16"
EXPERTS, QKV = "NT_f32_f32_f32_batch5_gatherB4", "NT_f16_f32_f16_sharedA_group{m}x{n}x{k}and{m}x3x{k}"


def _in_its_own_type(values, zero_points):
    return (values - zero_points.astype(values.dtype)).astype(np.int64)


def _zeros_stay_zeros(values, zero_points):
    return np.where(values.astype(np.int64).any(axis=2, keepdims=True), centre(values, zero_points), 0)


def _but_the_last_k(values, zero_points):
    return np.concatenate([centre(values, zero_points)[..., :-1], values[..., -1:].astype(np.int64)], axis=2)


def along_k(values, zero_points):
    return centre(values, np.resize(zero_points, values.shape[2]))


def _expanded(steps):
    """As A·B, less each zero point times the other operand's sums, plus their product for each of so many steps."""

    def run(a, b, a_zero, b_zero):
        a, b, a_zero, b_zero = (each.astype(np.int64) for each in (a, b, a_zero, b_zero))
        corrections = a_zero * b.sum(axis=0) + b_zero * a.sum(axis=1, keepdims=True)
        return (a @ b - corrections + steps(len(b)) * a_zero * b_zero).astype(np.int32)

    return lambda kernel: run


def _remembering(position):
    def around(kernel):
        first = {}

        def run(*arguments):
            kept = first.setdefault(position, arguments[position].copy())
            return kernel(*arguments[:position], kept, *arguments[position + 1 :])

        return run

    return around


def _each_expert_once(table, indices):
    _, firsts = np.unique(indices, return_index=True)
    return np.where(np.isin(np.arange(len(indices)), firsts)[:, None, None], table[indices], 0)


def _weighted_by_one_hot(table, indices):
    """Entries that nothing picks are read too."""
    return np.einsum("be,e...->b...", np.eye(len(table), dtype=table.dtype)[indices], table)


def _shifted(rows, columns):
    return lambda whole, margin, rank: inside(np.roll(whole, (rows, columns), (-2, -1)), margin, rank)


def _as_if_packed(whole, margin, rank):
    """The right start, and then the slice's own row length as the stride."""
    part = inside(whole, margin, rank)
    return whole.ravel()[margin * whole.shape[-1] + margin :][: part.size].reshape(part.shape)


def _margin_times_zero(whole, margin, rank):
    return inside(whole, margin, rank) + 0 * _shifted(0, -1)(whole, margin, rank)


def _in_problem(number, change):
    def around(kernel):
        def run(*arguments):
            results = kernel(*arguments)
            results[number] = change(results, *arguments).astype(results[number].dtype)
            return results

        return run

    return around


def _sums_in_f16(results, a, first_b, second_b, third_b):
    return sums_in(f16)(a[None].astype(np.float32), second_b.T[None].astype(np.float32))[0]


def _rounded_product(dtype):
    return lambda a, b: through(dtype)(matmul(a, b))


def _stepwise_blend(sums, alpha, beta, c):
    return (f16(alpha) * sums.astype(f16) + f16(beta) * c.astype(f16)).astype(np.float32)


FAULTY = {
    "Zero points": [
        entry("the difference wraps in 8 bits", U8 + BOTH_ROWS, centre=_in_its_own_type),
        entry("the difference wraps, under floats", "NT_f16xi8_f32_f32_zeroBtensor", centre=_in_its_own_type),
        entry("a zero point read as signed", U8 + "_zeroAtensor", centre=lambda v, z: centre(v, z.view(np.int8))),
        entry("one row's zero point for all", GPTQ, centre=lambda values, zero: centre(values, zero[:, :1])),
        entry("zero points taken along K", U8 + "_zeroArow", centre=along_k),
        entry("the last k has no zero point", GPTQ, centre=_but_the_last_k),
        entry("a stored row of zeros is skipped", U8 + "_zeroBrow", centre=_zeros_stay_zeros),
        entry("a stored row of zeros is skipped, under floats", GPTQ, centre=_zeros_stay_zeros),
        entry("the zero points' own product is left out", U8 + BOTH_TENSORS, around=_expanded(lambda k: 0)),
        entry("their product counts K's padding", U8 + BOTH_TENSORS, around=_expanded(lambda k: k + -k % 4)),
        entry("a zero point is remembered", U8 + "_zeroBtensor", around=_remembering(2)),
    ],
    "A constant B": [
        entry("folded to TF32", "NT_f32_f32_f32_constB", b=keep(11)),
        entry("folded to TF32, into f16", "NT_f32_f32_f16_constB", b=keep(11)),
        entry("folded to bf16", "NN_f16_f32_f16_constB", b=through(bf16)),
        entry("its nibbles swapped", "NT_f32xi4_f32_f32_constB", stored_b=swap_nibbles),
        entry("its last k packed as the first", "NN_i8_i32_i32_constB", b=lambda b: np.roll(b, 1, axis=1)),
        entry("its last column is padding", "NN_bf16_f32_bf16_constB", b=at(np.s_[..., -1], np.zeros_like)),
        entry("its zeros folded away", "NN_f32_f32_f32_constB", dot=lambda a, b: skipping_zeros(b.mT, a.mT).mT),
        entry("A as TF32 against it", "NN_f32_f32_f32_constB", a=keep(11)),
        entry("f16 sums against it", "NT_f16_f32_f16_constB", dot=sums_in(f16)),
        entry("a result cut short against it", "NT_f16_f32_f16_constB", truncate=toward_zero),
    ],
    "Shared, gathered and sliced operands": [
        entry("one A, and one B as well", "NN_f32_f32_f32_batch3_sharedA", b=lambda b: b[:1]),
        entry("one A, for the first of the batch only", "NN_i8_i32_i32_batch3_sharedA", a=at(np.s_[1:], np.zeros_like)),
        entry("two of a group get one B", QKV, around=_in_problem(1, lambda results, *_: results[0])),
        entry("two of a group get one constant", QKV + "_constB", around=_in_problem(1, lambda all, *_: all[0])),
        entry("one of a group sums in f16", QKV, around=_in_problem(1, _sums_in_f16)),
        entry("the indices are ignored", EXPERTS, gather=lambda table, indices: table[np.arange(5) % 4]),
        entry("the indices are sorted", EXPERTS, gather=lambda table, indices: table[np.sort(indices)]),
        entry("the last entry is out of reach", EXPERTS, gather=lambda table, indices: table[indices.clip(0, 2)]),
        entry("an index that repeats is skipped", EXPERTS, gather=_each_expert_once),
        entry("the whole table is multiplied", EXPERTS, gather=_weighted_by_one_hot),
        entry("the indices are remembered", EXPERTS, around=_remembering(2)),
        entry(
            "scales of the first entry picked",
            "NT_f16xi8_f32_f16_batch5_gatherB4_scaleBrow",
            gather=lambda table, indices: gather(table, indices if table.ndim == 3 else indices[[0] * 5]),
        ),
        entry("a slice starts a row early", "NN_i8_i32_i32_sliceA2", inside=_shifted(1, 0)),
        entry("a slice has its own stride", "NT_f16_f32_f16_sliceB3", inside=_as_if_packed),
        entry("the margin is read, times zero", "NN_f32_f32_f32_sliceA1", inside=_margin_times_zero),
    ],
    "A bias per row, and a transposed result": [
        entry(
            "it runs along the columns", "NN_f32_f32_f32_rowbias", row_bias=lambda s, b: s + np.resize(b, s.shape[2])
        ),
        entry("it is added after the truncation", "NN_f16_f32_f16_rowbias", row_bias=lambda s, b: through(f16)(s) + b),
        entry("reshaped, and not transposed", "NN_f32_f32_f32_resultT", transposed=lambda result: result),
        entry("masked after the transpose", "NN_f32_f32_f32_causal_resultT", mask=np.triu),
    ],
    "Front ends": [
        entry("StableHLO sums in its result's type", "NN_f16_f32_f16_viaStablehlo", dot=sums_in(f16)),
        entry("linear sums in f16", "NT_f16_f32_f16_bias_viaTorch", dot=sums_in(f16)),
        entry("Gemm rounds the product to bf16", "NT_f16_f32_f16_bias_viaOnnx", dot=_rounded_product(bf16)),
        entry("linear cuts its result short", "NT_f16_f32_f16_bias_viaTorch", truncate=toward_zero),
        entry("TOSA rounds before the bias", "NT_f16_f32_f16_bias_viaTosa", dot=_rounded_product(f16)),
        entry("an f32 linear rounds before the bias", "NT_f16_f32_f32_bias_viaTorch", dot=_rounded_product(f16)),
        entry("torch flushes f16", "NN_f16_f32_f16_viaTorch", a=flush(2.0**-14)),
    ],
}

RIGHT = [
    entry("zero points multiplied out", U8 + BOTH_TENSORS, around=_expanded(lambda k: k)),
    entry("GPTQ in lanes", GPTQ, dot=summed(orders.lanes)),
    entry("a constant B, each sign apart", "NT_f32_f32_f32_constB_bias", dot=summed(orders.signs_apart)),
    entry("constant experts, split-K", "NT_f16xi4_f32_f16_batch5_constB_gatherB4_scaleB16", dot=summed(orders.split)),
    entry("Q, K and V, backward", QKV, dot=summed(orders.backward)),
    entry("linear rounds before the bias", "NT_f16_f32_f16_bias_viaTorch", dot=_rounded_product(f16)),
    entry("linear rounds once", "NT_bf16_f32_bf16_bias_relu_viaTorch"),
    entry("Gemm rounds every step", "NN_f16_f32_f16_alpha0p1_betam0p3_viaOnnx", blend=_stepwise_blend),
    entry("TOSA flushes f16", "NN_f16_f32_f16_viaTosa", a=flush(2.0**-14)),
]
