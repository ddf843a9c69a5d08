"""A numpy GEMM for any config, in steps that can be replaced one at a time.

It imports nothing from the oracle, so the two cannot share a mistake.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from generators.config import problems, types_of
from generators.signature import signatures


def unchanged(value):
    return value


def mirror(stored, upper):
    readable = np.tri(stored.shape[-1], dtype=bool)
    return np.where(readable.T if upper else readable, stored, stored.swapaxes(-1, -2))


def round_tf32(values):
    bits = values.view(np.uint32)
    rounded = (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000
    return np.where(np.isnan(values), values, rounded.view(np.float32))


def inside(whole, margin, rank):
    """Of the last `rank` axes."""
    return whole[(..., *[slice(margin, size - margin) for size in whole.shape[whole.ndim - rank :]])]


def gather(table, indices):
    return table[indices]


def centre(values, zero_points):
    """Values are (batch, rows, K), and zero points (batch, rows, 1) or a scalar. Both are as they are stored."""
    return values.astype(np.int64) - zero_points.astype(np.int64)


def transposed(result):
    return result.swapaxes(1, 2)


def scale(values, scales, block):
    """Values are (batch, rows, K), and scales (batch, rows, blocks)."""
    return values * scales[..., np.arange(values.shape[-1]) // block]


def decode_exponents(scales):
    codes = scales.view(np.uint8)
    return np.where(codes == 255, np.nan, np.ldexp(1.0, codes.astype(int) - 127)).astype(np.float32)


def matmul(a, b):
    """numpy's own product. It sums the 16-bit floats in f32."""
    if a.dtype.kind == "i":
        return (a.astype(np.int64) @ b.astype(np.int64)).astype(a.dtype)
    wide = np.float32 if a.itemsize < 4 else a.dtype
    return (a.astype(wide) @ b.astype(wide)).astype(a.dtype)


def plus(sums, addend):
    return sums + addend


def blend(sums, alpha, beta, c):
    return alpha * sums + beta * c if beta else alpha * sums


def relu(values):
    return np.maximum(values, values.dtype.type(0))


def truncate(values, dtype):
    if values.dtype == np.float64 and np.dtype(dtype).itemsize < 4:
        # ml_dtypes goes through f32. Rounding to odd first keeps that from rounding twice.
        near = values.astype(np.float32)
        other = np.nextafter(near, np.where(values > near, np.inf, -np.inf).astype(np.float32))
        values = np.where((near != values) & (near.view(np.uint32) % 2 == 0), other, near)
    return values.astype(dtype)


@dataclass(frozen=True)
class Gemm:
    """Between `a` or `b` and `out`, A is (batch, M, K), B is (batch, K, N) and C is (batch, M, N)."""

    stored_a: Callable = unchanged  # As passed: in its own type and layout.
    stored_b: Callable = unchanged
    inside: Callable = inside
    gather: Callable = gather
    centre: Callable = centre
    mirror: Callable = mirror
    round_tf32: Callable = round_tf32
    exponents: Callable = decode_exponents  # Takes E8M0 scales, as (batch, rows, blocks).
    scale: Callable = scale
    a: Callable = unchanged  # In the accumulator's type.
    b: Callable = unchanged
    dot: Callable = matmul
    # In place of `scale` and `dot`: takes A and B unscaled, and the scales of each with blocks in place of K.
    scaled_dot: Callable | None = None
    accumulate: Callable = plus
    blend: Callable = blend
    bias: Callable = plus
    row_bias: Callable = plus  # It has the shape (M, 1).
    # In place of the five steps above: takes A, B, alpha, and the addends times their factors.
    whole_sum: Callable | None = None
    relu: Callable = relu
    mask: Callable = np.tril
    truncate: Callable = truncate
    transposed: Callable = transposed
    out: Callable = unchanged
    around: Callable = unchanged  # Takes the whole kernel, and returns another.
    widen: bool = False  # Work in f64 or i64, whatever the accumulator's type.
    round_scalars: bool = True  # To the accumulator's type, even then.

    def kernel(self, config):
        parts = list(zip(problems(config), signatures(config), strict=True))

        @np.errstate(all="ignore")
        def run(*arguments):
            remaining, results, inputs = iter(arguments), [], {}
            for number, (problem, tensors) in enumerate(parts):
                inputs |= {tensor.name: next(remaining) for tensor in tensors.inputs if tensor.problem == number}
                results.append(self._solve(problem, inputs).reshape(tensors.results[0].shape))
            return results if config.groups else results[0]

        return self.around(run)

    def _solve(self, config, inputs):
        types = types_of(config)
        dtype = types.accumulator.dtype
        if self.widen:
            dtype = np.dtype(np.float64 if types.accumulator.is_float else np.int64)
        inputs = inputs | {"lhs": self.stored_a(inputs["lhs"]), "rhs": self.stored_b(inputs["rhs"])}
        if config.gathered_rhs:
            tables = ["rhs", "rhs_scale", *["rhs_zero_point"] * (config.rhs_zero_point == "row")]
            inputs |= {name: self.gather(inputs[name], inputs["rhs_index"]) for name in tables if name in inputs}
        a = self._operand(config, inputs, "lhs", types.lhs).astype(dtype)
        b = self._operand(config, inputs, "rhs", types.rhs).astype(dtype).swapaxes(1, 2)
        batch = 1 if config.batch is None else config.batch
        a = np.repeat(a, batch, axis=0) if config.shared_lhs and config.batch is not None else a
        c = inputs["c"].reshape(batch, config.M, config.N).astype(dtype) if "c" in inputs else None
        bias = inputs["bias"].reshape(config.N).astype(dtype) if config.bias else None
        row_bias = inputs["row_bias"].reshape(config.M, 1).astype(dtype) if config.row_bias else None
        scalars = np.array([config.alpha, 1 if config.accumulate else config.beta or 0])
        alpha, beta = scalars.astype(types.accumulator.dtype if self.round_scalars else dtype).astype(dtype)
        if self.whole_sum:
            addends = [each for each in (beta * c if beta else None, bias, row_bias) if each is not None]
            sums = self.whole_sum(self.a(a), self.b(b), alpha, addends).astype(dtype)
        else:
            sums = self._sums(config, inputs, self.a(a), self.b(b)).astype(dtype)
            if config.accumulate:
                sums = self.accumulate(sums, c)
            elif config.alpha != 1 or c is not None:
                sums = self.blend(sums, alpha, beta, c)
            if config.bias:
                sums = self.bias(sums, bias)
            if config.row_bias:
                sums = self.row_bias(sums, row_bias)
        if config.relu:
            sums = self.relu(sums)
        if config.causal:
            sums = self.mask(sums)
        result = self.truncate(sums.astype(types.accumulator.dtype), types.result.dtype)
        return self.out(self.transposed(result) if config.transposed_result else result)

    def _sums(self, config, inputs, a, b):
        if not self.scaled_dot:
            return self.dot(a, b)
        a_scales = self.exponents(inputs["lhs_scale"].reshape(-1, config.M, inputs["lhs_scale"].shape[-1]))
        b_scales = self.exponents(inputs["rhs_scale"].reshape(len(b), config.N, -1))
        return self.scaled_dot(a, b, a_scales, b_scales.mT)

    def _operand(self, config, inputs, name, element):
        """As (batch, rows, K), where the rows of B are its columns."""
        left = name == "lhs"
        batch = 1 if config.batch is None or getattr(config, f"shared_{name}") else config.batch
        rows, block = (config.M, config.lhs_scale) if left else (config.N, config.rhs_scale)
        values = inputs[name]
        if margin := getattr(config, f"sliced_{name}"):
            values = self.inside(values, margin, rank=1 if config.vector == name else 2)
        if (config.symmetric or "").startswith("left" if left else "right"):
            values = self.mirror(values, config.symmetric.endswith("upper"))
        if config.tA == "N" if left else config.tB == "T":
            values = values.reshape(batch, rows, config.K)
        else:
            values = values.reshape(batch, config.K, rows).swapaxes(1, 2)
        if element.name == "tf32":
            values = self.round_tf32(values)
        if per := getattr(config, f"{name}_zero_point"):
            zero_points = inputs[f"{name}_zero_point"]
            values = self.centre(values, zero_points.reshape(batch, rows, 1) if per == "row" else zero_points)
        if not block or self.scaled_dot:
            return values
        block, blocks = (max(config.K, 1), 1) if block == "row" else (block, -(-config.K // block))
        scales = inputs[f"{name}_scale"].reshape(batch, rows, blocks)
        if config.scale_element_type:
            scales = self.exponents(scales).astype(types_of(config).accumulator.dtype)
        return self.scale(values.astype(np.float64).astype(scales.dtype), scales, block)
