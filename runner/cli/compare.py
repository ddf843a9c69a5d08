"""`gemmcheck compare`: the same cases under two compilers, or two sets of flags."""

import argparse
import functools
import os
import re
from dataclasses import replace
from pathlib import Path

from generators.errors import InputError
from generators.files import write_atomically
from runner.cli.checking import check, saving, warn
from runner.compiler.cache import default_folder
from runner.engine import options
from runner.engine.comparison import Side, common_work, remarks
from runner.engine.machine import Machine
from runner.engine.recorder import Recorder
from runner.engine.settings import Settings
from runner.engine.terms import Terms
from runner.engine.work import Work
from runner.reports.changes import changes_markdown, changes_text
from runner.results.diff import compare
from runner.results.results_file import run_to_text
from runner.system.outputs import Kind, Output, check_outputs
from runner.triage.releases import environment_of, published, release_named

_SIDES = ("old", "new")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "--iree and --compile-flag apply to both sides. The exit status is 1 if the new one regresses."
    add = parser.add_argument
    options.add_sources(add, "SUITE|DIR|MODEL|ID")
    for side in _SIDES:
        add(f"--{side}-iree", metavar="PATH|RELEASE", help=f"the {side} side's IREE: as for --iree, or such as 3.4")
        add(f"--{side}-flag", action="append", default=[], metavar="F", help=f"a flag for the {side} side alone")
    verdict = options.named("known_failures", "require_device", "compile_only", "no_emulate")
    options.add_options(add, options.SELECTION, options.BUILD, options.DEVICE, verdict)
    add("--markdown", type=Path, metavar="FILE", help="also write the changes in Markdown")
    for side in _SIDES:
        add(f"--{side}-json", type=Path, metavar="FILE", help=f"write the {side} side's results file")


def execute(arguments: argparse.Namespace) -> int:
    if (arguments.old_iree, arguments.old_flag) == (arguments.new_iree, arguments.new_flag):
        raise InputError("the two sides are the same: give --old-iree, --new-iree, --old-flag or --new-flag")
    shared = Settings.of(vars(arguments))
    warn_once = functools.cache(warn)
    old_machine = Machine(_settings(shared, arguments.old_iree, arguments.old_flag), warn_once)
    new_machine = Machine(_settings(shared, arguments.new_iree, arguments.new_flag), warn_once)
    old_work, new_work, notes = common_work(old_machine, new_machine, arguments.sources)
    outputs = [
        Output("--markdown", arguments.markdown, Kind.REPORT),
        Output("--old-json", arguments.old_json, Kind.RESULTS),
        Output("--new-json", arguments.new_json, Kind.RESULTS),
    ]
    check_outputs(outputs, [*old_work.input_files, *new_work.input_files])

    old = _checked("old", old_work, arguments.old_json)
    new = _checked("new", new_work, arguments.new_json)
    differences = compare(old.run.results, new.run.results)
    notes += remarks(old, new, differences)
    if arguments.markdown:
        write_atomically(arguments.markdown, changes_markdown(differences, notes))
    print("\n" + changes_text(differences, notes), end="")
    return int(any(each.change.is_regression for each in differences))


def _settings(shared: Settings, iree: str | None, flags: list[str]) -> Settings:
    settings = replace(shared, compile_flag=(*shared.compile_flag, *flags))
    if iree is None:
        return settings
    if os.path.exists(iree):
        return replace(settings, iree=Path(iree))
    if not re.fullmatch(r"[\d.]+", iree):
        raise InputError(f"{iree}: no such file or folder, and no release such as 3.4")
    version = release_named(iree, published())
    return replace(settings, iree=environment_of(version, shared.cache_dir or default_folder()))


def _checked(name: str, work: Work, results_file: Path | None) -> Side:
    machine, recorder = work.machine, Recorder(work.environment())
    print(f"Checking the {name} side, with IREE {machine.compiler.version}", flush=True)
    with saving(recorder, [(results_file, run_to_text)]):
        terms = Terms(machine.settings, machine.known_failures, finds_idle_settings=False)
        check(machine, work.batches(), terms, recorder)
    return Side(work, recorder.run())
