"""Which known bugs a new failure is like, and what differs."""

from collections.abc import Sequence

from runner.results.failure import Failure, Stage
from runner.results.known_failures import KnownFailure
from runner.results.outcome import Outcome
from runner.results.result import Resemblance

_MOST = 2


def resemblances(outcome: Outcome, failure: Failure, entries: Sequence[KnownFailure]) -> tuple[Resemblance, ...]:
    """The nearest first."""
    alike = [(entry, differences) for entry in entries if (differences := _differences(outcome, failure, entry))]
    nearest = sorted(alike, key=lambda pair: len(pair[1]))[:_MOST]
    return tuple(Resemblance(entry.name, "; ".join(differences), entry.upstream) for entry, differences in nearest)


def _differences(outcome: Outcome, failure: Failure, entry: KnownFailure) -> list[str]:
    """Empty unless the failure has the signature out of scope, or nearly has it within."""
    signature, out_of_scope = entry.signature, list(entry.scope.differences(outcome))
    if signature.shows_in(failure):
        if signature.is_blind_to_values and any(each.key in ("targets", "where") for each in out_of_scope):
            return []  # Wrong values are all that the two have in common.
        if out_of_scope:
            return [f"it is known only {each.text}" for each in out_of_scope]
        others = min(
            (faults - {signature.fault} for faults in failure.explanations if signature.fault in faults), key=len
        )
        return [f"the values also have the fault {' and '.join(sorted(others))}, which is not known here"]
    if out_of_scope:
        return []
    if difference := signature.near_miss(failure):
        return [difference]
    if signature.fault and failure.stage is Stage.CHECK and entry.must_show_in(outcome) and failure.fits is not None:
        return [f"this case is an example of it, but the fault {signature.fault} does not give these values"]
    return []
