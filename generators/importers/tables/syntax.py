"""The three ways to cut a line into cells. Each is made from a table's header, and cuts its rows alike."""

import csv
import html
import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from generators.errors import InputError

_RULE = re.compile(r"[-=:+|_*~>`\s\u2013\u2014\u2500-\u257f]*")
_TRAILING_COMMENT = re.compile(r"\s#\s.*")


def is_rule(text: str) -> bool:
    """Whether it is empty or only draws a line, as Markdown's alignment row does."""
    return bool(_RULE.fullmatch(text))


class Syntax(Protocol):
    delimiter: str
    headings: list[str]

    def split(self, line: str, following: Iterable[str]) -> list[str] | None:
        """The cells, stripped, or None for prose. A row of several lines takes them from `following`."""


class Delimited:
    """CSV, with any delimiter."""

    def __init__(self, header: str, delimiter: str) -> None:
        self.delimiter = delimiter
        self.headings = self._unquote([header.replace("\n", " ")])

    def split(self, line: str, following: Iterable[str]) -> list[str]:
        cells = list(map(str.strip, line.split(self.delimiter)))
        if "#" in cells[-1]:
            cells[-1] = _TRAILING_COMMENT.sub("", cells[-1]).rstrip()
        if '"' not in line:
            return cells
        if self._has_ditto_marks(cells):
            return [cell if cell == '"' else cell.strip('"') for cell in cells]

        def lines() -> Iterable[str]:
            yield line
            yield from following
            raise csv.Error

        try:
            return self._unquote(lines())
        except csv.Error:
            raise InputError("a quote is opened and never closed") from None

    def _has_ditto_marks(self, cells: list[str]) -> bool:
        """Whether quotes stand alone in cells, while all the others pair up within a cell."""
        others_pair_up = all(cell == '"' or cell.count('"') % 2 == 0 for cell in cells)
        return '"' in cells and others_pair_up and len(cells) <= len(self.headings)

    def _unquote(self, lines: Iterable[str]) -> list[str]:
        rows = csv.reader((line.replace("\r", "") for line in lines), delimiter=self.delimiter, skipinitialspace=True)
        return [cell.strip() for cell in next(rows, [])]


BAR = re.compile(r"(?<!\\)[|\u2502\u2503\u2551]")
_CODE = re.compile(r"`[^`]*`")
_MARKUP = re.compile(r"[*_`$<&\\\[\"]")
_DECORATION = re.compile(r"(?:\*\*|[`$]|</?[a-zA-Z]+ ?/?>|<!--.*?-->|\[\^\w+\]|\\(?=[|_*#]))+")
_LINE_BREAK = re.compile(r"</?(?:br|p|div|li) ?/?>", re.IGNORECASE)
_STRIKE = re.compile(r"</?(?:s|del|strike)>", re.IGNORECASE)
_DIGIT_BEFORE = re.compile(r"\d[.,\s]?$")
_DIGIT_AFTER = re.compile(r"[.,\s]?\d")
_LINK = re.compile(r"\[([^][]*)\]\([^()]*\)")
_ENCLOSED = re.compile(r"""(\*|__?|")(.+)\1""")


class Barred:
    """Markdown, and other tables that are drawn with bars. An outer bar gives an empty cell."""

    delimiter = "|"

    def __init__(self, header: str) -> None:
        self.headings = [_plain(cell).replace("\n", " ") for cell in BAR.split(header)]
        self._is_drawn = " |" in header  # And not CSV with bars, where an empty heading is that of an index.

    def split(self, line: str, following: Iterable[str]) -> list[str] | None:
        cells = BAR.split(line)
        if len(cells) == 1:
            return None
        if "`" in line:
            with_whole_code = BAR.split(_CODE.sub(lambda code: BAR.sub(r"\\|", code[0]), line))
            if len(with_whole_code) == len(self.headings):
                cells = with_whole_code
        cells = list(map(_plain if _MARKUP.search(line) else str.strip, cells))
        if len(cells) == len(self.headings) and not cells[0] and not cells[-1]:
            return cells
        if self._is_prose(cells):
            return None
        cells = self._with_the_headers_bars(cells)
        if len(cells) > len(self.headings) and not self.headings[-1]:
            raise InputError("the row has more cells than the header; write \\| for a bar in a cell")
        return cells

    def _is_prose(self, cells: list[str]) -> bool:
        """A sentence with a bar in it has no outer bars, no cell that is a number, and another count of cells."""
        lacks_outer_bars = bool(cells[0] and cells[-1]) and not self.headings[0]
        return lacks_outer_bars and len(cells) + 2 != len(self.headings) and not any(map(str.isdecimal, cells))

    def _with_the_headers_bars(self, cells: list[str]) -> list[str]:
        """Each row may have or lack its outer bars, whatever the header does."""
        lacks_bar, has_extra_bar = bool(cells[0]) and not self.headings[0], bool(self.headings[0]) and not cells[0]
        ends_alike = bool(cells[-1]) == bool(self.headings[-1])
        if len(cells) == len(self.headings) and (ends_alike or not self._is_drawn or has_extra_bar):
            return cells
        if lacks_bar:
            return ["", *cells]
        return cells[1:] if has_extra_bar else cells


def _plain(cell: str) -> str:
    """Without emphasis, code marks, links and HTML."""
    text = _STRIKE.sub("~~", _LINE_BREAK.sub("\n", cell))
    text = _LINK.sub(r"`\1`", text)
    text = html.unescape(_DECORATION.sub(_unless_between_digits, text)).strip()
    enclosed = _ENCLOSED.fullmatch(text)
    return enclosed[2] if enclosed else text


def _unless_between_digits(marks: re.Match[str]) -> str:
    """Without their marks, 2**10 and 2<sup>10</sup> would be 210."""
    text, (start, end) = marks.string, marks.span()
    before, after = _DIGIT_BEFORE.search(text, max(start - 2, 0), start), _DIGIT_AFTER.match(text, end)
    return marks[0] if before and after else ""


WORD = re.compile(r'"[^"\s][^"]*"|\S+')
PHRASE = re.compile(r"\S+(?: \S+)*")  # Ends at two spaces.
_ONE_SPACE = re.compile(r"\S \S")


class _Span(NamedTuple):
    start: int
    end: int


class Aligned:
    """Columns that spaces separate. An empty cell leaves no mark, so only positions can show which it is."""

    delimiter = " "

    def __init__(self, header: str, heading: re.Pattern[str], leading_sizes: int = 0) -> None:
        matches = list(heading.finditer(header.expandtabs()))
        self.headings = [match[0].strip('"') for match in matches]
        self._spans = [_Span(*match.span()) for match in matches]
        self._leading_sizes = leading_sizes  # How many columns of sizes come before any other.

    def split(self, line: str, following: Iterable[str]) -> list[str] | None:
        line = _TRAILING_COMMENT.sub("", line.expandtabs()).rstrip()
        words = [_unquoted(word) for word in WORD.findall(line)] if '"' in line else line.split()
        has_gaps = "  " in line or line.find(line.lstrip()) > self._spans[0].start
        if len(words) == len(self.headings):
            # A label of two words and an empty cell also add up to this count.
            may_be_shifted = has_gaps and _ONE_SPACE.search(line)
            return (self._by_position(line, must_be_flush=True) if may_be_shifted else None) or words
        if has_gaps and (cells := self._by_position(line, must_be_flush=False)):
            return cells
        if len(phrases := PHRASE.findall(line)) == len(self.headings):
            return phrases
        if self._leading_sizes and (len(words) == self._leading_sizes or not has_gaps) and words[0][:1].isdigit():
            return words
        if not re.search(r"(?<!\S)\d\S*\s+\d|\d[xX×]\d", line):
            return None
        raise InputError(
            f"the row has {len(words)} cells and the header {len(self.headings)}, and they do not line up; "
            "write - in an empty cell, and put each cell under its heading"
        )

    def _by_position(self, line: str, must_be_flush: bool) -> list[str] | None:
        """Each cell goes to the one heading that it is under. A flush cell begins or ends where that does."""
        cells = [""] * len(self.headings)
        for span in self._cell_spans(line):
            above = self._headings_above(span)
            if not above and span.end < self._spans[0].start:
                continue  # An index, as pandas prints it.
            if len(above) != 1 or cells[above[0]]:
                return None
            heading = self._spans[above[0]]
            if must_be_flush and span.start != heading.start and span.end != heading.end:
                return None
            cells[above[0]] = _unquoted(line[span.start : span.end])
        return cells

    def _cell_spans(self, line: str) -> Iterable[_Span]:
        """A phrase under several headings is as many cells as it has words."""
        for phrase in PHRASE.finditer(line):
            span = _Span(*phrase.span())
            if " " in phrase[0] and len(self._headings_above(span)) > 1:
                yield from (_Span(*word.span()) for word in WORD.finditer(line, *span))
            else:
                yield span

    def _headings_above(self, span: _Span) -> list[int]:
        return [index for index, (start, end) in enumerate(self._spans) if start < span.end and span.start < end]


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word
