"""The bytes of a constant in the host code, as the compiler would write them into the module."""

import math
import re

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.tape import Array

_DENSE = re.compile(r'dense<(?:"0x(?P<hex>\w*)"|(?P<splat>[^>]*))> : \w+<(?P<sizes>(?:\d+x)*)[a-z]+(?P<bits>\d+)\w*>')


def constant_bytes(attribute: str) -> Array:
    """Of a `dense` attribute, or a `util.composite` of several. All but splats must have been printed as hex."""
    pieces = [_piece(match) for match in _DENSE.finditer(attribute)]
    length = re.match(r"#util.composite<(\d+)xi8", attribute)
    if not pieces or (length and int(length[1]) != sum(map(len, pieces))):
        raise Unsupported(f"the constant `{attribute[:80]}`")
    return np.concatenate(pieces)


def _piece(dense: re.Match[str]) -> Array:
    count, bits = math.prod(map(int, re.findall(r"\d+", dense["sizes"]))), int(dense["bits"])
    width = -(-bits // 8)
    if dense["hex"] is not None:
        data: Array = np.frombuffer(bytes.fromhex(dense["hex"]), np.uint8)
    elif re.fullmatch(r"-?\d+", dense["splat"]):
        data = np.frombuffer((int(dense["splat"]) % 2**bits).to_bytes(width, "little"), np.uint8)
    else:
        raise Unsupported(f"the constant `{dense[0][:80]}`")
    data = np.resize(data, count * width)
    if bits == 4:  # The text has a byte for each value.
        halves = np.append(data, np.zeros(count % 2, np.uint8)) & 15
        data = halves[0::2] | halves[1::2] << 4
    return data
