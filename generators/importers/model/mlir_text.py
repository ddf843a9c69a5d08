"""Reads MLIR text without its weights, which MLIR's parser would hold both as digits and as bytes."""

import codecs
from typing import BinaryIO

from generators.importers.model.formats import MIN_WEIGHTS, check_program_size
from generators.importers.reading import LineError

# A string that fills a whole piece has at least MIN_WEIGHTS elements, even of 64 bits.
_PIECE = MIN_WEIGHTS * 16
_HEX_START = b'"0x'
_ALIGNMENT_DIGITS = 8  # They begin the string of a resource.
_DENSE = b"dense<"


def text_without_weights(file: BinaryIO) -> str:
    """Each long hexadecimal string is cut out. Every line keeps its number."""
    text = bytearray()
    while piece := file.read(_PIECE):
        quote = text.rfind(b'"', -2 * _PIECE) if piece.isalnum() else -1
        if quote >= 0 and (text[quote:] + piece).startswith(_HEX_START):
            text += piece
            rest = _from_closing_quote(file)
            if text.endswith(_DENSE, 0, quote):
                text[quote - len(_DENSE) :] = b"dense_resource<cut_at_%d" % quote + rest[1:]
            else:
                text[quote + len(_HEX_START) + _ALIGNMENT_DIGITS :] = rest
        else:
            text += piece
        check_program_size(len(text))
    return _decoded(bytes(text).removeprefix(codecs.BOM_UTF8))


def _from_closing_quote(file: BinaryIO) -> bytes:
    while piece := file.read(_PIECE):
        if (quote := piece.find(b'"')) >= 0:
            return piece[quote:]
    return b""


def _decoded(text: bytes) -> str:
    """Bytes that are not UTF-8 can only be in comments and names."""
    if (zero := text.find(b"\0")) >= 0:
        raise LineError(text.count(b"\n", 0, zero) + 1, "neither MLIR bytecode nor UTF-8 text")
    return text.decode(errors="replace")
