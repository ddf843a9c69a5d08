"""A reproducer's `issue.md`: the report to paste. It speaks of the reproducer's own MLIR and operands."""

import platform
import re
from collections.abc import Iterator, Sequence

import numpy as np

from generators.config import spell_types
from runner.compiler.diagnostics import SOURCE_NAME
from runner.oracle.numbers import Array
from runner.oracle.trials import Trial
from runner.reports.markup import code, code_block, table
from runner.results.failure import ChangedInput, Crash, Failure, Hazard, Stage, WrongValues
from runner.results.judge import excuses_for
from runner.results.known_failures import BUILT_IN_FILE, read_known_failures
from runner.results.resemblance import resemblances
from runner.triage.finding import Finding
from runner.triage.script import INPUT_RETURNER, MLIR_FILE, MOST_VALUES_SHOWN
from runner.triage.witness import Witness

_LONG_CONSTANT = re.compile(r'dense<"0x\w{8192,}">')
_MOST_FRAMES = 8

_TITLES = {
    Stage.COMPILE: "does not compile",
    Stage.AUDIT: "is compiled to the wrong instructions",
    Stage.LOAD: "does not load",
    Stage.RUN: "fails at run time",
    Stage.CHECK: "gives wrong values",
}

_EMULATED = (
    "By emulation, and not on a GPU. gemmcheck interpreted the module's host code and the optimised LLVM IR of its "
    "kernels, which `--iree-hal-dump-executable-intermediates-to=DIR` writes out. So it is not a fault of LLVM's back "
    "end or of a driver. `run.sh` needs a real GPU. Without one, this shows it:"
)
_FROM_A_BUNDLE = "It was found in a module that was compiled elsewhere. The compile below has not been tried."
_ONLY_VALUES = "It checks the values, which a GPU may get right in spite of this bug."


def issue_text(finding: Finding, witness: Witness | None, mlir: str, commands: Sequence[str]) -> str:
    config, failure = finding.job.case.config, finding.failure
    promise = _ONLY_VALUES if failure.may_be_hidden else "It exits with 0 once the bug is mended."
    rerun = finding.result.rerun + ("" if "--known-failures" in finding.result.rerun else " --known-failures none")
    cause = finding.result.cause if failure.stage.needs_device else ""
    sections = [
        f"# {config.M}x{config.N}x{config.K} {spell_types(config)} matmul {_what(failure)} on {finding.job.target}",
        "## What happens",
        code_block(what_happens(finding, witness)),
        *([f"The cause, as far as the values show it: {cause}."] if cause else []),
        *_stack(failure),
        *(_values(witness) if witness and witness.wrong else []),
        *(
            _changed_input(failure.symptom, witness.trial)
            if witness and isinstance(failure.symptom, ChangedInput)
            else []
        ),
        *(["## How it was found", _EMULATED, code_block(rerun, "sh")] if finding.is_emulated else []),
        "## Steps to reproduce",
        *([_FROM_A_BUNDLE] if finding.job.bundle else []),
        f"With this as `{MLIR_FILE}`:",
        code_block(_LONG_CONSTANT.sub(f"dense<see {MLIR_FILE}>", mlir).rstrip(), "mlir"),
        code_block("\n".join(commands), "sh"),
        f"`sh run.sh` in the attached folder does the same, and has any file that is named here. {promise}",
        *_decisions(finding),
        "## Is it known?",
        _knowledge(finding),
        "## Versions",
        _versions(finding),
    ]
    return "\n\n".join(sections) + "\n"


def what_happens(finding: Finding, witness: Witness | None) -> str:
    failure = finding.failure
    if isinstance(failure.symptom, WrongValues) and witness and witness.wrong:
        lines = [each.message for each in witness.wrong] + ([failure.repeats.message] if failure.repeats else [])
    else:
        lines = [failure.message.replace(SOURCE_NAME, MLIR_FILE)]
    return "\n".join(lines)


def _what(failure: Failure) -> str:
    match failure.symptom:
        case Hazard():
            return f"breaks a rule of the GPU ({failure.kind})"
        case ChangedInput():
            return "overwrites an input"
        case Crash() if failure.stage is Stage.COMPILE:
            return "crashes the compiler"
        case _:
            return _TITLES[failure.stage]


def _stack(failure: Failure) -> list[str]:
    if not isinstance(failure.symptom, Crash) or not failure.symptom.frames:
        return []
    frames = (f"#{number} {name}" for number, name in enumerate(failure.symptom.frames[:_MOST_FRAMES]))
    return ["The top of its stack:", code_block("\n".join(frames))]


def _values(witness: Witness) -> Iterator[str]:
    rows = [
        [code(element.name), element.actual, element.expected, f"element {element.number} is {element.bits}"]
        for result in witness.wrong
        for element in result.first
    ]
    yield table(["Element", "Actual", "Expected", "In `run.sh`"], rows)
    lines = [f"{tensor.name} = {_shown(array)}" for _, tensor, array in witness.trial.passed()]
    for part, result in zip(witness.trial.parts, witness.results, strict=True):
        lines += [f"actual = {_shown(result)}", f"expected = {_shown(part.expected_result())}"]
    yield f"{_why_it_is_known(witness.trial)} the right result is known."
    if any(np.any(part.expected.low < part.expected.high) for part in witness.trial.parts):
        yield "Where a right kernel may round in more than one way, the whole range is accepted."
    yield code_block("\n".join(lines))


def _changed_input(symptom: ChangedInput, trial: Trial) -> Iterator[str]:
    yield (
        f"`@{INPUT_RETURNER}` calls the kernel, and then hands the buffer of that input back as "
        f"`result[{len(trial.parts)}]`. It should still hold what was passed in:"
    )
    yield code_block(f"expected = {_shown(trial.arguments[symptom.position])}")


def _why_it_is_known(trial: Trial) -> str:
    if trial.pattern == "realistic":
        return "With any order of summation,"
    if not all(part.draw.is_proved for part in trial.parts):
        return "Each sum is exact in any order, or is held to the worst case of any order, so"
    return "No sum of these operands rounds, in any order, so"


def _shown(array: Array) -> str:
    if array.size > MOST_VALUES_SHOWN:
        return f"({array.size:,} values)"
    return re.sub(r"\.0\b", "", str(array.astype(np.float64).tolist()))


def _decisions(finding: Finding) -> list[str]:
    lines = [f"- {dispatch}" for dispatch in finding.result.codegen or ()]
    return ["## What the compiler decided", "\n".join(lines)] if lines else []


def _knowledge(finding: Finding) -> str:
    """The built-in list counts even if it was turned off, as it is to see a known failure as a failure."""
    entries = list(dict.fromkeys([*finding.machine.known_failures, *read_known_failures([BUILT_IN_FILE])]))
    if excuses := excuses_for(finding.failure, finding.result, entries):
        return "\n\n".join(f"Yes, gemmcheck lists it as known failure {excuse}" for excuse in excuses)
    alike = [f"It {each}." for each in resemblances(finding.result, finding.failure, entries)]
    return "\n\n".join(["No, it is not among gemmcheck's known failures.", *alike])


def _versions(finding: Finding) -> str:
    result, runtime, needs = finding.result, finding.machine.installation.runtime, finding.batch.source.needs
    facts = {
        "Compiler": result.iree,
        "Runtime": runtime.label if runtime else "none",
        "Device": "none: it was emulated" if finding.is_emulated else result.device or "not needed",
        "Host": f"{platform.system()} {platform.machine()}",
        "gemmcheck case": f"`{result.id}`",
    }
    if needs and finding.names_for_host:
        facts["The host's features, as no named CPU shows it"] = " ".join(needs.features)
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())
