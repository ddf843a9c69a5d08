"""Spreads batches over checking processes, and streams their results back."""

import selectors
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from runner.engine.job import Batch, Checked, Job
from runner.engine.terms import Terms
from runner.results.failure import Crash, Failure, Stage
from runner.results.judge import judge
from runner.system.processes import signal_name
from runner.system.servers import Server, ServerDied

CHECKING_PROCESS = "the checking process"


@dataclass
class _Task:
    batch: Batch
    warning: str = ""  # For each of its results.

    def __post_init__(self) -> None:
        self.unfinished = list(self.batch.jobs)


class Pool:
    """Processes start when they are first needed. Close the pool after leaving a stream of results unfinished."""

    def __init__(self, terms: Terms, size: int, first_slot: int = 0) -> None:
        self._terms = terms
        self._slots = range(first_slot, first_slot + size)
        self._servers: dict[int, Server] = {}

    def check(self, batches: Iterable[Batch]) -> Iterator[Checked]:
        """Results come as they are ready."""
        waiting = deque(_Task(batch) for batch in batches)
        busy: dict[int, _Task] = {}
        with selectors.DefaultSelector() as selector:
            while waiting or busy:
                idle = [slot for slot in self._slots if slot not in busy][: len(waiting)]
                self._start([slot for slot in idle if slot not in self._servers])
                for slot in idle:
                    busy[slot] = waiting.popleft()
                    self._servers[slot].send(busy[slot].batch)
                    selector.register(self._servers[slot], selectors.EVENT_READ, slot)
                for key, _ in selector.select():
                    slot = key.data
                    server, task = self._servers[slot], busy[slot]
                    try:
                        checked = server.receive()
                    except ServerDied as death:
                        selector.unregister(server)
                        del busy[slot]
                        self._servers.pop(slot).close()
                        yield from self._recover(task, death, waiting)
                        continue
                    if checked is None:
                        selector.unregister(server)
                        del busy[slot]
                    else:
                        task.unfinished.remove(checked.job)
                        yield _with_warning(checked, task.warning)

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close(gently=True)

    def _start(self, slots: list[int]) -> None:
        """All at once, so that they get ready side by side."""
        for slot in slots:
            self._servers[slot] = Server("runner.engine.checker")
        for slot in slots:
            self._servers[slot].send((self._terms, slot))

    def _recover(self, task: _Task, death: ServerDied, waiting: deque[_Task]) -> Iterator[Checked]:
        """A process died, most likely for want of memory. Its jobs are tried singly, and only then fail."""
        if len(task.batch.jobs) == 1:
            yield from (self._lost(job, task.batch, death) for job in task.unfinished)
        else:
            warning = f"it was checked again by itself, since {CHECKING_PROCESS} of its batch {death}"
            waiting.extend(_Task(task.batch.only([job]), warning) for job in task.unfinished)

    def _lost(self, job: Job, batch: Batch, death: ServerDied) -> Checked:
        crash = Crash(
            process=CHECKING_PROCESS,
            signal=signal_name(death.status),
            exit_status=death.status,
            text=death.last_line or "if memory ran out, lower --jobs",
        )
        outcome = replace(self._terms.untried(job, batch.source), failures=(Failure(Stage.RUN, crash),))
        return Checked(job, judge(outcome, self._terms.known_failures), build=Failure(Stage.COMPILE, crash))


def _with_warning(checked: Checked, warning: str) -> Checked:
    if not warning:
        return checked
    return replace(checked, result=replace(checked.result, warnings=(*checked.result.warnings, warning)))
