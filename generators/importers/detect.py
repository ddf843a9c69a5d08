"""Tells a file's format from its first lines, and hands it to that format's reader."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from generators.config import GemmConfig
from generators.errors import InputError
from generators.importers import log
from generators.importers.cases import Cases
from generators.importers.flags import Flags
from generators.importers.model.formats import model_format
from generators.importers.model.reader import read_program
from generators.importers.model_config import read_model
from generators.importers.reading import LineError
from generators.importers.tables.headers import find_header
from generators.importers.tables.reader import read_tables
from generators.importers.tally import Tally

_HEAD_LINES = 200  # Where a table's header is looked for. A log's first call may come anywhere.
_MAX_TEXT = 8 << 20  # Of a line, and of a config.json.
_BINARY_PROBE_BYTES = 256
_MAX_NOTES_IN_ERROR = 5

# What a file without GEMMs looks like, and what to do about it.
_HINTS = (
    (r"\A\s*\Z", "it is empty"),
    (r"\[cublasLt\]", "this cuBLASLt log has no [Trace] line of a matmul; use CUBLASLT_LOG_LEVEL=2"),
    (r'"model_type"', "a config.json must be plain JSON, with nothing before its first {"),
    (r"(?m)^Validator[,;]", "this TunableOp file has only validators"),
    (r"(?m)^rocblas_\w+,", "this is a rocBLAS trace; log with ROCBLAS_LAYER=2 or 4"),
    (r"(?mi)(^|[,;\t])\W?[mnk]\W?[,;\t]\W?[mnk]\b", "a table needs a header with all of M, N and K"),
    (r"[|,;\t] *\d+x\d+x\d+ *[|,;\t\n]", "a column of shapes needs a heading such as MxNxK"),
)
_UNRECOGNISED = (
    "it is not a hipBLASLt, rocBLAS or cuBLASLt log, a TunableOp file, a table with M, N and K "
    "columns, a Hugging Face config.json or a model in MLIR or ONNX"
)


class Imported(NamedTuple):
    """Distinct configs in the file's order, and a line for each kind of thing that was lost."""

    configs: list[GemmConfig]
    notes: list[str]
    warnings: tuple[str, ...] = ()  # Of what a model does.


def read_file(path: Path, flags: Flags | None = None) -> Imported:
    """The GEMMs of a file, which is read once and so may be a pipe."""
    flags = flags or Flags()
    cases, tally = Cases(flags), Tally()
    try:
        with path.open("rb") as file:
            if format := model_format(path, head=file.peek(1)):
                remarks = read_program(file, path, format, flags, cases)
                notes, warnings = ([f"{path}: {line}" for line in lines] for lines in remarks)
                return Imported(list(cases.configs), notes, tuple(warnings))
            cause = _read(_lines(file), flags, cases, tally)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    notes = tally.report()
    if not cases.configs:
        raise InputError(f"{path}: no GEMM found: {'; '.join(notes[:_MAX_NOTES_IN_ERROR]) or cause}")
    return Imported(configs=list(cases.configs), notes=[f"{path}: {note}" for note in notes])


def _lines(file: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """Numbered as grep does, where a progress bar's carriage return starts no line.

    Every word that matters is ASCII, so bytes that are not UTF-8 can only spoil other text.
    """
    start = file.peek(1)
    if b"\0" in start[:_BINARY_PROBE_BYTES]:
        raise InputError("not UTF-8 text; unpack it, or save it as UTF-8 text or CSV")
    newline = None if b"\r" in start and b"\n" not in start else "\n"
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline=newline)
    for number, line in enumerate(iter(lambda: text.readline(_MAX_TEXT), ""), start=1):
        if len(line) == _MAX_TEXT:
            raise LineError(number, f"the line is longer than the limit of {_MAX_TEXT >> 20} MiB")
        yield number, line


def _read(lines: Iterator[tuple[int, str]], flags: Flags, cases: Cases, tally: Tally) -> str:
    """Returns the likely cause, should no GEMM have been found."""
    head: list[tuple[int, str]] = []
    text = ""
    is_log = False
    for number, line in lines:
        head.append((number, line))
        if is_log := log.has_call(line):
            break
        if find_header(line):
            read_tables(itertools.chain(head, lines), cases, tally)
            return f"the table on line {number} has no rows"
        text += line
        if number == _HEAD_LINES or len(text) > _MAX_TEXT:
            break
    if not is_log and _is_json(text):
        reading = read_model(_whole_text(text, rest=lines), flags)
        tally.add(line=None, notes=cases.add(reading))
        return "the model has no projections"
    texts = [line for _, line in head]
    if not is_log and any(find_header(line, texts[index + 1 :]) for index, line in enumerate(texts)):
        read_tables(itertools.chain(head, lines), cases, tally)
        return "the table has no rows"
    log.read_log(itertools.chain(head, lines), cases, tally)
    return next((hint for pattern, hint in _HINTS if re.search(pattern, text)), _UNRECOGNISED)


def _is_json(text: str) -> bool:
    """One object, and not a log whose first line happens to be one."""
    return text.lstrip().startswith("{") and not re.match(r"\s*\{.*\}\s*\n\s*\S", text)


def _whole_text(start: str, rest: Iterator[tuple[int, str]]) -> str:
    document = io.StringIO()
    document.write(start)
    for _, line in rest:
        document.write(line)
        if document.tell() > _MAX_TEXT:
            raise InputError(f"larger than the limit of {_MAX_TEXT >> 20} MiB for a config.json")
    return document.getvalue()
