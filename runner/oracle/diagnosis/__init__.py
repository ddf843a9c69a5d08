"""Names the cause of a wrong result, where the evidence fits one. Otherwise it says nothing."""

from dataclasses import replace

import numpy as np

from runner.oracle.diagnosis.flushing import flushed_inputs
from runner.oracle.diagnosis.lost_bits import lost_bits
from runner.oracle.diagnosis.lost_tail import lost_tail
from runner.oracle.diagnosis.place import place
from runner.oracle.diagnosis.rounding import wrong_rounding
from runner.oracle.examination import Examination, examine
from runner.oracle.kernel import CallError, Kernel
from runner.results.failure import Diagnosis


@np.errstate(all="ignore")
def diagnose(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    """What is wrong with the arithmetic, and where. It calls the kernel again to test each guess."""
    if examination.error or not examination.exact_mismatches:
        return None
    cause, where = _cause(examination, kernel), place(examination)
    if not where:
        return cause
    return replace(cause, text=f"{cause.text}; {where}") if cause else Diagnosis(where)


def _cause(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    if not examination.contract.accumulator.is_float:
        return None
    try:
        causes = (find(examination, kernel) for find in (wrong_rounding, flushed_inputs, lost_tail, lost_bits))
        cause = next(filter(None, causes), None)
    except CallError:
        return None
    # Each guess took the kernel to answer the same operands in the same way. One with a race does not.
    if cause and examine(examination.config, examination.contract, kernel).failed == examination.failed:
        return cause
    return None
