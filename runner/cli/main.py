"""Chooses the subcommand, and imports only that one."""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence

from generators.errors import exit_status
from runner.system import blas
from runner.system.interrupts import stop_on_signals
from runner.version import VERSION

COMMANDS = {
    "generate": ("generators.cli", "write GEMMs as MLIR, from flags or from your own logs"),
    "run": ("runner.cli.run", "compile cases, execute them and check every element"),
    "list": ("runner.cli.list_cases", "print the IDs of the cases that `run` would take"),
    "doctor": ("runner.cli.doctor", "show versions, devices, and how to get what is missing"),
    "bundle": ("runner.cli.bundle", "compile cases into a file that a GPU host can run"),
    "report": ("runner.cli.report", "merge results into a Markdown summary and an HTML page"),
    "diff": ("runner.cli.diff", "list what changed between two runs"),
    "compare": (
        "runner.cli.compare",
        "list what another compiler, or other flags, change in the same cases",
    ),
    "known": ("runner.cli.known", "judge results again, propose known failures, and remove stale ones"),
    "repro": ("runner.cli.repro", "write a reproducer that needs only IREE's own tools"),
    "reduce": ("runner.cli.reduce", "shrink a failing case, then write its reproducer"),
    "fuzz": ("runner.cli.fuzz", "look for new failures, and reduce each"),
    "bisect": ("runner.cli.bisect", "find the first IREE release on which a case fails"),
    "bench": ("runner.cli.bench", "verify kernels, then time them"),
}

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Start-up makes many objects and next to no garbage. Collecting it, then and at exit, slows a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    blas.keep_to_one_thread()
    with stop_on_signals():
        return exit_status(lambda: _execute(words))


def _execute(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="gemmcheck", description="End-to-end matmul tests for IREE.")
    parser.add_argument("--version", action="version", version=f"gemmcheck {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = importlib.import_module(module_name)
            module.add_arguments(command)
            # Intermixed, so that a suite may stand before, between or after the options.
            return int(module.execute(command.parse_intermixed_args(words[1:])))
    parser.parse_args(words)  # Prints the help, or what is wrong, and exits.
    return 2
