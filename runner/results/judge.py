"""The one place where what happened becomes a status, for a case and for a whole run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from runner.results.failure import INPUTS_PATTERN, Failure, Stage
from runner.results.faults import Fault
from runner.results.hazards import is_same_fault_on_a_gpu
from runner.results.known_failures import KnownFailure
from runner.results.outcome import Outcome, SkipReason
from runner.results.resemblance import resemblances
from runner.results.result import Excuse, Result, Status
from runner.results.run import Run

_UNSUPPORTED = (SkipReason.TARGET_LACKS_TYPE, SkipReason.RELEASE_LACKS_OP, SkipReason.OVER_MEMORY_BUDGET)


def judge(outcome: Outcome, known_failures: Sequence[KnownFailure]) -> Result:
    """A failure is known only if an entry excuses it, and an entry's examples must fail as it says.

    It is pure, and a result is an outcome too. So a stored result can be judged again.
    """
    facts = {field.name: getattr(outcome, field.name) for field in fields(Outcome)}
    if outcome.skip and outcome.skip.reason in _UNSUPPORTED:
        return Result(**facts, status=Status.UNSUPPORTED, message=outcome.skip.text)

    entries = [entry for entry in known_failures if entry.scope.covers(outcome)]
    if new := unexcused(outcome, entries):
        return Result(
            **facts,
            status=Status.FAILED,
            fails_run=True,
            stage=new[0].stage,
            message=new[0].message,
            first_unexcused=outcome.failures.index(new[0]),
            resembles=resemblances(outcome, new[0], known_failures),
        )
    if stale := [entry for entry in entries if _was_disproved(entry, outcome)]:
        first, stage = stale[0], stale[0].signature.stage
        is_otherwise = any(failure.stage is stage for failure in outcome.failures) and not first.is_strict
        seen = f"did not fail stage {stage} as" if is_otherwise else f"passed stage {stage}, which"
        return Result(
            **facts,
            status=Status.UNEXPECTED_PASS,
            fails_run=True,
            stage=stage,
            message=f"{seen} known failure {first.name} says it fails ({first.place})",
            stale_entries=tuple(entry.name for entry in stale),
            known_reason=first.reason,
        )

    lacks_device = _lacks_required_device(outcome)
    not_executed = f"not executed: {outcome.skip.text}" if outcome.skip else "not executed"
    if outcome.failures:
        found = (excuse for failure in outcome.failures for excuse in excuses_for(failure, outcome, entries))
        excuses = tuple(dict.fromkeys(found))
        known = Result(
            **facts,
            status=Status.KNOWN_FAILURE,
            stage=outcome.failures[0].stage,
            message=outcome.failures[0].message,
            excuses=excuses,
            known_reason="\n".join(map(str, excuses)),
        )
        return replace(known, fails_run=True, message=f"{not_executed}\n{known.message}") if lacks_device else known
    if Stage.CHECK not in outcome.reached:
        return Result(**facts, status=Status.COMPILED, fails_run=lacks_device, message=not_executed)
    if outcome.emulated:
        message = ": ".join(filter(None, ("right in the emulator, but not executed on a device", outcome.why_emulated)))
        return Result(**facts, status=Status.COMPILED, message=message)
    return Result(**facts, status=Status.VERIFIED)


def unexcused(outcome: Outcome, known_failures: Sequence[KnownFailure]) -> list[Failure]:
    """The failures that are news."""
    entries = [entry for entry in known_failures if entry.scope.covers(outcome)]
    return [failure for failure in outcome.failures if not _excusing(failure, outcome, entries)]


def _excusing(failure: Failure, outcome: Outcome, entries: Sequence[KnownFailure]) -> list[KnownFailure]:
    """Of the entries in scope. Wrong values may take several bugs to explain, and then each must be known."""
    showing = [entry for entry in entries if entry.signature.shows_in(failure)]
    known_faults = {entry.signature.fault for entry in showing}
    for faults in failure.explanations:
        if faults <= known_faults:
            return [entry for entry in showing if entry.signature.fault in faults]
    return [entry for entry in showing if not entry.signature.fault] or [
        entry for entry in entries if is_same_fault_on_a_gpu(entry.signature, failure, outcome.failures)
    ]


def excuses_for(failure: Failure, outcome: Outcome, known_failures: Sequence[KnownFailure]) -> list[Excuse]:
    """For one of the outcome's failures. Empty if it is news."""
    entries = _excusing(failure, outcome, [entry for entry in known_failures if entry.scope.covers(outcome)])
    return [Excuse(entry.name, entry.reason, entry.upstream, entry.signature.caveat(failure)) for entry in entries]


def _was_disproved(entry: KnownFailure, outcome: Outcome) -> bool:
    """Whether the entry says that this case fails, and what it speaks of was tried, and did not fail so."""
    signature = entry.signature
    if not entry.must_show_in(outcome) or signature.stage not in outcome.reached:
        return False
    if outcome.skip and signature.stage.needs_device:  # The emulator gave up halfway.
        return False
    if outcome.loosened and signature.stage in (Stage.AUDIT, Stage.CHECK):
        return False
    failed = [failure for failure in outcome.failures if failure.stage is signature.stage]
    if signature.patterns:
        tried = set(signature.patterns) & set(outcome.patterns)
        return bool(tried) and not any(failure.pattern in signature.patterns for failure in failed)
    if signature.fault and not _would_show(signature.fault, outcome):
        return False
    return not failed if entry.is_strict else not any(map(signature.shows_in, failed))


def _would_show(fault: str, outcome: Outcome) -> bool:
    """Not if a call gave no results, if the models were not tried, or if it changes inputs and those went unseen."""
    if any(failure.stage is Stage.RUN or (failure.pattern and failure.fits is None) for failure in outcome.failures):
        return False
    return fault != Fault.OVERWRITES_C or INPUTS_PATTERN in outcome.patterns


def _lacks_required_device(outcome: Outcome) -> bool:
    """With a device at hand but the target undescribed, a green run would hide that nothing was executed."""
    reason = outcome.skip.reason if outcome.skip else None
    return reason is SkipReason.TARGET_UNDESCRIBED or (reason is SkipReason.NO_DEVICE and outcome.device_required)


class RunVerdict(NamedTuple):
    exit_status: int
    text: str


def judge_run(run: Run) -> RunVerdict:
    """An interrupt or a broken set-up gives its own exit status, in place of this one."""
    results, total = run.results, len(run.results)
    if failing := Counter(result.counted_as for result in results if result.fails_run):
        counts = ", ".join(f"{count} {status}" for status, count in sorted(failing.items()))
        return RunVerdict(1, f"{failing.total()} of {total} results fail the run ({counts})")
    if not run.environment.complete:
        return RunVerdict(1, f"the run is incomplete: it has {total} of {run.environment.planned} results")
    if all(result.status is Status.UNSUPPORTED for result in results):
        return RunVerdict(2, "every case is unsupported, so nothing was checked")
    if any(result.device_required for result in results) and not any(result.was_executed for result in results):
        return RunVerdict(1, f"none of {total} cases was executed, though --require-device was given")
    return RunVerdict(0, f"{total} result{'' if total == 1 else 's'}, none failing")
