"""The results file: `{"format": 1, "environment": {...}, "results": [...]}`."""

import json
from pathlib import Path
from typing import Any

from generators.errors import InputError
from generators.files import parse_versioned, read_text, write_atomically
from runner.results.migration import with_whole_outcome
from runner.results.result import Result, Status
from runner.results.run import Environment, Run
from runner.system.records import from_json, to_json

FORMAT = 1

_LARGEST_FILE = 1 << 30
_VERDICT_KEYS = ("id", "target", "status", "stage", "message")  # They come first on a line.
_TIMING_FIGURES = ("median_us", "spread", "tflops", "gigabytes_per_second", "arithmetic_intensity")
_OPTIONAL_ENVIRONMENT_KEYS = ("parts", "seed", "tried", "screened", "new_decisions")


def result_to_line(result: Result) -> str:
    """The fields, and for those who read the file without gemmcheck, what is rendered from them."""
    record = dict.fromkeys(_VERDICT_KEYS) | to_json(result) | {"cause": result.cause}
    record["failures"] = [
        {"stage": failure.stage, "message": failure.message, "pattern": failure.pattern} | to_json(failure)
        for failure in result.failures
    ]
    if result.timing:
        record["timing"] = to_json(result.timing) | {name: getattr(result.timing, name) for name in _TIMING_FIGURES}
    return json.dumps(record)


def result_from_json(record: Any) -> Result:
    if not isinstance(record, dict):
        raise ValueError(f"{record!r} is not an object")
    if "reached" not in record:
        return with_whole_outcome(record)
    result = from_json(Result, record)
    if result.status in (Status.FAILED, Status.KNOWN_FAILURE) and not result.failures:
        raise ValueError(f"{result.id} has the status {result.status}, but lists no failures")
    return result


def write_run(path: Path, run: Run) -> None:
    write_atomically(path, run_to_text(run))


def run_to_text(run: Run) -> str:
    """One result per line, so that the file can be searched and compared as text."""
    environment = {
        key: value
        for key, value in to_json(run.environment).items()
        if value is not None or key not in _OPTIONAL_ENVIRONMENT_KEYS
    }
    lines = ",\n".join(map(result_to_line, run.results))
    head = f'"format": {FORMAT},\n"environment": {json.dumps(environment)}'
    return f'{{{head},\n"results": [\n{lines}\n]}}\n'


def read_run(path: Path) -> Run:
    document = parse_versioned(read_text(path, limit=_LARGEST_FILE), path, "a results file", FORMAT)
    records, stated = document.get("results"), document.get("environment", {})
    if not isinstance(records, list) or not isinstance(stated, dict):
        raise InputError(f"{path}: not a results file: it needs a list 'results' and an object 'environment'")
    try:
        environment = from_json(Environment, stated)
    except ValueError as error:
        raise InputError(f"{path}: the environment is malformed: {error}") from None
    results = []
    for number, record in enumerate(records, 1):
        try:
            results.append(result_from_json(record))
        except ValueError as error:
            raise InputError(f"{path}: result {number} is malformed: {error}") from None
    return Run(results, environment)
