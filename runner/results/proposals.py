"""Known-failure entries that would excuse the failures seen, and as little else as can be."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from generators.suite.tables import toml_string
from runner.results.failure import Failure, Stage
from runner.results.judge import unexcused
from runner.results.known_failures import PATTERNS, KnownFailure
from runner.results.result import Result, Status
from runner.results.stored_failures import StoredFailure

UNEXPLAINED = "Yet to be explained."

# Paths, function names, types, addresses and sizes change from case to case, or from run to run.
_VARYING = re.compile(r"\S*/\S*|@?gemm_\w+|0x[0-9a-fA-F]+|(?<![A-Za-z_\d])\d\w*|[\x00-\x1f\ud800-\udfff]")
_SHORTEST_DIAGNOSTIC = 10  # A word or two would excuse too much.
_LONGEST_DIAGNOSTIC = 120


class _Group(NamedTuple):
    """The failures that share an entry."""

    target: str
    stage: Stage
    kind: str
    diagnostic: str
    iree: str
    flags: tuple[str, ...]


class _Member(NamedTuple):
    result: Result
    failure: Failure


def propose(
    failures: Sequence[StoredFailure], entries: Sequence[KnownFailure], reason: str
) -> tuple[list[str], list[str]]:
    """An entry in TOML for each group that `entries` leave unexcused, and notes on what none can excuse."""
    groups: dict[_Group, list[_Member]] = defaultdict(list)
    notes = []
    for stored in failures:
        result = stored.result
        if result.status is not Status.FAILED:
            continue
        for failure in unexcused(result, stored.as_judged(entries)):
            if group := _group(stored, failure):
                groups[group].append(_Member(result, failure))
            else:
                case = f"{result.id} on {result.target}"
                notes.append(f"No entry can excuse {case}: its failure lacks a message or a pattern.")
    taken = {entry.name for entry in entries}
    texts = []
    for group in sorted(groups):
        name = _name(group, taken)
        taken.add(name)
        texts.append(_entry_text(name, reason, group, groups[group]))
    return texts, notes


def _group(stored: StoredFailure, failure: Failure) -> _Group | None:
    result = stored.result
    if failure.stage is Stage.CHECK:
        if failure.pattern not in PATTERNS:
            return None
        first = next(each for each in result.failures if each.stage is Stage.CHECK)
        kind, diagnostic = result.cause or first.kind, ""
    else:
        kind, diagnostic = failure.kind, _diagnostic(failure.message)
        if not diagnostic:
            return None
    release = re.match(r"\d{1,6}\.\d{1,6}", result.iree)
    return _Group(
        target=result.target,
        stage=failure.stage,
        kind=kind,
        diagnostic=diagnostic,
        iree=f"=={release[0]}" if release else "",
        flags=stored.user_flags,
    )


def _diagnostic(message: str) -> str:
    """An entry matches on text. This is the longest stretch of it that would be the same for another case."""
    line = re.sub(r"[\ud800-\udfff].*", "", message.strip().partition("\n")[0])
    text = re.sub(r"^.*?(error|ERROR): ", "", line)
    while (shorter := re.sub(r"<[^<>]*>", "\0", text)) != text:
        text = shorter
    longest = max((piece.strip(" ,:;(") for piece in _VARYING.split(text)), key=len)
    return (longest if len(longest) >= _SHORTEST_DIAGNOSTIC else line)[:_LONGEST_DIAGNOSTIC]


def _name(group: _Group, taken: set[str]) -> str:
    place = re.findall("[a-z0-9]+", f"{group.target} {group.stage}".lower())
    first_words = re.findall("[a-z][a-z0-9]*", group.kind.lower())[:6]
    stem = "-".join(place + first_words)[:70].rstrip("-")
    numbered = (f"{stem}-{number}" for number in count(2))
    return stem if stem not in taken else next(name for name in numbered if name not in taken)


def _entry_text(name: str, reason: str, group: _Group, members: list[_Member]) -> str:
    failed = {member.failure.pattern for member in members}
    values: dict[str, str | Sequence[str]] = {
        "name": name,
        "reason": reason,
        "targets": [group.target],
        "iree": group.iree,
        "flags": group.flags,
        "stage": group.stage,
        "diagnostic": group.diagnostic,
        "patterns": [pattern for pattern in PATTERNS if pattern in failed and group.stage is Stage.CHECK],
    }
    lines = ["[[failure]]", *(f"{key} = {_toml(value)}" for key, value in values.items() if value)]
    devices = sorted({member.result.device for member in members} - {""})
    if devices and group.stage.needs_device:
        lines.append(f"# Seen on {', '.join(map(toml_string, devices))}. If other devices pass, add `device`.")
    ids = sorted({member.result.id for member in members})
    return "\n".join([*lines, "ids = [", *(f"    {_toml(id)}," for id in ids), "]\n"])


def _toml(value: str | Sequence[str]) -> str:
    return toml_string(value) if isinstance(value, str) else f"[{', '.join(map(toml_string, value))}]"
