"""The two usual ways to test a GEMM, to compare the oracle with."""

import numpy as np

from generators.config import types_of
from generators.constant import stored_values
from generators.signature import signature
from tests.catalogue.gemm import Gemm

CALLS = 3
TOLERANCES = {8: 2**-3, 16: 1e-2, 32: 1e-4, 64: 1e-10}  # rtol and atol, by the bits of the result.


def small_integers(config, kernel):
    """Whether the kernel is exactly right on integers from −2 to 2."""

    def draw(rng, tensor):
        return rng.integers(-2 if tensor.element.signed else 0, 3, tensor.shape)

    return _agrees(config, kernel, draw, 0)


def allclose(config, kernel):
    """Whether it is close on normal floats with sums near 1, and exact on integers of their full range."""

    def draw(rng, tensor):
        element = tensor.element
        if not element.is_float:
            return rng.integers(-element.largest - 1 if element.signed else 0, element.largest + 1, tensor.shape)
        return rng.standard_normal(tensor.shape) * (max(config.K, 1) ** -0.25 if "K" in tensor.axes else 1)

    result = types_of(config).result
    return _agrees(config, kernel, draw, TOLERANCES[result.bits] if result.is_float else 0)


def _drawn(rng, config, tensor, draw):
    """E8M0 has no sign and no zero, so its scales are powers of two near 1."""
    if tensor.is_constant:
        return stored_values(config, tensor)
    if tensor.name == "rhs_index":
        return rng.integers(config.gathered_rhs, size=tensor.shape, dtype=np.int32)
    values = 2.0 ** rng.integers(-2, 3, tensor.shape) if tensor.element.is_exponent else draw(rng, tensor)
    return np.asarray(values).astype(tensor.element.dtype)


@np.errstate(all="ignore")
def _agrees(config, kernel, draw, tolerance):
    rng, reference = np.random.default_rng(0), Gemm(widen=True).kernel(config)
    for _ in range(CALLS):
        arguments = [_drawn(rng, config, tensor, draw) for tensor in signature(config).inputs]
        due, actual = reference(*arguments), kernel(*arguments)
        for x, y in zip(actual, due, strict=True) if config.groups else [(actual, due)]:
            if not np.allclose(x.astype(float), y.astype(float), tolerance, tolerance, equal_nan=True):
                return False
    return True
