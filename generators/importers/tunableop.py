"""PyTorch's TunableOp files, tuned or untuned. Their sizes are those of the column-major call."""

import functools
import re

from generators.element_types import element_type
from generators.errors import InputError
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
from generators.importers.reading import Reading, Skip, excerpt, logged_number, logged_size

_ROW = re.compile(r"""\b(?P<operator>[A-Za-z]+TunableOp_[\w:<>]+)["' ]*(?:[,;\t(]["' ]*(?P<problem>\w*)|$)""")
# PYTORCH_TUNABLEOP_BLAS_LOG adds a signature to each row. These are its entries that the row does not imply.
_ENTRY = re.compile(r"""\b(alpha|beta|activation|stride_[abc]|(?:c|compute)_type) ?: *([^,;"'\s}]*)""")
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
    _, brace, signature = line[match.end() :].partition("{")
    return [f"{match['operator']},{match['problem'] or ''},{brace}{signature}"]


def read(row: str) -> Reading:
    name, signature, blas_signature = row.split(",", maxsplit=2)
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
    if blas_signature:
        _add_blas_signature(call, blas_signature)
    if kind == "ScaledGemm":
        call.notes.append(SCALES)
        if call.bias and problem["bias"] != _TYPE.findall(operator["types"])[-1]:
            call.notes.append(BIAS_TYPE)
    return row_major(call)


def _add_blas_signature(call: BlasCall, signature: str) -> None:
    if "}" not in signature:
        raise Skip("a row whose BLAS signature is cut short")
    entries = dict(_ENTRY.findall(signature))
    call.alpha = logged_number("alpha", entries.get("alpha", "1"))
    call.beta = logged_number("beta", entries.get("beta", "0"))
    add_activation(call, entries.get("activation", "none"))
    call.tf32 = entries.get("compute_type") == "xf32_r"
    if call.batch != 1:
        for name, matrix in (("stride_a", call.a), ("stride_b", call.b), ("stride_c", call.d)):
            matrix.stride = logged_size(name, entries[name]) if name in entries else None
    if entries.get("c_type") == "f32_r":  # Only this shows the out_dtype of torch.bmm.
        call.d.type = "f32"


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
