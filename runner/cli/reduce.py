"""`gemmcheck reduce`."""

import argparse

from generators.errors import InputError
from runner.cli import repro
from runner.triage.finding import Finding
from runner.triage.reduce import reduce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    repro.add_arguments(parser)
    parser.add_argument("--seconds", type=float, default=300, metavar="S", help="stop shrinking then (default: 300)")


def execute(arguments: argparse.Namespace) -> int:
    with repro.named_finding(arguments) as (finder, finding):
        if finding.job.bundle:
            raise InputError(f"{finding.job.bundle}: {_why_not(finding)}. `gemmcheck repro` needs only the bundle")
        print(f"Reducing {finding.job.case.id} on {finding.job.target}: {finding.failure.kind}", flush=True)
        finding, is_finished = reduce(finder, finding, arguments.seconds)
        repro.write(arguments.out, finder, finding, simplest=True)
        if not is_finished:
            print("The time ran out, so a smaller case may fail too. Reduce this one again, or give more --seconds.")
    return 0


def _why_not(finding: Finding) -> str:
    machine, needed = finding.machine, f"reducing needs a compiler that has the bug, such as {finding.result.iree}"
    if machine.installation.compiler is None:
        return f"{needed}, and there is none here"
    return f"{needed}, and with this one ({machine.compiler.version}) the case does not fail so alone; give --iree"
