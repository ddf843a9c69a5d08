"""LLVM's constants, as arrays of the shape (elements, 1, 1)."""

import struct
from functools import lru_cache

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.llvm.types import Kind, Type
from runner.emulator.numbers import integer_dtype, rounded
from runner.emulator.tape import Array

UNDEFINED = ("poison", "undef")

_LOUD_INTEGER = 0x7F7F7F7F7F7F7F7F
_RAW_FLOAT_PREFIXES = ("0xH", "0xR", "f0x")


def undefined(type: Type) -> Array:
    """Any value would be right. These are the most likely to show in a result that depends on one."""
    return numbers(type, "poison")


@lru_cache(maxsize=4096)
def numbers(type: Type, text: str) -> Array:
    """From a vector in angle brackets, or from one number that stands for every element."""
    if text.startswith("<"):
        elements = [_number(type, element.strip().partition(" ")[2]) for element in text[1:-1].split(",")]
    else:
        elements = [_number(type, text)] * type.count
    if len(elements) != type.count:
        raise Unsupported(f"the constant {text}")
    array = np.array(elements, type.dtype).reshape(-1, 1, 1)
    array.flags.writeable = False
    return array


def _number(type: Type, text: str) -> int | Array:
    try:
        return _integer(text) % 2**type.bits if type.kind is Kind.INTEGER else _float(type, text)
    except (ValueError, OverflowError):
        raise Unsupported(f"the constant {type.name} {text}") from None


def _integer(text: str) -> int:
    if text in UNDEFINED:
        return _LOUD_INTEGER
    words = {"true": 1, "false": 0, "zeroinitializer": 0}
    return words[text] if text in words else int(text)


def _float(type: Type, text: str) -> Array:
    if text.startswith(_RAW_FLOAT_PREFIXES):
        return np.array(int(text[3:], 16), integer_dtype(type.bits)).view(type.dtype)
    if text.startswith("0x"):  # The bits of a double, whatever the type.
        (value,) = struct.unpack(">d", int(text, 16).to_bytes(8, "big"))
    elif text in UNDEFINED or "nan" in text:
        value = -np.nan if text.startswith("-") else np.nan
    else:
        value = 0.0 if text == "zeroinitializer" else float(text)
    return rounded(np.array([value]), type.dtype).reshape(())
