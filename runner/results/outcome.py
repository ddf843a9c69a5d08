"""All that happened to a case on a target, before any opinion about it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from generators.config import GemmConfig
from runner.results.codegen import Decisions
from runner.results.failure import Diagnosis, Failure, Stage
from runner.results.timing import Timing


class SkipReason(StrEnum):
    TARGET_LACKS_TYPE = "target-lacks-type"
    RELEASE_LACKS_OP = "release-lacks-op"
    OVER_MEMORY_BUDGET = "over-memory-budget"
    COMPILE_ONLY = "compile-only"  # The user asked for that.
    NO_DEVICE = "no-device"
    TARGET_UNDESCRIBED = "target-undescribed"  # There is a device, but no telling whether the module fits it.
    NOT_FOR_THIS_DEVICE = "not-for-this-device"  # Too large for it, or its suite says so.
    NOT_EMULATED = "not-emulated"  # There is no device, and the emulator gave up.


@dataclass(frozen=True)
class Skip:
    """Why a case stopped short of being executed, though nothing failed."""

    reason: SkipReason
    text: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    # What was tried.
    id: str  # A config's ID, then `.PIPELINE` if the case has a named pipeline.
    target: str
    flags: tuple[str, ...] = ()  # The pipeline's compiler flags, then the user's.
    iree: str = ""  # The compiler's version.
    features: tuple[str, ...] | None = None  # The target's, if recorded. For `cpu` they vary with the host.
    device: str = ""  # Empty unless the module was handed to one.
    emulated: bool = False  # Whether the emulator took the device's place in the stages that need one.
    why_emulated: str = ""  # Why no device fits.
    suite: str = ""
    rerun: str = ""  # A shell command.

    # On which terms.
    allowances: tuple[str, ...] = ()
    loosened: bool = False  # The user allowed more than the target may, which can hide a known failure.
    device_required: bool = False

    # How far it got.
    reached: tuple[Stage, ...] = ()
    skip: Skip | None = None
    failures: tuple[Failure, ...] = ()
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0

    # What the build showed.
    module_hash: str = ""
    code_hash: str = ""  # Of the case's own emitted code, whatever it was batched with.
    matrix_instructions: tuple[str, ...] | None = None  # None if no code was audited.
    codegen: tuple[Decisions, ...] | None = None  # For each dispatch. None if the compiler did not show them.
    tuned: bool = False  # Whether a tuning spec matched some dispatch.
    compile_seconds: float | None = None  # An even share of its module's, also if that came from the cache.
    idle_settings: tuple[str, ...] = ()  # Of its pipeline: those that changed no code in its whole batch.

    # What executing it showed.
    patterns: tuple[str, ...] = ()  # Those that ran to their end.
    diagnosis: Diagnosis | None = None
    wrong_map: tuple[str, ...] = ()  # At most 32 rows of 32 digits: 0 is all right, 9 all wrong.
    error_ratio: float | None = None  # The worst error on realistic data, in units of u·|A||B|.
    repeats: int = 0
    wrong_repeats: int = 0
    timing: Timing | None = None

    @property
    def config_id(self) -> str:
        return self.id.partition(".")[0]

    @property
    def pipeline(self) -> str:
        return self.id.partition(".")[2]

    @cached_property
    def config(self) -> GemmConfig:
        return GemmConfig.parse(self.config_id)

    @property
    def cause(self) -> str:
        return self.diagnosis.text if self.diagnosis else ""

    @property
    def was_called(self) -> bool:
        """On a device or in the emulator. Having either is not enough: the kernel may not have compiled."""
        return Stage.RUN in self.reached

    @property
    def was_executed(self) -> bool:
        """On a device."""
        return self.was_called and not self.emulated

    def after(self, stage: Stage, *failures: Failure) -> "Outcome":
        return replace(self, reached=(*self.reached, stage), failures=self.failures + failures)
