"""What one run of the fuzzer leaves for the next: a file for each target, in a folder."""

import json
from dataclasses import dataclass, field
from pathlib import Path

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


@dataclass
class Corpus:
    path: Path | None = None  # None if it is kept for this run alone.
    entries: list[Entry] = field(default_factory=list)
    findings: list[Result] = field(default_factory=list)  # Reduced ones, which need not be reduced again.

    @classmethod
    def open(cls, folder: Path, target: Target) -> "Corpus":
        path = folder / f"{target.file_name}.corpus"
        check_writable(path)
        if not path.exists():
            return cls(path)
        document = parse_versioned(read_text(path), path, "a fuzzer's corpus", FORMAT)
        cases, findings = document.get("cases"), document.get("findings")
        if not isinstance(cases, list) or not isinstance(findings, list):
            raise InputError(f"{path}: not a fuzzer's corpus: it needs the lists 'cases' and 'findings'")
        try:
            corpus = cls(path, [from_json(Entry, each) for each in cases], list(map(result_from_json, findings)))
            for id in [each.id for each in corpus.entries] + [each.id for each in corpus.findings]:
                config_of(id)
        except ValueError as error:
            raise InputError(f"{path}: the corpus is damaged: {error}") from None
        return corpus

    @property
    def choices(self) -> set[str]:
        return {choice for entry in self.entries for choice in entry.choices}

    def save(self) -> None:
        """A record to a line."""
        if self.path:
            cases = ",\n".join(json.dumps(to_json(entry)) for entry in self.entries)
            findings = ",\n".join(map(result_to_line, self.findings))
            write_atomically(
                self.path, f'{{"format": {FORMAT},\n"cases": [\n{cases}\n],\n"findings": [\n{findings}\n]}}\n'
            )
