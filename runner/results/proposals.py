"""Entries for new failures: one for each signature, with a scope no wider than what its cases have in common."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from generators.config import GemmConfig, multiply_adds, operations_of, spell_types
from generators.suite.tables import toml_value
from runner.results.failure import Crash, Failure, Hazard, Stage, Timeout
from runner.results.judge import unexcused
from runner.results.known_failures import MOST_EXAMPLES, KnownFailure
from runner.results.rejudging import Rejudged
from runner.results.result import Result, Status
from runner.results.signature import PATTERNS

UNEXPLAINED = "Yet to be explained."

_NO_MODEL_FITS = "None fits, so only the very values that were seen are excused."
_EMULATOR = "emulator"  # As a `device`, it matches no real one.

# Paths, function names, types, addresses and sizes change from case to case, or from run to run.
_VARYING = re.compile(r"\S*/\S*|@?gemm_\w+|0x[0-9a-fA-F]+|(?<![A-Za-z_\d])\d\w*|[\x00-\x1f\ud800-\udfff]")
_SHORTEST_DIAGNOSTIC = 10  # A word or two would excuse too much.
_LONGEST_DIAGNOSTIC = 120


class _Bug(NamedTuple):
    """What the failures that share an entry have in common."""

    stage: Stage
    kind: str
    diagnostic: str = ""
    signal: str = ""
    stack: str = ""
    fault: str = ""
    device: str = ""  # Only for wrong values that no model fits.
    iree: str = ""
    flags: tuple[str, ...] = ()


class _Member(NamedTuple):
    result: Result
    failure: Failure


def propose(judged: Sequence[Rejudged], entries: Sequence[KnownFailure], reason: str) -> tuple[list[str], list[str]]:
    """An entry in TOML for each bug that the results failed by, then and now. And notes on what none can excuse."""
    bugs: dict[_Bug, list[_Member]] = defaultdict(list)
    notes = []
    for each in judged:
        result = each.result
        if each.stored.status is not Status.FAILED:
            continue
        release = re.match(r"\d{1,6}\.\d{1,6}", result.iree)
        iree = f"=={release[0]}" if release else ""
        case = f"{result.id} on {result.target}"
        for failure in unexcused(result, each.entries):
            if failure.stage is Stage.CHECK and failure.pattern and failure.fits is None:
                notes.append(f"Run {case} again: no fault model was tried on its wrong values.")
                continue
            found = list(_bugs_behind(failure, result, each.entries))
            for bug in found:
                bugs[bug._replace(iree=iree, flags=each.user_flags)].append(_Member(result, failure))
            if not found:
                notes.append(f"No entry can excuse {case}: its failure lacks a message, a pattern or a device.")
    taken = {entry.name for entry in entries}
    texts = []
    for bug in sorted(bugs):
        name = _name(bug, taken)
        taken.add(name)
        texts.append(_entry_text(name, reason, bug, bugs[bug]))
    return texts, list(dict.fromkeys(notes))


def _bugs_behind(failure: Failure, result: Result, entries: Sequence[KnownFailure]) -> Iterator[_Bug]:
    stage, symptom = failure.stage, failure.symptom
    if failure.explanations:
        known = {entry.signature.fault for entry in entries if entry.scope.covers(result)}
        fewest_unknown = min((faults - known for faults in failure.explanations), key=len)
        for fault in sorted(fewest_unknown):
            yield _Bug(stage, kind=fault, fault=fault)
    elif stage is Stage.CHECK:
        if failure.pattern in PATTERNS and (device := _EMULATOR if result.emulated else result.device):
            yield _Bug(stage, kind=result.cause or "wrong values", device=device)
    elif isinstance(symptom, Hazard | Timeout):
        yield _Bug(stage, symptom.kind, diagnostic=symptom.kind)
    elif isinstance(symptom, Crash) and symptom.signal:
        kind = f"{symptom.signal} {symptom.site.rpartition('::')[2]}"
        yield _Bug(stage, kind, diagnostic=_diagnostic(symptom.text), signal=symptom.signal, stack=symptom.site)
    elif diagnostic := _diagnostic(symptom.message):
        yield _Bug(stage, failure.kind, diagnostic=diagnostic)


def _diagnostic(message: str) -> str:
    """An entry matches on text. This is the longest stretch of it that would be the same for another case."""
    line = re.sub(r"[\ud800-\udfff].*", "", message.strip().partition("\n")[0])
    text = re.sub(r"^.*?(error|ERROR): ", "", line)
    text = re.sub(r': (%\S+ = )?".*', "", text)  # MLIR appends a dump of the operation.
    while (shorter := re.sub(r"<[^<>]*>", "\0", text)) != text:
        text = shorter
    longest = max((piece.strip(" ,:;(") for piece in _VARYING.split(text)), key=len)
    return (longest if len(longest) >= _SHORTEST_DIAGNOSTIC else line)[:_LONGEST_DIAGNOSTIC]


def _name(bug: _Bug, taken: set[str]) -> str:
    first_words = re.findall("[a-z0-9]+", bug.kind.lower())[:6]
    stem = bug.fault or "-".join([bug.stage, *first_words])[:70].rstrip("-")
    numbered = (f"{stem}-{number}" for number in count(2))
    return stem if stem not in taken else next(name for name in numbered if name not in taken)


def _entry_text(name: str, reason: str, bug: _Bug, members: list[_Member]) -> str:
    results = sorted(
        (member.result for member in members),
        key=lambda result: (multiply_adds(result.config), len(result.id), result.id),
    )
    values: dict[str, Any] = {
        "name": name,
        "reason": reason,
        "stage": bug.stage.value,
        "diagnostic": bug.diagnostic,
        "signal": bug.signal,
        "stack": bug.stack,
        "fault": bug.fault,
        "targets": sorted({result.target for result in results}),
        "iree": bug.iree,
        "flags": list(bug.flags),
        "pipelines": _pipelines_without_flags(results),
        "where": [_common_traits([result.config for result in results])],
    }
    if bug.device:
        values |= _pinned_values(bug, members)
    values["examples"] = _examples(results, bug.stage)
    lines = ["[[failure]]", *(f"{key} = {toml_value(value)}" for key, value in values.items() if value)]
    devices = sorted({result.device for result in results} - {""})
    if devices and bug.stage.needs_device and not bug.device:
        lines.insert(1, f"# Seen on {', '.join(map(toml_value, devices))}. If other devices pass, add `device`.")
    return "\n".join([*lines, ""])


def _pinned_values(bug: _Bug, members: list[_Member]) -> dict[str, Any]:
    """A pattern's name would excuse any other fault in these cases. Its message excuses next to none."""
    failed = {member.failure.pattern for member in members}
    configs = dict.fromkeys(member.result.config for member in members)
    return {
        "no_model": _NO_MODEL_FITS,
        "patterns": [pattern for pattern in PATTERNS if pattern in failed],
        "diagnostic": list(dict.fromkeys(member.failure.symptom.message for member in members)),
        "device": bug.device,
        "where": [{"shape": f"{each.M}x{each.N}x{each.K}"} | _common_traits([each]) for each in configs],
    }


def _pipelines_without_flags(results: Sequence[Result]) -> list[str]:
    """Their names, if every case has one. Nothing else in a scope tells a pinned case from a plain one."""
    if all(result.pipeline and not result.flags for result in results):
        return sorted({result.pipeline for result in results})
    return []


def _common_traits(configs: Sequence[GemmConfig]) -> dict[str, Any]:
    """The types that were seen, and the options and empty sizes that all have."""
    traits: dict[str, Any] = {"types": sorted({spell_types(config) for config in configs})}
    first = configs[0]
    candidates = [name for name in "MNK" if getattr(first, name) == 0]
    candidates += [operation.field for operation in operations_of(first) if operation.field != "groups"]
    for field in candidates:
        if all(getattr(config, field) == getattr(first, field) for config in configs):
            traits[field] = getattr(first, field)
    return traits


def _examples(results: Sequence[Result], stage: Stage) -> list[dict[str, Any]]:
    """The smallest case of each target, and then the next smallest. One that only sometimes fails comes last."""
    steady = sorted(results, key=lambda result: any(failure.is_intermittent for failure in result.failures))
    first_of_target = {result.target: result for result in reversed(steady)}
    ranked = sorted(steady, key=lambda result: first_of_target[result.target] is not result)
    examples: list[dict[str, Any]] = []
    for result in ranked:
        values = {
            "id": result.config_id if result.flags else result.id,
            "target": result.target,
            "flags": list(result.flags),
            "emulated": result.emulated and stage.needs_device,
        }
        example = {key: value for key, value in values.items() if value}
        if example not in examples and len(examples) < MOST_EXAMPLES:
            examples.append(example)
    return examples
