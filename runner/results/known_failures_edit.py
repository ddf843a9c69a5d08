"""Edits a known-failures file, so that what is not edited keeps every byte."""

import re
import uuid
from collections.abc import Sequence
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, Table, Whitespace

from generators.errors import InputError
from generators.files import write_atomically
from runner.results.known_failures import FORMAT
from runner.results.stale import Stale

_BYTE_ORDER_MARK = "\ufeff"

# Deleting from a tomlkit array also deletes the comment on that line. So a stale ID is replaced
# by this value, which is in no file, and is cut from the text afterwards.
_GAP = uuid.uuid4().hex


def edit_known_failures(path: Path, stale: Sequence[Stale], additions: Sequence[str]) -> None:
    """The file, if there is one, has been read by `read_known_failures`, so it is valid."""
    original = path.read_bytes().decode() if path.exists() else f"format = {FORMAT}\n"
    text = original.removeprefix(_BYTE_ORDER_MARK)
    newline = "\r\n" if "\r\n" in text else "\n"

    document = _parse(path, text)
    if additions and "format" in document:  # So that an earlier release says why it cannot read the new entries.
        document["format"] = FORMAT
    text = _without_stale(document, stale, newline)
    for addition in additions:
        while text and not text.endswith(newline * 2):
            text += newline
        text += addition.replace("\n", newline)

    mark = _BYTE_ORDER_MARK if original.startswith(_BYTE_ORDER_MARK) else ""
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
    write_atomically(path, mark + text, mode=mode)


def _parse(path: Path, text: str) -> tomlkit.TOMLDocument:
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise InputError(f"{path}: cannot be edited: {error}") from None
    if "failure" in document and not isinstance(document["failure"], AoT):
        raise InputError(f"{path}: to be edited, each entry must stand under a [[failure]] line")
    if document.as_string() != text:
        raise InputError(f"{path}: cannot be edited without changing its layout; edit it by hand")
    return document


def _without_stale(document: tomlkit.TOMLDocument, stale: Sequence[Stale], newline: str) -> str:
    changes = {change.name: change for change in stale}
    entries = document.get("failure", [])
    removed = []
    # The lines that followed removed entries. They go in front of the next entry that stays.
    left_over = ""
    preceding = _text_before_entries(document)
    for index, entry in enumerate(entries):
        change = changes.get(entry["name"])
        if change and change.remove_entry:
            following = _lines_after_last_value(entry)
            if (preceding + left_over).endswith(newline * 2):
                # Of the blank lines on the two sides of the entry, one goes with it.
                following = following.removeprefix(newline)
            left_over += following
            removed.append(index)
            continue
        if change:
            _remove_ids(entry, change.remove_ids, newline)
        entry.trivia.indent = left_over + entry.trivia.indent
        left_over, preceding = "", entry.as_string()

    last_is_removed = len(entries) - 1 in removed
    for index in reversed(removed):
        del entries[index]
    if removed and not entries:
        del document["failure"]  # Or it would be written as `failure = []`.
    text = _close_gaps(document.as_string()) + left_over
    if last_is_removed and text.endswith(newline * 2):
        return text.removesuffix(newline)
    return text


def _text_before_entries(document: tomlkit.TOMLDocument) -> str:
    head = tomlkit.document()
    head.body.extend((key, item) for key, item in document.body if not isinstance(item, AoT))
    return head.as_string()


def _lines_after_last_value(table: Table) -> str:
    """tomlkit counts these blank lines and comments to the table, but they are about what comes next."""
    lines = ""
    for key, item in reversed(table.value.body):
        if isinstance(item, AoT):
            return _lines_after_last_value(item[-1]) + lines
        if isinstance(item, Table):
            return _lines_after_last_value(item) + lines
        if key is not None:
            break
        lines = item.as_string() + lines
    return lines


def _remove_ids(entry: Table, stale_ids: frozenset[str], newline: str) -> None:
    """If none is left the key goes too. Comments stay either way."""
    if not stale_ids or not entry.get("ids"):
        return
    body = entry.value.body
    position = next(index for index, (key, _) in enumerate(body) if key is not None and key.key == "ids")
    _, ids = body[position]
    comments = []
    if isinstance(ids, Array):
        for index, case_id in enumerate(ids.unwrap()):
            if case_id in stale_ids:
                ids[index] = _GAP
        if set(ids) != {_GAP}:
            return
        comments = re.findall(r"#[^\r\n]*", ids.as_string())
    elif ids.unwrap() not in stale_ids:
        return

    if ids.trivia.comment:
        comments.append(ids.trivia.comment)
    lines = "".join(ids.trivia.indent + comment + newline for comment in comments)
    entry.remove("ids")
    body[position] = (None, Whitespace(lines, fixed=True))


def _close_gaps(text: str) -> str:
    # A value takes the comma after it along, even from beyond a comment.
    text = re.sub(rf'"{_GAP}"(?:((?:\s|#.*\n)*),)?', rf"{_GAP}\1", text)
    gaps = rf"(?:{_GAP}[ \t]*)+"
    emptied_line = rf"^[ \t]*{gaps}\r?\n"
    end_of_array = rf", *{gaps}(?=\])"
    return re.sub(f"{emptied_line}|{end_of_array}|{gaps}", "", text, flags=re.MULTILINE)
