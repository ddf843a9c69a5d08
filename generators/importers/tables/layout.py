"""What each column under one header means, and the GEMM of a row."""

import re

from generators.config import GemmConfig
from generators.errors import InputError
from generators.importers.reading import Fields, Reading, Skip, excerpt
from generators.importers.rocm_arguments import read_hipblaslt
from generators.importers.tables.cells import DITTO, NO_VALUE, fields_of, is_default, shape_of, size_of
from generators.importers.tables.columns import (
    axes_of,
    column_of,
    has_leading_dimensions,
    is_label,
    names_each_size,
    unit_of,
)

_MAX_COLUMNS_IN_NOTE = 20
_BLAS_COLUMNS = {"transa", "transb", "a_type", "b_type", "compute_type"}
_BENCHMARK_NAME = re.compile(r"gemm_\w+?_\w+?_\w+?_[^_]+_(?P<accumulator>b?f16|f32|f64|i16|i32)(?:_|$)")
_DYNAMIC = (str(-(2**63)), "-1", "D", "?")  # The first is MLIR's kDynamic.
_SIZE_START = re.compile(r"[(\[ ]*(?:[BMNKbmnk] ?[=:] ?)?\d")
_SIZE_COLUMNS = ("M", "N", "K", "shape")
# Headings that as often mean something else, such as the kind of a layer, and what they mean here.
_LOOSE_COLUMNS = {"type": "element type", "dialect": "dialect of gemmcheck's"}
# Every GEMM has these, so an empty cell under a filled one is part of a merged cell.
_MERGED_COLUMNS = ("types", "type", "variant")
_OTHER_TYPES = ("rhs_element_type", "accumulator_element_type", "result_element_type")


class Layout:
    def __init__(self, headings: list[str], delimiter: str) -> None:
        self._delimiter = delimiter
        self.width = len(headings)
        # hipblaslt-bench puts the problem's number, as in [0]:, before its first heading.
        self._names = [re.sub(r"^\[\d+\]:", "", heading).lower() for heading in headings]
        self._is_blas = has_leading_dimensions(headings)
        self._columns: dict[str, int] = {}
        unread = self._assign_columns(headings)
        self._sizes = [self._columns[name] for name in _SIZE_COLUMNS if name in self._columns]
        self._axes = axes_of(headings[self._columns["shape"]]) if "shape" in self._columns else "MNK"
        self._name = self._columns.pop("name", None)
        first_heading = next(index for index, heading in enumerate(headings) if heading)
        self._unnamed = [index for index in range(first_heading, self.width) if not headings[index]]
        self._above = [""] * self.width  # The last value of each column.
        if self._is_blas and not (_BLAS_COLUMNS.issubset(self._names) and names_each_size(headings)):
            raise InputError(
                "leading dimensions suggest column-major BLAS calls, but M, N, K, transA, transB, a_type, b_type "
                "or compute_type is missing; add them, or remove lda, ldb and ldc if it is row-major"
            )
        self.notes = self._header_notes(unread)

    def _assign_columns(self, headings: list[str]) -> list[str]:
        """Returns the headings that may say something about the GEMM, and are not read."""
        unread = []
        has_each_size = names_each_size(headings)
        for index, heading in enumerate(headings):
            column = column_of(heading)
            if column == "shape" and has_each_size:
                column = None
            if self._names[index] == "d_type" and "a_type" in self._names:
                column = "result_element_type"
            if column in self._columns and not self._is_blas and column != "name":
                other = headings[self._columns[column]]
                raise InputError(f"columns {excerpt(other)} and {excerpt(heading)} say the same; remove one")
            if column in ("M", "N", "K", "batch") and unit_of(heading):
                raise InputError(f"the heading {excerpt(heading)} may give a unit; remove it, and write sizes in full")
            if column:
                self._columns[column] = index
            elif not is_label(heading):
                unread.append(excerpt(heading))
        return unread

    def _header_notes(self, unread: list[str]) -> list[str]:
        if self._is_blas:
            return ["assumed column-major calls, as the table has leading dimensions"]
        notes = []
        if unread:
            notes.append(f"dropped the columns {', '.join(unread[:_MAX_COLUMNS_IN_NOTE])}")
        if "transa" in self._names:
            notes.append("assumed row-major GEMMs, though transA is a name from column-major BLAS")
        if not self._axes:
            notes.append("assumed that shapes are MxNxK, as their heading gives no order")
        return notes

    def has_sizes(self, cells: list[str]) -> bool:
        """Whether any size is there."""
        return any(index < len(cells) and _is_size(cells[index]) for index in self._sizes)

    def has_all_sizes(self, cells: list[str]) -> bool:
        return all(map(_is_size, self.size_cells(cells)))

    def fills_size_columns(self, cells: list[str]) -> bool:
        return all(self.size_cells(cells))

    def has_only_settings(self, cells: list[str]) -> bool:
        """Whether the row has a type or transposes and no size, as under merged sizes."""
        if any(self.size_cells(cells)) or not self._above[self._sizes[0]]:
            return False
        said = {column: cells[index] for column, index in self._columns.items() if index < len(cells)}
        return any(self._changes_a_case(column, cell) for column, cell in said.items() if cell)

    def size_cells(self, cells: list[str]) -> list[str]:
        return [cells[index] if index < len(cells) else "" for index in self._sizes]

    def complete(self, cells: list[str]) -> list[str]:
        """Give the row its full width, and the values above for ditto marks and merged cells. Returns notes."""
        if any(cells[self.width :]):
            raise InputError(
                f"the row has {len(cells)} cells and the header {self.width}; quote cells that hold "
                f"{self._delimiter!r}, and write sizes without separators"
            )
        cells[:] = (cells + [""] * self.width)[: self.width]
        notes = ["dropped a cell that has no heading" for index in self._unnamed if cells[index]]
        if self._name is not None and cells[self._name].lower() in DITTO:
            cells[self._name] = self._above[self._name]
        empty = []
        for column, index in self._columns.items():
            if cells[index].lower() in DITTO:
                if not self._above[index]:
                    raise self._error(index, "a ditto mark has no value above it")
                cells[index] = self._above[index]
            elif not cells[index] and self._changes_a_case(column, self._above[index]):
                empty.append(column)
        if empty:
            notes += self._fill_empty(cells, empty)
        self._above = cells
        return notes

    def _fill_empty(self, cells: list[str], empty: list[str]) -> list[str]:
        """An empty cell under a filled one may be merged with it, or may mean the default."""
        notes = []
        is_merged_row = any(column in _MERGED_COLUMNS for column in empty)
        for column in empty:
            index = self._columns[column]
            name = excerpt(self._names[index])
            if column in _MERGED_COLUMNS:
                cells[index] = self._above[index]
                notes.append(f"assumed the value above for an empty {name}, as in merged cells")
            elif is_merged_row or column in (*_SIZE_COLUMNS, "tA", "tB") or self._may_be_merged_type(cells, column):
                above = excerpt(self._above[index])
                raise self._error(index, f"an empty cell under {above} may be merged with it; fill it in")
            else:
                notes.append(f"assumed the default for an empty {name} under a filled one, and not a merged cell")
        return notes

    def _may_be_merged_type(self, cells: list[str], column: str) -> bool:
        """Whether the operand type is that of the row above, and the type above is not its default."""
        operand = self._columns.get("types")
        if column not in _OTHER_TYPES or (operand is not None and cells[operand] != self._above[operand]):
            return False
        try:
            types = fields_of("types", cells[operand], self._delimiter) if operand is not None else {}
            merged = types | fields_of(column, self._above[self._columns[column]], self._delimiter)
            return GemmConfig(0, 0, 0, **merged) != GemmConfig(0, 0, 0, **types)
        except (InputError, Skip):
            return False

    def _changes_a_case(self, column: str, cell: str) -> bool:
        if cell.lower() in NO_VALUE or column == "runtime_dim":
            return False
        if column in _SIZE_COLUMNS:
            return True
        if column == "activation":
            return cell.lower() == "relu"
        try:
            fields = fields_of(column, cell, self._delimiter)
        except InputError:
            return False
        except Skip:
            return True
        return column == "variant" or not is_default(fields)

    def key(self, cells: list[str]) -> str:
        """What tells complete rows apart, which labels and timings do not."""
        if self._is_blas:
            return "\0".join(cells)
        return "\0".join([cells[index] for index in self._columns.values()]) + self._accumulator(cells)

    def read(self, cells: list[str]) -> Reading:
        """The GEMM of a complete row."""
        reading = Reading(gemms=[{}], notes=[])
        if accumulator := self._accumulator(cells):
            reading.gemms[0]["accumulator_element_type"] = accumulator
        try:
            for column, index in self._columns.items():
                if column in _SIZE_COLUMNS or not self._is_blas:
                    try:
                        self._add(reading, column, cells)
                    except InputError as error:
                        raise self._error(index, error) from None
            return self._read_call(cells, sizes=reading.gemms[0]) if self._is_blas else reading
        except Skip as skip:
            return Reading.skipped(skip)

    def _read_call(self, cells: list[str], sizes: Fields) -> Reading:
        for index, name in enumerate(self._names):
            if name in _BLAS_COLUMNS and not cells[index]:
                raise self._error(index, "the cell is empty")
        arguments = {name: cell for name, cell in zip(self._names, cells, strict=True) if cell}
        return read_hipblaslt(arguments | {axis.lower(): str(sizes[axis]) for axis in "MNK"})

    def _accumulator(self, cells: list[str]) -> str:
        """iree-kernel-benchmark has it only in a kernel's name."""
        match = self._name is not None and _BENCHMARK_NAME.match(cells[self._name])
        return match["accumulator"] if match else ""

    def _add(self, reading: Reading, column: str, cells: list[str]) -> None:
        fields = reading.gemms[0]
        index = self._columns[column]
        cell = cells[index]
        if column in ("M", "N", "K"):
            if cell in _DYNAMIC and "runtime_dim" in self._columns:
                fields["dynamic"] = fields.get("dynamic", "") + column
                cell = cells[self._columns["runtime_dim"]]
            if cell.startswith("0") and self._is_rest_of_a_number(cells, index):
                raise InputError(f"{excerpt(cells[index - 1] + ',' + cell)} may be one size; write it without a comma")
            fields[column] = size_of(cell, self._delimiter)
        elif column == "shape":
            _merge(fields, shape_of(cell, self._axes or "MNK", self._delimiter))
        elif cell.lower() in NO_VALUE or column == "runtime_dim":
            pass
        elif column == "activation":
            if cell.lower() == "relu":
                fields["relu"] = True
            else:
                reading.notes.append(f"dropped the activation {excerpt(cell.upper())}")
        elif column in _LOOSE_COLUMNS:
            try:
                fields.update(fields_of(column, cell, self._delimiter) | fields)
            except InputError:
                reading.notes.append(f"dropped a {column!r} that is no {_LOOSE_COLUMNS[column]}")
        else:
            _merge(fields, fields_of(column, cell, self._delimiter))

    def _is_rest_of_a_number(self, cells: list[str], index: int) -> bool:
        """Whether an unquoted 1,024 may have pushed the sizes into a later column."""
        has_room = self._delimiter == "," and index - 1 in self._sizes and max(self._sizes) + 1 < self.width
        return has_room and bool(re.fullmatch(r"[1-9]\d{0,2},0\d\d", f"{cells[index - 1]},{cells[index]}"))

    def _error(self, index: int, cause: object) -> InputError:
        return InputError(f"column {excerpt(self._names[index])}: {cause}")


def _is_size(cell: str) -> bool:
    return cell[:1].isdigit() or cell.lower() in DITTO or bool(_SIZE_START.match(cell))


def _merge(fields: Fields, more: Fields) -> None:
    """A batch and the transposes can each be said in two columns, which must agree."""
    for name in ("batch", "tA", "tB"):
        if name in more and fields.get(name, more[name]) != more[name]:
            raise InputError(f"another column gives a different {name}")
    fields.update(more)
