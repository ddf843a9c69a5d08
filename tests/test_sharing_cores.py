"""What keeps more than one core busy: a software device for as long as it is open, and the threads of BLAS."""

import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import pytest

from generators import GemmConfig
from generators.suite.case import Case
from runner.backends.backend import Device
from runner.backends.targets import Target
from runner.engine.checker import Checker
from runner.engine.job import Batch, Job, OnDevices
from runner.engine.plan import dearest_first
from runner.engine.pool import Pool
from runner.engine.settings import Settings
from runner.engine.terms import Terms
from runner.results.failure import Diagnostic, Failure, Stage
from runner.system import host
from tests.test_engine import FakeDevice, Source

TERMS = Terms(Settings(), ())
SOFTWARE, REAL = 2, 1  # The cores that a batch on each takes.


def batch(size, source, cores):
    device = Device(name="Fake", architecture="fake", uri="fake", is_software=cores == SOFTWARE)
    case = Case(GemmConfig(size, size, size, operand_element_type="f32"))
    return Batch((Job(case, Target("cpu")),), source, OnDevices(None, (device,)))


@dataclass
class LoggingSource:
    """Logs the cores that its batch takes and gives back. It holds them until `company` batches have begun."""

    log: Path
    cores: int
    company: int
    iree_version = "3.14.0"
    needs = None

    def build(self, cases, apart):
        self._write(self.cores)
        deadline = time.monotonic() + 30
        while self.log.read_text().count("+") < self.company and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.1)  # A batch that was wrongly let in gets the time to show.
        self._write(-self.cores)
        return dict.fromkeys(cases, Failure(Stage.COMPILE, Diagnostic("nothing to execute")))

    def idle_settings(self, cases):
        return ()

    def _write(self, change):
        with self.log.open("a") as file:
            print(f"{change:+}", file=file)


@pytest.mark.parametrize(
    ("cores", "processes", "kinds", "at_first", "most_cores"),
    [
        (2, 2, [SOFTWARE, SOFTWARE, REAL], 1, 2),
        (2, 2, [REAL, REAL, SOFTWARE], 2, 2),
        (4, 4, [SOFTWARE] * 4, 2, 4),
        (16, 2, [SOFTWARE] * 3, 2, 4),
        (1, 3, [REAL] * 3, 3, 3),  # The user asked for more processes than there are cores.
        (1, 1, [SOFTWARE, REAL], 1, 2),
    ],
)
def test_the_pool_fills_the_cores_and_no_more(tmp_path, monkeypatch, cores, processes, kinds, at_first, most_cores):
    monkeypatch.setattr(host, "cores", lambda: cores)
    log = tmp_path / "log"
    batches = [batch(size, LoggingSource(log, kind, at_first), kind) for size, kind in enumerate(kinds, 1)]
    with closing(Pool(TERMS, processes)) as pool:
        checked = [each.job for each in pool.check(batches)]
    changes = [int(line) for line in log.read_text().split()]
    assert sorted(checked, key=lambda job: job.case.id) == [each.jobs[0] for each in batches]
    assert min(changes[:at_first]) > 0
    assert max(accumulate(changes)) == most_cores


def test_a_batch_that_waits_for_cores_is_not_overtaken(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "cores", lambda: 2)
    log = tmp_path / "log"
    batches = [batch(size, LoggingSource(log, kind, 1), kind) for size, kind in enumerate([REAL, SOFTWARE, REAL], 1)]
    with closing(Pool(TERMS, 2)) as pool:
        assert [each.job for each in pool.check(batches)] == [each.jobs[0] for each in batches]


def test_batches_on_a_software_device_are_planned_first():
    long, short, software = batch(4096, None, REAL), batch(2, None, REAL), batch(3, None, SOFTWARE)
    assert dearest_first([short, long, software]) == [software, long, short]


@pytest.mark.parametrize(("kind", "closings"), [(SOFTWARE, 2), (REAL, 0)])
def test_only_a_software_device_is_closed_after_each_batch(kind, closings):
    closed = []
    device = FakeDevice()
    device.close = lambda: closed.append(device)
    checker = Checker(TERMS, connect=lambda *_: device)
    statuses = [each.result.status for size in (2, 3) for each in checker.check(batch(size, Source(), kind))]
    assert statuses == ["verified"] * 2
    assert len(closed) == closings


def test_a_process_that_starts_after_numpy_is_imported_has_one_blas_thread(tmp_path):
    """Running a command ends the parent's BLAS threads, so that it looks safe to fork."""
    (tmp_path / "counter.py").write_text(
        "import os, numpy\n"
        "def serve(channel):\n"
        "    numpy.ones((500, 500)) @ numpy.ones((500, 500))\n"
        "    channel.send(len(os.listdir('/proc/self/task')))\n"
    )
    parent = (
        "import numpy; from runner.system import processes, servers\n"
        "processes.run_command(['true'], timeout=60); print(servers.Server('counter').receive())"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", parent], env=environment, text=True) == "1\n"
