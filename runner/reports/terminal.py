"""Results as a terminal shows them: a progress bar, failures, and the closing table."""

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from runner.results.failure import Stage, gist
from runner.results.result import Result, Status

_BAR_WIDTH = 24
_CLEAR_LINE = "\r\x1b[K"


def describe(result: Result) -> str:
    """All that a person needs to act on a result that fails the run."""
    lines = [result.message]
    reported = None if result.stale_entries else result.failure
    others = [failure for failure in result.failures if failure is not reported]
    lines += [f"also at stage {failure.stage}: {failure.message}" for failure in others if not failure.pattern]
    if patterns := [failure.pattern for failure in others if failure.pattern]:
        lines.append(f"also wrong in: {', '.join(patterns)}")
    if result.cause:
        lines.append(f"cause: {result.cause}")
    if result.allowances and result.stage is Stage.CHECK:
        lines.append(f"allowed: {', '.join(result.allowances)}")
    return "\n".join([*lines, f"rerun: {result.rerun}"])


def headline(result: Result) -> str:
    stage = f" at stage {result.stage}" if result.stage else ""
    return f"{result.status.upper()} {result.id} on {result.target}{stage}"


def summary(results: Sequence[Result]) -> str:
    """A row per target. What was not executed is said in words too, so that it cannot pass for verified."""
    return "\n".join([*_table(results), *_not_executed(results), *_unsupported(results), *_warnings(results)])


def _table(results: Sequence[Result]) -> list[str]:
    counts = Counter((result.target, result.counted_as) for result in results)
    targets = sorted({result.target for result in results})
    width = max(map(len, ["target", *targets]))
    lines = ["  ".join(["target".ljust(width), *Status])]
    for target in targets:
        cells = [str(counts[target, status]).rjust(len(status)) for status in Status]
        lines.append("  ".join([target.ljust(width), *cells]))
    return lines


def _not_executed(results: Sequence[Result]) -> list[str]:
    counts = Counter(
        (result.target, "failed as not executed" if result.fails_run else "not executed", result.skip.text)
        for result in results
        if result.skip and (result.status is Status.COMPILED or result.lacks_required_device)
    )
    return [f"{target}: {count} {what}: {why}" for (target, what, why), count in sorted(counts.items())]


def _unsupported(results: Sequence[Result]) -> list[str]:
    first = {result.target: result for result in reversed(results) if result.status is Status.UNSUPPORTED}
    return [f"{target}: unsupported, for one, {each.id}: {each.message}" for target, each in sorted(first.items())]


def _warnings(results: Sequence[Result]) -> list[str]:
    """A line for each kind of warning on a case that otherwise looks fine."""
    by_kind: dict[str, list[tuple[Result, str]]] = {}
    for result in results:
        if result.status in (Status.VERIFIED, Status.COMPILED):
            for warning in result.warnings:
                by_kind.setdefault(gist(warning), []).append((result, warning))
    lines = []
    for warned in by_kind.values():
        example, warning = warned[0]
        lines.append(f"{len(warned)} with a warning, for one {example.id} on {example.target}: {warning}")
    return lines


class Progress:
    """Prints failures as they come, above a bar that only a terminal gets."""

    def __init__(self, total: int, output: TextIO, bar: TextIO) -> None:
        self._total = total
        self._output = output
        self._bar = bar if bar.isatty() else None
        self._done = self._failing = 0
        self._started = time.monotonic()
        self._draw()

    def add(self, result: Result) -> None:
        self._done += 1
        self._failing += result.fails_run
        # Cases that only lack a device are counted in the summary.
        if result.fails_run and not result.lacks_required_device:
            self.say(f"{headline(result)}\n  " + describe(result).replace("\n", "\n  "))
        self._draw()

    def say(self, text: str) -> None:
        self.close()
        print(text, file=self._output, flush=True)

    def close(self) -> None:
        if self._bar:
            print(_CLEAR_LINE, end="", file=self._bar, flush=True)

    def _draw(self) -> None:
        if self._bar:
            filled = "#" * (_BAR_WIDTH * self._done // max(self._total, 1))
            seconds = time.monotonic() - self._started
            line = f"[{filled:.<{_BAR_WIDTH}}] {self._done}/{self._total}  {self._failing} failing  {seconds:.0f} s"
            print(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], end="", file=self._bar, flush=True)
