"""Fault models by name, and how well they fit wrong values. `runner/oracle/faults/` has the models themselves."""

from dataclasses import dataclass
from enum import StrEnum


class Fault(StrEnum):
    OVERWRITES_C = "overwrites-c"
    PACKED_LOAD_STARTS_EARLY = "packed-load-starts-early"
    SLICE_LOAD_ALIGNED_DOWN = "slice-load-aligned-down"
    PACKED_VALUE_NOT_MASKED = "packed-value-not-masked"
    SIGNED_READ_AS_UNSIGNED = "signed-read-as-unsigned"
    UNSIGNED_READ_AS_SIGNED = "unsigned-read-as-signed"
    BYTES_PACKED_IN_16_BITS = "bytes-packed-in-16-bits"
    NEGATIVE_NAN_READ_AS_480 = "negative-nan-read-as-480"
    NAN_SCALE_READ_AS_INFINITY = "nan-scale-read-as-infinity"
    TF32_NOT_ROUNDED = "tf32-not-rounded"
    ZERO_POINTS_ALONG_K = "zero-points-along-k"
    FRAGMENT_TRANSPOSED = "fragment-transposed"
    UNUSED_C_READ = "unused-c-read"
    RELU_DROPS_NAN = "relu-drops-nan"
    SMALLEST_NORMAL_LOST = "smallest-normal-lost"
    ROUNDS_THROUGH_F32 = "rounds-through-f32"
    NAN_TRUNCATED_TO_ZERO = "nan-truncated-to-zero"
    FLUSHES_F16 = "flushes-f16"
    F16_READ_AS_ZERO = "f16-read-as-zero"
    PRODUCTS_LOST = "products-lost"
    SUMS_IN_RESULT_TYPE = "sums-in-result-type"
    UNSIGNED_SUM_SATURATES = "unsigned-sum-saturates"
    SIGNED_SUM_SATURATES = "signed-sum-saturates"
    F8_BLOCKS_INTERLEAVED = "f8-blocks-interleaved"
    SPARSE_B_MISPLACED = "sparse-b-misplaced"


@dataclass(frozen=True, kw_only=True)
class Misfit:
    """Of one result, the wrong elements that some fault models do not predict."""

    count: int
    wrong: int  # All that are wrong in that result.
    index: tuple[int, ...]  # Of the first that they do not predict.
    actual: str


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Fault models that together predict all that went wrong in a pattern or, with a misfit, much of it.

    The names are text, since results of a later release may have models that this one lacks.
    """

    faults: tuple[str, ...]
    misfit: Misfit | None = None
