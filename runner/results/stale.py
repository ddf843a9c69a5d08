"""What to do about known failures that results have disproved."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.results.known_failures import KnownFailure
from runner.results.stored_failures import StoredFailure


@dataclass(frozen=True)
class Stale:
    name: str
    finding: str
    remove_entry: bool = False
    remove_ids: frozenset[str] = frozenset()


def find_stale(failures: Sequence[StoredFailure], entries: Sequence[KnownFailure]) -> list[Stale]:
    by_name = {entry.name: entry for entry in entries}
    names = sorted({name for stored in failures for name in stored.result.stale_entries})
    return [
        _assess(by_name[name], failures) if name in by_name else Stale(name, "it is not in this file") for name in names
    ]


def _assess(entry: KnownFailure, failures: Sequence[StoredFailure]) -> Stale:
    """A listed ID that these results did not try stays: nothing has been shown about it."""
    covered = [stored.result for stored in failures if stored.as_judged([entry])[0].covers(stored.result)]
    passes = [result for result in covered if entry.name in result.stale_entries]
    if not passes:
        return Stale(entry.name, "it no longer covers the cases that passed")
    passed = {result.id for result in passes}
    failing = {result.id for result in covered if any(map(entry.excuses, result.failures))}
    by_rule = {
        result.id
        for result in passes
        if not entry.ids or any(selector.matches(result.config) for selector in entry.where)
    }
    if not failing and entry.ids <= passed and (by_rule or not entry.where):
        return Stale(entry.name, f"nothing in it still fails; passed: {_some(passed)}", remove_entry=True)
    leaving = frozenset(passed - failing - by_rule)
    findings = [f"these leave `ids`: {_some(leaving)}"] if leaving else []
    if staying := passed - leaving:
        why = f"{_some(failing)} still failed" if failing else "not all of its `ids` were tried"
        targets = ", ".join(sorted({result.target for result in passes if result.id in staying}))
        findings.append(f"narrow it by hand: {_some(staying)} passed on {targets}, but {why}")
    return Stale(entry.name, "; ".join(findings), remove_ids=leaving)


def _some(ids: set[str] | frozenset[str]) -> str:
    more = f" and {len(ids) - 3:,} more" if len(ids) > 3 else ""
    return ", ".join(sorted(ids)[:3]) + more
