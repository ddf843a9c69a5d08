"""`gemmcheck report`: merge results into a Markdown summary and an HTML page."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from generators.errors import InputError, unknown
from generators.files import file_identity, write_atomically
from runner.backends.targets import BACKENDS, backend_of_pattern
from runner.reports.html_page import html_report
from runner.reports.markdown import markdown_report
from runner.reports.overview import overview
from runner.results.coverage import missing_targets
from runner.results.merge import merge
from runner.results.results_file import write_run
from runner.results.run import Run
from runner.results.sources import is_merged, read_runs
from runner.system.outputs import Kind, Output, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULTS", help="results files, or folders of them")
    add("--html", type=Path, metavar="FILE", help="write one self-contained page")
    add("--markdown", type=Path, metavar="FILE", help="write the summary here, and not to stdout")
    add("--json", type=Path, metavar="FILE", help="write the merged results")
    add("--expect-shards", type=int, metavar="N", help="fail unless each sharded run has N shards")
    add("--expect-target", action="append", default=[], metavar="T", help="fail if T has no results")
    add("--not-executed", action="append", default=[], metavar="BACKEND", help="say that it had no runner")
    add("--title", default="gemmcheck report", metavar="TEXT", help="the heading of both reports")
    add("--fail-on-failures", action="store_true", help="exit 1 also if a case fails the run")


def execute(arguments: Namespace) -> int:
    _check(arguments)
    runs = read_runs(arguments.results, output=arguments.json)
    _check_outputs(arguments, runs)
    merged = merge(runs, arguments.expect_shards)
    gaps = merged.gaps + missing_targets(merged.run.results, arguments.expect_target)
    if not (merged.run.results or gaps):
        gaps = ["The files hold no results."]
    content = overview(merged.run, arguments.title, gaps, arguments.not_executed)
    if arguments.json:
        write_run(arguments.json, merged.run)
    if arguments.html:
        write_atomically(arguments.html, html_report(content))
    if arguments.markdown:
        write_atomically(arguments.markdown, markdown_report(content))
        print(*gaps, f"{content.verdict}.", sep="\n", file=sys.stderr)
    else:
        sys.stdout.buffer.write(markdown_report(content).encode(errors="backslashreplace"))
    return int(bool(gaps) or (arguments.fail_on_failures and not content.is_clean))


def _check(arguments: Namespace) -> None:
    if arguments.expect_shards is not None and arguments.expect_shards < 1:
        raise InputError(f"--expect-shards must be at least 1, not {arguments.expect_shards}")
    for target in arguments.expect_target:
        backend_of_pattern(target)
    for backend in arguments.not_executed:
        if backend not in BACKENDS:
            raise unknown("back end", backend, BACKENDS)


def _check_outputs(arguments: Namespace, runs: Mapping[Path, Run]) -> None:
    """A merged file may be added to in place. A run's own file must stay as it is."""
    outputs = [
        Output("--json", arguments.json, Kind.RESULTS),
        Output("--html", arguments.html, Kind.REPORT),
        Output("--markdown", arguments.markdown, Kind.REPORT),
    ]
    in_place = arguments.json and file_identity(arguments.json)
    check_outputs(
        outputs, [path for path, run in runs.items() if not (is_merged(run) and file_identity(path) == in_place)]
    )
