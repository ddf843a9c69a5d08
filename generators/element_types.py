"""One record per element type. Adding a type means adding a record."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from generators.errors import InputError, unknown

if TYPE_CHECKING:
    import numpy as np

_POISON_INTEGER = 0b1010101


@dataclass(frozen=True, kw_only=True)
class ElementType:
    """A number format. An integer type reads as a float whose smallest normal value is 1."""

    name: str
    mlir: str  # The type that holds it in a tensor.
    numpy: str  # The name of its dtype, in numpy or ml_dtypes.
    bits: int
    hal_code: int  # IREE's iree_hal_numerical_type_t.
    is_float: bool
    precision: int  # Significant bits, without the sign.
    min_exponent: int  # Of the smallest normal value.
    largest: float
    accumulator: str  # The default one.
    aliases: tuple[str, ...] = ()
    signed: bool = True
    has_infinity: bool = False
    has_nan: bool = False
    has_negative_zero: bool = False
    per_byte: int = 1  # How many values are packed into a byte, the first in the lowest bits.
    is_passed_as_bytes: bool = False  # IREE takes no argument of this type, so a kernel casts one of i8.
    is_exponent: bool = False  # Its values are the powers of two: no zero and no sign. It is for scales only.
    can_accumulate: bool = False
    can_scale: bool = False  # Whether scales, and so the operands that they multiply, can have this type.
    result: str | None = None  # The default result type, for a type that cannot be one itself.

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Imported late, so that listing cases and `--help` do without numpy."""
        import ml_dtypes  # noqa: F401  (It teaches numpy the names of its dtypes.)
        import numpy as np

        return np.dtype(self.numpy)

    @cached_property
    def max_exponent(self) -> int:
        return math.frexp(self.largest)[1] - 1

    @cached_property
    def tiniest_exponent(self) -> int:
        """Of the smallest value above zero."""
        return self.min_exponent - self.precision + 1 if self.is_float else 0

    @cached_property
    def is_rounded_on_use(self) -> bool:
        """Whether it is stored in a wider type, and the kernel rounds it."""
        return self.is_float and self.mlir != self.name

    @property
    def poison(self) -> float:
        """For places that a kernel may not read: NaN, or else a value that is not 0."""
        return math.nan if self.has_nan else min(_POISON_INTEGER, self.largest)

    def holds(self, other: ElementType) -> bool:
        """Whether every finite value of `other` is a value of this type."""
        return (
            self.precision >= other.precision
            and self.largest >= other.largest
            and self.tiniest_exponent <= other.tiniest_exponent
            and (self.signed or not other.signed)
        )


def _ieee(name: str, *, numpy: str, bits: int, precision: int, hal_code: int, aliases: tuple[str, ...]) -> ElementType:
    """A float laid out as in IEEE 754, whose top exponent is for infinities and NaNs."""
    exponent_bits = bits - precision
    max_exponent = 2 ** (exponent_bits - 1) - 1
    return ElementType(
        name=name,
        mlir=name,
        numpy=numpy,
        bits=bits,
        hal_code=hal_code,
        is_float=True,
        precision=precision,
        min_exponent=1 - max_exponent,
        largest=_all_ones(precision, max_exponent),
        accumulator="f64" if bits == 64 else "f32",
        aliases=aliases,
        has_infinity=True,
        has_nan=True,
        has_negative_zero=True,
        can_accumulate=bits >= 16,
        can_scale=bits >= 16,
    )


def _all_ones(precision: int, exponent: int) -> float:
    return math.ldexp(2 - 2.0 ** (1 - precision), exponent)


def _finite_f8(
    name: str,
    *,
    numpy: str,
    precision: int,
    min_exponent: int,
    largest: int,
    has_negative_zero: bool,
    hal_code: int,
    aliases: tuple[str, ...],
) -> ElementType:
    """An 8-bit float that has NaN but no infinity."""
    return ElementType(
        name=name,
        mlir=name,
        numpy=numpy,
        bits=8,
        hal_code=hal_code,
        is_float=True,
        precision=precision,
        min_exponent=min_exponent,
        largest=largest,
        accumulator="f32",
        aliases=aliases,
        has_nan=True,
        has_negative_zero=has_negative_zero,
    )


def _integer(
    name: str, *, numpy: str, bits: int, signed: bool = True, per_byte: int = 1, aliases: tuple[str, ...]
) -> ElementType:
    """Unsigned and packed integers are for operands only."""
    precision = bits - 1 if signed else bits
    operand_only = not signed or per_byte > 1
    return ElementType(
        name=name,
        mlir=f"i{bits}",
        numpy=numpy,
        bits=bits,
        hal_code=_HAL_INTEGER,
        is_float=False,
        precision=precision,
        min_exponent=0,
        largest=2**precision - 1,
        accumulator="i32",
        aliases=aliases,
        signed=signed,
        per_byte=per_byte,
        can_accumulate=not operand_only,
        result="i32" if operand_only else None,
    )


_HAL_INTEGER = 0x10
_HAL_OTHER_FLOAT = 0x20
_HAL_IEEE_FLOAT = 0x21

_F32 = _ieee(
    "f32", numpy="float32", bits=32, precision=24, hal_code=_HAL_IEEE_FLOAT, aliases=("fp32", "float", "single")
)

_RECORDS = (
    _ieee("f16", numpy="float16", bits=16, precision=11, hal_code=_HAL_IEEE_FLOAT, aliases=("fp16", "half")),
    _ieee("bf16", numpy="bfloat16", bits=16, precision=8, hal_code=0x22, aliases=("bfp16",)),
    _F32,
    _ieee("f64", numpy="float64", bits=64, precision=53, hal_code=_HAL_IEEE_FLOAT, aliases=("fp64", "double")),
    replace(
        _F32,
        name="tf32",
        precision=11,
        largest=_all_ones(precision=11, exponent=_F32.max_exponent),
        aliases=("xf32", "tensorfloat32"),
        can_accumulate=False,
        can_scale=False,
        result="f32",
    ),
    _finite_f8(
        "f8E4M3FN",
        numpy="float8_e4m3fn",
        precision=4,
        min_exponent=-6,
        largest=448,
        has_negative_zero=True,
        hal_code=0x25,
        aliases=("e4m3", "e4m3fn", "f8e4m3", "fp8e4m3"),
    ),
    _ieee("f8E5M2", numpy="float8_e5m2", bits=8, precision=3, hal_code=0x24, aliases=("e5m2", "fp8e5m2")),
    _finite_f8(
        "f8E4M3FNUZ",
        numpy="float8_e4m3fnuz",
        precision=4,
        min_exponent=-7,
        largest=240,
        has_negative_zero=False,
        hal_code=0x27,
        aliases=("e4m3fnuz", "fp8e4m3fnuz"),
    ),
    _finite_f8(
        "f8E5M2FNUZ",
        numpy="float8_e5m2fnuz",
        precision=3,
        min_exponent=-15,
        largest=57344,
        has_negative_zero=False,
        hal_code=0x26,
        aliases=("e5m2fnuz", "fp8e5m2fnuz"),
    ),
    ElementType(
        name="f4E2M1FN",
        mlir="f4E2M1FN",
        numpy="float4_e2m1fn",
        bits=4,
        hal_code=_HAL_OTHER_FLOAT,
        is_float=True,
        precision=2,
        min_exponent=0,
        largest=6,
        accumulator="f32",
        aliases=("e2m1", "f4", "fp4", "f4e2m1", "fp4e2m1"),
        has_negative_zero=True,
        per_byte=2,
        is_passed_as_bytes=True,
        result="f32",
    ),
    ElementType(
        name="f8E8M0FNU",
        mlir="f8E8M0FNU",
        numpy="float8_e8m0fnu",
        bits=8,
        hal_code=0x28,
        is_float=True,
        precision=1,
        min_exponent=-127,
        largest=2.0**127,
        accumulator="f32",
        aliases=("e8m0", "ue8m0", "f8e8m0"),
        signed=False,
        has_nan=True,
        is_exponent=True,
        result="f32",
    ),
    _integer("i4", numpy="int4", bits=4, per_byte=2, aliases=("s4", "si4")),
    _integer("i8", numpy="int8", bits=8, aliases=("s8", "si8")),
    _integer("i16", numpy="int16", bits=16, aliases=("s16", "si16")),
    _integer("i32", numpy="int32", bits=32, aliases=("s32", "si32")),
    _integer("ui4", numpy="uint4", bits=4, signed=False, per_byte=2, aliases=("u4",)),
    _integer("ui8", numpy="uint8", bits=8, signed=False, aliases=("u8",)),
)

ELEMENT_TYPES = {record.name: record for record in _RECORDS}


# The OCP's microscaling formats, and the element type of each. All have an E8M0 scale for every 32 k.
MX_FORMATS = {"mxfp4": "f4E2M1FN", "mxfp8": "f8E4M3FN", "mxfp8e4m3": "f8E4M3FN", "mxfp8e5m2": "f8E5M2"}
MX_SCALE = "f8E8M0FNU"
MX_BLOCK = 32

ANY_F8 = ("f8", "fp8", "float8")  # Each could mean several types.


def plain_spelling(spelling: str) -> str:
    return spelling.strip().lower().removeprefix("torch.").replace("_", "")


# Reversed, so that "float32" means f32 and not tf32, which is stored in it.
_SPELLINGS = {
    plain_spelling(spelling): record
    for record in reversed(_RECORDS)
    for spelling in (record.name, record.numpy, *record.aliases)
}


def find_element_type(name: str) -> ElementType | None:
    """The record for MLIR's name of a type, or for one of its usual other spellings."""
    return ELEMENT_TYPES.get(name) or _SPELLINGS.get(plain_spelling(name))


def element_type(name: object, others: Iterable[str] = ()) -> ElementType:
    """`others` are further names that the error may suggest."""
    if isinstance(name, str) and (record := find_element_type(name)):
        return record
    if isinstance(name, str) and (element := MX_FORMATS.get(plain_spelling(name))):
        raise InputError(
            f"{name!r} is {element} with scales, so write it with all the types, as in bf16x{name}/f32/bf16"
        )
    if isinstance(name, str) and plain_spelling(name) in ANY_F8:
        choices = (each.name for each in _RECORDS if each.is_float and each.bits == 8 and not each.is_exponent)
        raise InputError(f"{name!r} could be several types; write one of {', '.join(choices)}")
    raise unknown("element type", name, [*ELEMENT_TYPES, *others])
