"""What the oracle asks of a kernel, be it IREE's or a Python function."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from generators.signature import Tensor
from runner.oracle.numbers import Array
from runner.results.failure import Diagnostic, Symptom


class Call(NamedTuple):
    results: Sequence[Array]
    changed: Sequence[int] | None  # The arguments that it overwrote, or None if that cannot be seen.


class CallError(Exception):
    """The kernel gave no results to compare."""

    def __init__(self, symptom: Symptom) -> None:
        super().__init__(symptom)
        self.symptom = symptom

    def __str__(self) -> str:
        return self.symptom.message


Kernel = Callable[[Sequence[Array]], Call]


def check_results(results: Sequence[Array], due: Sequence[Tensor]) -> None:
    if len(results) != len(due):
        raise CallError(Diagnostic(f"the kernel returned {len(results)} results, and should return {len(due)}"))
    for result, tensor in zip(results, due, strict=True):
        if result.dtype != tensor.element.dtype:
            raise CallError(Diagnostic(f"the result has dtype {result.dtype}, should be {tensor.element.dtype}"))
        if result.shape != tensor.shape:
            raise CallError(Diagnostic(f"the result has shape {result.shape}, should be {tensor.shape}"))
