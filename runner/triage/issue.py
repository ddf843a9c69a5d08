"""A reproducer's `issue.md`: the report to paste."""

import platform
import re
import shlex

import numpy as np

from generators.config import spell_types
from runner.oracle.numbers import Array
from runner.oracle.trials import Trial
from runner.results.failure import ChangedInput, Failure, Hazard, Stage
from runner.triage.finding import Finding

_MOST_VALUES_SHOWN = 64
_LONG_CONSTANT = re.compile(r'dense<"0x\w{8192,}">')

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
_ONLY_VALUES = "It checks the values, which a GPU may get right in spite of this bug."


def issue_text(finding: Finding, trial: Trial | None, mlir: str, flags: tuple[str, ...]) -> str:
    config, failure = finding.job.case.config, finding.failure
    promise = _ONLY_VALUES if failure.may_be_hidden else "It exits with 0 once the bug is mended."
    command = finding.result.rerun + ("" if "--known-failures" in finding.result.rerun else " --known-failures none")
    sections = [
        f"# {config.M}x{config.N}x{config.K} {spell_types(config)} matmul {_what(failure)} on {finding.job.target}",
        "## What happens",
        _fenced(f"{failure.message}\n{finding.result.cause}"),
        *(_values(trial) if trial and failure.stage is Stage.CHECK else []),
        *(["## How it was found", _EMULATED, _fenced(command, "sh")] if finding.is_emulated else []),
        "## Steps to reproduce",
        f"Run `sh run.sh` in the attached folder. {promise} It compiles this:",
        _fenced(_LONG_CONSTANT.sub("dense<see repro.mlir>", mlir), "mlir"),
        _fenced(shlex.join(["iree-compile", "repro.mlir", *flags, "-o", "repro.vmfb"]), "sh"),
        "## Versions",
        _versions(finding),
    ]
    return "\n\n".join(sections) + "\n"


def _what(failure: Failure) -> str:
    if isinstance(failure.symptom, Hazard):
        return f"breaks a rule of the GPU ({failure.kind})"
    return "overwrites an input" if isinstance(failure.symptom, ChangedInput) else _TITLES[failure.stage]


def _versions(finding: Finding) -> str:
    result, runtime = finding.result, finding.machine.installation.runtime
    facts = {
        "Compiler": result.iree,
        "Runtime": runtime.label if runtime else "none",
        "Device": "none: it was emulated" if finding.is_emulated else result.device or "not needed",
        "Host": f"{platform.system()} {platform.machine()}",
        "The target's features": " ".join(result.features or ()) or "unknown",
        "gemmcheck case": f"`{result.id}`",
    }
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())


def _values(trial: Trial) -> list[str]:
    """The reproducer's own operands, which may be simpler than those of the message."""
    lines = []
    for part in trial.parts:
        for tensor, array in zip(part.tensors.arguments, part.arguments, strict=True):
            lines.append(f"{tensor.name} = {_shown(array)}")
        lines.append(f"expected = {_shown(part.expected_result())}")
    if trial.pattern == "realistic":
        why = "With any order of summation,"
    elif not all(part.draw.is_proved for part in trial.parts):
        why = "Each sum is exact in any order, or is held to the worst case of any order, so"
    else:
        why = "No sum of these operands rounds, in any order, so"
    return [f"{why} the right result is known. The reproducer uses:", _fenced("\n".join(lines))]


def _shown(array: Array) -> object:
    return array.astype(np.float64).tolist() if array.size <= _MOST_VALUES_SHOWN else "(see its .bin file)"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
