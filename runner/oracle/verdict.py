"""`verify`: the oracle, for any Python callable."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from generators.config import GemmConfig
from runner.oracle.allowances import allowance_names, granted
from runner.oracle.contract import Contract
from runner.oracle.diagnosis import diagnose
from runner.oracle.examination import examine
from runner.oracle.kernel import Call, CallError, Kernel
from runner.oracle.numbers import Array, bits_of
from runner.results.failure import Diagnostic


@dataclass(frozen=True)
class Verdict:
    """True in a condition if the kernel passed."""

    passed: bool
    message: str
    cause: str = ""  # Empty unless the evidence fits one.
    allowances: tuple[str, ...] = ()  # Those that applied.
    error_ratio: float | None = None  # The worst error on realistic data, in units of u·|A||B|.

    def __bool__(self) -> bool:
        return self.passed


def verify(
    config: GemmConfig, kernel: Callable[..., Any], *, allow: Iterable[str] = (), reference: str = "f64"
) -> Verdict:
    """Judge `kernel(a, b)`, which takes and returns numpy arrays, laid out as the config says.

    Options add arguments in the order `a, b, a_scale, b_scale, c, bias`. A grouped kernel takes the
    arguments of each problem in turn and returns a sequence. `allow` names allowances, and
    `reference` is the precision, "f64" or "f32", of the reference for realistic data.
    """
    allowances = granted(config, (), allowance_names(allow))
    call = as_kernel(config, kernel)
    examination = examine(config, Contract.of(config, allowances, reference), call)
    diagnosis = diagnose(examination, call)
    lines = [symptom.message for symptom in examination.symptoms[:1]]
    if examination.error:
        lines.append(examination.error.message)
    if diagnosis:
        lines.append(diagnosis.text)
    if examination.passed:
        lines.append(f"every element is right in patterns {', '.join(examination.patterns)}")
    return Verdict(
        passed=examination.passed,
        message="\n".join(lines + examination.warnings),
        cause=diagnosis.text if diagnosis else "",
        allowances=allowances,
        error_ratio=examination.error_ratio,
    )


def as_kernel(config: GemmConfig, function: Callable[..., Any]) -> Kernel:
    """The function gets copies of the arguments, so that any that it overwrites can be told."""

    def call(arguments: Sequence[Array]) -> Call:
        copies = [argument.copy() for argument in arguments]
        try:
            returned = function(*copies)
            results = [np.asarray(result) for result in (returned if config.groups else [returned])]
        except Exception as error:
            raise CallError(Diagnostic(f"the kernel raised {type(error).__name__}: {error}")) from error
        changed = [
            position
            for position, (before, after) in enumerate(zip(arguments, copies, strict=True))
            if not np.array_equal(bits_of(before), bits_of(after))
        ]
        return Call(results=results, changed=changed)

    return call
