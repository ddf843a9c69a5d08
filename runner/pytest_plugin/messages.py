"""What travels from the process that checks to the one that reports. Under xdist those differ, so it is JSON."""

from dataclasses import dataclass

import pytest

from runner.engine.job import JobKey
from runner.results.outcome import Outcome
from runner.results.run import Environment

JOB = pytest.StashKey[JobKey]()  # On an item.

ANNOUNCEMENT = "gemmcheck_announcement"  # An attribute of an item's report of its set-up.
RESULT_PROPERTY = "gemmcheck"  # A user property of the report of its call.

# Keys of a worker's output.
TROUBLE_STATUS = "gemmcheck_status"
WARNINGS = "gemmcheck_warnings"
RESULTS_SO_FAR = "gemmcheck_results"


@dataclass(frozen=True, kw_only=True)
class Announcement:
    """Sent before a job is checked, so that it can be accounted for even if its process dies."""

    job: str  # Equal for the items that share one.
    untried: Outcome
    environment: Environment
