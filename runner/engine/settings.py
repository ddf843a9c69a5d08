"""What the user chose, for the command line and pytest alike."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from generators.errors import InputError
from runner.compiler.dumping import names_a_tuning_spec
from runner.compiler.inputs import named_paths
from runner.engine.options import DEFAULT_TIMEOUT
from runner.results.known_failures import list_files


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A field is named as its option is. `options.py` says what each means."""

    tier: str = "quick"
    shard: str | None = None
    only: tuple[str, ...] = ()

    target: tuple[str, ...] = ()
    compile_flag: tuple[str, ...] = ()
    iree: Path | None = None
    allow: tuple[str, ...] = ()
    cache_dir: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    jobs: int | None = None
    no_batch: bool = False

    device: tuple[str, ...] = ()
    reference: str = "f64"
    repeat: int = 1
    memory_budget: float | None = None  # GiB.

    known_failures: tuple[str, ...] = ("built-in",)
    require_device: bool = False
    compile_only: bool = False
    no_emulate: bool = False
    dump_dir: Path | None = None

    verbose: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any], prefix: str = "") -> "Settings":
        """From parsed options, of which a command may have only some."""
        values: dict[str, Any] = {}
        for field in fields(cls):
            if (value := options.get(prefix + field.name)) is not None:
                values[field.name] = tuple(value) if isinstance(value, list) else value
        return cls(**values)

    def __post_init__(self) -> None:
        check_positive("--timeout", self.timeout)
        check_positive("--jobs", self.jobs)
        check_positive("--repeat", self.repeat)
        check_positive("--memory-budget", self.memory_budget)
        if self.require_device and self.compile_only:
            raise InputError("--require-device and --compile-only contradict each other")
        for flag in self.compile_flag:
            if not flag.startswith("-"):
                raise InputError(
                    f"{flag!r} is not a compiler flag; join one to its option, as in --compile-flag=--iree-..."
                )
            if names_a_tuning_spec(flag) and flag.partition("=")[2] and not named_paths(flag):
                raise InputError(f"{flag}: no such file")

    @property
    def emulates(self) -> bool:
        """Not where a device is required: without one, each case fails whatever the emulator would find."""
        return not (self.no_emulate or self.compile_only or self.require_device)

    @property
    def known_failure_files(self) -> list[Path]:
        return list_files(self.known_failures)

    @property
    def input_files(self) -> list[Path]:
        """Those that the options name, which no output may replace."""
        named_by_flags = [Path(path) for flag in self.compile_flag for path in named_paths(flag)]
        return [*self.known_failure_files, *named_by_flags, *([self.iree] if self.iree else [])]


def check_positive(option: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1e9:
        raise InputError(f"{option} must be above zero and below 1e9, not {value}")
