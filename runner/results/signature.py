"""The signature of a known failure: what the failure looks like."""

from dataclasses import dataclass
from signal import Signals

from generators.errors import InputError, unknown
from generators.suite.tables import Table
from runner.results.failure import INPUTS_PATTERN, Crash, Diagnostic, Failure, Stage
from runner.results.faults import Fault

KEYS = ("stage", "diagnostic", "signal", "stack", "fault", "no_model", "patterns")

PATTERNS = (
    "dense",
    "cancelling",
    "selection",
    "accumulator",
    "operand-range",
    "result-range",
    "non-finite",
    "integers",
    "realistic",
    INPUTS_PATTERN,
)


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A condition that is left empty always holds. Of a list, any one is enough."""

    stage: Stage
    diagnostics: tuple[str, ...] = ()  # Text in the message.
    signal: str = ""
    stack: tuple[str, ...] = ()  # Text in the name of a function at the top of the stack.
    fault: str = ""  # The model that predicts the wrong values.
    no_model: str = ""  # Why there is none.
    patterns: tuple[str, ...] = ()

    @classmethod
    def read(cls, table: Table, *, is_strict: bool) -> "Signature":
        stage = table.text("stage").lower()
        with table.at("stage"):
            if stage not in list(Stage):
                raise unknown("stage", table.text("stage"), [each.value for each in Stage])
        signature = cls(
            stage=Stage(stage),
            diagnostics=table.texts("diagnostic"),
            signal=table.text("signal").upper(),
            stack=table.texts("stack"),
            fault=table.text("fault").lower(),
            no_model=" ".join(table.text("no_model").split()),
            patterns=tuple(pattern.lower() for pattern in table.texts("patterns")),
        )
        _check_is_specific(signature, table, is_strict=is_strict)
        _check_names(signature, table)
        return signature

    @property
    def is_blind_to_values(self) -> bool:
        """Whether any wrong values in its patterns would do."""
        return self.stage is Stage.CHECK and not self.fault and not any(self.diagnostics)

    def shows_in(self, failure: Failure) -> bool:
        """A fault may show beside others. It excuses nothing unless those are known too."""
        return (
            failure.stage is self.stage
            and (not self.diagnostics or any(text in failure.message for text in self.diagnostics))
            and (not self.patterns or failure.pattern in self.patterns)
            and (not self.fault or any(self.fault in faults for faults in failure.explanations))
            and (not self.signal or self._is_its_crash(failure))
        )

    def _is_its_crash(self, failure: Failure) -> bool:
        crash = failure.symptom
        if not isinstance(crash, Crash) or crash.signal != self.signal:
            return False
        return not (self.stack and crash.frames) or any(text in frame for text in self.stack for frame in crash.frames)

    def caveat(self, failure: Failure) -> str:
        """Why it is less than sure that a failure in which the signature shows is this bug."""
        if self.no_model:
            return f"It has no fault model, and is matched by its device and traits. {self.no_model}"
        if self.signal and isinstance(failure.symptom, Crash) and not failure.symptom.frames:
            return "The crash is matched by its signal and scope alone, since its stack has no names."
        return ""

    def near_miss(self, failure: Failure) -> str:
        """For a failure in which it does not show: how that differs, if the two are alike. Otherwise nothing."""
        symptom = failure.symptom
        if failure.stage is not self.stage:
            return ""
        if isinstance(symptom, Crash) and symptom.signal == self.signal and self.stack and symptom.frames:
            return f"this crash is in {symptom.site or symptom.frames[0]}, and not in {' or '.join(self.stack)}"
        if isinstance(symptom, Diagnostic) and symptom.op and any(symptom.op in text for text in self.diagnostics):
            return f"its message about {symptom.op} is another: {self.diagnostics[0]}"
        for fit in failure.fits or ():
            if self.fault in fit.faults and (misfit := fit.misfit):
                element = f"C[{', '.join(map(str, misfit.index))}] = {misfit.actual}"
                return f"it does not predict {misfit.count} of {misfit.wrong} wrong elements, such as {element}"
        return ""


def _check_names(signature: Signature, table: Table) -> None:
    with table.at("patterns"):
        for pattern in set(signature.patterns) - set(PATTERNS):
            raise unknown("pattern", pattern, PATTERNS)
    with table.at("fault"):
        if signature.fault and signature.fault not in list(Fault):
            raise unknown("fault model", signature.fault, [each.value for each in Fault])
    with table.at("signal"):
        if signature.signal and signature.signal not in Signals.__members__:
            raise unknown("signal", signature.signal, ["SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL", "SIGBUS", "SIGTRAP"])
    for key in ("patterns", "fault", "no_model"):
        if getattr(signature, key) and signature.stage is not Stage.CHECK:
            with table.at(key):
                raise InputError(f"only stage check has {key}")
    with table.at("signal"):
        if signature.signal and signature.stage in (Stage.AUDIT, Stage.CHECK):
            raise InputError(f"nothing crashes at stage {signature.stage}, so it has no signal")
    with table.at("stack"):
        if signature.stack and not (signature.signal and all(signature.stack)):
            raise InputError("stack needs a `signal` beside it, and names that are not empty")


def _check_is_specific(signature: Signature, table: Table, *, is_strict: bool) -> None:
    """Or the entry would excuse any new failure at its stage."""
    with table.at("stage"):
        if signature.stage is not Stage.CHECK:
            if not signature.signal and not (signature.diagnostics and all(signature.diagnostics)):
                raise InputError(
                    f"a known failure at stage {signature.stage} needs `diagnostic`, or a crash's `signal`"
                )
        elif signature.fault:
            if signature.no_model:
                raise InputError("`fault` and `no_model` contradict each other")
        elif not is_strict and not signature.no_model:
            raise InputError("wrong values need a `fault` model, or `no_model` to say why there is none")
        elif not signature.patterns:
            raise InputError("a known failure at stage check needs `patterns`, unless it has a `fault` model")
