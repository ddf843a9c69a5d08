"""The profiles of rocBLAS and hipBLASLt: YAML lists of flat mappings.

PyYAML would need minutes for a million entries, and would stop at the program's own output.
"""

import functools
import re

from generators.importers.reading import Reading, Skip
from generators.importers.rocblas import read_rocblas
from generators.importers.rocm_arguments import read_hipblaslt

_FUNCTION = re.compile(r"""rocblas_function["']?\s*:|function["']?\s*:\s*["']?matmul\b""")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_ANY_OTHER_SCALAR = 2  # rocBLAS profiles only the category of an alpha or beta.
_CATEGORY_NOTE = "assumed 2 for an alpha or beta of which the profile says only that it is not 0, 1 or -1"


def find(record: str) -> list[str]:
    """The entry, without what changes from run to run."""
    if not (match := _FUNCTION.search(record)) or record.lstrip().startswith("#"):
        return []
    brace = record.rfind("{", 0, match.start())
    entry = record[brace:] if brace >= 0 else record
    for key in ("solution_index: ", "call_count: "):
        start, found, end = entry.rpartition(key)
        entry = start + found + end.lstrip("0123456789")
    return [entry]


def read(entry: str) -> Reading:
    if "#" in entry:
        entry = _COMMENT.sub("", entry)
    if entry.startswith("{"):
        entry, closing_brace, _ = entry[1:].partition("}")
        if not closing_brace:
            raise Skip("a profile entry that is cut short")
    if "*" in entry or "[" in entry:
        raise Skip("a profile entry with YAML lists or aliases")
    arguments = dict(map(_pair, entry.replace("\n", ",").split(",")))
    if "rocblas_function" not in arguments:
        return read_hipblaslt(arguments)
    arguments["function"] = arguments["rocblas_function"]
    reading = read_rocblas(arguments)
    if "call_count" in arguments:  # rocBLAS wrote it, and not a person.
        if "alpha" not in arguments:
            reading.notes.append("dropped alpha and beta, which the profile leaves out")
        elif _ANY_OTHER_SCALAR in (reading.gemms[0].get("alpha"), reading.gemms[0].get("beta")):
            reading.notes.append(_CATEGORY_NOTE)
    return reading


@functools.lru_cache(maxsize=4096)
def _pair(item: str) -> tuple[str, str]:
    """Cached, as the entries of a profile differ in few of their values."""
    name, _, value = item.partition(":")
    return name.strip("-\"' \t\xa0").lower(), value.strip("\"' \t\xa0")
