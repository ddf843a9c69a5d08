"""A case: a config, and how a suite wants it built and judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from generators.config import GemmConfig
from generators.mlir import emit_mlir
from generators.suite.pins import Pin

TIERS = ("quick", "nightly")


def target_matches(patterns: Iterable[str], names: Sequence[str]) -> bool:
    """`names` are all that a target is called, as in `cuda:sm_80` and `cuda`. A pattern may be a glob."""
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


@dataclass(frozen=True)
class Pipeline:
    """A named way through the compiler. The default one has no name."""

    name: str = ""
    flags: tuple[str, ...] = ()
    compilation_info: str | None = None
    targets: tuple[str, ...] = ()  # Empty for all.
    iree: str = ""  # The releases that have it, as in ">=3.8".
    pin: Pin | None = None  # What its `compilation_info` was made from, if a suite did not spell that out.


class RequiredInstruction(NamedTuple):
    target: str  # A pattern.
    text: str  # What a matrix instruction must contain there.


@dataclass(frozen=True)
class Case:
    config: GemmConfig
    pipeline: Pipeline = Pipeline()
    origin: str = ""  # The suite, folder or bundle, spelled as `gemmcheck run` takes it.
    tier: str = "quick"
    targets: tuple[str, ...] = ()  # Empty for all.
    compile_only: tuple[str, ...] = ()  # Targets on which it is not executed.
    required_instructions: tuple[RequiredInstruction, ...] = ()
    source: str | None = None  # The MLIR of a generated folder, which stands in for the emitter's.
    edited: bool = False
    namesakes: int = 0  # Earlier cases of its bundle with the same ID and target, as the original of an edited one.

    @property
    def id(self) -> str:
        return f"{self.config.id}.{self.pipeline.name}" if self.pipeline.name else self.config.id

    @property
    def mlir(self) -> str:
        if self.source is not None:
            return self.source
        return emit_mlir(self.config, compilation_info=self.pipeline.compilation_info)

    @property
    def needs_origin(self) -> bool:
        """Whether the config alone would make a different case."""
        return bool(self.edited or self.pipeline.name or self.required_instructions)

    def is_for(self, target_names: Sequence[str]) -> bool:
        limits = (self.targets, self.pipeline.targets)
        return all(target_matches(patterns, target_names) for patterns in limits if patterns)
