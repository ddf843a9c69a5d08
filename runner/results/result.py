"""An outcome with the judge's verdict on it. Every report reads these."""

from dataclasses import dataclass
from enum import StrEnum

from runner.results.failure import Failure, Stage
from runner.results.outcome import Outcome


class Status(StrEnum):
    VERIFIED = "verified"
    COMPILED = "compiled"
    FAILED = "failed"
    KNOWN_FAILURE = "known-failure"
    UNEXPECTED_PASS = "unexpected-pass"
    UNSUPPORTED = "unsupported"


class Shown(StrEnum):
    """A status as people see it. A results file has `compiled` for `emulated` too, beside a flag."""

    VERIFIED = "verified"
    EMULATED = "emulated"
    COMPILED = "compiled"
    FAILED = "failed"
    KNOWN_FAILURE = "known-failure"
    UNEXPECTED_PASS = "unexpected-pass"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True)
class Excuse:
    """A known failure that accounts for something that went wrong."""

    name: str
    reason: str
    upstream: str = ""
    caveat: str = ""  # Why it is less than sure that this is that bug.

    def __str__(self) -> str:
        words = " ".join(filter(None, (self.reason, self.caveat, self.upstream)))
        return f"{self.name}: {words}" if self.name else words


@dataclass(frozen=True)
class Resemblance:
    """A known failure that a new one is like."""

    name: str
    difference: str
    upstream: str = ""

    def __str__(self) -> str:
        link = f" ({self.upstream})" if self.upstream else ""
        return f"resembles known failure {self.name}{link}, but {self.difference}"


@dataclass(frozen=True, kw_only=True)
class Result(Outcome):
    status: Status
    fails_run: bool = False
    stage: Stage | None = None  # Of the failure, or of the entry that passed unexpectedly.
    message: str = ""
    first_unexcused: int = 0  # Which of `failures` the message speaks of. The first, if all are known.
    excuses: tuple[Excuse, ...] = ()
    resembles: tuple[Resemblance, ...] = ()  # For the failure that the message speaks of.
    stale_entries: tuple[str, ...] = ()  # Names of the known failures that passed unexpectedly.
    known_reason: str = ""  # Of the excuses, or of the first stale entry.

    @property
    def failure(self) -> Failure | None:
        return self.failures[self.first_unexcused] if 0 <= self.first_unexcused < len(self.failures) else None

    @property
    def kind(self) -> str:
        """What to group a failure under: its diagnosed cause, or else the kind of its symptom."""
        if self.failure is None or (self.failure.stage is Stage.CHECK and self.cause):
            return self.cause
        return self.failure.kind

    def fails_as(self, other: "Result") -> bool:
        """A result of gemmcheck 0.1 has only its words in common with a later one."""
        has_same_words = (self.message, self.cause) == (other.message, other.cause)
        return self.stage is other.stage and (self.kind == other.kind or has_same_words)

    @property
    def lacks_required_device(self) -> bool:
        """Whether it fails the run only because it was not executed."""
        return self.fails_run and self.status in (Status.COMPILED, Status.KNOWN_FAILURE)

    @property
    def shown_as(self) -> Shown:
        return Shown.EMULATED if self.status is Status.COMPILED and self.emulated else Shown(self.status)

    @property
    def emulation_mark(self) -> str:
        """For a line that has its status: what that would not say of the emulator."""
        return " (emulated)" if self.emulated and self.shown_as is not Shown.EMULATED else ""

    @property
    def place(self) -> str:
        return self.target + self.emulation_mark

    @property
    def counted_as(self) -> Shown:
        """For tables, in which a result that fails the run must not stand among those that do not."""
        return Shown.FAILED if self.lacks_required_device else self.shown_as
