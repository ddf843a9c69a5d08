"""What to do about known failures that results have disproved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from runner.results.known_failures import KnownFailure
from runner.results.rejudging import Rejudged
from runner.results.result import Result


@dataclass(frozen=True)
class Stale:
    name: str
    finding: str
    remove_entry: bool = False
    remove_ids: frozenset[str] = frozenset()


def find_stale(judged: Sequence[Rejudged], entries: Sequence[KnownFailure]) -> list[Stale]:
    """`entries` are those of the file to edit."""
    by_name = {entry.name: entry for entry in entries}
    names = sorted({name for each in judged for name in (*each.stored.stale_entries, *each.result.stale_entries)})
    return [
        _assess(by_name[name], judged) if name in by_name else Stale(name, "it is not in this file") for name in names
    ]


def _assess(entry: KnownFailure, judged: Sequence[Rejudged]) -> Stale:
    covered = [
        each.result
        for each in judged
        if any(applied.place == entry.place and applied.scope.covers(each.result) for applied in each.entries)
    ]
    passes = [result for result in covered if entry.name in result.stale_entries]
    failing = {result.id for result in covered if any(map(entry.signature.shows_in, result.failures))}
    if not passes:
        return Stale(entry.name, "it no longer covers the cases that passed")
    return _assess_strict(entry, passes, failing) if entry.is_strict else _assess_bug(entry, passes, failing)


def _assess_bug(entry: KnownFailure, passes: Sequence[Result], failing: set[str]) -> Stale:
    """A bug is gone once all its examples pass, and it shows nowhere else."""
    passed = [example for example in entry.examples if any(example in entry.examples_tried_by(each) for each in passes)]
    finding = f"passed: {', '.join(map(str, passed))}"
    if failing:
        return Stale(entry.name, f"{finding}. Choose other examples: {_some(failing)} still failed so")
    if untried := [str(example) for example in entry.examples if example not in passed]:
        return Stale(entry.name, f"{finding}. To have it removed, also try {', '.join(untried)}")
    return Stale(entry.name, f"nothing in it still fails; {finding}", remove_entry=True)


def _assess_strict(entry: KnownFailure, passes: Sequence[Result], failing: set[str]) -> Stale:
    """A listed ID that these results did not try stays: nothing has been shown about it."""
    scope = entry.scope
    passed = {result.id for result in passes}
    by_rule = {result.id for result in passes if not scope.ids or scope.selects(result.config)}
    if not failing and scope.ids <= passed and (by_rule or not scope.where):
        return Stale(entry.name, f"nothing in it still fails; passed: {_some(passed)}", remove_entry=True)
    leaving = frozenset(passed - failing - by_rule)
    findings = [f"these leave `ids`: {_some(leaving)}"] if leaving else []
    if staying := passed - leaving:
        why = f"{_some(failing)} still failed" if failing else "not all of its `ids` were tried"
        targets = ", ".join(sorted({result.target for result in passes if result.id in staying}))
        findings.append(f"narrow it by hand: {_some(staying)} passed on {targets}, but {why}")
    return Stale(entry.name, "; ".join(findings), remove_ids=leaving)


def _some(ids: Collection[str]) -> str:
    more = f" and {len(ids) - 3:,} more" if len(ids) > 3 else ""
    return ", ".join(sorted(ids)[:3]) + more
