"""`gemmcheck bundle`."""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path

from generators.errors import InputError
from runner.cli.checking import check, conclude, saving, warn
from runner.engine import options
from runner.engine.bundle import write_bundle
from runner.engine.machine import Machine
from runner.engine.recorder import Recorder
from runner.engine.selection import Selection
from runner.engine.settings import Settings
from runner.engine.sources import read_sources
from runner.engine.terms import Terms
from runner.results.results_file import run_to_text
from runner.system.outputs import Kind, Output, check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Compile and audit failures travel in the bundle, and fail the run that executes it."
    add = parser.add_argument
    options.add_verbose(add)
    options.add_sources(add, "SUITE|DIR|MODEL|ID")
    options.add_options(add, options.SELECTION, options.BUILD, options.named("known_failures"))
    add("--out", type=Path, required=True, metavar="FILE.zip", help="the bundle to write")
    add("--json", type=Path, metavar="FILE", help="write the compile and audit results")


def execute(arguments: argparse.Namespace) -> int:
    if not arguments.target:
        raise InputError("a bundle needs a --target: that of the host that will run it")
    machine = Machine(replace(Settings.of(vars(arguments)), compile_only=True), warn)
    selection = Selection(machine)
    for source in read_sources(arguments.sources, machine.warn):
        if source.bundle:
            raise InputError("a bundle is made from suites, folders and IDs, not from another bundle")
        selection.add(source)
    work = selection.work()
    outputs = [Output("--out", arguments.out, Kind.BUNDLE), Output("--json", arguments.json, Kind.RESULTS)]
    check_outputs(outputs, work.input_files)

    batches, recorder = work.batches(), Recorder(work.environment())
    terms = Terms(machine.settings, machine.known_failures, keep_builds=True, for_bundle=True)
    with saving(recorder, [(arguments.json, run_to_text)]):
        checked = check(machine, batches, terms, recorder)
        builds = {each.job: each.build for each in checked if each.build}
        write_bundle(arguments.out, batches, builds, recorder.environment.repertoires)
    size, place = arguments.out.stat().st_size / 1e6, shlex.quote(str(arguments.out))
    note = f"Wrote {arguments.out} ({size:.1f} MB). On the host that has the device: gemmcheck run {place}"
    conclude(recorder.run(), [note], verbose=arguments.verbose)
    return 0
