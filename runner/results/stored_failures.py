"""The stored results that bear on known failures: those that failed, and those that disproved an entry."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from generators.config import GemmConfig
from generators.errors import InputError
from generators.suite.versions import release
from runner.backends.targets import backend_of_pattern
from runner.results.coverage import parts_of
from runner.results.known_failures import KnownFailure
from runner.results.result import Result
from runner.results.run import Part, Run


@dataclass(frozen=True)
class StoredFailure:
    result: Result
    user_flags: tuple[str, ...]  # With the pipeline's too, where those cannot be told apart.

    def as_judged(self, entries: Sequence[KnownFailure]) -> Sequence[KnownFailure]:
        """gemmcheck 0.1 did not store a target's features. For those, the word of the run that judged it stands."""
        if self.result.features is not None:
            return entries
        matched = {*self.result.stale_entries, *(excuse.name for excuse in self.result.excuses)}
        return [replace(entry, features=()) if entry.name in matched else entry for entry in entries]


def stored_failures(runs: Mapping[Path, Run]) -> list[StoredFailure]:
    """The runs are not merged first: that would lose all results but one for each case."""
    return [stored for path, run in runs.items() for stored in _of_run(path, run)]


def _of_run(path: Path, run: Run) -> Iterator[StoredFailure]:
    parts = parts_of(path, run)
    # Without a pipeline, every flag is the user's. That tells which of a pipeline's cases' are.
    plain = {(result.target, result.flags) for result in run.results if result.id == result.config_id}
    for result in run.results:
        if not result.failures and not result.stale_entries:
            continue
        try:
            GemmConfig.parse(result.config_id)
            backend_of_pattern(result.target)
            iree = result.iree or _only_compiler(parts, result.target)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        tails = (result.flags[start:] for start in range(len(result.flags) + 1))
        user_flags = next((tail for tail in tails if (result.target, tail) in plain), result.flags)
        yield StoredFailure(replace(result, iree=iree), user_flags)


def _only_compiler(parts: Sequence[Part], target: str) -> str:
    compilers = sorted({part.iree_compiler for part in parts if target in part.devices})
    if len({release(compiler)[:2] for compiler in compilers}) > 1:
        raise InputError(f"merges IREE {' and '.join(compilers)}; give the files it was made from")
    return compilers[0] if compilers else ""
