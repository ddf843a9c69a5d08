"""Collects results as they come, so that they can be saved however a run ends."""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from generators.files import write_atomically
from runner.results.result import Result
from runner.results.run import Environment, Run
from runner.system.interrupts import uninterrupted

# A file to write, if its option was given, and how to make its content from a run.
RunFile = tuple[Path | None, Callable[[Run], str | bytes]]


class Recorder:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._results: dict[Hashable, Result] = {}
        self._started = time.monotonic()
        self._was_cut_short = False

    def record(self, job: Hashable, result: Result) -> None:
        """A later result of a job takes the place of the earlier one."""
        self._results[job] = result

    def run(self) -> Run:
        results = sorted(self._results.values(), key=lambda result: (result.target, result.id))
        is_complete = len(results) >= self.environment.planned and not self._was_cut_short
        seconds = round(time.monotonic() - self._started, 1)
        return Run(results, replace(self.environment, seconds=seconds, complete=is_complete))

    def save(self, files: Sequence[RunFile]) -> None:
        """Every file gets its try, even if another cannot be written."""
        with uninterrupted(), contextlib.ExitStack() as writes:
            run = self.run()
            for path, render in reversed(files):
                if path:
                    writes.callback(lambda path, render: write_atomically(path, render(run)), path, render)

    @contextlib.contextmanager
    def saving(self, files: Sequence[RunFile]) -> Iterator[None]:
        """Whatever ends the block, the results so far are saved before anyone hears of it."""
        try:
            yield
        except BaseException:
            self._was_cut_short = True
            raise
        finally:
            self.save(files)
