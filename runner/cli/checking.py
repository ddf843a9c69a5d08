"""What the commands that check cases have in common: their start, their progress and their ending."""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Sequence

from generators.errors import STATUS_CANNOT_RUN, InputError
from runner.engine.job import Batch, Checked
from runner.engine.machine import Machine
from runner.engine.pool import Pool
from runner.engine.recorder import Recorder, RunFile
from runner.engine.settings import Settings
from runner.engine.terms import Terms
from runner.reports.colour import Colour, Painter
from runner.reports.summary import summary
from runner.reports.terminal import Progress
from runner.results.judge import judge_run
from runner.results.run import Run


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr, flush=True)


def machine_for(arguments: argparse.Namespace) -> Machine:
    return Machine(Settings.of(vars(arguments)), warn)


def check(machine: Machine, batches: Sequence[Batch], terms: Terms, recorder: Recorder) -> list[Checked]:
    """Records each result, and only then shows it."""
    done = []
    total = sum(len(batch.jobs) for batch in batches)
    with (
        contextlib.closing(Progress(total, sys.stdout, sys.stderr, verbose=machine.settings.verbose)) as progress,
        contextlib.closing(Pool(terms, machine.processes)) as pool,
    ):
        for checked in pool.check(batches):
            recorder.record(checked.job, checked.result)
            done.append(checked)
            progress.add(checked.result)
    machine.trim_cache()
    return done


@contextlib.contextmanager
def saving(recorder: Recorder, files: Sequence[RunFile]) -> Iterator[None]:
    """Save first, then print. After an interrupt, the terminal also gets what there is."""
    try:
        with recorder.saving(files):
            yield
    except KeyboardInterrupt:
        run = recorder.run()
        print(f"\n{summary(run.results)}\nInterrupted after {len(run.results)} of {run.environment.planned} cases.")
        raise


def conclude(run: Run, notes: Sequence[str] = (), *, verbose: bool) -> int:
    """Print the closing table, and return the exit status."""
    verdict, paint = judge_run(run), Painter.of(sys.stdout)
    print("\n".join(["", summary(run.results, verbose=verbose, paint=paint), *notes]))
    if verdict.exit_status == STATUS_CANNOT_RUN:
        raise InputError(verdict.text)
    print(paint(f"{verdict.text}, in {run.environment.seconds} s", Colour.RED if verdict.exit_status else Colour.GREEN))
    return verdict.exit_status
