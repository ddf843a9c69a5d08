"""What one run of the fuzzer leaves for the next: a file for each target, in a folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from generators.errors import InputError
from generators.files import check_writable, parse_versioned, read_text, write_atomically
from runner.backends.targets import Target
from runner.results.result import Result
from runner.results.results_file import result_from_json, result_to_line
from runner.results.scope import config_of
from runner.system.records import from_json, to_json

FORMAT = 1


@dataclass(frozen=True)
class Entry:
    id: str
    choices: tuple[str, ...]  # Those that it was the first to reach.
    is_parent: bool = True  # Not if it failed, since its mutants would mostly fail in the same way.
    only_compiled: bool = False  # Its run could neither execute nor emulate.


@dataclass
class Corpus:
    target: Target
    path: Path | None = None  # None if it is kept for this run alone.
    entries: list[Entry] = field(default_factory=list)
    reduced: list[Result] = field(default_factory=list)
    unreduced: list[Result] = field(default_factory=list)

    @classmethod
    def open(cls, folder: Path, target: Target) -> "Corpus":
        path = folder / f"{target.file_name}.corpus"
        check_writable(path)
        if not path.exists():
            return cls(target, path)
        document = parse_versioned(read_text(path), path, "a fuzzer's corpus", FORMAT)
        try:
            if document.get("target") != str(target):
                raise ValueError(f"its 'target' is not {target}")
            entries = [from_json(Entry, each) for each in _list(document, "cases")]
            reduced, unreduced = (list(map(result_from_json, _list(document, key))) for key in ("reduced", "unreduced"))
            for id in [each.id for each in entries] + [each.id for each in reduced + unreduced]:
                config_of(id)
        except ValueError as error:
            raise InputError(f"{path}: the corpus is damaged: {error}. Delete it to start afresh") from None
        return cls(target, path, entries, reduced, unreduced)

    def choices(self, *, only_compiled: bool = True) -> set[str]:
        """With `only_compiled`, also those that no run could call a kernel of."""
        entries = (entry for entry in self.entries if only_compiled or not entry.only_compiled)
        return {choice for entry in entries for choice in entry.choices}

    def save(self) -> None:
        """A record to a line."""
        if not self.path:
            return
        lists = {
            "cases": [json.dumps(to_json(entry)) for entry in self.entries],
            "reduced": list(map(result_to_line, self.reduced)),
            "unreduced": list(map(result_to_line, self.unreduced)),
        }
        members = [f'"format": {FORMAT}', f'"target": {json.dumps(str(self.target))}']
        members += [f'"{key}": [\n' + ",\n".join(lines) + "\n]" for key, lines in lists.items()]
        write_atomically(self.path, "{" + ",\n".join(members) + "}\n")


def _list(document: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(records := document.get(key), list):
        raise ValueError(f"it needs the list {key!r}")
    return records
