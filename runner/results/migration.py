"""Results that gemmcheck 0.1 wrote, which hold a verdict and messages but not the whole outcome.

This is the one place that works facts out of our own words. The target's features and the
compiler's version cannot be recovered from a result alone, so they stay unknown.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from runner.results.failure import Crash, Diagnosis, Failure, Stage, Unstructured
from runner.results.outcome import Skip, SkipReason
from runner.results.result import Excuse, Result, Status
from runner.system.records import from_json

_NOT_EXECUTED = "not executed: "


@dataclass(frozen=True)
class _StoredFailure:
    stage: Stage
    message: str
    pattern: str = ""


@dataclass(frozen=True)
class _Words:
    """The keys whose meaning has moved into typed fields."""

    failures: tuple[_StoredFailure, ...] = ()
    cause: str = ""
    fails_run: bool | None = None


def with_whole_outcome(record: dict[str, Any]) -> Result:
    result, words = from_json(Result, record | {"failures": None}), from_json(_Words, record)
    failures = [
        Failure(each.stage, crash_in(each.message) or Unstructured(each.message, each.pattern))
        for each in words.failures
    ]
    if not failures and result.status in (Status.FAILED, Status.KNOWN_FAILURE):
        failures = [Failure(result.stage or Stage.RUN, crash_in(result.message) or Unstructured(result.message))]
    reported = (number for number, failure in enumerate(failures) if result.message.startswith(failure.message))
    is_red = result.status in (Status.FAILED, Status.UNEXPECTED_PASS)
    return replace(
        result,
        fails_run=is_red if words.fails_run is None else words.fails_run,
        failures=tuple(failures),
        first_unexcused=next(reported, 0),
        diagnosis=Diagnosis(words.cause) if words.cause else None,
        reached=_reached(result, failures),
        skip=_skip(result),
        device_required=result.lacks_required_device,
        excuses=_excuses(result),
    )


def crash_in(message: str) -> Crash | None:
    """Results and bundles of gemmcheck 0.1 have a crash's signal only in its message, and no stack."""
    said = re.fullmatch(r"(the \w+) died of (SIG\w+)(?:: (.+))?", message)
    return Crash(process=said[1], signal=said[2], text=said[3] or "") if said else None


def _reached(result: Result, failures: list[Failure]) -> tuple[Stage, ...]:
    if result.status is Status.UNSUPPORTED:
        return ()
    named = {result.stage, *(failure.stage for failure in failures)}
    was_executed = result.status is Status.VERIFIED or bool(result.patterns or named & {Stage.RUN, Stage.CHECK})
    is_reached = {
        Stage.COMPILE: True,
        Stage.AUDIT: result.matrix_instructions is not None or Stage.AUDIT in named,
        Stage.LOAD: was_executed or Stage.LOAD in named,
        Stage.RUN: was_executed,
        Stage.CHECK: was_executed,
    }
    return tuple(stage for stage in Stage if is_reached[stage])


def _skip(result: Result) -> Skip | None:
    if result.status is Status.UNSUPPORTED:
        is_too_large = "memory budget" in result.message
        return Skip(SkipReason.OVER_MEMORY_BUDGET if is_too_large else SkipReason.TARGET_LACKS_TYPE, result.message)
    if result.status is Status.COMPILED:
        return Skip(SkipReason.NO_DEVICE, result.message.removeprefix(_NOT_EXECUTED))
    return None


def _excuses(result: Result) -> tuple[Excuse, ...]:
    if result.status is not Status.KNOWN_FAILURE:
        return ()
    lines = [line.partition(": ") for line in result.known_reason.splitlines()]
    return tuple(Excuse(name, reason) if colon else Excuse("", name) for name, colon, reason in lines)
