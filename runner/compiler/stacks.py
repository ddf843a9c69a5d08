"""Names the functions on the stack of a compiler that crashed, from its own symbol tables.

Left to itself, LLVM prints names only if it finds `llvm-symbolizer`, and a verdict must not depend on what is on
PATH. So it is asked for symbolizer markup: the files that are mapped, and the addresses on the stack.
"""

import bisect
import ctypes
import re
import struct
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

ENVIRONMENT = {"LLVM_ENABLE_SYMBOLIZER_MARKUP": "1", "LLVM_DISABLE_SYMBOLIZATION": "1"}

_TOP_FRAMES = 12
_MOST_FRAMES_READ = 24  # Those of the signal's handler and of the C library come first.

_MODULE = re.compile(r"\{\{\{module:(\d+):(.*):elf:\w*\}\}\}")
_CODE_SEGMENT = re.compile(r"\{\{\{mmap:(\w+):(\w+):load:(\d+):\w*x:(\w+)\}\}\}")
_FRAME = re.compile(r"\{\{\{bt:\d+:(\w+)")
_ADDRESS_RANGE = 2**32  # LLVM prints only the low half of each address.

_SYMBOL = struct.Struct("<IBBHQQ")  # Elf64_Sym: the name's offset, kind, visibility, section, address and size.
_SYSTEM_LIBRARY = re.compile(r"(libc|libm|libpthread|libstdc\+\+|libgcc_s|ld-|linux-vdso)[.-]?.*\.so")
_DYING = re.compile(r"llvm::sys::|SignalHandler|llvm::report_fatal_error|llvm::llvm_unreachable|LLVMErrorHandler")


class _Place(NamedTuple):
    file: Path
    address: int  # As the file's symbols count.


def top_functions(output: str) -> tuple[str, ...]:
    """Innermost first, without parameters or template arguments. Empty if the files are stripped."""
    places = [place for place in _places(output) if not _SYSTEM_LIBRARY.match(place.file.name)][:_MOST_FRAMES_READ]
    symbols: dict[_Place, str] = {}
    for file in {place.file for place in places}:
        symbols |= _symbols_at(file, frozenset(place for place in places if place.file == file))
    names = [plain_name(_demangled(symbols[place])) for place in places if place in symbols]
    # A stripped file still names what it exports, and that says nothing about the crash.
    if len(names) < len(places) / 2:
        return ()
    return tuple(name for name in names if not _DYING.search(name))[:_TOP_FRAMES]


def _places(output: str) -> Iterator[_Place]:
    files = dict(_MODULE.findall(output))
    segments = _CODE_SEGMENT.findall(output)
    for frame in _FRAME.findall(output):
        for start, size, module, address_in_file in segments:
            # A frame's address is where its call returns to, which may already be in the next function.
            offset = (int(frame, 16) - 1 - int(start, 16)) % _ADDRESS_RANGE
            if offset < int(size, 16) and module in files:
                yield _Place(Path(files[module]), int(address_in_file, 16) + offset)
                break


@cache  # A batch that is taken apart crashes again and again in one place.
def _symbols_at(file: Path, places: frozenset[_Place]) -> dict[_Place, str]:
    from elftools.common.exceptions import ELFError  # Only a crash needs it.
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        with file.open("rb") as stream:
            elf = ELFFile(stream)
            table = elf.get_section_by_name(".symtab")
            if not isinstance(table, SymbolTableSection) or elf.elfclass != 64 or not elf.little_endian:
                return {}
            # pyelftools would take half a minute to parse the 600,000 symbols of IREE's library one by one.
            offsets = _name_offsets(_SYMBOL.iter_unpack(table.data()), places)
            return {place: table.stringtable.get_string(offset) for place, offset in offsets.items()}
    except (OSError, ELFError):
        return {}


def _name_offsets(symbols: Iterable[tuple[int, ...]], places: frozenset[_Place]) -> dict[_Place, int]:
    waiting = sorted(places)
    addresses = [place.address for place in waiting]
    offsets: dict[_Place, int] = {}
    for name, _, _, _, start, size in symbols:
        for place in waiting[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, start + size)]:
            offsets.setdefault(place, name)
    return offsets


def _demangled(symbol: str) -> str:
    """By the C++ library, which the compiler needs as well."""
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    if not symbol.startswith("_Z") or not (text := demangle(symbol.encode(), None, None, None)):
        return symbol
    name = ctypes.string_at(text).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(text))
    return name


def plain_name(signature: str) -> str:
    """`ns::Class::method`, without what differs between C++ compilers. A lambda goes by the function it is in."""
    if wrapped := re.search(r"::callback_fn<(.*)>\(|::_Function_handler<.*?\), (.*)>::_M_invoke", signature):
        signature = wrapped[1] or wrapped[2]
    name = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]| \[clone .*", "", signature)
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    return name.partition("(")[0].removesuffix("::operator").split(" ")[-1] or signature
