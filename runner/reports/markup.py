"""Pieces of Markdown in which users' text stays text, and that fit a GitHub job summary."""

import re
from collections.abc import Iterable, Sequence

# GitHub drops a summary of over 1 MiB, and a step may put a report and a diff into one.
_MAX_BYTES = 400_000
_MAX_LINE = 300

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # Control characters and lone surrogates.
_MARKUP = re.compile(r"[][\\`*_<>&|~#$]")
_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")
_BETWEEN_BLOCKS = "\n\n"


def one_line(text: str, limit: int = _MAX_LINE) -> str:
    line = " ".join(_UNPRINTABLE.sub(" ", text).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def prose(text: str, limit: int = _MAX_LINE) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))


def code(text: str, limit: int = _MAX_LINE) -> str:
    line = one_line(text, limit)
    if line and "`" not in line:
        return f"`{line}`"
    fence = _fence(line, shortest=1)
    return f"{fence} {line} {fence}"


def code_block(text: str, language: str = "") -> str:
    fence = _fence(text, shortest=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    """More backticks than the text has in a row."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest_run + 1)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are Markdown already."""
    rule = ["---"] * len(header)
    return "\n".join(_row(cells) for cells in (header, rule, *rows))


def _row(cells: Sequence[str]) -> str:
    """A bar would end a cell even inside a code span."""
    escaped = [_UNESCAPED_BAR.sub(r"\\|", cell) for cell in cells]
    return f"| {' | '.join(escaped)} |"


def left_out(total: int, shown: int, what: str = "") -> list[str]:
    """A block that counts what is not shown, or no block."""
    if total <= shown:
        return []
    more = f"more {what}" if what else "more"
    return [f"… and {total - shown:,} {more}."]


def document(blocks: Iterable[str]) -> str:
    """Whole blocks are left out, so that no table or fence stays open."""
    kept = []
    room = _MAX_BYTES
    is_cut = False
    for block in blocks:
        size = len(block.encode(errors="backslashreplace")) + len(_BETWEEN_BLOCKS)
        if size <= room:
            kept.append(block)
            room -= size
        else:
            is_cut = True
    if is_cut:
        kept.append("Parts are left out to fit a job summary.")
    return _BETWEEN_BLOCKS.join(kept) + "\n"
