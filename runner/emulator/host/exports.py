"""How each kernel of an executable is to be launched, from the flatbuffer that IREE's driver reads.

The fields are those of `ExecutableDef` and `ExportDef` in IREE's `cuda_executable_def.fbs`. HIP's are the same.
"""

import struct
from typing import NamedTuple

from runner.emulator.errors import Unsupported

_MAGICS = (b"CDA1", b"HIP1")
_HEADER_BYTES = 64

_EXPORTS = 0
_KERNEL_NAME = 1
_BLOCK_DIMS = 2
_BLOCK_SHARED_MEMORY_SIZE = 3


class Export(NamedTuple):
    kernel: str
    workgroup_size: tuple[int, int, int]
    shared_bytes: int  # For a global in shared memory whose size is left to the launch.


def read_exports(binary: bytes) -> list[Export]:
    """By ordinal."""
    if not binary.startswith(_MAGICS):
        raise Unsupported("the format of this release's executables")
    data = binary[_HEADER_BYTES:]
    vector = _followed(data, _field(data, _followed(data, 0), _EXPORTS))
    return [_export(data, _followed(data, vector + 4 + 4 * number)) for number in range(_u32(data, vector))]


def _export(data: bytes, table: int) -> Export:
    name = _followed(data, _field(data, table, _KERNEL_NAME))
    shared_bytes = _field(data, table, _BLOCK_SHARED_MEMORY_SIZE)
    return Export(
        kernel=data[name + 4 : name + 4 + _u32(data, name)].decode(),
        workgroup_size=struct.unpack_from("<3I", data, _field(data, table, _BLOCK_DIMS)),
        shared_bytes=_u32(data, shared_bytes) if shared_bytes else 0,
    )


def _u32(data: bytes, position: int) -> int:
    return int(struct.unpack_from("<I", data, position)[0])


def _followed(data: bytes, position: int) -> int:
    return position + _u32(data, position)


def _field(data: bytes, table: int, number: int) -> int:
    """Its position, or 0 if it has its default value."""
    vtable = table - struct.unpack_from("<i", data, table)[0]
    (vtable_size,) = struct.unpack_from("<H", data, vtable)
    entry = 4 + 2 * number
    offset = struct.unpack_from("<H", data, vtable + entry)[0] if entry < vtable_size else 0
    return table + offset if offset else 0
