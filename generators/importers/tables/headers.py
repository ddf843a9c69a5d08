"""Tells a table's header from other lines, and finds what separates its cells."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from generators.importers.tables.columns import axes_of, has_leading_dimensions, is_known, names_each_size, names_shape
from generators.importers.tables.syntax import BAR, PHRASE, WORD, Aligned, Barred, Delimited, Syntax, is_rule

_MAX_HEADER_LENGTH = 20_000
_ROWS_TO_TRY = 5
# Every header has one of these, and few other lines do. Logs have millions of lines to try.
_CLUE = re.compile(r"(?:\b|_|size|dim)k(?:\b|_|size|dim)|[mnk]x[mnk]|\b[bmnk]{3,4}\b|shape|problem.?size")
_NUMBER = re.compile(r"\b\d")
_SHAPE = re.compile(r"\d[^a-z|]*(?:[x×*]|times)[^a-z|]*\d[^a-z|]*(?:[x×*]|times)\W*\d|[mnk] ?= ?\d")


def find_header(line: str, below: Sequence[str] | None = None) -> Syntax | None:
    """A line that may as well be a title or a program's output counts only if the lines below bear it out."""
    if len(line) > _MAX_HEADER_LENGTH or not _CLUE.search(line.lower()):
        return None
    line = line.rstrip("\r\n")
    for syntax in _syntaxes(line):
        has_each_size = names_each_size(syntax.headings)
        if has_each_size and (syntax.delimiter != " " or all(map(is_known, syntax.headings))):
            return syntax
        if has_each_size or names_shape(syntax.headings):
            return syntax if below is not None and _is_borne_out(syntax, below) else None
    return None


def is_row_major_header(line: str) -> bool:
    """Whether a table surely begins here, other than the results that a bench client prints after its command."""
    return not _NUMBER.search(line) and _is_row_major_header(line)


@functools.lru_cache(maxsize=256)
def _is_row_major_header(line: str) -> bool:
    """Cached, as a log has few distinct lines without a number."""
    syntax = find_header(line, below=[])
    return syntax is not None and not has_leading_dimensions(syntax.headings)


def _is_borne_out(syntax: Syntax, below: Sequence[str]) -> bool:
    """Headings that name the axes need only a number in the first rows. Others need a shape."""
    headings = [heading for heading in syntax.headings if heading]
    may_be_title = len(headings) == 1 and syntax.delimiter != "|"
    rows = (line for line in below if not is_rule(line) and not line.lstrip().startswith("#"))
    if names_each_size(headings) or (any(map(axes_of, headings)) and not may_be_title):
        first_rows = list(itertools.islice(rows, _ROWS_TO_TRY))
        return not first_rows or any(map(_NUMBER.search, first_rows))
    return bool(_SHAPE.search(next(rows, "").lower()))


def _syntaxes(line: str) -> Iterator[Syntax]:
    """Each way to cut the line, the likeliest first."""
    if BAR.search(line):
        yield Barred(line)
    for delimiter in "\t;,":
        if delimiter in line:
            yield Delimited(line, delimiter)
    phrases, words = PHRASE.findall(line.expandtabs()), WORD.findall(line)
    # Single spaces separate only known headings, as a title such as "The M N K of our model" is no header.
    phrases_are_headings = names_each_size(phrases) and all(map(is_known, phrases))
    if len(words) > 1 and all(map(is_known, words)) and not phrases_are_headings:
        yield Aligned(line, WORD, leading_sizes=_leading_sizes(words))
    elif len(phrases) > 1:
        yield Aligned(line, PHRASE, leading_sizes=_leading_sizes(phrases))
    if "\t" not in line:
        yield Delimited(line, delimiter="\t")  # A single column.


def _leading_sizes(headings: list[str]) -> int:
    return len("MNK") if names_each_size(headings[: len("MNK")]) else 0
