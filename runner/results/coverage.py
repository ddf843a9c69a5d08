"""What each run covered, and so what a set of runs lacks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from generators.suite.case import target_matches
from runner.backends.targets import target_names
from runner.results.result import Result
from runner.results.run import Part, Run

_MOST_SHARDS_NAMED = 20


def parts_of(path: Path, run: Run) -> Sequence[Part]:
    environment = run.environment
    if environment.parts is not None:
        return environment.parts
    targets: dict[str, str | None] = dict.fromkeys(result.target for result in run.results)
    part = Part(
        file=str(path),
        iree_compiler=environment.iree_compiler,
        devices=targets | environment.devices,
        compile_flags=environment.compile_flags,
        selection=environment.selection,
        shard=environment.shard,
        suites=tuple(sorted({result.suite for result in run.results})),
        planned=environment.planned,
        found=len(run.results),
        complete=environment.complete,
    )
    return [part]


def find_gaps(parts: Sequence[Part], expected_shards: int | None = None) -> list[str]:
    """A sentence for each reason to think that the results are not all there."""
    gaps = list(_missing_shards(parts, expected_shards))
    for part in parts:
        if not part.complete or part.found < part.planned:
            share = f"{part.found:,} of {part.planned:,}" if part.planned else f"{part.found:,}"
            gaps.append(f"The run in {part.file} is incomplete: it has {share} results.")
    return gaps


def missing_targets(results: Iterable[Result], expected: Iterable[str]) -> list[str]:
    names = [name for target in {result.target for result in results} for name in target_names(target)]
    missing = [pattern for pattern in dict.fromkeys(expected) if not target_matches([pattern], names)]
    return [f"There are no results for {pattern}." for pattern in missing]


class _Series(NamedTuple):
    """What the shards of one run have in common. No shard stands in for one of another series."""

    setting: str
    selection: str
    total: int


def _setting(part: Part) -> str:
    words = ", ".join(sorted(part.devices)) or "no target"
    if part.iree_compiler:
        words += f" with IREE {part.iree_compiler}"
    if part.compile_flags:
        words += f" and {' '.join(part.compile_flags)}"
    return words if any(part.devices.values()) else f"{words}, not executed"


def _missing_shards(parts: Sequence[Part], expected: int | None) -> Iterator[str]:
    by_series: dict[_Series, dict[int, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        if part.shard:
            by_series[_Series(_setting(part), part.selection, part.shard.total)][part.shard.number].append(part)
    if expected and expected > 1 and not by_series:
        yield f"There should be {expected} shards, and no file is a shard."
    for series, shards in sorted(by_series.items()):
        if expected and series.total != expected:
            yield f"There should be {expected} shards, and the run is split into {series.total} ({series.setting})."
        missing = _missing_numbers(series, shards)
        hint = ""
        if any(other != series and other.setting == series.setting for other in by_series):
            hint = f" The other shards are not of the same run as {shards[min(shards)][0].file}."
        for number in missing[:_MOST_SHARDS_NAMED]:
            yield f"Shard {number}/{series.total} is missing ({series.setting}).{hint}"
        if len(missing) > _MOST_SHARDS_NAMED:
            yield f"Another {len(missing) - _MOST_SHARDS_NAMED:,} shards are missing ({series.setting})."


def _missing_numbers(series: _Series, shards: dict[int, list[Part]]) -> list[int]:
    """Files of gemmcheck 0.1 have no selection. There, suites that were sharded one by one each bring a file."""
    numbers = range(1, series.total + 1)
    if series.selection:
        return [number for number in numbers if number not in shards]
    files = {number: len({part.suites for part in parts}) for number, parts in shards.items()}
    return [number for number in numbers if files.get(number, 0) < max(files.values())]
