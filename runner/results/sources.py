"""Finds the results files behind the paths on a command line."""

from collections.abc import Iterable
from pathlib import Path

from generators.errors import InputError
from runner.results.results_file import read_run
from runner.results.run import Run


def results_files(path: Path) -> list[Path]:
    return sorted(each for each in path.rglob("*.json") if each.is_file()) if path.is_dir() else [path]


def read_runs(paths: Iterable[Path], output: Path | None = None) -> dict[Path, Run]:
    """Each file once. A folder's search leaves out an earlier merge at `output`, which would bring back old results."""
    runs: dict[Path, Run] = {}
    seen: set[Path] = set()
    for path in paths:
        files = results_files(path)
        if output and path.is_dir():
            files = [file for file in files if file.resolve() != output.resolve() or not is_merged(read_run(file))]
        if not files:
            raise InputError(f"{path}: the folder holds no results file (*.json)")
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                runs[file] = read_run(file)
    return runs


def is_merged(run: Run) -> bool:
    return run.environment.parts is not None
