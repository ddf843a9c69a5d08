"""What a GPU would show of a hazard, so that a known failure that was written for a GPU holds under emulation.

A GPU either stops with an error and gives no values, or goes on and may give wrong ones.
"""

from collections.abc import Sequence

from runner.results.failure import Failure, Hazard, HazardRule, Stage
from runner.results.signature import Signature

_BAD_ADDRESS = (
    "CUDA_ERROR_ILLEGAL_ADDRESS",
    "an illegal memory access was encountered",
    "hipErrorIllegalAddress",
    "Memory access fault by GPU node",
)
_DEVICE_ERRORS = {
    HazardRule.READ_OUT_OF_BOUNDS: _BAD_ADDRESS,
    HazardRule.WRITE_OUT_OF_BOUNDS: _BAD_ADDRESS,
    HazardRule.MISALIGNED: ("CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"),
    HazardRule.DIVERGENT_BARRIER: ("timed out",),
}
# A hazard has no regard for the operands, so what it does to values shows in the plainest pattern of their type.
_PLAIN_PATTERNS = {"dense", "integers"}


def is_same_fault_on_a_gpu(signature: Signature, failure: Failure, all_failures: Sequence[Failure]) -> bool:
    """Whether `failure`, among all of an emulated case, is how the emulator shows what the signature describes."""
    if signature.stage is Stage.RUN:
        causes = all_failures if _is_about_values(failure) else [failure]
        return any(_stops_a_gpu_as(signature, each) for each in causes)
    return failure.may_be_hidden and signature.is_blind_to_values and not _PLAIN_PATTERNS.isdisjoint(signature.patterns)


def _is_about_values(failure: Failure) -> bool:
    is_unwritten = isinstance(failure.symptom, Hazard) and failure.symptom.rule is HazardRule.UNINITIALISED
    return is_unwritten or failure.stage is Stage.CHECK


def _stops_a_gpu_as(signature: Signature, failure: Failure) -> bool:
    errors = _DEVICE_ERRORS.get(failure.symptom.rule, ()) if isinstance(failure.symptom, Hazard) else ()
    if signature.signal == "SIGABRT" and not signature.diagnostics:  # As ROCm's runtime answers a bad address.
        return errors == _BAD_ADDRESS
    return any(text in error or error in text for text in signature.diagnostics for error in errors)
