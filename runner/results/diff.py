"""What changed between two runs.

It compares what the kernels did, and not how that was judged: a known-failure entry neither makes a
regression nor hides one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from runner.results.codegen import changed_facts, spills
from runner.results.failure import Stage
from runner.results.result import Result, Status


class Change(Enum):
    NEWLY_FAILING = "Newly failing", True
    MISSING = "Missing", True
    NO_LONGER_EXECUTED = "No longer executed", True
    NO_LONGER_EMULATED = "No longer emulated", True
    OFF_MATRIX_INSTRUCTIONS = "No longer on matrix instructions", True
    SPILLS = "New spills", True
    SLOWER = "Slower", True
    FIXED = "Fixed", False
    PRICE_OF_A_FIX = "What a fix cost", False
    FAILING_DIFFERENTLY = "Failing differently", False
    STATUS = "Other changes of status", False
    OTHER_DEVICE = "Timed on another device, so not compared", False
    TUNED = "Matched by a tuning spec", False
    UNTUNED = "No longer matched by a tuning spec", False
    DECISIONS = "Decisions changed", False
    CODE = "Emitted code changed", False
    NEW = "New cases", False

    def __init__(self, title: str, is_regression: bool) -> None:
        self.title = title
        self.is_regression = is_regression


CHANGES_OF_CODE = (Change.DECISIONS, Change.CODE)


@dataclass(frozen=True)
class Difference:
    change: Change
    id: str
    target: str
    detail: str


def compare(old: Sequence[Result], new: Sequence[Result]) -> list[Difference]:
    """A case may have changed in several ways."""
    before, after = _by_case(old), _by_case(new)
    return [
        Difference(change, id, target, detail)
        for target, id in sorted(before.keys() | after.keys())
        for pair in _pairs(before[target, id], after[target, id])
        for change, detail in _changes(*pair)
    ]


def _by_case(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    cases = defaultdict(list)
    for result in results:
        cases[result.target, result.id].append(result)
    return cases


def _pairs(old: list[Result], new: list[Result]) -> list[tuple[Result | None, Result | None]]:
    """One result is compared with one whatever their flags, to show what a flag does. Several are paired by theirs."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    before, after = ({result.flags: result for result in side} for side in (old, new))
    return [(before.get(flags), after.get(flags)) for flags in sorted(before.keys() | after.keys())]


def _changes(old: Result | None, new: Result | None) -> Iterator[tuple[Change, str]]:
    if old and new:
        if change := _change_of_status(old, new):
            yield change, f"{_state(old)} -> {_state(new)}{_why(new)}"
        for change, detail in _changes_of_kernel(old, new):
            if change.is_regression and _is_mended(old, new):  # A wrong kernel sets no standard for a right one.
                yield Change.PRICE_OF_A_FIX, f"{change.title.lower()}: {detail}"
            else:
                yield change, detail
    elif old:
        yield Change.MISSING, f"was {_state(old)}"
    elif new and new.status is Status.FAILED:
        yield Change.NEWLY_FAILING, f"new case, {_state(new)}{_why(new)}"
    elif new:
        yield Change.NEW, _state(new)


def _change_of_status(old: Result, new: Result) -> Change | None:
    failed_before, fails_now = _failing_stages(old), _failing_stages(new)
    if new.status is Status.FAILED and old.status is not Status.FAILED:
        return Change.NEWLY_FAILING
    if fails_now and not failed_before and any(_reached(old, stage, like=new) for stage in fails_now):
        return Change.NEWLY_FAILING
    if old.was_executed and not new.was_executed and (new.emulated or not fails_now):
        return Change.NO_LONGER_EXECUTED
    if old.emulated and not new.was_called and not fails_now:
        return Change.NO_LONGER_EMULATED
    if failed_before and not fails_now and all(_reached(new, stage, like=old) for stage in failed_before):
        return Change.FIXED
    if (old.status, old.emulated) != (new.status, new.emulated):
        return Change.STATUS
    if failed_before and not old.fails_as(new):
        return Change.FAILING_DIFFERENTLY
    return None


def _is_mended(old: Result, new: Result) -> bool:
    """At some stage. It may still fail at another, but not at a new one."""
    before, after = _failing_stages(old), _failing_stages(new)
    if Stage.RUN in after:  # Then its values may never have been seen.
        before -= {Stage.CHECK}
    return after < before and any(_reached(new, stage, like=old) for stage in before - after)


def _failing_stages(result: Result) -> set[Stage]:
    """An unexpected pass at one stage may still have a known failure at another."""
    return {failure.stage for failure in result.failures}


def _reached(result: Result, stage: Stage, like: Result) -> bool:
    """For a result without failures: whether it shows that the stage passes, in the emulator or out of it alike."""
    if stage.needs_device:
        return result.was_called and result.emulated == like.emulated
    return result.status is not Status.UNSUPPORTED


def _changes_of_kernel(old: Result, new: Result) -> Iterator[tuple[Change, str]]:
    if old.matrix_instructions and new.matrix_instructions == ():
        yield Change.OFF_MATRIX_INSTRUCTIONS, f"used {', '.join(old.matrix_instructions)}"
    if old.timing and new.timing:
        before, after = old.timing.median_us, new.timing.median_us
        if old.device != new.device:
            yield Change.OTHER_DEVICE, f"{old.device} -> {new.device}"
        elif new.timing.is_slower_than(old.timing):
            yield Change.SLOWER, f"{before:,.1f} us -> {after:,.1f} us, {after / before:.2f} times as long"
    yield from _changes_of_code(old, new)


def _changes_of_code(old: Result, new: Result) -> Iterator[tuple[Change, str]]:
    """Results of gemmcheck 0.1 have no decisions, and nor has a case that did not compile."""
    if new.tuned and not (old.tuned and old.flags == new.flags):
        yield Change.TUNED, "its decisions are as before" if old.codegen == new.codegen else "its decisions changed"
    elif old.tuned and not new.tuned and new.codegen is not None:
        yield Change.UNTUNED, "the compiler chose for itself"
    changed = ""
    if old.codegen is not None and new.codegen is not None:
        before, after = spills(old.codegen), spills(new.codegen)
        if before is not None and after is not None and after > before:
            yield Change.SPILLS, f"{before} -> {after} spilled registers"
        changed = "; ".join(changed_facts(old.codegen, new.codegen))
    if changed:
        yield Change.DECISIONS, changed
    elif old.code_hash and new.code_hash and old.code_hash != new.code_hash:
        yield Change.CODE, f"{old.code_hash[:12]} -> {new.code_hash[:12]}"


def _state(result: Result) -> str:
    if not result.stage:
        return str(result.shown_as)
    return f"{result.status} at {result.stage}" + (", emulated" if result.emulated else "")


def _why(result: Result) -> str:
    return ": " + result.message.partition("\n")[0] if result.message else ""
