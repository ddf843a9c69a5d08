"""`gemmcheck bench`."""

import argparse
import contextlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from generators.errors import InputError
from generators.files import write_atomically
from runner.cli.checking import check, conclude, saving, warn
from runner.engine import options
from runner.engine.machine import Machine
from runner.engine.recorder import Recorder, RunFile
from runner.engine.selection import select
from runner.engine.settings import Settings, check_positive
from runner.engine.terms import Terms
from runner.reports.roofline import check_can_plot, roofline
from runner.reports.terminal import Progress
from runner.reports.timings import timings_csv, timings_table
from runner.results.outcome import Skip
from runner.results.results_file import run_to_text
from runner.system.outputs import Kind, Output, check_outputs
from runner.timing.rounds import REPETITIONS, TimedJob, jobs_to_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_sources(add)
    verdict = options.named("known_failures", "require_device")
    options.add_options(add, options.SELECTION, options.BUILD, options.DEVICE, verdict)
    options.add_verbose(add)
    add("--rounds", type=int, default=3, metavar="N", help=f"each gives {REPETITIONS} samples (default: 3)")
    add("--sample-seconds", type=float, default=0.1, metavar="S", help="the least time per sample (default: 0.1)")
    add("--json", type=Path, metavar="FILE", help="write the results file, with timings")
    add("--csv", type=Path, metavar="FILE", help="write a CSV with iree-kernel-benchmark's columns first")
    add("--plot", type=Path, metavar="FILE.png", help="draw a roofline plot; needs matplotlib")
    add("--peak-tflops", type=float, metavar="X", help="the plot's compute roof (default: the best seen)")
    add("--peak-gbps", type=float, metavar="X", help="the plot's memory roof (default: the best seen)")


def execute(arguments: argparse.Namespace) -> int:
    _check_options(arguments)
    machine = Machine(replace(Settings.of(vars(arguments)), no_emulate=True), warn)
    work = select(machine, arguments.sources)
    outputs = [
        Output("--json", arguments.json, Kind.RESULTS),
        Output("--csv", arguments.csv, Kind.REPORT),
        Output("--plot", arguments.plot, Kind.REPORT),
    ]
    check_outputs(outputs, work.input_files)
    batches, recorder = work.batches(), Recorder(work.environment())
    skips = [batch.placement for batch in batches if isinstance(batch.placement, Skip)]
    if len(skips) == len(batches):
        raise InputError(f"nothing can be timed: {skips[0].text}")

    terms = Terms(machine.settings, machine.known_failures, keep_builds=True)
    files: list[RunFile] = [(arguments.json, run_to_text), (arguments.csv, lambda run: timings_csv(run.results))]
    with saving(recorder, files):
        checked = check(machine, batches, terms, recorder)
        _time(jobs_to_time(batches, checked, terms), arguments.rounds, arguments.sample_seconds, recorder)

    run = recorder.run()
    timed = [result for result in run.results if result.timing]
    if timed and arguments.plot:
        write_atomically(arguments.plot, roofline(timed, arguments.plot, arguments.peak_tflops, arguments.peak_gbps))
    if timed:
        print(timings_table(timed))
    return conclude(
        run,
        [f"{len(timed)} timed; a kernel that is not verified, or ran under qemu, gets no time"],
        verbose=arguments.verbose,
    )


def _check_options(arguments: argparse.Namespace) -> None:
    check_positive("--rounds", arguments.rounds)
    check_positive("--sample-seconds", arguments.sample_seconds)
    check_positive("--peak-tflops", arguments.peak_tflops)
    check_positive("--peak-gbps", arguments.peak_gbps)
    if arguments.plot:
        check_can_plot(arguments.plot)


def _time(jobs: Sequence[TimedJob], rounds: int, seconds: float, recorder: Recorder) -> None:
    """One at a time, with nothing else running."""
    with contextlib.closing(Progress(rounds * len(jobs), sys.stdout, sys.stderr)) as progress:
        for _ in range(rounds):
            for timed in jobs:
                if timed.is_verified:
                    timed.measure(seconds)
                    recorder.record(timed.job, timed.result)
                    progress.add(timed.result)
