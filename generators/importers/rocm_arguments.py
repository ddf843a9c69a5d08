"""The named arguments of a hipBLASLt or rocBLAS call, which commands and profiles share.

Names are in lower case and values are text. Defaults are those of the two bench clients.
"""

import functools
import re
from typing import NamedTuple

from generators.importers.blas_call import COMPLEX, PADDED, SCALES, BlasCall, Matrix, is_transposed, row_major
from generators.importers.reading import MAX_SIZE_DIGITS, Reading, Skip, excerpt, logged_number, logged_size

Arguments = dict[str, str]

OFF = ("0", "false", "False", "none", "None")

_TYPES = {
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
_ROCBLAS_TYPES = _TYPES | {"f8_r": "f8E4M3FNUZ", "bf8_r": "f8E5M2FNUZ"}
_HIPBLASLT_TYPES = _TYPES | {"f8_r": "f8E4M3FN", "bf8_r": "f8E5M2"}
_OCP_TYPES = ("f8E4M3FN", "f8E5M2")

_ROUTINE = re.compile(
    r"(?:rocblas_)?(?P<prefix>hsh|hss|tst|tss|[hsdcz])?(?P<name>gemm|gemv|symm|symv)"
    r"(?P<batched>_batched|_strided_batched)?(?:_ex3?)?(?:_64)?"
)
# The arguments that a routine's prefix stands for.
_PREFIXES = {
    **{letter: {"precision": letter, "compute_type": letter, "d_type": letter} for letter in "hsdcz"},
    "hsh": {"precision": "h", "compute_type": "s", "d_type": "h"},
    "hss": {"precision": "h", "compute_type": "s", "d_type": "s"},
    "tst": {"precision": "bf16_r", "compute_type": "s", "d_type": "bf16_r"},
    "tss": {"precision": "bf16_r", "compute_type": "s", "d_type": "s"},
}
_TF32_MATH_MODE = "1"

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


class Routine(NamedTuple):
    prefix: str | None  # Names the types, as the s of sgemm does.
    name: str  # gemm, gemv, symm or symv.
    batched: bool


class _ComputeType(NamedTuple):
    accumulator: str
    tf32: bool = False  # Whether f32 operands count as TF32.
    converts_operands: bool = False


def read_hipblaslt(arguments: Arguments) -> Reading:
    get = arguments.get
    if get("function", "matmul") != "matmul":
        raise Skip(f"hipBLASLt's {excerpt(get('function'))}")
    call = _gemm(arguments, types=_HIPBLASLT_TYPES, default_precision="f16_r", default_compute="f32_r")
    notes = call.notes
    if call.a.type in _OCP_TYPES or call.b.type in _OCP_TYPES:
        notes.append("assumed that f8_r and bf8_r are the OCP types; older hipBLASLt means FNUZ by them")
    if not _EXTRAS.keys().isdisjoint(arguments):
        notes += [note for name, note in _EXTRAS.items() if get(name, "0") not in OFF]
    # With a gradient, the bias is an output and the activation is its derivative.
    if get("gradient", "0") in OFF:
        call.bias = get("bias_vector", "0") not in OFF
        if call.bias and _HIPBLASLT_TYPES.get(get("bias_type", ""), call.d.type) != call.d.type:
            notes.append("dropped a type of the bias that differs from the result's")
        activation = get("activation_type", "none").lower()
        call.relu = activation == "relu"
        if not call.relu and activation not in OFF:
            notes.append(f"dropped the activation {excerpt(activation.upper())}")
    return row_major(call)


def read_rocblas(arguments: Arguments) -> Reading:
    routine = rocblas_routine(arguments.get("function", ""))
    if routine.prefix:
        arguments = _PREFIXES[routine.prefix] | arguments
    if not routine.batched:  # The client takes a count for every routine, and the plain ones ignore it.
        arguments = arguments | {"batch_count": "1"}
    if "composite_compute_type" in arguments:
        arguments = arguments | {"compute_type": arguments["composite_compute_type"]}
    call = _gemm(
        _as_gemm(routine.name, arguments),
        types=_ROCBLAS_TYPES,
        default_precision="f32_r",
        default_compute=arguments.get("precision", "f32_r"),
    )
    call.tf32 |= arguments.get("math_mode") == _TF32_MATH_MODE

    reading = row_major(call)
    fields = reading.gemms[0]
    if routine.name in ("gemv", "symv"):
        fields["vector"] = "lhs"
        if arguments.get("incx", "1") != "1" or arguments.get("incy", "1") != "1":
            reading.notes.append(PADDED)
    if routine.name in ("symm", "symv"):
        # Transposing the product moves the matrix to the other side, and flips its triangle.
        side = "left" if routine.name == "symm" and _letter(arguments, "side", choices="LR") == "R" else "right"
        triangle = "lower" if _letter(arguments, "uplo", choices="UL") == "U" else "upper"
        fields["symmetric"] = f"{side}-{triangle}"
    return reading


@functools.lru_cache(maxsize=256)
def rocblas_routine(function: str) -> Routine:
    """Skips a function that is no GEMM."""
    if not (match := _ROUTINE.fullmatch(function)):
        raise Skip(f"rocBLAS's {excerpt(function)}, which is no GEMM" if function else "a call without -f")
    return Routine(prefix=match["prefix"], name=match["name"], batched=bool(match["batched"]))


def _letter(arguments: Arguments, name: str, choices: str) -> str:
    """The first choice is the default."""
    letter = arguments.get(name, choices[0]).upper()
    if letter not in tuple(choices):
        raise Skip(f"a record whose {name} is not {' or '.join(choices)}")
    return letter


def _as_gemm(routine: str, arguments: Arguments) -> Arguments:
    """The arguments of the gemm that computes the same as the routine."""
    if routine == "gemm":
        return arguments
    get = arguments.get
    m, n = get("n" if routine == "symv" else "m", ""), get("n", "")
    changes: dict[str, str | None] = {"transa": "N", "transb": "N", "ldd": None, "k": m}
    if routine in ("gemv", "symv"):
        changes |= {"m": m, "n": "1", "k": n, "stride_b": get("stride_x"), "stride_c": get("stride_y")}
        if routine == "gemv" and is_transposed(get("transa", "N")):
            changes |= {"m": n, "k": m, "transa": "T"}
    elif _letter(arguments, "side", choices="LR") == "R":
        changes |= {"k": n, "lda": get("ldb"), "ldb": get("lda")}
        changes |= {"stride_a": get("stride_b"), "stride_b": get("stride_a")}
    return {name: value for name, value in (arguments | changes).items() if value is not None}


def _gemm(arguments: Arguments, types: dict[str, str], default_precision: str, default_compute: str) -> BlasCall:
    get = arguments.get
    notes = []
    if "precision" not in arguments and not ("a_type" in arguments and "b_type" in arguments):
        notes.append(f"assumed the client's default type, {default_precision}")
    precision = get("precision", default_precision)
    a_type = _type(get("a_type", precision), types)
    b_type = _type(get("b_type", precision), types)
    # Only the _ex routines and hipBLASLt have a D. The others write into C.
    d_name = get("d_type") or (get("c_type", precision) if types is _ROCBLAS_TYPES else precision)
    compute = _compute_type(get("compute_type", default_compute))
    if compute.converts_operands:
        notes.append(_CONVERTED)
    a = Matrix(a_type, transposed=is_transposed(get("transa", "N")), ld=_extent(get("lda")))
    b = Matrix(b_type, transposed=is_transposed(get("transb", "N")), ld=_extent(get("ldb")))
    d = Matrix(_type(d_name, types), ld=_extent(get("ldd") or get("ldc")))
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
        call.c_type = _type(get("c_type", d_name), types)
    return call


def _extent(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= MAX_SIZE_DIGITS else None


def _type(name: str, types: dict[str, str]) -> str:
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
    return _ComputeType("f32" if name == "f32" else _type(name, _TYPES))
