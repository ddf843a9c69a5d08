"""What can go wrong with a case: a stage, and a symptom that has fields.

Every symptom renders two texts from its fields. `message` is for people. `kind` is the message
without what varies from case to case, so failures with one cause share it. No code takes facts back out of
either; only the `diagnostic` of a known failure, which users write as text, is matched against a message.
"""

import re
from dataclasses import dataclass
from enum import StrEnum

from runner.results.faults import Fit

INPUTS_PATTERN = "inputs"  # What results and known failures call the check for overwritten arguments.
_OVERWRITTEN = "an input is overwritten"
_GENERAL_FUNCTION = re.compile(
    r"std::|llvm::(cast|dyn_cast|isa|function_ref|Small|Dense|detail)"
    r"|mlir::(detail|Operation|OpBuilder|OpState|Value|\w*Type|\w*Attr|Attribute|Block|Region|RewriterBase)\b"
)


class Stage(StrEnum):
    """In the order in which a case goes through them."""

    COMPILE = "compile"
    AUDIT = "audit"
    LOAD = "load"
    RUN = "run"
    CHECK = "check"

    @property
    def needs_device(self) -> bool:
        return self not in (Stage.COMPILE, Stage.AUDIT)


def gist(words: str) -> str:
    """The first line of a tool's words, without places, function names, types and numbers."""
    text = re.sub(r"^.*?(error|ERROR): ", "", words.partition("\n")[0])
    text = re.sub(r': (%\S+ = )?".*', "", text)  # MLIR appends a dump of the operation.
    text = re.sub(r"gemm_\w+", "FUNCTION", text)
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return re.sub(r"0x[0-9a-f]+|(?<![A-Za-z_\d])\d+", "#", text)[:160].strip()


@dataclass(frozen=True)
class Diagnostic:
    """The compiler or the runtime reported an error."""

    text: str  # Word for word.
    op: str = ""  # The MLIR operation that it names, as in `vector.bitcast`.

    @property
    def message(self) -> str:
        return self.text

    @property
    def kind(self) -> str:
        return gist(self.text)


@dataclass(frozen=True, kw_only=True)
class Crash:
    """A process ended without reporting an error in the ordinary way."""

    process: str  # As a message names it: "the compiler", "the worker".
    signal: str = ""  # As in `SIGSEGV`. Empty if it exited.
    exit_status: int = 0
    text: str = ""  # What it said last, such as a failed assertion.
    frames: tuple[str, ...] = ()  # The functions at the top of its stack, innermost first. Empty if it has no names.

    @property
    def message(self) -> str:
        return self._described(self.text)

    @property
    def kind(self) -> str:
        return self._described(gist(self.text))

    @property
    def site(self) -> str:
        """The innermost function that is not one of the general ones in which any bug may end."""
        return next((frame for frame in self.frames if not _GENERAL_FUNCTION.match(frame)), "")

    def _described(self, text: str) -> str:
        said = f"{self._ending}: {text}" if text else self._ending
        return f"{said}, in {self.site}" if self.site else said

    @property
    def _ending(self) -> str:
        if self.signal:
            return f"{self.process} died of {self.signal}"
        return f"{self.process} exited with status {self.exit_status}"


@dataclass(frozen=True, kw_only=True)
class Timeout:
    seconds: float
    process: str = ""  # Empty for a load or a call on the device.
    filled_memory: bool = False  # Then it was stopped early.

    @property
    def message(self) -> str:
        early = ", when it had taken most of the machine's memory" if self.filled_memory else ""
        return f"{self.kind} after {self.seconds:g} s{early}"

    @property
    def kind(self) -> str:
        return f"{self.process} timed out".lstrip()


class AuditRule(StrEnum):
    NO_CODE = "no-code"
    NARROW_OPERANDS = "narrow-operands"
    NARROW_SUMS = "narrow-sums"  # In a matrix instruction.
    NARROW_ADDS = "narrow-adds"  # Outside one.
    NO_F64_MULTIPLY = "no-f64-multiply"
    NARROWING_CONVERSION = "narrowing-conversion"
    MISSING_INSTRUCTION = "missing-instruction"


@dataclass(frozen=True, kw_only=True)
class Violation:
    """The emitted code breaks a rule of the audit."""

    rule: AuditRule
    expected: str = ""  # The type that the case asks for, or the instruction that it requires.
    found: str = ""  # The type that the code has in its place.
    evidence: str = ""  # The instructions that show it, or why there is no code.

    @property
    def message(self) -> str:
        match self.rule:
            case AuditRule.NO_CODE:
                return f"{self.kind}: {self.evidence}"
            case AuditRule.NARROW_OPERANDS:
                hint = "; --allow tf32 permits it" if (self.expected, self.found) == ("f32", "tf32") else ""
                return f"{self.kind} by {self.evidence}{hint}"
            case AuditRule.NARROW_SUMS | AuditRule.NARROW_ADDS:
                return f"{self.kind}, by {self.evidence}"
            case AuditRule.NO_F64_MULTIPLY:
                return self.kind
            case AuditRule.NARROWING_CONVERSION:
                return f"{self.kind}: the code has {self.evidence}"
            case AuditRule.MISSING_INSTRUCTION:
                return f"{self.kind}, but the code uses {self.evidence or 'no matrix instruction'}"

    @property
    def kind(self) -> str:
        match self.rule:
            case AuditRule.NO_CODE:
                return "no code to audit"
            case AuditRule.NARROW_OPERANDS:
                return f"{self.expected} operands are multiplied as {self.found.replace('tf32', 'TF32')}"
            case AuditRule.NARROW_SUMS | AuditRule.NARROW_ADDS:
                return f"sums are kept in {self.found}, not {self.expected}"
            case AuditRule.NO_F64_MULTIPLY:
                return "f64 is computed in less: the code has no f64 multiply"
            case AuditRule.NARROWING_CONVERSION:
                return f"{self.expected} is computed in less"
            case AuditRule.MISSING_INSTRUCTION:
                return f"the suite requires {self.expected}"


@dataclass(frozen=True, kw_only=True)
class WrongValues:
    """The first wrong result of one pattern. Numbers are text, since JSON has no NaN or infinity."""

    pattern: str
    count: int  # Of the wrong elements.
    size: int  # Of all elements.
    problem: int | None = None  # Which result of a grouped kernel.
    index: tuple[int, ...]  # Of the first wrong element, which the rest describe.
    actual: str
    lowest: str  # The right value, or the lower end of the right ones.
    highest: str

    @property
    def message(self) -> str:
        name = "C" if self.problem is None else f"C{self.problem}"
        place = ", ".join(map(str, self.index))
        due = self.lowest if self.lowest == self.highest else f"from {self.lowest} to {self.highest}"
        return (
            f"{name}[{place}] = {self.actual}, should be {due}; "
            f"{self.count} of {self.size} elements are wrong in pattern {self.pattern}"
        )

    @property
    def kind(self) -> str:
        return f"wrong values in pattern {self.pattern}"


@dataclass(frozen=True, kw_only=True)
class ChangedInput:
    name: str  # The tensor's, as in `c`.
    position: int  # Among the kernel's arguments.

    @property
    def message(self) -> str:
        return f"the call overwrote its input {self.name} (argument {self.position})"

    @property
    def kind(self) -> str:
        return _OVERWRITTEN


class HazardRule(StrEnum):
    SHARED_RACE = "shared-race"
    GLOBAL_RACE = "global-race"
    READ_OUT_OF_BOUNDS = "read-out-of-bounds"
    WRITE_OUT_OF_BOUNDS = "write-out-of-bounds"
    WRITE_TO_READ_ONLY = "write-to-read-only"
    MISALIGNED = "misaligned"
    UNINITIALISED = "uninitialised"
    BROKEN_ASSUMPTION = "broken-assumption"
    DIVERGENT_BARRIER = "divergent-barrier"
    DIVERGENT_WAVE = "divergent-wave"
    ILLEGAL_LAUNCH = "illegal-launch"


_HAZARD_KINDS = {
    HazardRule.SHARED_RACE: "race in shared memory",
    HazardRule.GLOBAL_RACE: "race in global memory",
    HazardRule.READ_OUT_OF_BOUNDS: "read out of bounds",
    HazardRule.WRITE_OUT_OF_BOUNDS: "write out of bounds",
    HazardRule.WRITE_TO_READ_ONLY: "write to a read-only binding",
    HazardRule.MISALIGNED: "misaligned access",
    HazardRule.UNINITIALISED: "uninitialised memory reaches the result",
    HazardRule.BROKEN_ASSUMPTION: "broken assumption",
    HazardRule.DIVERGENT_BARRIER: "barrier in divergent code",
    HazardRule.DIVERGENT_WAVE: "matrix instruction in divergent code",
    HazardRule.ILLEGAL_LAUNCH: "illegal launch",
}


@dataclass(frozen=True, kw_only=True)
class Hazard:
    """The emulator saw a kernel do what no kernel may, though on a GPU it may give the right values."""

    rule: HazardRule
    text: str  # Which threads do what, to which byte.
    kernel: str = ""
    instruction: str = ""  # Its LLVM IR.

    @property
    def message(self) -> str:
        place = " in ".join(filter(None, (self.instruction and f"`{self.instruction}`", self.kernel)))
        return f"{self.kind}: {self.text}" + (f"\nat {place}" if place else "")

    @property
    def kind(self) -> str:
        return _HAZARD_KINDS[self.rule]


@dataclass(frozen=True)
class Unstructured:
    """A failure from a file that stored only its words."""

    message: str
    pattern: str = ""

    @property
    def kind(self) -> str:
        if self.pattern == INPUTS_PATTERN:
            return _OVERWRITTEN
        return f"wrong values in pattern {self.pattern}" if self.pattern else gist(self.message)


Symptom = Diagnostic | Crash | Timeout | Violation | WrongValues | ChangedInput | Hazard | Unstructured


class Confirmation(StrEnum):
    """What came of trying a failure apart from its batch, where it did not simply fail again."""

    ONLY_IN_BATCH = "only-in-batch"
    NOT_AGAIN = "not-again"
    IMPOSSIBLE = "impossible"


@dataclass(frozen=True)
class Repeats:
    """How often a kernel went wrong when it was called again and again on the same operands."""

    calls: int
    wrong: int

    @property
    def message(self) -> str:
        when = "always" if self.wrong == self.calls else "sometimes"
        return f"{when} wrong: {self.wrong} of {self.calls} calls on the same operands"


@dataclass(frozen=True)
class Failure:
    """One thing that went wrong. A case has one for each rule of the audit and each pattern that it fails."""

    stage: Stage
    symptom: Symptom
    repeats: Repeats | None = None
    confirmation: Confirmation | None = None
    companions: tuple[str, ...] = ()  # The other kernels of a batch that is to blame.
    fits: tuple[Fit, ...] | None = None  # At stage `check`. None if no fault models were tried, as by gemmcheck 0.1.

    @property
    def explanations(self) -> list[frozenset[str]]:
        """Each is a set of fault models that together predict all that is wrong."""
        return [frozenset(fit.faults) for fit in self.fits or () if fit.misfit is None]

    @property
    def is_intermittent(self) -> bool:
        """Whether it may not happen in the next run of its case alone."""
        is_unsteady = self.confirmation in (Confirmation.ONLY_IN_BATCH, Confirmation.NOT_AGAIN)
        return is_unsteady or (self.repeats is not None and self.repeats.wrong < self.repeats.calls)

    @property
    def may_be_hidden(self) -> bool:
        """Whether a device may give the right values all the same."""
        return isinstance(self.symptom, Hazard) and self.symptom.rule is not HazardRule.ILLEGAL_LAUNCH

    @property
    def pattern(self) -> str:
        """Empty, except at stage `check`."""
        if isinstance(self.symptom, ChangedInput):
            return INPUTS_PATTERN
        return self.symptom.pattern if isinstance(self.symptom, WrongValues | Unstructured) else ""

    @property
    def message(self) -> str:
        text = f"{self.symptom.message}; {self.repeats.message}" if self.repeats else self.symptom.message
        match self.confirmation:
            case None:
                return text
            case Confirmation.ONLY_IN_BATCH:
                companions = ", ".join(self.companions) or "the other kernels of its module"
                return f"{text}\nThis shows only in a batch: it passes alone, but not with {companions}"
            case Confirmation.NOT_AGAIN if self.stage is Stage.COMPILE:
                return f"{text}\nIt sometimes fails in a batch: this did not happen when the batch was compiled again."
            case Confirmation.NOT_AGAIN:
                return f"{text}\nIt is sometimes wrong: the same module passed when it ran again. Try --repeat."
            case Confirmation.IMPOSSIBLE:
                return f"{text}\nA bundle cannot confirm this apart from its batch."

    @property
    def kind(self) -> str:
        return self.symptom.kind

    def is_like(self, other: "Failure") -> bool:
        """Wrong values that a fault model predicts are unlike those that none does."""
        return (self.stage, self.kind, bool(self.explanations)) == (other.stage, other.kind, bool(other.explanations))


@dataclass(frozen=True)
class Diagnosis:
    """The cause of wrong values, as far as the evidence fits one."""

    text: str
    operand_bits: tuple[int, ...] = ()  # The bits that operands keep, where they lose some: sorted, each once.
    sum_bits: int | None = None  # The bits that sums keep, if they lose some.

    @property
    def names_lost_bits(self) -> bool:
        return bool(self.operand_bits) or self.sum_bits is not None
