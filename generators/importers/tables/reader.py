"""Walks a file of tables, and tells their rows from headers, comments and prose."""

import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from generators.errors import InputError
from generators.importers import log
from generators.importers.cases import Cases
from generators.importers.reading import LineError
from generators.importers.tables.headers import find_header
from generators.importers.tables.layout import Layout
from generators.importers.tables.syntax import BAR, Syntax, is_rule
from generators.importers.tally import Tally
from generators.suite.product import MAX_CASES

_LOOK_AHEAD = 20  # Lines.
# A spreadsheet's #N/A or #REF! is a bad cell, and no comment.
_COMMENT = re.compile(r'\s*"?(?:#(?!N/A|[A-Z/0]+[!?])|//)')
_INDEX_HEADING = re.compile(r'\s*"?#"?(?:[,;\t]| *\|)')
_HTML_COMMENT = re.compile(r"\s*<!--")
_FENCE = re.compile(r"\s*(?:```|~~~)")
# Is searched for in a row whose cells each follow a NUL.
_TOTAL = re.compile(r"\0(?i:(?:grand |sub)?totals?|sum|average|mean)[: ]*(?:\0|$)")
_THREE_NUMBERS = re.compile(r"\d\D+\d+\D+\d")
_COMMENTED_OUT = "skipped a row that is commented out"
_NO_SIZES = "skipped a row without sizes"


def read_tables(lines: Iterable[tuple[int, str]], cases: Cases, tally: Tally) -> None:
    """Each header holds until the next one."""
    _Reader(lines, cases, tally).read()


class _Lines:
    """Numbered lines, with a look at those to come."""

    def __init__(self, lines: Iterable[tuple[int, str]]) -> None:
        self._rest = iter(lines)
        self._ahead: deque[tuple[int, str]] = deque()
        self.number = 0
        self.taken: list[str] = []  # The lines of the present row.

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        self.number, line = self._ahead.popleft() if self._ahead else next(self._rest)
        self.taken.append(line)
        return line

    def ahead(self) -> list[str]:
        self._ahead.extend(itertools.islice(self._rest, _LOOK_AHEAD - len(self._ahead)))
        return [line for _, line in self._ahead]

    def peek(self) -> str:
        return next(iter(self.ahead()), "")


class _Table:
    def __init__(self, syntax: Syntax, has_commented_header: bool) -> None:
        self.syntax = syntax
        self.has_commented_header = has_commented_header
        self.layout = Layout(syntax.headings, syntax.delimiter)
        self.seen: dict[str, tuple[str, ...]] = {}  # The notes of each distinct row.
        self.follows_gap = False  # Whether a blank line or prose has come since the last row.
        self.doubt: int | None = None  # A line that may be the header of some other table.


class _Reader:
    def __init__(self, lines: Iterable[tuple[int, str]], cases: Cases, tally: Tally) -> None:
        self._lines = _Lines(lines)
        self._cases = cases
        self._tally = tally
        self._table: _Table | None = None
        self._number = 0

    def read(self) -> None:
        for line in self._lines:
            self._number = self._lines.number
            try:
                if _HTML_COMMENT.match(line):
                    self._skip_html_comment(line)
                elif _COMMENT.match(line) and not self._is_index_header(line):
                    self._read_comment(line)
                elif self._table:
                    self._read_line(line, self._table)
                elif not self._start_table(line) and BAR.search(line) and _THREE_NUMBERS.search(line):
                    self._note("skipped a row of a table without M, N and K")
            except LineError:
                raise
            except InputError as error:
                raise LineError(self._number, error) from None
            self._lines.taken.clear()

    def _note(self, *notes: str) -> None:
        self._tally.add(self._number, notes)

    def _start_table(self, line: str, is_commented: bool = False) -> bool:
        """Whether the line is a header."""
        if not (syntax := find_header(line, self._lines.ahead())):
            return False
        self._table = _Table(syntax, has_commented_header=is_commented)
        self._note(*self._table.layout.notes)
        return True

    def _is_index_header(self, line: str) -> bool:
        """Whether its # heads a column of row numbers."""
        return bool(_INDEX_HEADING.match(line) and find_header(line, self._lines.ahead()))

    def _skip_html_comment(self, line: str) -> None:
        while "-->" not in line:
            if not (line := next(self._lines, "")):
                raise InputError("a comment is opened and never closed")
        if _THREE_NUMBERS.search("".join(self._lines.taken)):
            self._note(_COMMENTED_OUT)

    def _read_comment(self, line: str) -> None:
        """NumPy and gnuplot put the header in a comment. Under a plain header, such a line is an old one."""
        if syntax := find_header(line):
            if syntax.delimiter == " " and self._has_index_column(syntax):
                self._start_table(line)
            elif not self._table or self._table.has_commented_header:
                self._start_table(line.replace("#", " ", 1), is_commented=True)
            else:
                self._note("skipped a header that is commented out")
        elif self._table and _THREE_NUMBERS.search(line):
            self._note(_COMMENTED_OUT)
        if self._table and self._table.syntax.delimiter == "|" and not BAR.search(line):
            self._table.follows_gap = True  # It is a Markdown heading.

    def _has_index_column(self, syntax: Syntax) -> bool:
        """Whether the # of `# M N K` heads a column, which the next line shows."""
        return syntax.headings[0] == "#" and len(self._lines.peek().split()) >= len(syntax.headings)

    def _read_line(self, line: str, table: _Table) -> None:
        if not line.strip() or _FENCE.match(line):
            table.follows_gap = True
            return
        if is_rule(line):
            return
        try:
            cells = table.syntax.split(line, self._lines)
        except InputError:
            if len(self._lines.taken) == 1 and self._start_table(line):
                return
            raise
        has_sizes = cells is not None and table.layout.has_sizes(cells)
        if cells is not None and '"' in line and (len(self._lines.taken) > 1 or not has_sizes):
            self._check_quoted_lines(cells, table)
        if not has_sizes and self._start_table(line):
            return
        if not has_sizes and log.has_call(line):
            raise InputError("a logged call follows a table's header; put the two in separate files")

        if cells is None:
            if not table.follows_gap or _THREE_NUMBERS.search(line):
                self._note(_NO_SIZES)
            table.follows_gap = True
        elif table.follows_gap and self._is_underlined(table):
            self._table = None
        elif _TOTAL.search("\0" + "\0".join(cells)):
            self._note("skipped a row of totals")
        elif ("~~" in line or "</" in line) and any(cell.startswith("~~") for cell in table.layout.size_cells(cells)):
            self._note("skipped a row that is struck out")
        elif has_sizes:
            self._read_row(cells, table)
        else:
            self._read_row_without_sizes(cells, table)

    def _check_quoted_lines(self, cells: list[str], table: _Table) -> None:
        """A cell may hold line breaks, but two stray quotes must not hide the rows between them."""
        pieces = (line.replace('"', "").split(table.syntax.delimiter) for line in self._lines.taken)
        rows = sum(table.layout.has_all_sizes([cell.strip() for cell in row]) for row in pieces)
        if rows > table.layout.has_all_sizes(cells):
            raise InputError(f"a quote is opened here, and hides the sizes up to line {self._lines.number}")

    def _is_underlined(self, table: _Table) -> bool:
        """Whether an alignment row comes next, which makes this line the header of another Markdown table."""
        below = self._lines.peek()
        return table.syntax.delimiter == "|" and bool(BAR.search(below)) and "-" in below and is_rule(below)

    def _read_row_without_sizes(self, cells: list[str], table: _Table) -> None:
        layout = table.layout
        if is_rule("".join(cells)):
            table.follows_gap = True
        elif layout.has_only_settings(cells) or (layout.fills_size_columns(cells) and not table.follows_gap):
            self._read_row(cells, table)  # Which names the bad cell.
        else:
            has_headings = any(layout.size_cells(cells)) and sum(map(bool, cells)) >= len("MNK")
            if table.follows_gap and has_headings:
                table.doubt = self._number
            self._note(_NO_SIZES)

    def _read_row(self, cells: list[str], table: _Table) -> None:
        if table.doubt:
            raise InputError(f"line {table.doubt} may head another table, and has no M, N and K; remove it or add them")
        table.follows_gap = False
        if notes := table.layout.complete(cells):
            self._note(*notes)
        key = table.layout.key(cells)
        if key not in table.seen:
            if len(table.seen) > MAX_CASES:
                table.seen.clear()
            table.seen[key] = self._cases.add(table.layout.read(cells))
        self._tally.add(self._number, table.seen[key])
