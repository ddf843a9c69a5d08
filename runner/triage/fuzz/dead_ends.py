"""Spares the search the cases that a known failure stops before the compiler has decided anything.

Each of them spoils a batch, which then takes several compiles. But an entry's scope may be far wider than its bug, so
it counts only while the cases in it do fail.
"""

import random
from collections import Counter
from collections.abc import Iterable

from runner.results.failure import Stage
from runner.results.known_failures import KnownFailure
from runner.results.outcome import Outcome
from runner.results.result import Result

_ODDS_OF_TRYING_ANYWAY = 0.1


class DeadEnds:
    def __init__(self, known_failures: Iterable[KnownFailure]) -> None:
        self._entries = [entry for entry in known_failures if entry.signature.stage is Stage.COMPILE]
        self._tried: Counter[str] = Counter()
        self._stopped: Counter[str] = Counter()

    def suspects(self, outcome: Outcome) -> list[str]:
        """The names of the known compile failures that it may have."""
        return [entry.name for entry in self._entries if entry.scope.covers(outcome)]

    def note(self, screened: Result) -> None:
        self._tried.update(self.suspects(screened))
        self._stopped.update(excuse.name for excuse in screened.excuses)

    def lets_pass(self, rng: random.Random, untried: Outcome) -> bool:
        is_likely_to_fail = any(2 * self._stopped[name] > self._tried[name] for name in self.suspects(untried))
        return not is_likely_to_fail or rng.random() < _ODDS_OF_TRYING_ANYWAY
