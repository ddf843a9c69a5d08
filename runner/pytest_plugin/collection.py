"""Suite files, generated folders and bundles as pytest's files; their jobs as its items."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from runner.engine.job import JobKey
from runner.pytest_plugin.driver import Driver
from runner.pytest_plugin.messages import JOB, RESULT_PROPERTY
from runner.pytest_plugin.names import item_name
from runner.reports.terminal import describe, headline
from runner.results.result import Status
from runner.results.results_file import result_to_line


class GemmFile(pytest.File):
    def collect(self) -> Iterator["GemmItem"]:
        for key in Driver.of(self.config).collect(self.path, self.session):
            yield GemmItem.from_parent(self, name=item_name(key), job=key)


class GemmItem(pytest.Item):
    """Only a verified case passes: one that was compiled or emulated is a skip. Several items may share a job."""

    def __init__(self, *, job: JobKey, **others: Any) -> None:
        super().__init__(**others)
        self.stash[JOB] = job

    def runtest(self) -> None:
        result = Driver.of(self.config).result(self.stash[JOB], self.session)
        if result is None:
            pytest.skip("not checked, since the run cannot go on")
        self.user_properties.append((RESULT_PROPERTY, result_to_line(result)))
        if result.fails_run:
            pytest.fail(f"{headline(result)}\n{describe(result)}", pytrace=False)
        if result.status is Status.KNOWN_FAILURE:
            pytest.xfail(result.known_reason + result.emulation_mark)
        if result.status is not Status.VERIFIED:
            raise pytest.skip.Exception(f"{result.shown_as}, {result.message}", _use_item_location=True)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
