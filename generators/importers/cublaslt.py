"""cuBLASLt's log, which leaves out every attribute that has its default. hipBLASLt's trace is alike."""

import functools
import re
from dataclasses import replace
from typing import NamedTuple

from generators.importers.blas_call import COMPLEX, SCALES, BlasCall, Matrix, is_transposed, row_major
from generators.importers.reading import Reading, Skip, excerpt, logged_number, logged_size

# Also cublasLtTSTMatmul and its like, but not cublasLtMatmulAlgoGetHeuristic: a query runs nothing.
_CALL = re.compile(r"\]\[(?P<level>Api|Trace)\]\[(?:cublasLt\w*Matmul|rocblaslt_matmul)\]")
_POINTER = re.compile(r"=0[xX]0*[1-9a-fA-F][0-9a-fA-F]*")
# The usual order of a [Trace] line, which one match takes apart several times faster than a search.
_USUAL = re.compile(
    "".join(rf" {name}=[^ ]*( {name}desc=\[[^]]*\])" for name in "ABCD")
    + r"( computeDesc=\[[^]]*\]) algo=\[[^]]*\] workSpace=[^ ]* workSpaceSizeInBytes=\d+"
    + r"( beta=[^ ]*) outOfPlace=. stream=[^ ]*$"
)
_ALGORITHM = re.compile(r" algo=\[[^]]*\]| workSpaceSizeInBytes=\d+")
_DESCRIPTOR = re.compile(r" (\w+)[dD]esc=\[([^]]*)\]")
_SCALAR = re.compile(r" (alpha|beta)=(\S*)")

_TYPES = {
    "R_16F": "f16",
    "R_16BF": "bf16",
    "R_32F": "f32",
    "R_64F": "f64",
    "R_8I": "i8",
    "R_8U": "ui8",
    "R_4I": "i4",
    "R_4U": "ui4",
    "R_32I": "i32",
    "R_8F_E4M3": "f8E4M3FN",
    "R_8F_E5M2": "f8E5M2",
    "R_8F_E4M3_FNUZ": "f8E4M3FNUZ",
    "R_8F_E5M2_FNUZ": "f8E5M2FNUZ",
}
_ACCUMULATORS = {"16F": "f16", "32F": "f32", "32XF": "f32", "64F": "f64", "32I": "i32"}
_NULL = ("0x0", "0X0", "0", "(nil)")
_ADDRESS = "@"  # Stands for any pointer that is not null, so that repeats of a call are equal.
_HIDE_ADDRESS = f"={_ADDRESS}"


class _Operand(NamedTuple):
    """A matrix, and its sizes after its transpose is applied."""

    matrix: Matrix
    rows: int
    columns: int
    batch: int


def find(line: str) -> list[str]:
    """The level and the call, without addresses and the choice of kernel."""
    if not (match := _CALL.search(line)):
        return []
    level = match["level"]
    if level == "Api" and "desc=[" not in line:
        return []
    if usual := _USUAL.match(line, match.end()):
        a, b, c, d, compute, beta = usual.groups()
        return [f"{level}{a}{b}{c}{d}{_POINTER.sub(_HIDE_ADDRESS, compute + beta)}"]
    attributes = _ALGORITHM.sub("", line[match.end() :])
    return [level + _POINTER.sub(_HIDE_ADDRESS, attributes)]


def is_announcement(call: str) -> bool:
    """Whether it is an [Api] line, which a [Trace] line with more in it may follow."""
    return call.startswith("Api")


def same_operands(first: str, second: str) -> bool:
    one, other = dict(_DESCRIPTOR.findall(first)), dict(_DESCRIPTOR.findall(second))
    return all(one.get(name) == other.get(name) for name in "AB")


def read(text: str) -> Reading:
    found = _DESCRIPTOR.findall(text)
    descriptors = dict(found)
    if len(found) > len(descriptors) or not {"A", "B", "compute"} <= descriptors.keys():
        raise Skip("a call that is cut short or mixed with another")
    compute = _compute_attributes(descriptors["compute"])
    a = _operand(descriptors["A"], op=compute.get("transa", "N"))
    b = _operand(descriptors["B"], op=compute.get("transb", "N"))
    d = _operand(descriptors.get("D") or descriptors.get("C", ""))
    sizes_fit = a.columns == b.rows and a.rows == d.rows and b.columns == d.columns
    if not sizes_fit or not {a.batch, b.batch} <= {1, d.batch}:
        raise Skip("a call whose matrices don't fit together")
    call = BlasCall(
        m=d.rows,
        n=d.columns,
        k=a.columns,
        a=_broadcast(a, d.batch),
        b=_broadcast(b, d.batch),
        d=d.matrix,
        batch=d.batch,
        exact_strides="batchCount=" in text,  # hipBLASLt writes batch_count, and a stride whether it has one or not.
    )
    _add_compute_type(call, compute.get("computetype", ""))
    _add_epilogue(call, compute)
    _add_scalars(call, dict(_SCALAR.findall(text)))
    if call.beta and "C" in descriptors:
        call.c_type = _operand(descriptors["C"]).matrix.type
    if "VECTOR" in compute.get("pointermode", ""):
        call.notes.append("dropped a vector of alphas")
    return row_major(call)


def _broadcast(operand: _Operand, batch: int) -> Matrix:
    """One matrix that serves a whole batch has a stride of 0."""
    return operand.matrix if operand.batch == batch else replace(operand.matrix, stride=0)


def _attributes(descriptor: str) -> dict[str, str]:
    pairs = (word.partition("=") for word in descriptor.split())
    return {name.lower(): value for name, _, value in pairs}


_compute_attributes = functools.lru_cache(maxsize=256)(_attributes)


@functools.lru_cache(maxsize=4096)
def _operand(descriptor: str, op: str = "N") -> _Operand:
    attributes = _attributes(descriptor)
    get = attributes.get
    rows, columns = logged_size("rows", get("rows")), logged_size("cols", get("cols"))
    name, order = get("type", ""), get("order", "ORDER_COL")
    if name not in _TYPES:
        raise Skip(COMPLEX if name.startswith("C_") else f"a GEMM on the type {excerpt(name)}")
    if order not in ("ORDER_COL", "ORDER_ROW"):
        raise Skip(f"a GEMM in the tiled layout {excerpt(order)}")
    ld = logged_size("ld", get("ld", "0"))
    matrix = Matrix(
        _TYPES[name], transposed=is_transposed(op.removeprefix("OP_")), ld=ld, row_major=order == "ORDER_ROW"
    )
    batch = 1
    if count := get("batchcount") or get("batch_count"):
        batch = logged_size("batchCount", count)
        strides = [value for key, value in attributes.items() if "stride" in key]
        has_pointers = "POINTER_ARRAY" in descriptor
        matrix.stride = None if has_pointers else logged_size("batch stride", strides[0] if strides else "0")
    if matrix.transposed:
        rows, columns = columns, rows
    return _Operand(matrix, rows=rows, columns=columns, batch=batch)


def _add_scalars(call: BlasCall, scalars: dict[str, str]) -> None:
    """Only a missing beta gets a note: alpha is missing from every line of cuBLASLt's."""
    for name, value in {"beta": "?", **scalars}.items():
        if value in ("?", _ADDRESS):
            call.notes.append(f"dropped {name}, whose value the log does not show")
        else:
            setattr(call, name, logged_number(name, value))


def _add_compute_type(call: BlasCall, name: str) -> None:
    width, _, mode = name.removeprefix("COMPUTE_").partition("_")
    if width not in _ACCUMULATORS:
        raise Skip(f"a GEMM with the compute type {excerpt(name)}")
    call.accumulator = _ACCUMULATORS[width]
    call.tf32 = mode == "FAST_TF32" or width == "32XF"
    if mode not in ("", "PEDANTIC", "FAST_TF32"):
        call.notes.append(f"dropped the reduced precision of {excerpt(name)}")


def _add_epilogue(call: BlasCall, compute: dict[str, str]) -> None:
    for word in compute.get("epilogue", "DEFAULT").strip("*").removeprefix("EPILOGUE_").split("_"):
        if word == "BIAS":
            call.bias = True
        elif word == "RELU":
            call.relu = True
        elif word != "DEFAULT":
            call.notes.append(f"dropped the epilogue {excerpt(word)}")
    for name, value in compute.items():
        if name.endswith("scalepointer") and value not in _NULL:
            call.notes.append(SCALES)
        elif name.startswith("amax") and value not in _NULL:
            call.notes.append("dropped an amax output")
