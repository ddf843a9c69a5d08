"""`gemmcheck repro`."""

import argparse
import contextlib
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from generators.files import check_writable
from runner.cli.checking import machine_for
from runner.engine import options
from runner.engine.selection import select
from runner.reports.terminal import describe
from runner.triage.finding import Finder, Finding
from runner.triage.issue import what_happens
from runner.triage.reproducer import write_reproducer


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    """Those of a failure's rerun command, so that `run` can just be replaced."""
    parser.add_argument("source", metavar="ID", help="the case; or a suite, folder or bundle, with --only ID")
    others = options.named("only", "known_failures", "require_device", "compile_only", "no_emulate")
    options.add_options(parser.add_argument, options.BUILD, options.DEVICE, others)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")


def execute(arguments: argparse.Namespace) -> int:
    with named_finding(arguments) as (finder, finding):
        write(arguments.out, finder, finding, simplest=False)
    return 0


@contextlib.contextmanager
def named_finding(arguments: argparse.Namespace) -> Iterator[tuple[Finder, Finding]]:
    check_writable(arguments.out / "run.sh")
    machine = machine_for(arguments)
    with contextlib.closing(Finder(machine)) as finder:
        yield finder, finder.first_finding(select(machine, [arguments.source]))


def write(folder: Path, finder: Finder, finding: Finding, *, simplest: bool) -> None:
    named = finder.on_named_target(finding)
    witness = finder.witness(named, simplest=simplest)
    copies = write_reproducer(folder, named, witness)
    print(f"{finding.job.case.id} fails on {finding.result.place} at stage {finding.failure.stage}:")
    print(textwrap.indent(describe(finding.result, what_happens(named, witness)), "  "))
    if not finding.is_news:
        print("  It is a known failure, so `gemmcheck run` fails on it only with --known-failures none.")
    for copy in copies:
        print(f"Kept {copy}, since you may have edited the earlier file.")
    print(f"Wrote {folder}. Try it with `sh {shlex.quote(str(folder / 'run.sh'))}`; issue.md is the report.")
