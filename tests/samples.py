"""Failures and results, made up for the tests that need no IREE."""

import json

from runner.results.failure import Diagnostic, Failure, Stage, WrongValues
from runner.results.result import Result, Status
from tests.support import ROOT


def error(stage, text):
    return Failure(Stage(stage), Diagnostic(text))


def wrong_values(pattern, due="2"):
    symptom = WrongValues(pattern=pattern, count=1, size=4, index=(0, 0), actual="1", lowest=due, highest=due)
    return Failure(Stage.CHECK, symptom)


def result(id, target, status, stage=None, **fields):
    """It has reached the stages that its status and its failure imply."""
    stage = stage and Stage(stage)
    if status == "verified" or stage in (Stage.RUN, Stage.CHECK):
        reached = tuple(Stage)
    else:
        reached = () if status == "unsupported" else (Stage.COMPILE,)
    return Result(id=id, target=target, status=Status(status), stage=stage, reached=reached, **fields)


def as_stored_by_0_1(path):
    """Leaves a results file only the keys that gemmcheck 0.1 wrote."""
    sample = json.loads((ROOT / "tests/data/format-1/results.json").read_text())
    document = json.loads(path.read_text())

    def like(record, model):
        return {key: value for key, value in record.items() if key in model}

    document["environment"] = like(document["environment"], [*sample["environment"], "parts"])
    document["results"] = [like(record, sample["results"][0]) for record in document["results"]]
    for record in document["results"]:
        record["failures"] = [like(failure, sample["results"][0]["failures"][0]) for failure in record["failures"]]
    path.write_text(json.dumps(document))
