"""Streams a log in which any of the line formats may be mixed with a program's own output."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from generators.importers import bench_commands, cublaslt, profile_yaml, tunableop
from generators.importers.cases import Cases
from generators.importers.reading import Reading, Skip
from generators.importers.shell import expand_script
from generators.importers.tables.headers import is_row_major_header
from generators.importers.tally import Tally
from generators.suite.product import MAX_CASES

Parser = Callable[[str], Reading]
Call = tuple[int, str, Parser]  # Its line number, its text and how to read it. A plain tuple, as logs hold millions.


class _Format(NamedTuple):
    word: str  # In every record of the format, and cheap to look for.
    find: Callable[[str], list[str]]  # Cuts the calls out of a record.
    read: Parser


# TunableOp comes first, as its rows may quote a profile entry.
_FORMATS = (
    _Format(word="TunableOp_", find=tunableop.find, read=tunableop.read),
    _Format(word="-bench", find=bench_commands.find, read=bench_commands.read),
    _Format(word="atmul]", find=cublaslt.find, read=cublaslt.read),
    _Format(word="function", find=profile_yaml.find, read=profile_yaml.read),
    _Format(word="$", find=bench_commands.find_unnamed, read=bench_commands.read_unnamed),
)
_MAX_RECORD_LINES = 500
_MAX_SHARED_NOTES = 10_000
_DIGEST_BYTES = 12
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Not a progress bar of hashes, nor a step's number in a container's build log.
_COMMENT = re.compile(r"\s*#(?!\d|###|[^|\r]*\d%[ |])")
# The first line of a YAML list's item: a dash, and then an unclosed brace, a key or nothing.
_ITEM = re.compile(r"""(?P<indent>\s*)-(?:\s*(?P<brace>\{)[^}]*$|\s+["']?\w+["']?\s*:|$)""")
_KEY = re.compile(r"""\s*(?:["']?\w+["']?\s*:|<<:|- |#|$)""")


def has_call(line: str) -> bool:
    return not _COMMENT.match(line) and any(each.word in line and each.find(line) for each in _FORMATS)


def read_log(lines: Iterable[tuple[int, str]], cases: Cases, tally: Tally) -> None:
    """A call is parsed once. After that, only a digest of it and its notes are remembered."""
    seen: dict[bytes, tuple[str, ...]] = {}
    shared_notes: dict[tuple[str, ...], tuple[str, ...]] = {}  # So that equal notes take memory once.
    for number, text, read in _without_doubles(_calls(expand_script(_records(lines), tally), tally)):
        digest = hashlib.blake2b(text.encode(), digest_size=_DIGEST_BYTES).digest()
        notes = seen.get(digest)
        if notes is None:
            try:
                notes = cases.add(read(text))
            except Skip as skip:
                notes = (f"skipped {skip}",)
            if len(seen) > MAX_CASES or len(shared_notes) > _MAX_SHARED_NOTES:
                seen.clear()
                shared_notes.clear()
            seen[digest] = shared_notes.setdefault(notes, notes)
        if notes:
            tally.add(number, notes)


def _calls(records: Iterable[tuple[int, str]], tally: Tally) -> Iterator[Call]:
    for number, record in records:
        for each in _FORMATS:
            if each.word in record and (texts := each.find(record)):
                if "#" in record and _COMMENT.match(record):
                    tally.add(number, ["skipped a call that is commented out"])
                else:
                    for text in texts:
                        yield number, text, each.read
                break
        else:
            if is_row_major_header(record):
                tally.add(number, ["skipped a table among logged calls or far down; put it in a file of its own"])


def _without_doubles(calls: Iterable[Call]) -> Iterator[Call]:
    """Of cuBLASLt's two lines for one call, keep the second: only that one has beta."""
    announcement: Call | None = None  # A first line, waiting to see whether its second follows.
    for call in calls:
        _, text, read = call
        announces = read is cublaslt.read and cublaslt.is_announcement(text)
        if announcement:
            _, announced_text, _ = announcement
            if announces or not cublaslt.same_operands(announced_text, text):
                yield announcement
            announcement = None
        if announces:
            announcement = call
        else:
            yield call
    if announcement:
        yield announcement


def _records(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Lines, with a continued command or an item of a YAML list joined under its first number."""
    parts: list[str] = []
    first = 0  # The number of the first of `parts`.
    item = None  # Set while `parts` is a YAML item, and not a command.
    for number, line in lines:
        line = (_COLOUR.sub("", line) if "\x1b" in line else line).rstrip()
        if parts:
            if len(parts) < _MAX_RECORD_LINES and (not item or _continues(item, parts[-1], line)):
                parts.append(line)
                if item or line.endswith("\\"):
                    continue
                yield first, _join(parts)
                parts = []
                continue
            yield first, _join(parts)
            parts = []
        item = _ITEM.match(line) if "}" not in line else None
        if item or (line.endswith("\\") and not _COMMENT.match(line)):
            first, parts = number, [line]
        else:
            yield number, line
    if parts:
        yield first, _join(parts)


def _continues(item: re.Match[str], previous: str, line: str) -> bool:
    """Whether the line still belongs to the YAML item."""
    if item["brace"]:
        return "}" not in previous and "{" not in line
    indent = len(line) - len(line.lstrip())
    if not line or line[indent] == "#":
        return True
    return indent > len(item["indent"]) and "{" not in line and bool(_KEY.match(line))


def _join(parts: list[str]) -> str:
    return "\n".join(parts).replace("\\\n", " ")
