"""Kernels that were not written for this oracle: the OpenBLAS in numpy's wheel, with its own alpha and beta."""

import ctypes

import numpy as np
import pytest
from numpy._core import _multiarray_umath

from generators import GemmConfig
from runner import verify

ROW_MAJOR = 101
TRANSPOSES = {"N": 111, "T": 112}
SIDES, TRIANGLES = {"left": 141, "right": 142}, {"upper": 121, "lower": 122}
SCALARS = ["alpha3_beta1", "alpha0p1_betam0p3", "alpham0p001_beta0", "alpha1000", "beta0p7"]


def call(routine, config, *arguments):
    """Sizes are 64 bits wide in this build. A symbol is also looked up in the libraries that numpy links."""
    is_single = config.operand_element_type == "f32"
    function = getattr(ctypes.CDLL(_multiarray_umath.__file__), f"scipy_cblas_{'s' if is_single else 'd'}{routine}64_")
    as_c = {int: ctypes.c_int64, float: ctypes.c_float if is_single else ctypes.c_double}
    converted = [each.ctypes if isinstance(each, np.ndarray) else as_c[type(each)](each) for each in arguments]
    function(ROW_MAJOR, *converted)


def openblas(config):
    m, n, k, alpha, beta = config.M, config.N, config.K, config.alpha, config.beta or 0.0

    def kernel(a, b, c=None):
        out = np.full((m, n), np.nan, a.dtype) if c is None else c.copy()
        if config.vector:
            call("gemv", config, TRANSPOSES[config.tA], *a.shape, alpha, a, a.shape[1], b, 1, beta, out, 1)
            return out.reshape(m)
        if config.symmetric:
            side, triangle = config.symmetric.split("-")
            square, other = (a, b) if side == "left" else (b, a)
            call("symm", config, SIDES[side], TRIANGLES[triangle], m, n, alpha, square, k, other, n, beta, out, n)
            return out
        layouts = TRANSPOSES[config.tA], TRANSPOSES[config.tB]
        call("gemm", config, *layouts, m, n, k, alpha, a, a.shape[1], b, b.shape[1], beta, out, n)
        return out

    return kernel


@pytest.mark.parametrize("scalars", SCALARS)
@pytest.mark.parametrize("types", ["f32_f32_f32", "f64_f64_f64"])
@pytest.mark.parametrize(
    "problem",
    [
        "19x13x37_NT_{}",
        "110x100x1100_NN_{}",  # Too large for its kernels for small matrices, so it applies alpha to blocks of K.
        "5x6x4099_TN_{}",
        "9x1x5000_NN_{}_vectorB",
        "37x1x300_TN_{}_vectorB",
        "70x9x70_NN_{}_symmLU",
        "9x33x33_NN_{}_symmRL",
    ],
)
def test_openblas_passes(problem, types, scalars):
    config = GemmConfig.parse(f"{problem.format(types)}_{scalars}")
    verdict = verify(config, openblas(config))
    assert verdict, verdict.message


def test_it_fails_with_an_alpha_that_is_three_units_off():
    config = GemmConfig.parse("5x6x4099_NN_f32_f32_f32_alpha0p1")
    off = GemmConfig(5, 6, 4099, operand_element_type="f32", alpha=0.1 * (1 + 2.0**-22))
    assert "elements are wrong" in verify(config, openblas(off)).message
