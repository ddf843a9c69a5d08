"""`gemmcheck known`: propose known failures from results, and remove stale ones."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from generators.errors import InputError
from generators.files import check_writable
from runner.reports.markup import one_line
from runner.results.known_failures import BUILT_IN_FILE, read_known_failures
from runner.results.proposals import UNEXPLAINED, propose
from runner.results.sources import read_runs
from runner.results.stale import find_stale
from runner.results.stored_failures import stored_failures


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULTS", help="results files, or folders of them")
    add("--file", type=Path, default=BUILT_IN_FILE, help="default: the built-in suites/known-failures.toml")
    add("--write", action="store_true", help="add the proposals to FILE, and remove what is stale")
    add("--reason", default=UNEXPLAINED, metavar="TEXT", help="the reason of the proposed entries")


def execute(arguments: Namespace) -> int:
    """Whatever goes to stdout is TOML, so that it can be appended to a file."""
    path: Path = arguments.file
    if not (reason := one_line(arguments.reason, limit=sys.maxsize)):
        raise InputError("--reason is empty, and a known failure needs a reason")
    if arguments.write:
        _check_is_users_own(path)
        check_writable(path)
    entries = read_known_failures([path] if path.exists() else [])
    seen = stored_failures(read_runs(arguments.results))
    proposals, notes = propose(seen, entries, reason)
    stale = find_stale(seen, entries)
    removed = sum(each.remove_entry for each in stale)
    shortened = sum(bool(each.remove_ids) for each in stale)
    changes = f"{len(proposals)} added, {removed} removed, {shortened} shortened"
    if not (proposals or removed or shortened):
        summary = f"{path}: nothing to add or remove"
    elif arguments.write:
        from runner.results.known_failures_edit import edit_known_failures  # Only editing needs tomlkit.

        edit_known_failures(path, stale, proposals)
        summary = f"{path}: entries: {changes}"
    else:
        summary = f"{path}: unchanged; with --write, entries would be: {changes}"
    for proposal in proposals:
        print(proposal)
    for note in [*notes, *(f"Stale entry {each.name}: {each.finding}." for each in stale)]:
        print(f"# {one_line(note, limit=2000)}")
    print(summary, file=sys.stderr)
    return 0


def _check_is_users_own(path: Path) -> None:
    """In a checkout, the built-in list is the user's to edit. An installed one would be lost with the next upgrade."""
    is_checkout = (BUILT_IN_FILE.parents[1] / "pyproject.toml").exists()
    if path.resolve() == BUILT_IN_FILE and not is_checkout:
        raise InputError(
            f"{path} belongs to the installed package. Write to a list of your own with --file FILE, "
            "and run with --known-failures built-in --known-failures FILE"
        )
