"""`gemmcheck run`."""

import argparse
from pathlib import Path

from generators.errors import InputError
from runner.engine import options

STATUS_SKIPPED = 77  # What Automake and Meson take for a skip, and CTest can be told to.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_sources(add)
    options.add_options(add, options.ALL)
    options.add_verbose(add)
    add("--json", type=Path, metavar="FILE", help="write the results file")
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add(
        "--skip-without-device",
        action="store_true",
        help=f"exit with {STATUS_SKIPPED} if nothing fails, but some target had no case executed on a device",
    )


def execute(arguments: argparse.Namespace) -> int:
    # Imported late, so that `--help` does not wait for the engine.
    from runner.backends.targets import target_names
    from runner.cli.checking import check, conclude, machine_for, saving
    from runner.engine.recorder import Recorder
    from runner.engine.selection import select
    from runner.engine.terms import Terms
    from runner.reports.junit import junit
    from runner.results.results_file import run_to_text
    from runner.system.outputs import Kind, Output, check_outputs

    if arguments.skip_without_device and arguments.require_device:
        raise InputError("--require-device and --skip-without-device contradict each other")
    machine = machine_for(arguments)
    work = select(machine, arguments.sources)
    outputs = [Output("--json", arguments.json, Kind.RESULTS), Output("--junit", arguments.junit, Kind.REPORT)]
    check_outputs(outputs, work.input_files)
    batches, recorder = work.batches(), Recorder(work.environment())
    with saving(recorder, [(arguments.json, run_to_text), (arguments.junit, junit)]):
        check(machine, batches, Terms(machine.settings, machine.known_failures), recorder)
    run = recorder.run()
    status = conclude(run, verbose=arguments.verbose)
    wanted = {*map(str, machine.requested), *(result.target for result in run.results)}
    idle = wanted - {name for result in run.results if result.was_executed for name in target_names(result.target)}
    if arguments.skip_without_device and idle and not status:
        print(f"skipped: nothing was executed on a device for {', '.join(sorted(idle))}")
        return STATUS_SKIPPED
    return status
