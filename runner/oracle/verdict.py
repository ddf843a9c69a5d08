"""`verify`: the oracle, for any Python callable."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from generators.config import GemmConfig
from generators.errors import InputError
from runner.oracle.allowances import allowance_names, granted
from runner.oracle.contract import Contract
from runner.oracle.diagnosis import diagnose
from runner.oracle.diagnosis.flushing import allowance_hint
from runner.oracle.examination import examine
from runner.oracle.python_kernel import PythonKernel
from runner.results.failure import Repeats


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
    config: GemmConfig,
    kernel: Callable[..., Any],
    *,
    allow: Iterable[str] = (),
    reference: str = "f64",
    repeat: int = 1,
) -> Verdict:
    """Judge `kernel(a, b)`, which takes and returns numpy arrays, laid out as the config says.

    Options add arguments in the order `a, b, b_index, a_zero_point, b_zero_point, a_scale, b_scale, c, bias,
    row_bias`. A constant `b` is passed like any other. A grouped kernel takes the arguments of each problem
    in turn, but a shared A only for the first, and returns a sequence. `allow` names allowances, and
    `reference` is the precision, "f64" or "f32", of the reference for realistic data.
    `repeat` is the number of calls on each set of operands, to find a kernel that is only sometimes wrong.
    """
    if isinstance(repeat, bool) or not isinstance(repeat, Integral) or repeat < 1:
        raise InputError(f"repeat must be a whole number from 1 up, not {repeat!r}")
    allowances = granted(config, (), allowance_names(allow))
    call = PythonKernel(config, kernel, repeat)
    examination = examine(config, Contract.of(config, allowances, reference), call, repeat)
    diagnosis = diagnose(examination, call)
    lines = [symptom.message for symptom in examination.symptoms[:1]]
    if repeat > 1 and examination.failed:
        lines.append(Repeats(calls=repeat, wrong=examination.wrong_repeats).message)
    if examination.error:
        lines.append(examination.error.message)
    if diagnosis:
        lines += [diagnosis.text, *allowance_hint(examination, call, diagnosis)]
    if examination.passed:
        lines.append(f"every element is right in patterns {', '.join(examination.patterns)}")
    return Verdict(
        passed=examination.passed,
        message="\n".join(lines + examination.warnings),
        cause=diagnosis.text if diagnosis else "",
        allowances=allowances,
        error_ratio=examination.error_ratio,
    )
