"""Gathers the results that items carry home, and records them as `gemmcheck run` does."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from generators.errors import STATUS_CANNOT_RUN, InputError, SetupError, status_and_message
from runner.engine.recorder import Recorder
from runner.pytest_plugin.driver import Driver
from runner.pytest_plugin.messages import (
    ANNOUNCEMENT,
    RESULT_PROPERTY,
    RESULTS_SO_FAR,
    TROUBLE_STATUS,
    WARNINGS,
    Announcement,
)
from runner.reports.colour import Painter
from runner.reports.junit import junit
from runner.reports.summary import summary
from runner.results.failure import Diagnostic, Failure, Stage
from runner.results.judge import judge, judge_run
from runner.results.result import Result, Shown
from runner.results.results_file import result_from_json, run_to_text
from runner.results.run import Run
from runner.system.outputs import Kind, Output, check_outputs
from runner.system.records import from_json

# For pytest's count of them, and its letter.
_SKIPS = {
    Shown.EMULATED: ("emulated", "e"),
    Shown.COMPILED: ("compiled but not executed", "c"),
    Shown.UNSUPPORTED: ("unsupported", "u"),
}


class Reporter:
    def __init__(self, config: pytest.Config, driver: Driver) -> None:
        self._config = config
        self._driver = driver
        self._recorder: Recorder | None = None  # Until the first job is announced.
        self._announced: dict[str, Announcement] = {}  # By node ID, while the test runs.
        self._statuses: dict[str, Shown] = {}
        self._lost: set[str] = set()  # The jobs whose test ended without a result.
        self._closing_lines: list[str] = []
        try:
            self._check_outputs()
        except (InputError, SetupError, OSError) as error:
            status, message = status_and_message(error)
            raise pytest.exit.Exception(message, returncode=status) from None

    def _check_outputs(self) -> None:
        option = self._config.option
        pytests_own = getattr(option, "xmlpath", None)
        outputs = [
            Output("--gemm-json", option.gemm_json, Kind.RESULTS),
            Output("--gemm-junit", option.gemm_junit, Kind.REPORT),
            Output("--junit-xml", Path(pytests_own) if pytests_own else None, Kind.REPORT),
        ]
        named = [Path(argument.partition("::")[0]) for argument in self._config.args]
        check_outputs(outputs, [*named, *self._driver.settings.input_files])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, ANNOUNCEMENT, None):
            self._announced[report.nodeid] = announcement = from_json(Announcement, record)
            self._recorder = self._recorder or Recorder(announcement.environment)
        if report.when in ("setup", "teardown") or not self._recorder or report.nodeid not in self._announced:
            return
        announcement = self._announced.pop(report.nodeid)
        if line := dict(report.user_properties).get(RESULT_PROPERTY):
            self._statuses[report.nodeid] = self._record(announcement.job, str(line)).shown_as
        elif report.failed:
            self._lost.add(announcement.job)
            self._recorder.record(announcement.job, _lost(announcement, report))

    def _record(self, job: str, line: str) -> Result:
        """xdist runs a test again after its worker died, and that must not erase the death."""
        result = result_from_json(json.loads(line))
        if self._recorder and job not in self._lost:
            self._recorder.record(job, result)
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        status = self._statuses.get(report.nodeid)
        if not report.skipped or status not in _SKIPS:
            return None
        category, letter = _SKIPS[status]
        return category, letter, (status.upper(), {"yellow": True})

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        self._driver.trouble_status = self._driver.trouble_status or output.get(TROUBLE_STATUS, 0)
        self._driver.warnings += output.get(WARNINGS, [])
        for job, line in output.get(RESULTS_SO_FAR, {}).items():
            self._record(job, line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Before anything is printed."""
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            for job, line in self._driver.results_so_far().items():
                self._record(job, line)
        if self._recorder:
            self._save(self._recorder)
        if self._driver.trouble_status:
            session.exitstatus = self._driver.trouble_status
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = STATUS_CANNOT_RUN
        elif session.exitstatus == pytest.ExitCode.OK and not self._config.option.collectonly:
            session.exitstatus = self._status_of_the_whole()

    def _save(self, recorder: Recorder) -> None:
        option = self._config.option
        try:
            recorder.save([(option.gemm_json, run_to_text), (option.gemm_junit, junit)])
        except OSError as error:
            self._driver.trouble_status, message = status_and_message(error)
            self._closing_lines.append(message)

    def _status_of_the_whole(self) -> int:
        """pytest is content. It has the say on single tests, which a user's marks may skip or excuse."""
        run = self._recorder.run() if self._recorder else Run([])
        if self._config.option.gemm_require_device and not any(result.was_executed for result in run.results):
            self._closing_lines.append("no case was executed, though --gemm-require-device was given")
            return 1
        if not run.results or any(result.fails_run for result in run.results):
            return 0
        verdict = judge_run(replace(run, environment=replace(run.environment, complete=True)))
        if verdict.exit_status:
            self._closing_lines.append(verdict.text)
        return verdict.exit_status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [f"warning: {text}" for text in dict.fromkeys(self._driver.warnings)]
        if self._recorder and (results := self._recorder.run().results):
            paint = Painter(is_on=terminalreporter.hasmarkup)
            lines.append(summary(results, verbose=self._config.get_verbosity() > 0, paint=paint))
        if lines := lines + self._closing_lines:
            terminalreporter.section("gemmcheck")
            terminalreporter.line("\n".join(lines))


def _lost(announcement: Announcement, report: pytest.TestReport) -> Result:
    """For a test that failed with no result, as when its xdist worker died."""
    said = report.longreprtext.strip().rpartition("\n")[2]
    failure = Failure(Stage.RUN, Diagnostic(f"pytest got no result: {said}"))
    return judge(replace(announcement.untried, failures=(failure,)), known_failures=())
