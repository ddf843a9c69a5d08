"""The named arguments of a hipBLASLt or rocBLAS call, which commands and profiles share.

Names are in lower case and values are text. Defaults are those of the two bench clients.
"""

import functools
import re
from typing import NamedTuple

from generators.importers.blas_call import (
    BIAS_TYPE,
    COMPLEX,
    SCALES,
    BlasCall,
    Matrix,
    add_activation,
    is_transposed,
    row_major,
)
from generators.importers.reading import MAX_SIZE_DIGITS, Reading, Skip, excerpt, logged_number, logged_size

Arguments = dict[str, str]

OFF = ("0", "false", "False", "none", "None")

TYPES = {
    **{f"{name}_r": name for name in ("f16", "bf16", "f32", "f64", "i8", "i32")},
    "h": "f16",
    "s": "f32",
    "d": "f64",
    "i": "i32",
    "u8_r": "ui8",
    "xf32_r": "tf32",
    "f8_fnuz_r": "f8E4M3FNUZ",
    "bf8_fnuz_r": "f8E5M2FNUZ",
}
_HIPBLASLT_TYPES = TYPES | {"f8_r": "f8E4M3FN", "bf8_r": "f8E5M2"}
_OCP_TYPES = ("f8E4M3FN", "f8E5M2")

_HIPBLASLT_PRECISION = "f16_r"

_CONVERTED = "dropped a conversion of the operands to another type before the product"
# What a case has no counterpart of, and the note for a call that turns it on.
_EXTRAS = {
    **dict.fromkeys(("scalea", "scaleb", "scalec", "scaled", "scalee", "amaxscalea", "amaxscaleb"), SCALES),
    **dict.fromkeys(("swizzlea", "swizzleb"), "dropped a swizzled layout"),
    **dict.fromkeys(("compute_input_typea", "compute_input_typeb"), _CONVERTED),
    "scalealpha_vector": "dropped a vector of alphas",
    "amaxd": "dropped an amax output",
    "use_e": "dropped an auxiliary output",
    "gradient": "dropped a gradient epilogue",
}


class _ComputeType(NamedTuple):
    accumulator: str
    tf32: bool = False  # Whether f32 operands count as TF32.
    converts_operands: bool = False


def read_hipblaslt(arguments: Arguments) -> Reading:
    get = arguments.get
    if get("function", "matmul") != "matmul":
        raise Skip(f"hipBLASLt's {excerpt(get('function'))}")
    call = gemm_call(arguments, types=_HIPBLASLT_TYPES)
    notes = call.notes
    if "precision" not in arguments and not ("a_type" in arguments and "b_type" in arguments):
        notes.append(f"assumed the client's default type, {_HIPBLASLT_PRECISION}")
    if call.a.type in _OCP_TYPES or call.b.type in _OCP_TYPES:
        notes.append("assumed that f8_r and bf8_r are the OCP types; older hipBLASLt means FNUZ by them")
    if not _EXTRAS.keys().isdisjoint(arguments):
        notes += [note for name, note in _EXTRAS.items() if get(name, "0") not in OFF]
    # With a gradient, the bias is an output and the activation is its derivative.
    if get("gradient", "0") in OFF:
        # Of TunableOp's signatures, only those of GemmAndBias have an `activation`.
        is_signature_with_bias = "activation" in arguments and "bias_type" in arguments
        call.bias = get("bias_vector", "1" if is_signature_with_bias else "0") not in OFF
        if call.bias and _HIPBLASLT_TYPES.get(get("bias_type", ""), call.d.type) != call.d.type:
            notes.append(BIAS_TYPE)
        add_activation(call, get("activation_type") or get("activation", "none"))
    return row_major(call)


def gemm_call(arguments: Arguments, types: dict[str, str]) -> BlasCall:
    """The default types are hipblaslt-bench's, as a call of rocBLAS comes with all of its own."""
    get = arguments.get
    notes = []
    precision = get("precision", _HIPBLASLT_PRECISION).lower()
    a_type = logged_type(get("a_type", precision), types)
    b_type = logged_type(get("b_type", precision), types)
    d_name = get("d_type", precision)
    compute = _compute_type(get("compute_type", "f32_r"))
    if compute.converts_operands:
        notes.append(_CONVERTED)
    a = Matrix(a_type, transposed=is_transposed(get("transa", "N")), ld=_extent(get("lda")))
    b = Matrix(b_type, transposed=is_transposed(get("transb", "N")), ld=_extent(get("ldb")))
    d = Matrix(logged_type(d_name, types), ld=_extent(get("ldd") or get("ldc")))
    call = BlasCall(
        m=logged_size("m", get("m")),
        n=logged_size("n", get("n")),
        k=logged_size("k", get("k")),
        a=a,
        b=b,
        d=d,
        accumulator=compute.accumulator,
        tf32=compute.tf32,
        notes=notes,
    )
    if (batch := get("batch_count", "1")) != "1":
        call.batch = logged_size("batch_count", batch)
        a.stride, b.stride = _extent(get("stride_a")), _extent(get("stride_b"))
        d.stride = _extent(get("stride_d") or get("stride_c"))
    call.alpha = logged_number("alpha", get("alpha", "1"))
    call.beta = logged_number("beta", get("beta", "0"))
    if call.beta:
        call.c_type = logged_type(get("c_type", d_name), types)
    return call


def _extent(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= MAX_SIZE_DIGITS else None


def logged_type(name: str, types: dict[str, str]) -> str:
    if name in types:
        return types[name]
    if name in ("c", "z") or name.endswith("_c"):
        raise Skip(COMPLEX)
    raise Skip(f"a GEMM on the type {excerpt(name)}")


@functools.lru_cache(maxsize=256)
def _compute_type(name: str) -> _ComputeType:
    name = name.removeprefix("c_").replace("_pedantic", "")
    if name in ("x", "xf32_r"):
        return _ComputeType("f32", tf32=True)
    if re.fullmatch(r"f32(_fast)?(_(b?f16|b?f8\w*))_r|b?f8_b?f8_f32", name):
        return _ComputeType("f32", converts_operands=True)
    return _ComputeType("f32" if name == "f32" else logged_type(name, TYPES))
