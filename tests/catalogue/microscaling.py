"""Kernels for the MX formats: f4 and f8 operands, with an E8M0 scale for every 32 k."""

import ml_dtypes
import numpy as np

from tests.catalogue import orders
from tests.catalogue.damage import LAST_COLUMN, LAST_ROW, at, flush, keep, sums_in, sums_keep, ties_away, toward_zero
from tests.catalogue.entry import entry
from tests.catalogue.faulty import swap_nibbles
from tests.catalogue.gemm import decode_exponents, matmul, scale
from tests.catalogue.orders import summed

SCALES = "_scaleA32_scaleB32_scaleE8M0"
FP4, FP8, E5M2 = (f"NT_{operand}_f32_f32{SCALES}" for operand in ("f4E2M1FN", "f8E4M3FN", "f8E5M2"))
FP4_BF16, WEIGHTS = f"NT_f4E2M1FN_f32_bf16{SCALES}", "NT_bf16xf4E2M1FN_f32_bf16_scaleB32_scaleE8M0"


def _code_read_as(code, value):
    return lambda scales: np.where(scales.view(np.uint8) == code, np.float32(value), decode_exponents(scales))


def _codes_edited(change):
    return lambda scales: decode_exponents(change(scales.view(np.uint8)).view(scales.dtype))


def _shifted_into_f32(scales):
    """The usual bit trick, which makes 0 of code 0 and infinity of code 255."""
    return (scales.view(np.uint8).astype(np.uint32) << 23).view(np.float32)


def _first_for_last(scales):
    return scales[..., [*range(scales.shape[-1] - 1), 0]]


def _blocks_of(size):
    def scaled(values, scales, block):
        return values * scales[..., np.arange(values.shape[-1]) // size % scales.shape[-1]]

    return scaled


def _scaled_in(dtype):
    return lambda values, scales, block: scale(values, scales, block).astype(dtype).astype(values.dtype)


def by_blocks(total, block_sum=matmul):
    """As the OCP's dot product and gfx950's instruction: each block is summed first, and then scaled."""

    def dot(a, b, a_scales, b_scales):
        blocks = [np.s_[start : start + 32] for start in range(0, a.shape[2], 32)]
        sums = np.array([block_sum(a[:, :, block], b[:, block]) for block in blocks])
        return total((sums * orders.products(a_scales.astype(float), b_scales.astype(float))).astype(a.dtype))

    return dot


FAULTY = [
    entry("f4 nibbles swapped", FP4, stored_a=swap_nibbles),
    entry("f4 nibbles swapped in B's last row", WEIGHTS, stored_b=at(np.s_[..., -1:, :], swap_nibbles)),
    entry("f4's 0.5 flushed", FP4, stored_a=flush(1)),
    entry("f4's −6 read as −4", FP4, stored_b=lambda b: np.where(b == -6, np.array(-4, b.dtype), b)),
    entry("f4's 6 read as infinity", FP4, stored_a=lambda a: np.where(a == 6, np.inf, a.astype(np.float32))),
    entry("f4 read as i4", WEIGHTS, stored_b=lambda b: b.view(ml_dtypes.int4)),
    entry("the scale of the next block", FP4, exponents=lambda s: np.roll(decode_exponents(s), -1, axis=2)),
    entry("the last block takes the first's scale", FP8, exponents=lambda s: decode_exponents(_first_for_last(s))),
    entry("the last row's scales left out", FP4, exponents=lambda s: at(LAST_ROW, np.ones_like)(decode_exponents(s))),
    entry("blocks of 16", FP8, scale=_blocks_of(16)),
    entry("blocks of 33", FP4, scale=_blocks_of(33)),
    entry("E8M0 with a bias of 126", WEIGHTS, exponents=lambda s: 2 * decode_exponents(s)),
    entry("E8M0's least read as 0", FP4, exponents=_code_read_as(0, 0)),
    entry("E8M0's largest read as infinity", FP8, exponents=_code_read_as(254, np.inf)),
    entry("E8M0's NaN read as infinity", FP4, exponents=_code_read_as(255, np.inf)),
    entry("E8M0's NaN read as 1", WEIGHTS, exponents=_code_read_as(255, 1)),
    entry("one E8M0 value decoded wrongly", FP4, exponents=_code_read_as(77, 2.0**-49)),
    entry("E8M0 shifted into an f32", FP4_BF16, exponents=_shifted_into_f32),
    entry("E8M0 clamped to f16's range", E5M2, exponents=_codes_edited(lambda codes: codes.clip(103, 142))),
    entry("MX operands scaled in f16", FP4, scale=_scaled_in(np.float16)),
    entry("MX with bf16 sums", FP4, dot=sums_in(ml_dtypes.bfloat16)),
    entry("unscaled f4 with f16 sums", "NT_f4E2M1FN_f32_f32", dot=sums_in(np.float16)),
    entry("MX sums keep 22 bits", FP4, dot=sums_keep(22, np.trunc)),
    entry("MX blocks summed in bf16", FP4, scaled_dot=by_blocks(orders.running, lambda a, b: keep(8)(a @ b))),
    entry("MX blocks keep 14 bits", FP8, scaled_dot=by_blocks(orders.running, sums_keep(14, np.trunc))),
    entry("MX drops the last k", FP4, a=at(LAST_COLUMN, np.zeros_like)),
    entry("MX rounded toward zero", FP4_BF16, truncate=toward_zero),
    entry("MX ties away from zero", FP4_BF16, truncate=ties_away),
]

RIGHT = [
    entry("MX operands scaled first", FP4, dot=summed(orders.shuffled)),
    entry("MX blocks scaled after their sums", FP4, scaled_dot=by_blocks(orders.running)),
    entry("MX blocks of f8, pairwise", FP8, scaled_dot=by_blocks(orders.pairwise)),
    entry("MX blocks of E5M2, backward", E5M2, scaled_dot=by_blocks(orders.backward)),
    entry("MX weights, each sign apart", WEIGHTS, dot=summed(orders.signs_apart)),
]
