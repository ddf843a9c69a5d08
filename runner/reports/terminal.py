"""Results as a terminal shows them while they come: a progress bar, and failures."""

import shutil
import time
from typing import TextIO

from runner.reports.causes import cause_of
from runner.reports.colour import PLAIN, STATUS_COLOURS, Painter
from runner.results.failure import Stage
from runner.results.result import Result

_BAR_WIDTH = 24
_CLEAR_LINE = "\r\x1b[K"


def describe(result: Result, message: str = "") -> str:
    """All that a person needs to act on a result that fails the run. `message` takes the place of its own."""
    lines = [message or result.message]
    reported = None if result.stale_entries else result.failure
    others = [failure for failure in result.failures if failure is not reported]
    lines += [f"also at stage {failure.stage}: {failure.message}" for failure in others if not failure.pattern]
    if patterns := [failure.pattern for failure in others if failure.pattern]:
        lines.append(f"also wrong in: {', '.join(patterns)}")
    if result.cause:
        lines.append(f"cause: {result.cause}")
    lines += map(str, result.resembles)
    if result.emulated and result.stage and result.stage.needs_device:
        lines.append("emulated: this was not seen on a device")
    if result.allowances and result.stage is Stage.CHECK:
        lines.append(f"allowed: {', '.join(result.allowances)}")
    return "\n".join([*lines, f"rerun: {result.rerun}"])


def headline(result: Result, paint: Painter = PLAIN) -> str:
    stage = f" at stage {result.stage}" if result.stage else ""
    status = paint(result.shown_as.upper(), STATUS_COLOURS[result.shown_as])
    return f"{status} {result.id} on {result.place}{stage}"


class Progress:
    """Prints the first failure of each cause, or if verbose every result, above a bar that only a terminal gets."""

    def __init__(self, total: int, output: TextIO, bar: TextIO, *, verbose: bool = False) -> None:
        self._total = total
        self._output = output
        self._paint = Painter.of(output)
        self._verbose = verbose
        self._shown: set[tuple[str, ...]] = set()
        self._bar = bar if bar.isatty() else None
        self._done = self._failing = 0
        self._started = time.monotonic()
        self._draw()

    def add(self, result: Result) -> None:
        self._done += 1
        self._failing += result.fails_run
        # Cases that only lack a device are counted in the summary.
        if result.fails_run and not result.lacks_required_device:
            cause = cause_of(result), *(each.name for each in result.resembles)
            if self._verbose or cause not in self._shown:
                self._shown.add(cause)
                self.say(f"{headline(result, self._paint)}\n  " + describe(result).replace("\n", "\n  "))
        elif self._verbose:
            names = ", ".join(excuse.name for excuse in result.excuses)
            self.say(headline(result, self._paint) + (f": {names}" if names else ""))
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
