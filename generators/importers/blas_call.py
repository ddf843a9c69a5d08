"""The one place where a BLAS call becomes a row-major GEMM.

Column-major D = op(A)·op(B) is, byte for byte, row-major Dᵀ = op(B)ᵀ·op(A)ᵀ. So the operands
change places and keep their transposes, and a bias over the rows of D runs along N.
"""

from dataclasses import dataclass, field

from generators.importers.reading import Fields, Reading, Skip, excerpt

PADDED = "dropped strides: the cases use packed matrices"
SCALES = "dropped scale pointers"
BIAS_TYPE = "dropped a type of the bias that differs from the result's"
COMPLEX = "a GEMM on complex types"


@dataclass(slots=True)
class Matrix:
    """One matrix of a call. Its leading dimension and batch stride are None where the log leaves them out."""

    type: str
    transposed: bool = False
    ld: int | None = None
    stride: int | None = None
    row_major: bool = False


@dataclass(slots=True)
class BlasCall:
    """D = relu(alpha·op(A)·op(B) + beta·C + bias), where D is m×n and the bias has m values."""

    m: int
    n: int
    k: int
    a: Matrix
    b: Matrix
    d: Matrix
    accumulator: str | None = None
    tf32: bool = False
    batch: int = 1
    exact_strides: bool = False  # Whether a stride of 0 surely means 0, even if all the others are 0 too.
    alpha: float = 1.0
    beta: float = 0.0
    c_type: str | None = None
    bias: bool = False
    relu: bool = False
    notes: list[str] = field(default_factory=list)


def is_transposed(op: str) -> bool:
    """Conjugation does nothing to real numbers, so C is T."""
    if op not in ("N", "T", "C", "n", "t", "c"):
        raise Skip("a record whose transpose is not N, T or C")
    return op not in "Nn"


def add_activation(call: BlasCall, name: str) -> None:
    call.relu = name.lower() == "relu"
    if name.lower() not in ("relu", "none", "0", "false"):
        call.notes.append(f"dropped the activation {excerpt(name.upper())}")


def row_major(call: BlasCall) -> Reading:
    result = call.d
    if result.row_major:
        lhs, rhs, m, n = call.a, call.b, call.m, call.n
    else:
        lhs, rhs, m, n = call.b, call.a, call.n, call.m
    k = call.k
    # A matrix stored in the other order than D is the transpose of one stored in D's.
    lhs_transposed = lhs.transposed != (lhs.row_major != result.row_major)
    rhs_transposed = rhs.transposed != (rhs.row_major != result.row_major)
    fields: Fields = {
        "M": m,
        "N": n,
        "K": k,
        "tA": "T" if lhs_transposed else "N",
        "tB": "T" if rhs_transposed else "N",
        "operand_element_type": "tf32" if call.tf32 and lhs.type == "f32" else lhs.type,
        "result_element_type": result.type,
    }
    if rhs.type != lhs.type:
        fields["rhs_element_type"] = rhs.type
    if call.accumulator:
        fields["accumulator_element_type"] = call.accumulator

    batched = call.batch != 1
    # Some writers put 0 for every stride that they don't know, so one 0 among others is needed.
    zero_shares = batched and (call.exact_strides or any((lhs.stride, rhs.stride, result.stride)))
    shared_rhs = zero_shares and rhs.stride == 0 and n * k > 0
    shared_lhs = zero_shares and lhs.stride == 0 and m * k > 0
    if batched:
        fields.update(batch=call.batch, shared_lhs=shared_lhs and not shared_rhs, shared_rhs=shared_rhs)
    if shared_lhs and shared_rhs:
        call.notes.append("dropped the sharing of A, as a case shares only one operand")
    _add_epilogue(call, fields)

    lhs_shape = (k, m) if lhs_transposed else (m, k)
    rhs_shape = (n, k) if rhs_transposed else (k, n)
    if not (
        _is_packed(lhs, shape=lhs_shape, batched=batched and not shared_lhs)
        and _is_packed(rhs, shape=rhs_shape, batched=batched and not shared_rhs)
        and _is_packed(result, shape=(m, n), batched=batched)
    ):
        call.notes.append(PADDED)
    return Reading([fields], call.notes)


def _add_epilogue(call: BlasCall, fields: Fields) -> None:
    if call.alpha != 1:
        fields["alpha"] = call.alpha
    if call.beta:
        fields["beta"] = call.beta
        if call.c_type not in (None, call.d.type):
            call.notes.append("dropped a type of C that differs from the result's")
    if call.bias:
        fields["row_bias" if call.d.row_major else "bias"] = True
    if call.relu:
        fields["relu"] = True


def _is_packed(matrix: Matrix, shape: tuple[int, int], batched: bool) -> bool:
    """The bench clients raise a leading dimension that is too small, so only a larger one pads."""
    rows, columns = shape
    if matrix.ld and matrix.ld > columns and rows > 1:
        return False
    return not batched or matrix.stride in (None, rows * columns)
