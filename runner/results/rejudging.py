"""Stored results, judged again by a list of known failures. Nothing is run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from generators.errors import InputError
from generators.suite.versions import release
from runner.backends.targets import backend_of_pattern
from runner.results.coverage import parts_of
from runner.results.judge import judge
from runner.results.known_failures import KnownFailure
from runner.results.result import Result, Status
from runner.results.run import Part, Run
from runner.results.scope import config_of


@dataclass(frozen=True, kw_only=True)
class Rejudged:
    stored: Result
    result: Result
    entries: Sequence[KnownFailure] = ()  # As they were applied to it.
    user_flags: tuple[str, ...] = ()  # With the pipeline's too, where those cannot be told apart.
    is_kept: bool = False  # The stored verdict stands, since the file has too little to judge by.


def judge_again(path: Path, run: Run, entries: Sequence[KnownFailure]) -> list[Rejudged]:
    """One run at a time: merging them first would lose all results but one for each case."""
    parts = parts_of(path, run)
    # Without a pipeline, every flag is the user's. That tells which of a pipeline's cases' are.
    plain = {(stored.target, stored.flags) for stored in run.results if stored.id == stored.config_id}
    judged = []
    for stored in run.results:
        try:
            config_of(stored.id)
            backend_of_pattern(stored.target)
            outcome = replace(stored, iree=stored.iree or _only_compiler(parts, stored.target))
        except InputError as error:
            if stored.failures or stored.stale_entries:
                raise InputError(f"{path}: {error}") from None
            judged.append(Rejudged(stored=stored, result=stored, is_kept=True))
            continue
        applied = _as_applied(stored, entries)
        result = judge(outcome, applied)
        is_kept = stored.status is Status.KNOWN_FAILURE and _lacks_fits(result)
        tails = (stored.flags[start:] for start in range(len(stored.flags) + 1))
        user_flags = next((tail for tail in tails if (stored.target, tail) in plain), stored.flags)
        judged.append(
            Rejudged(
                stored=stored,
                result=stored if is_kept else result,
                entries=applied,
                user_flags=user_flags,
                is_kept=is_kept,
            )
        )
    return judged


def _as_applied(stored: Result, entries: Sequence[KnownFailure]) -> Sequence[KnownFailure]:
    """gemmcheck 0.1 did not store a target's features. For those, the word of the run that judged it stands."""
    if stored.features is not None:
        return entries
    matched = {*stored.stale_entries, *(excuse.name for excuse in stored.excuses)}
    return [
        replace(entry, scope=replace(entry.scope, features=())) if entry.name in matched else entry for entry in entries
    ]


def _lacks_fits(result: Result) -> bool:
    """Whether it fails by wrong values on which no fault model was tried."""
    failure = result.failure
    return result.status is Status.FAILED and failure is not None and bool(failure.pattern) and failure.fits is None


def _only_compiler(parts: Sequence[Part], target: str) -> str:
    compilers = sorted({part.iree_compiler for part in parts if target in part.devices})
    if len({release(compiler)[:2] for compiler in compilers}) > 1:
        raise InputError(f"merges IREE {' and '.join(compilers)}; give the files it was made from")
    return compilers[0] if compilers else ""
