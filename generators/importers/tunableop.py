"""PyTorch's TunableOp files, tuned or untuned. Their sizes are those of the column-major call."""

import functools
import re

from generators.element_types import element_type
from generators.errors import InputError
from generators.importers.blas_call import COMPLEX, SCALES, BlasCall, Matrix, is_transposed, row_major
from generators.importers.reading import Reading, Skip, excerpt, logged_number, logged_size

_ROW = re.compile(r"""\b(?P<operator>[A-Za-z]+TunableOp_[\w:<>]+)["' ]*(?:[,;\t(]["' ]*(?P<problem>\w*)|$)""")
_SCALAR = re.compile(r"(?:alpha|beta): [^,]*")  # PYTORCH_TUNABLEOP_BLAS_LOG adds them.
_OPERATOR = re.compile(
    r"(?P<kind>Gemm|GemmAndBias|GemmStridedBatched|ScaledGemm)TunableOp_(?P<types>.+)_(?P<transposes>[NT]{2})"
)
_PROBLEM = re.compile(
    r"(?P<transa>[ntc])(?P<transb>[ntc])_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)"
    r"(?:_B_(?P<batch>\d+))?"
    r"(?:_ld_(?P<lda>\d+)_(?P<ldb>\d+)_(?P<ldc>\d+))?"
    r"(?:_rw_\d)?"
    r"(?:_bias_(?P<bias>\w+))?",
    re.IGNORECASE,
)
_TYPE = re.compile(r"Float\d_[^_]+(?:_x2)?|[^_]+")


def find(line: str) -> list[str]:
    """The operator and the problem, without the solution and its time."""
    if not (match := _ROW.search(line)):
        return []
    scalars = _SCALAR.findall(line) if "{" in line else []
    return [",".join((match["operator"], match["problem"] or "", *scalars))]


def read(row: str) -> Reading:
    name, signature, *scalars = row.split(",")
    if not (operator := _OPERATOR.fullmatch(name)):
        raise Skip(f"the operator {excerpt(name)}")
    kind = operator["kind"]
    types = [_type(spelling) for spelling in _TYPE.findall(operator["types"])]
    problem = _PROBLEM.fullmatch(signature)
    if (
        not problem
        or len(types) != (3 if kind == "ScaledGemm" else 1)
        or signature[:2].upper().replace("C", "T") != operator["transposes"]
        or bool(problem["batch"]) != (kind == "GemmStridedBatched")
    ):
        raise Skip("a row whose problem is cut short or does not suit its operator")
    # Unlike its sizes, an operator's types are in the order of PyTorch's own arguments.
    if kind == "ScaledGemm":
        b_type, a_type, d_type = types
    else:
        a_type = b_type = d_type = types[0]
    call = BlasCall(
        m=_size(problem["m"]),
        n=_size(problem["n"]),
        k=_size(problem["k"]),
        a=Matrix(a_type, transposed=is_transposed(problem["transa"]), ld=_size(problem["lda"])),
        b=Matrix(b_type, transposed=is_transposed(problem["transb"]), ld=_size(problem["ldb"])),
        d=Matrix("f32" if d_type == "tf32" else d_type, ld=_size(problem["ldc"])),
        batch=_size(problem["batch"]),
        bias=kind == "GemmAndBias" or problem["bias"] not in (None, "None"),
    )
    for entry in scalars:
        scalar, _, value = entry.partition(": ")
        setattr(call, scalar, logged_number(scalar, value))
    if kind == "ScaledGemm":
        call.notes.append(SCALES)
    return row_major(call)


def _size(text: str | None) -> int:
    """What a row leaves out is 1, which means no batch and no padding."""
    return logged_size("size", text or "1")


@functools.lru_cache(maxsize=256)
def _type(spelling: str) -> str:
    if "complex" in spelling.lower():
        raise Skip(COMPLEX)
    try:
        return element_type(spelling).name
    except InputError:
        raise Skip(f"a GEMM on the type {excerpt(spelling)}") from None
