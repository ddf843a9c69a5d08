"""The results of one command, and the record of where and on what it ran."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner.results.codegen import Repertoire
from runner.results.result import Result


class Shard(str):
    """Part I of N, counting from 1, and spelled `I/N`."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise ValueError(f"shard must be I/N, with I from 1 to N, not {text!r}")
        return super().__new__(cls, text)

    @property
    def number(self) -> int:
        return int(self.partition("/")[0])

    @property
    def total(self) -> int:
        return int(self.partition("/")[2])


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What a run set out to do, and whether it got to the end."""

    iree_compiler: str = ""
    devices: dict[str, str | None] = field(default_factory=dict)  # Has every target. None where there is no device.
    compile_flags: tuple[str, ...] = ()
    selection: str = ""  # A digest of the jobs of all shards. Shards belong together only if they agree on it.
    shard: Shard | None = None
    planned: int = 0  # The number of results due.
    complete: bool = True


@dataclass(frozen=True, kw_only=True)
class Part(Scope):
    """One of the runs in a merged file. It keeps them all, so that merging hides no gap."""

    file: str = ""
    suites: tuple[str, ...] = ()
    found: int = 0


@dataclass(frozen=True, kw_only=True)
class Environment(Scope):
    gemmcheck: str = ""
    iree_runtime: str = ""
    python: str = ""
    platform: str = ""
    started: str = ""
    seconds: float = 0.0
    repertoires: dict[str, Repertoire] = field(default_factory=dict)  # By target.

    parts: tuple[Part, ...] | None = None  # Only after `gemmcheck report`.
    # Only for `gemmcheck fuzz`.
    seed: int | None = None
    tried: dict[str, int] | None = None  # The cases that were checked, by status.
    screened: int | None = None
    new_decisions: int | None = None


@dataclass(frozen=True)
class Run:
    results: Sequence[Result]
    environment: Environment = field(default_factory=Environment)
