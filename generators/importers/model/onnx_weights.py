"""Reads an ONNX file without its weights. `onnx.load` would hold them twice: as bytes, and as messages.

A protobuf message is a row of fields, each with a tag that tells how long it is. So weights can be passed over unread.
"""

import os
from typing import Any, BinaryIO

from generators.errors import InputError
from generators.importers.model.formats import MIN_WEIGHTS, check_program_size

# Values that take more bytes than this are at least MIN_WEIGHTS, as one takes ten at most.
_LONG = MIN_WEIGHTS * 10
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MAX_DEPTH = 100  # As in protobuf's own parser.

DAMAGED = "not an ONNX model, or one that is damaged or cut short"


def message_without_weights(file: BinaryIO, descriptor: Any, end: int, depth: int = 0) -> bytes:
    """The message from here to the offset `end`, less the values of each large tensor in it."""
    kept = bytearray()
    while file.tell() < end:
        tag = _read_varint(file)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            kept += _varint(tag) + _varint(_read_varint(file))
        elif wire_type in _FIXED_SIZES:
            kept += _varint(tag) + file.read(_FIXED_SIZES[wire_type])
        elif wire_type == _SIZED and depth < _MAX_DEPTH:
            size = _read_varint(file)
            if file.tell() + size > end:
                raise InputError(DAMAGED)
            field = descriptor.fields_by_number.get(number)
            if size > _LONG and descriptor.name == "TensorProto":
                file.seek(size, os.SEEK_CUR)
                continue
            if size > _LONG and field and field.message_type:
                content = message_without_weights(file, field.message_type, file.tell() + size, depth + 1)
            else:
                check_program_size(size)
                content = file.read(size)
            kept += _varint(tag) + _varint(len(content)) + content
        else:
            raise InputError(DAMAGED)
        if not number:
            raise InputError(DAMAGED)
        check_program_size(len(kept))
    return bytes(kept)


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise InputError(DAMAGED)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
