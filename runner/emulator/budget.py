"""How much one call may cost.

Work is counted, not timed, so that the same cases are emulated on every machine. Its unit is one element
of an operation on the call's data, which takes a few nanoseconds.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from runner.emulator.errors import NeverEnds, OverBudget

WORK_PER_CALL = 1_000_000_000

_WORK_PER_OPERATION = 6000  # What Python and numpy take to start one, however small.
_CALLS_PER_TAPE = 4  # Work on addresses is done once and replayed from the tape, so it counts for this much less.
_LEAST_USUAL_ROUNDS = 1024
_MOST_USUAL_ROUNDS = 2**28  # Many more would be too slow on a GPU too.


@dataclass
class Rounds:
    """Of one run of a loop."""

    count: int = 0


class Budget:
    def __init__(self, *, seconds: float) -> None:
        self.spent = 0
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._usual_rounds = _LEAST_USUAL_ROUNDS
        self._open_loops: list[Rounds] = []

    def spend(self, elements: int, *, in_every_call: bool) -> None:
        work = _WORK_PER_OPERATION + elements
        self.spent += work if in_every_call else work // _CALLS_PER_TAPE

    def expect_rounds(self, *counts: int) -> None:
        """A loop may have a round for each byte of a buffer, or as many as a constant says."""
        self._usual_rounds = max([self._usual_rounds, *(count for count in counts if count <= _MOST_USUAL_ROUNDS)])

    @contextmanager
    def loop(self) -> Iterator[Rounds]:
        self._open_loops.append(Rounds())
        try:
            yield self._open_loops[-1]
        finally:
            self._open_loops.pop()

    def check(self, *, still_to_come: int = 0) -> None:
        """A loop with more rounds than expected runs on past the budget, and fails at the timeout."""
        may_be_endless = any(rounds.count > self._usual_rounds for rounds in self._open_loops)
        if time.monotonic() > self._deadline:
            if may_be_endless:
                raise NeverEnds
            raise OverBudget(f"emulating one call takes more than {self._seconds:g} s (--timeout)")
        if self.spent + still_to_come > WORK_PER_CALL and not may_be_endless:
            raise OverBudget("it is past the emulator's budget of work")
