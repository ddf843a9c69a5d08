"""`gemmcheck reduce`."""

import argparse

from runner.cli import repro
from runner.triage.reduce import reduce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    repro.add_arguments(parser)
    parser.add_argument("--seconds", type=float, default=300, metavar="S", help="stop shrinking then (default: 300)")


def execute(arguments: argparse.Namespace) -> int:
    with repro.named_finding(arguments) as (finder, finding):
        print(f"Reducing {finding.job.case.id} on {finding.job.target}: {finding.failure.kind}", flush=True)
        finding = reduce(finder, finding, arguments.seconds)
        repro.write(arguments.out, finding, finder.simplest_trial(finding))
    return 0
