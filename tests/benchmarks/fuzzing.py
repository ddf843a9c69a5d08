"""The guided fuzzer against unguided draws from the same space. Each has one core, an empty cache and the same time."""

import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.triage.fuzz.corpus import Corpus
from runner.triage.fuzz.fuzzer import TIMEOUT, Fuzzer


class Harvest(NamedTuple):
    decisions: int  # Only of cases that were compiled to the end and checked, and not of those that were screened.
    screened_decisions: int
    cases: int
    cpu_seconds: float

    def __str__(self):
        return f"{self.decisions} decisions from {self.cases} cases in {self.cpu_seconds:.0f} s"


def one(folder, target, seconds, is_guided, core):
    os.sched_setaffinity(0, [core])
    machine = Machine(Settings(target=(target,), jobs=1, timeout=TIMEOUT, cache_dir=folder / "cache"), print)
    fuzzer = Fuzzer(
        machine,
        machine.targets[0],
        seed=0,
        folder=folder,
        corpus=Corpus(machine.targets[0]),
        say=lambda _: None,
        is_guided=is_guided,
    )
    fuzzer.run(seconds=seconds, most_cases=float("inf"), reduce_seconds=0)
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu_seconds = sum(each.ru_utime + each.ru_stime for each in usages)
    return Harvest(fuzzer.new_choices, fuzzer.sighted_choices, fuzzer.tried.total(), cpu_seconds)


def both(folder, target, seconds):
    """Side by side, if there are two cores."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    with ProcessPoolExecutor(len(cores), multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        sides = [
            pool.submit(one, folder / f"fuzz-{target.replace(':', '-')}-{is_guided}", target, seconds, is_guided, core)
            for is_guided, core in ((True, cores[0]), (False, cores[-1]))
        ]
        return [side.result() for side in sides]
