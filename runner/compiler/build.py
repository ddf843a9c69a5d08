"""What compiling a kernel gave, and what a source of builds has to offer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from generators.suite.case import Case
from runner.backends.backend import Needs
from runner.compiler.audit.evidence import Evidence
from runner.results.codegen import Decisions, Repertoire
from runner.results.failure import Failure


@dataclass(frozen=True)
class ModuleCode:
    """A module as the emulator takes it: the last form in which the compiler had each part as text."""

    host: str  # MLIR, in its generic form.
    kernels: tuple[str, ...]  # LLVM IR.


@dataclass(frozen=True, kw_only=True)
class Module:
    """A `.vmfb`, which the kernels of a batch share."""

    content: bytes = field(repr=False, compare=False)
    sha256: str
    kernel_count: int
    code: ModuleCode | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Decided:
    """What the compiler decided for one kernel."""

    dispatches: tuple[Decisions, ...]
    choices: frozenset[str] = frozenset()  # What the fuzzer counts.
    is_preset: bool = False  # Under a tuning spec: whether that, or a pin, gave some dispatch its configuration.


@dataclass(frozen=True)
class Compiled:
    module: Module
    evidence: Evidence | None = None  # None for a back end that is not audited.
    warnings: tuple[str, ...] = ()
    decided: Decided | None = None
    seconds: float | None = None  # Its share of the time that its module took to compile.


Build = Compiled | Failure


class BuildSource(Protocol):
    """A compiler with its cache, or a bundle: the builds for one target and one set of flags."""

    @property
    def iree_version(self) -> str: ...

    @property
    def needs(self) -> Needs | None:
        """What its modules ask of a device, if the compiler said."""

    @property
    def repertoire(self) -> Repertoire: ...

    def build(self, cases: Sequence[Case], apart: Collection[Case]) -> dict[Case, Build]:
        """Kernels may share a module, also with others that are not asked for, unless they are `apart`.

        Screening ignores `apart`.
        """

    def build_exactly(self, cases: Sequence[Case]) -> dict[Case, Build] | None:
        """In a module that holds no other kernel. None if this source cannot compile."""

    def idle_settings(self, cases: Sequence[Case]) -> tuple[str, ...]:
        """Those of their one pipeline that are known to change the code of none of them."""
