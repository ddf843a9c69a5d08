"""The rocBLAS routines that are GEMMs, with the types and defaults of rocblas-bench."""

import functools
import re
from typing import NamedTuple

from generators.importers.blas_call import PADDED, is_transposed, row_major
from generators.importers.reading import Reading, Skip, excerpt
from generators.importers.rocm_arguments import TYPES, Arguments, gemm_call, logged_type

_ROCBLAS_TYPES = TYPES | {"f8_r": "f8E4M3FNUZ", "bf8_r": "f8E5M2FNUZ"}
_ROUTINE = re.compile(
    r"(?:rocblas_)?(?P<prefix>hsh|hss|tst|tss|[hsdcz])?(?P<name>gemm|gemv|symm|symv)"
    r"(?P<batched>_batched|_strided_batched)?(?P<extension>_ex3?)?(?:_64)?"
)
# The operand, compute and result types that a routine's prefix stands for.
_PREFIXES = {
    **{letter: (letter, letter, letter) for letter in "hsdcz"},
    "hsh": ("h", "s", "h"),
    "hss": ("h", "s", "s"),
    "tst": ("bf16_r", "s", "bf16_r"),
    "tss": ("bf16_r", "s", "s"),
}
_TYPE_NAMES = ("a_type", "b_type", "c_type", "d_type", "compute_type")
# The operand, compute and result types of a batched gemv on 16 bits, and of gemm_ex.
_MIXED_TYPES = {("f16", "f32", "f16"), ("f16", "f32", "f32"), ("bf16", "f32", "bf16"), ("bf16", "f32", "f32")}
_EX_TYPES = {*_MIXED_TYPES, ("i8", "i32", "i32"), *((name, name, name) for name in ("f16", "f32", "f64"))}
_STRIDES = ("stride_a", "stride_b", "stride_c", "stride_d", "stride_x", "stride_y")
_TF32_MATH_MODE = "1"


class Routine(NamedTuple):
    prefix: str | None  # Names the types, as the s of sgemm does.
    name: str  # gemm, gemv, symm or symv.
    batched: bool
    strided: bool
    extension: str | None  # _ex or _ex3, which take a type for each matrix.


def read_rocblas(arguments: Arguments) -> Reading:
    routine = rocblas_routine(arguments.get("function", ""))
    has_types = routine.prefix or "precision" in arguments or arguments.keys() >= _types_heeded(routine)
    arguments = arguments | _rocblas_types(routine, arguments)
    # The client takes a count and strides for every routine, and those that have none ignore them.
    if not routine.batched:
        arguments["batch_count"] = "1"
    elif not routine.strided:
        arguments = {name: value for name, value in arguments.items() if name not in _STRIDES}
    call = gemm_call(_as_gemm(routine.name, arguments), types=_ROCBLAS_TYPES)
    if not has_types:
        call.notes.append("assumed the client's default type, f32_r")
    call.exact_strides = None in (call.a.stride, call.b.stride, call.d.stride)  # The client's default is not 0.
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
    return Routine(
        prefix=match["prefix"],
        name=match["name"],
        batched=bool(match["batched"]),
        strided=match["batched"] == "_strided_batched",
        extension=match["extension"],
    )


def _rocblas_types(routine: Routine, arguments: Arguments) -> Arguments:
    """The types that rocblas-bench runs. Each defaults to the precision, and most routines heed only A's."""
    if routine.prefix:
        operand, compute, result = _PREFIXES[routine.prefix]
        return _type_arguments(operand, compute, result)
    precision = arguments.get("precision", "f32_r").lower()
    named = {name: arguments.get(name, precision) for name in _TYPE_NAMES}
    if routine.extension == "_ex3":
        return named | {"compute_type": arguments.get("composite_compute_type", named["compute_type"])}
    if routine.extension and arguments.keys() >= {"a_type", "b_type", "d_type", "compute_type"}:
        return named | {"c_type": arguments.get("c_type", named["d_type"])}  # As the library logs it, so it ran.

    a, b, c, d, compute = (logged_type(named[name], _ROCBLAS_TYPES) for name in _TYPE_NAMES)
    if routine.extension:
        if a == b and c == d and (a, compute, c) in _EX_TYPES:
            return named
        raise Skip(f"a call that rocblas-bench refuses: its types are A {a}, B {b}, C {c}, D {d}, compute {compute}")
    if routine.name == "gemv" and routine.batched and (a, compute, c) in _MIXED_TYPES:
        return _type_arguments(named["a_type"], named["compute_type"], named["c_type"])
    if a in ("f32", "f64") or (a == "f16" and routine.name == "gemm"):
        return dict.fromkeys(_TYPE_NAMES, named["a_type"])
    raise Skip(f"a call that rocblas-bench refuses: {excerpt(arguments['function'])} has no form for these {a} types")


def _types_heeded(routine: Routine) -> set[str]:
    if routine.extension:
        return {"a_type", "b_type"}
    return {"a_type", "c_type", "compute_type"} if routine.name == "gemv" and routine.batched else {"a_type"}


def _type_arguments(operand: str, compute: str, result: str) -> Arguments:
    return {"a_type": operand, "b_type": operand, "c_type": result, "d_type": result, "compute_type": compute}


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
