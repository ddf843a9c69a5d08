"""The ways in which an emulated call ends without results."""

from runner.results.failure import Diagnostic, Hazard


class NoVerdict(Exception):
    """The emulator gives up. That says nothing about the module."""


class Unsupported(NoVerdict):
    """The module has a construct whose meaning the emulator does not know."""

    def __init__(self, construct: str) -> None:
        super().__init__(f"the emulator does not know {construct}")


class OverBudget(NoVerdict):
    """The call takes more work, memory or time than it may."""


class NeverEnds(Exception):
    """Time ran out in a loop that had gone round more often than its buffers and its constants explain."""


class Refused(Exception):
    """IREE's runtime or the GPU's driver would refuse the call."""

    def __init__(self, symptom: Diagnostic | Hazard) -> None:
        super().__init__(symptom.message)
        self.symptom = symptom
