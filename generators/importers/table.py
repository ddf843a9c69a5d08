"""Tables with M, N and K columns. People edit these, so a bad cell is an error and not a skip."""

import csv
import functools
import itertools
import re
from collections.abc import Iterable
from typing import Any

from generators.element_types import element_type
from generators.errors import InputError
from generators.importers import log
from generators.importers.cases import Cases
from generators.importers.reading import EXCERPT_LENGTH, Fields, LineError, Reading, Skip, excerpt
from generators.importers.rocm_arguments import read_hipblaslt
from generators.importers.tally import Tally
from generators.options import OPTIONS, size
from generators.suite.product import MAX_CASES
from generators.suite.selector import variant
from generators.type_spellings import type_fields

_DELIMITERS = ",;\t| "
_MAX_HEADER_LENGTH = 20_000
_MAX_HEADING_LENGTH = 100
_MAX_COLUMNS_IN_NOTE = 20


def _key(heading: str) -> str:
    """A heading without case, punctuation, or a remark as in `M (tokens)`."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", heading[:_MAX_HEADING_LENGTH].lower())


# Each column that is read, and the headings that people give it.
_HEADINGS = {
    **{option.field: option.field for option in OPTIONS},
    **{name: f"{name} size_{name} {name}_size dim_{name} {name}_dim" for name in "MNK"},
    "batch": "batch batch_count batch_size batches b",
    "tA": "tA transA transposeA opA",
    "tB": "tB transB transposeB opB",
    "variant": "variant layout transpose transposes trans",
    "types": "dtype dtypes datatype precision element_type operand_element_type operand_type input_type "
    "input_dtype in_type in_dtype a_type a_dtype dtype_a lhs_type",
    "type": "type",
    "rhs_element_type": "rhs_element_type rhs_type b_type b_dtype dtype_b",
    "accumulator_element_type": "accumulator_element_type accumulator accumulator_type acc acc_type "
    "acc_dtype compute_type",
    "result_element_type": "result_element_type result_type result_dtype output_type output_dtype out_type out_dtype",
    "activation": "activation activation_type",
    "runtime_dim": "runtime_dim",
    "name": "name",
}
_COLUMNS = {_key(heading): column for column, headings in _HEADINGS.items() for heading in headings.split()}
_LEADING_DIMENSIONS = {"lda", "ldb", "ldc"}
_BLAS_COLUMNS = {"transa", "transb", "a_type", "b_type", "compute_type"}
# Columns that surely say nothing about the GEMM. Any other that is not read gets a note.
_LABELS = re.compile(
    r"|index|id|tag|layer|model|notes?|comments?|count|calls|vmfbhash|meanmicroseconds|arithmeticintensity"
    r"|[tg]flops|time|ok"
)
_BENCHMARK_NAME = re.compile(r"gemm_\w+?_\w+?_\w+?_[^_]+_(?P<accumulator>b?f16|f32|f64|i16|i32)(?:_|$)")
_TRUTH = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "n"), False),
}
_DYNAMIC = (str(-(2**63)), "-1", "D", "?")  # The first is MLIR's kDynamic.
# Is searched for in a row whose cells each follow a NUL.
_TOTAL = re.compile(r"\0(?i:(?:grand |sub)?totals?|sum|average|mean)[: ]*(?:\0|$)")
_BLANK = ("", "-", "n/a", "na", "nan", "none", "null")
_SWITCHES = {option.field for option in OPTIONS if not option.metavar}
_NORMALIZERS = {option.field: option.normalize for option in OPTIONS}

# Sizes as spreadsheets format them: 1,024 or 1 024,00, and 1.024E+03.
_GROUPED_DIGITS = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<separator>[,.\s'\u2019_])\d{3}(?:(?P=separator)\d{3})*)"
    r"(?:(?!(?P=separator))[.,]0+)?"
)
_SCIENTIFIC = re.compile(r"(?P<whole>\d)[.,](?P<fraction>\d{1,12})[eE]\+?(?P<exponent>\d\d?)")


def header_delimiter(line: str) -> str | None:
    """The delimiter with which this line has M, N and K as headings, if there is one."""
    for delimiter in _DELIMITERS:
        if delimiter in line and len(line) < _MAX_HEADER_LENGTH:
            cells = next(_rows([line.replace("\r", "")], delimiter))
            # A title such as "The M N K of our model" is no header.
            is_prose = delimiter == " " and not all(_is_known(cell) for cell in cells)
            if _is_header(cells) and not is_prose:
                return delimiter
    return None


def read_table(lines: Iterable[tuple[int, str]], delimiter: str, cases: Cases, tally: Tally) -> None:
    """The first of `lines` is the header. A later header, as in joined files, takes over."""
    rest = iter(lines)
    first, header = next(rest)
    texts = itertools.chain([header], (line for _, line in rest))
    rows = _rows(texts, delimiter)
    seen: dict[str, tuple[str, ...]] = {}
    layout = None
    number = first
    try:
        for cells in rows:
            if layout is None or (not layout.has_sizes(cells) and _is_header(cells)):
                layout = _Layout(cells, delimiter)
                tally.add(number, layout.notes)
                seen.clear()
            elif _TOTAL.search("\0" + "\0".join(cells)):
                tally.add(number, ["skipped a row of totals"])
            elif "".join(cells).strip(" \t-:"):
                key = layout.key(cells)
                if key not in seen:
                    if len(seen) > MAX_CASES:
                        seen.clear()
                    seen[key] = cases.add(layout.read(cells))
                tally.add(number, seen[key])
            number = first + rows.line_num
    except (InputError, csv.Error) as error:
        raise LineError(getattr(error, "line", number), error) from None


def _rows(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_known(heading: str) -> bool:
    return _key(heading) in _COLUMNS or bool(_LABELS.fullmatch(_key(heading)))


def _is_header(cells: list[str]) -> bool:
    return {"M", "N", "K"} <= {_COLUMNS.get(_key(cell)) for cell in cells}


class _Layout:
    """What each column under one header means."""

    def __init__(self, headings: list[str], delimiter: str) -> None:
        self._delimiter = delimiter
        self._width = len(headings)
        # hipblaslt-bench puts the problem's number, as in [0]:, before its first heading.
        self._names = [re.sub(r"^\[\d+\]:", "", heading.strip()).lower() for heading in headings]
        self._is_blas = not _LEADING_DIMENSIONS.isdisjoint(self._names)
        self._columns: dict[str, int] = {}
        unread = self._assign_columns(headings)
        self._sizes = [self._columns[name] for name in "MNK"]
        self._name = self._columns.pop("name", None)
        if self._is_blas and not _BLAS_COLUMNS.issubset(self._names):
            raise InputError(
                "leading dimensions suggest column-major BLAS calls, but transA, transB, a_type, b_type "
                "or compute_type is missing; add them, or remove lda, ldb and ldc if it is row-major"
            )
        self.notes = self._header_notes(unread)

    def _assign_columns(self, headings: list[str]) -> list[str]:
        """Returns the headings that may say something about the GEMM, and are not read."""
        unread = []
        for index, heading in enumerate(headings):
            key = _key(heading)
            column = _COLUMNS.get(key)
            if self._names[index] == "d_type" and "a_type" in self._names:
                column = "result_element_type"
            if column in self._columns and not self._is_blas and column != "name":
                other = headings[self._columns[column]]
                raise InputError(f"columns {excerpt(other)} and {excerpt(heading)} say the same; remove one")
            if column:
                self._columns[column] = index
            elif not _LABELS.fullmatch(key):
                unread.append(excerpt(heading.strip()))
        return unread

    def _header_notes(self, unread: list[str]) -> list[str]:
        if self._is_blas:
            return ["assumed column-major calls, as the table has leading dimensions"]
        notes = []
        if unread:
            notes.append(f"dropped the columns {', '.join(unread[:_MAX_COLUMNS_IN_NOTE])}")
        if "transa" in self._names:
            notes.append("assumed row-major GEMMs, though transA is a name from column-major BLAS")
        return notes

    def has_sizes(self, cells: list[str]) -> bool:
        return any(index < len(cells) and cells[index].strip()[:1].isdigit() for index in self._sizes)

    def key(self, cells: list[str]) -> str:
        """What tells rows apart, which labels and timings do not."""
        if self._is_blas or len(cells) != self._width or not self.has_sizes(cells):
            return "\n" + "\0".join(cells)
        return "\0".join([cells[index] for index in self._columns.values()]) + self._accumulator(cells)

    def read(self, cells: list[str]) -> Reading:
        if not self.has_sizes(cells):
            if log.has_call(self._delimiter.join(cells)):
                raise InputError("a logged call follows a table's header; put the two in separate files")
            if not all(index < len(cells) and cells[index].strip() for index in self._sizes):
                return Reading.skipped("a row without sizes")
        if any(cell.strip() for cell in cells[self._width :]):
            raise InputError(
                f"the row has {len(cells)} cells and the header {self._width}; quote cells that hold "
                f"{self._delimiter!r}, and write sizes without separators"
            )
        if self._is_blas:
            try:
                return read_hipblaslt(dict(zip(self._names, map(str.strip, cells), strict=False)))
            except Skip as skip:
                return Reading.skipped(skip)
        cells = cells + [""] * (self._width - len(cells))
        reading = Reading(gemms=[{}], notes=[])
        if accumulator := self._accumulator(cells):
            reading.gemms[0]["accumulator_element_type"] = accumulator
        for column, index in self._columns.items():
            try:
                self._add(reading, column, cells[index].strip(), cells)
            except InputError as error:
                raise InputError(f"column {excerpt(self._names[index])}: {error}") from None
            except Skip as skip:
                return Reading.skipped(skip)
        return reading

    def _accumulator(self, cells: list[str]) -> str:
        """iree-kernel-benchmark has it only in a kernel's name."""
        match = self._name is not None and _BENCHMARK_NAME.match(cells[self._name])
        return match["accumulator"] if match else ""

    def _add(self, reading: Reading, column: str, cell: str, cells: list[str]) -> None:
        fields = reading.gemms[0]
        if column in ("M", "N", "K"):
            if cell in _DYNAMIC and "runtime_dim" in self._columns:
                fields["dynamic"] = fields.get("dynamic", "") + column
                cell = cells[self._columns["runtime_dim"]].strip()
            fields[column] = _size(cell, self._delimiter)
        elif cell.lower() in _BLANK or column == "runtime_dim":
            pass
        elif column == "activation":
            if cell.lower() == "relu":
                fields["relu"] = True
            else:
                reading.notes.append(f"dropped the activation {excerpt(cell.upper())}")
        elif column == "type":  # As often the kind of layer as the element type.
            try:
                fields.update(_fields("types", cell, self._delimiter) | fields)
            except InputError:
                reading.notes.append("dropped a 'type' that is no element type")
        else:
            fields.update(_fields(column, cell, self._delimiter))


@functools.lru_cache(maxsize=1024)
def _fields(column: str, cell: str, delimiter: str) -> Fields:
    if column == "types" or column.endswith("_element_type"):
        if re.search(r"complex|_c$", cell.lower()):
            raise Skip("a GEMM on complex types")
        name = cell.removesuffix("_r").replace("X", "x")
        return type_fields(name) if column == "types" else {column: element_type(name).name}
    if column == "variant":
        return dict(zip(("tA", "tB"), variant(cell), strict=True))
    if column in ("tA", "tB"):
        return {column: "T" if cell.upper() in ("T", "C") or _truth(cell, wanted="N or T") else "N"}
    if column in _SWITCHES:
        return {column: _truth(cell, wanted="true or false")}
    if column == "batch":
        batch = _size(cell, delimiter)
        return {"batch": None if batch == 1 else batch}
    if column in ("alpha", "beta"):
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
            raise InputError(f"the comma in {excerpt(cell)} is ambiguous; write the number without it")
        number = _NORMALIZERS[column](cell.replace(",", ".").replace("−", "-"))
        return {column: None if column == "beta" and not number else number}
    return {column: _NORMALIZERS[column](cell)}


def _truth(cell: str, wanted: str) -> bool:
    if cell.lower() not in _TRUTH:
        raise InputError(f"must be {wanted}, not {excerpt(cell)}")
    return _TRUTH[cell.lower()]


def _size(cell: str, delimiter: str) -> int:
    """A size as a spreadsheet formats it. `1.000` may be one or a thousand, so it is refused."""
    if not cell.isdecimal():
        if re.fullmatch(r"\d{1,3}\.\d{3}", cell) or (delimiter != "," and re.fullmatch(r"\d{1,3},000", cell)):
            raise InputError(f"{excerpt(cell)} is ambiguous; write sizes without separators or decimals")
        if grouped := _GROUPED_DIGITS.fullmatch(cell):
            cell = grouped["whole"].replace(grouped["separator"], "")
        elif scientific := _SCIENTIFIC.fullmatch(cell):
            digits = scientific["whole"] + scientific["fraction"]
            length = int(scientific["exponent"]) + 1
            if len(digits) < length or digits[length:].strip("0"):
                raise InputError(f"{excerpt(cell)} may be rounded; write the size in full")
            cell = digits[:length]
        else:
            cell = re.sub(r"[.,]0+$", "", cell)
    return size(cell[:EXCERPT_LENGTH])
