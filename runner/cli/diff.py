"""`gemmcheck diff`: list what changed between two runs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from generators.files import write_atomically
from runner.reports.changes import changes_markdown, changes_text
from runner.results.diff import compare
from runner.results.merge import merge
from runner.results.sources import read_runs, results_files
from runner.system.outputs import Kind, Output, check_outputs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help="the earlier results: a file, or a folder of them")
    add("new", type=Path, metavar="NEW", help="the later results")
    add("--markdown", type=Path, metavar="FILE", help="also write a summary in Markdown")
    add("--allow-missing-old", action="store_true", help="exit 0 if there are no earlier results")


def execute(arguments: Namespace) -> int:
    inputs = [*results_files(arguments.old), *results_files(arguments.new)]
    check_outputs([Output("--markdown", arguments.markdown, Kind.REPORT)], inputs)
    new = merge(read_runs([arguments.new]))
    if arguments.allow_missing_old and not any(file.exists() for file in results_files(arguments.old)):
        note = f"There are no earlier results at {arguments.old}, so nothing was compared."
        if arguments.markdown:
            write_atomically(arguments.markdown, changes_markdown(None, [note]))
        print(note)
        return 0
    old = merge(read_runs([arguments.old]))
    notes = [f"Earlier run: {gap}" for gap in old.gaps] + [f"Later run: {gap}" for gap in new.gaps]
    before, after = old.run.environment.iree_compiler, new.run.environment.iree_compiler
    if before and after and before != after:
        notes.insert(0, f"The IREE compiler went from {before} to {after}.")
    differences = compare(old.run.results, new.run.results)
    if arguments.markdown:
        write_atomically(arguments.markdown, changes_markdown(differences, notes))
    print(changes_text(differences, notes), end="")
    return int(any(each.change.is_regression for each in differences))
