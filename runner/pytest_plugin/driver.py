"""Hands the files that pytest collects to the engine, and each item its job's result."""

import contextlib
import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from generators.errors import status_and_message
from runner.compiler.cache import key_of
from runner.engine.job import Batch, Checked, JobKey
from runner.engine.machine import Machine
from runner.engine.pool import Pool
from runner.engine.rerun import rerun_command
from runner.engine.selection import Selection
from runner.engine.settings import Settings
from runner.engine.sources import read_file
from runner.engine.terms import Terms
from runner.engine.work import Work
from runner.pytest_plugin.messages import ANNOUNCEMENT, JOB, RESULTS_SO_FAR, TROUBLE_STATUS, WARNINGS, Announcement
from runner.pytest_plugin.names import batch_of_each
from runner.results.outcome import Outcome
from runner.results.result import Result
from runner.results.results_file import result_to_line
from runner.system.records import to_json


class Driver:
    NAME = "gemmcheck-driver"

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._selection: Selection | None = None
        self._checking: _Checking | None = None
        self.warnings: list[str] = []
        self.trouble_status = 0  # The exit status, once something has ended the run.
        self._trouble_message = ""

    @classmethod
    def of(cls, config: pytest.Config) -> "Driver":
        driver = config.pluginmanager.get_plugin(cls.NAME)
        assert isinstance(driver, Driver)
        return driver

    @cached_property
    def settings(self) -> Settings:
        return Settings.of(vars(self._config.option), prefix="gemm_")

    @cached_property
    def machine(self) -> Machine:
        return Machine(self.settings, self.warnings.append)

    def collect(self, path: Path, session: pytest.Session) -> list[JobKey]:
        """The jobs of a file."""
        if not self.trouble_status:
            with self._noting_trouble():
                self._selection = self._selection or Selection(self.machine)
                source = read_file(Path(os.path.relpath(path)))
                return self._selection.add(replace(source, is_named=session.isinitpath(path)))
        return []

    def result(self, job: JobKey, session: pytest.Session) -> Result | None:
        """None if the run cannot go on."""
        if self._checking and not self.trouble_status:
            with self._noting_trouble():
                return self._checking.result(job)
        session.shouldstop = self._trouble_message
        return None

    def results_so_far(self) -> dict[str, str]:
        """By the job's name in its announcement. Some may still be waiting for their item's turn."""
        return self._checking.result_lines() if self._checking else {}

    @contextlib.contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        """The run then ends as a command would: with one message and its status, and not a failure for each test."""
        try:
            yield
        except Exception as error:
            self.trouble_status, self._trouble_message = status_and_message(error)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """pytest misses a test that a bad file was to hold. The file's error is the cause."""
        try:
            return (yield)
        except pytest.UsageError:
            if not self.trouble_status:
                raise
            session.shouldstop = self._trouble_message
            return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """After `-k` and the like have had their say, keep this shard's items."""
        yield
        if self._selection and not self.trouble_status:
            with self._noting_trouble():
                work = self._selection.work(wanted=set(_jobs_of(items).values()))
                ours = {job.key for job in work.jobs}
                others = {item: None for item, job in _jobs_of(items).items() if job not in ours}
                self._config.hook.pytest_deselected(items=list(others))
                items[:] = [item for item in items if item not in others]
                if ours and not self._config.option.collectonly:
                    self._checking = _Checking(work, items, _worker_number(self._config))
        if self.trouble_status:
            items.clear()
            # Not sooner: xdist takes a worker that stops while it collects for one that was interrupted.
            session.shouldstop = self._trouble_message

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "setup" and self._checking and JOB in item.stash:
            setattr(report, ANNOUNCEMENT, to_json(self._checking.announcement(item.stash[JOB])))
        return report

    def pytest_sessionfinish(self) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput |= {
                TROUBLE_STATUS: self.trouble_status,
                WARNINGS: self.warnings,
                RESULTS_SO_FAR: self.results_so_far() if self.trouble_status else {},
            }
        if self._checking:
            self._checking.close()
            self.machine.trim_cache()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from runner.pytest_plugin.scheduler import BatchScheduling

        return BatchScheduling(config, log) if config.getoption("dist") in ("load", "loadgroup") else None


class _Checking:
    """Nothing is compiled until an item asks. Then pytest alone checks all, and an xdist worker the item's batch."""

    def __init__(self, work: Work, items: Sequence[pytest.Item], worker: int | None) -> None:
        machine = work.machine
        terms = Terms(machine.settings, machine.known_failures)
        self._work = work
        self._environment = work.environment()
        self._jobs = {job.key: job for job in work.jobs}
        self._results: dict[JobKey, Result] = {}
        self._stream: Iterator[Checked] = iter(())
        self._is_worker = worker is not None
        self._batch_mates = _batch_mates(items) if self._is_worker else {}
        self._pool = Pool(terms, machine.processes) if worker is None else Pool(terms, size=1, first_slot=worker)

    def result(self, key: JobKey) -> Result:
        """A stream also ends early if an exception passes through it, as a plugin's timeout for a test does."""
        while key not in self._results:
            if checked := next(self._stream, None):
                self._results[checked.job.key] = checked.result
            else:
                self._stream = self._pool.check(self._batches_for(key))
        return self._results[key]

    def _batches_for(self, key: JobKey) -> list[Batch]:
        keys = dict.fromkeys(self._batch_mates[key]) if self._is_worker else self._jobs
        jobs = [self._jobs[each] for each in keys if each not in self._results]
        if self._is_worker:
            return self._work.plan(jobs, processes=1)
        return replace(self._work, jobs=jobs).batches()

    def result_lines(self) -> dict[str, str]:
        return {key_of(key): result_to_line(result) for key, result in self._results.items()}

    def announcement(self, key: JobKey) -> Announcement:
        job = self._jobs[key]
        untried = Outcome(
            id=key.id,
            target=key.target,
            flags=job.flags,
            iree=self._environment.iree_compiler,
            suite=job.case.origin,
            rerun=rerun_command(job, self._work.machine.settings),
        )
        return Announcement(job=key_of(key), untried=untried, environment=self._environment)

    def close(self) -> None:
        self._pool.close()


def _jobs_of(items: Sequence[pytest.Item]) -> dict[pytest.Item, JobKey]:
    return {item: item.stash[JOB] for item in items if JOB in item.stash}


def _batch_mates(items: Sequence[pytest.Item]) -> dict[JobKey, list[JobKey]]:
    """For each job, those that xdist sends to the same worker."""
    jobs = _jobs_of(items)
    batch_names = batch_of_each(item.nodeid for item in jobs)
    batches: dict[str, list[JobKey]] = {}
    for item, job in jobs.items():
        batches.setdefault(batch_names.get(item.nodeid, item.nodeid), []).append(job)
    return {job: batch for batch in batches.values() for job in batch}


def _worker_number(config: pytest.Config) -> int | None:
    """None without xdist."""
    if not hasattr(config, "workerinput"):
        return None
    return int("".join(filter(str.isdigit, config.workerinput["workerid"])) or 0)
