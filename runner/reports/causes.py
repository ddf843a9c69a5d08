"""What results that fail the run are grouped under, in the terminal and in reports."""

from runner.results.failure import gist
from runner.results.result import Result, Status


def cause_of(result: Result) -> str:
    if result.status is Status.UNEXPECTED_PASS:
        return f"unexpected pass: {', '.join(result.stale_entries) or result.message}"
    if result.lacks_required_device:
        return f"not executed: {result.skip.text}" if result.skip else "not executed"
    return f"{result.stage or result.status}: {result.kind or gist(result.message)}"
