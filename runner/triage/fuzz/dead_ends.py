"""Learns how often the known compile failures stop the cases in their scopes, which may be far wider than the bugs."""

from collections import Counter
from collections.abc import Iterable

from runner.results.failure import Stage
from runner.results.known_failures import KnownFailure
from runner.results.outcome import Outcome
from runner.results.result import Result


class DeadEnds:
    def __init__(self, known_failures: Iterable[KnownFailure]) -> None:
        self._entries = [entry for entry in known_failures if entry.signature.stage is Stage.COMPILE]
        self._tried: Counter[str] = Counter()
        self._stopped: Counter[str] = Counter()

    def note(self, result: Result) -> None:
        self._tried.update(entry.name for entry in self._entries if entry.scope.covers(result))
        self._stopped.update(excuse.name for excuse in result.excuses)

    def is_endless(self, outcome: Outcome) -> bool:
        """Whether the compiler is known to hang on such cases. One try would cost a whole timeout."""
        return any(
            entry.scope.covers(outcome)
            for entry in self._entries
            if any("timed out" in text for text in entry.signature.diagnostics)
        )

    def risk(self, outcome: Outcome) -> float:
        """The odds that one stops this case. They are below 1, so that no scope is given up."""
        harmful = (entry for entry in self._entries if self._stopped[entry.name] and entry.scope.covers(outcome))
        return max((self._stopped[entry.name] / (self._tried[entry.name] + 1) for entry in harmful), default=0)
