"""`gemmcheck known`: judge stored results again, propose known failures, and remove stale ones."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from generators.errors import InputError
from generators.files import check_writable
from runner.engine import options
from runner.reports.colour import Painter
from runner.reports.markup import one_line
from runner.reports.summary import summary
from runner.results.known_failures import BUILT_IN_FILE, KnownFailure, list_files, read_known_failures
from runner.results.merge import merge
from runner.results.proposals import UNEXPLAINED, propose
from runner.results.rejudging import Rejudged, judge_again
from runner.results.result import Status
from runner.results.results_file import write_run
from runner.results.run import Run
from runner.results.sources import read_runs
from runner.results.stale import Stale, find_stale
from runner.system.outputs import Kind, Output, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULTS", help="results files, or folders of them")
    add("--file", type=Path, default=BUILT_IN_FILE, help="default: the built-in suites/known-failures.toml")
    add(
        "--known-failures",
        action="append",
        default=[],
        metavar="FILE",
        help="judge by this list too, such as `built-in`",
    )
    add("--write", action="store_true", help="add the proposals to FILE, and remove what is stale")
    add("--reason", default=UNEXPLAINED, metavar="TEXT", help="the reason of the proposed entries")
    add("--json", type=Path, metavar="FILE", help="write the results as the lists now judge them")
    options.add_verbose(add)


def execute(arguments: Namespace) -> int:
    """Whatever goes to stdout is TOML, so that it can be appended to a file."""
    path: Path = arguments.file
    if not (reason := one_line(arguments.reason, limit=sys.maxsize)):
        raise InputError("--reason is empty, and a known failure needs a reason")
    if arguments.write:
        _check_is_users_own(path)
        check_writable(path)
    other_files = [each for each in list_files(arguments.known_failures) if each.resolve() != path.resolve()]
    own, others = _read_if_present(path), read_known_failures(other_files)
    runs = read_runs(arguments.results, output=arguments.json)
    check_outputs([Output("--json", arguments.json, Kind.RESULTS)], [*runs, path, *other_files])

    by_run = _judged(runs, own + others)
    judged = [each for results in by_run.values() for each in results]
    proposals, notes = propose(judged, own + others, reason)
    stale = find_stale(judged, own)
    ending = _edit(path, proposals, stale, write=arguments.write)
    if arguments.write:
        by_run = _judged(runs, _read_if_present(path) + others)
        judged = [each for results in by_run.values() for each in results]
    if arguments.json:
        again = {file: replace(run, results=[each.result for each in by_run[file]]) for file, run in runs.items()}
        write_run(arguments.json, merge(again).run if len(again) > 1 else next(iter(again.values())))

    for proposal in proposals:
        print(proposal)
    for note in [*notes, *(f"Stale entry {each.name}: {each.finding}." for each in stale)]:
        print(f"# {one_line(note, limit=2000)}")
    table = summary([each.result for each in judged], verbose=arguments.verbose, paint=Painter.of(sys.stderr))
    print(table, *_changes(judged), ending, sep="\n", file=sys.stderr)
    return 0


def _read_if_present(path: Path) -> tuple[KnownFailure, ...]:
    return read_known_failures([path] if path.exists() else [])


def _judged(runs: Mapping[Path, Run], entries: Sequence[KnownFailure]) -> dict[Path, list[Rejudged]]:
    return {file: judge_again(file, run, entries) for file, run in runs.items()}


def _edit(path: Path, proposals: Sequence[str], stale: Sequence[Stale], *, write: bool) -> str:
    """Returns a line that says what was done, or would be."""
    removed = sum(each.remove_entry for each in stale)
    shortened = sum(bool(each.remove_ids) for each in stale)
    changes = f"{len(proposals)} added, {removed} removed, {shortened} shortened"
    if not write and not path.exists():
        return f"{path}: there is no such file, so it counts as empty; with --write, entries would be: {changes}"
    if not (proposals or removed or shortened):
        return f"{path}: nothing to add or remove"
    if not write:
        return f"{path}: unchanged; with --write, entries would be: {changes}"
    from runner.results.known_failures_edit import edit_known_failures  # Only editing needs tomlkit.

    edit_known_failures(path, stale, proposals)
    return f"{path}: entries: {changes}"


def _changes(judged: Sequence[Rejudged]) -> list[str]:
    moves = Counter((each.stored.status, each.result.status) for each in judged)
    changed = [f"{count} from {old} to {new}" for (old, new), count in sorted(moves.items()) if old is not new]
    lines = [f"{len(judged)} results judged again: {', '.join(changed) or 'no status changes'}"]
    if moves[Status.KNOWN_FAILURE, Status.FAILED]:
        lines.append(
            "What was known when it ran gets no proposal. If another list knows it, name that with --known-failures."
        )
    if kept := sum(each.is_kept for each in judged):
        lines.append(f"{kept} keep their status: their file has too little to judge them by, so run them again")
    return lines


def _check_is_users_own(path: Path) -> None:
    """In a checkout, the built-in list is the user's to edit. An installed one would be lost with the next upgrade."""
    is_checkout = (BUILT_IN_FILE.parents[1] / "pyproject.toml").exists()
    if path.resolve() == BUILT_IN_FILE and not is_checkout:
        raise InputError(
            f"{path} belongs to the installed package. Write to a list of your own with --file FILE, "
            "and run with --known-failures built-in --known-failures FILE"
        )
