"""Spreads batches over checking processes, and streams their results back."""

import selectors
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

from generators.errors import SetupError
from runner.engine.job import Batch, Checked, Job
from runner.engine.terms import Terms
from runner.results.failure import Crash, Failure, Stage
from runner.results.judge import judge
from runner.system import host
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
    """Processes start when they are first needed, and serve one stream of results at a time."""

    def __init__(self, terms: Terms, size: int, first_slot: int = 0) -> None:
        self._terms = terms
        self._slots = range(first_slot, first_slot + size)
        self._cores = max(size, host.cores())
        self._servers: dict[int, Server] = {}

    def check(self, batches: Iterable[Batch]) -> Generator[Checked, None, None]:
        """Results come as they are ready."""
        busy: dict[int, _Task] = {}
        try:
            yield from self._share_out(deque(_Task(batch) for batch in batches), busy)
        finally:
            for slot in busy.keys() & self._servers.keys():  # Their answers would be taken for the next batch's.
                self._servers.pop(slot).close(gently=True)

    def _share_out(self, waiting: deque[_Task], busy: dict[int, _Task]) -> Iterator[Checked]:
        with selectors.DefaultSelector() as selector:
            while waiting or busy:
                for slot in self._assign(waiting, busy):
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

    def _assign(self, waiting: deque[_Task], busy: dict[int, _Task]) -> list[int]:
        """Gives idle slots the next tasks, while there are cores for them. Returns the slots that got one."""
        assigned = []
        for slot in [slot for slot in self._slots if slot not in busy]:
            cores_left = self._cores - sum(task.batch.cores for task in busy.values())
            if not waiting or (busy and waiting[0].batch.cores > cores_left):
                break
            busy[slot] = waiting.popleft()
            assigned.append(slot)
        self._start([slot for slot in assigned if slot not in self._servers])
        return assigned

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
        if self._terms.for_bundle:  # This machine's trouble must not travel to another as the compiler's.
            raise SetupError(f"{CHECKING_PROCESS} for {job.case.id} {death}; if memory ran out, lower --jobs")
        crash = Crash(
            process=CHECKING_PROCESS,
            signal=signal_name(death.status),
            exit_status=death.status,
            text=death.last_line or "if memory ran out, lower --jobs",
        )
        outcome = replace(self._terms.untried(job, batch.source), failures=(Failure(Stage.RUN, crash),))
        return Checked(job, judge(outcome, self._terms.known_failures))


def _with_warning(checked: Checked, warning: str) -> Checked:
    if not warning:
        return checked
    return replace(checked, result=replace(checked.result, warnings=(*checked.result.warnings, warning)))
