"""Many runs as one, with one result for each case, target and set of compiler flags."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.results.codegen import Repertoire
from runner.results.coverage import find_gaps, parts_of
from runner.results.result import Result, Status
from runner.results.run import Environment, Part, Run

# A failure beats a pass, executed beats emulated, and that beats compiled. But a known failure in the emulator is no
# news, so what a device did beats it.
_WENT_WRONG = (Status.FAILED, Status.UNEXPECTED_PASS, Status.KNOWN_FAILURE)
_PRECEDENCE = (*_WENT_WRONG, Status.VERIFIED, Status.COMPILED, Status.UNSUPPORTED)


@dataclass(frozen=True)
class Merged:
    run: Run
    gaps: list[str]


def merge(runs: Mapping[Path, Run], expected_shards: int | None = None) -> Merged:
    parts: list[Part] = []
    rivals: dict[tuple[str, str, tuple[str, ...]], list[Result]] = defaultdict(list)
    for path, run in runs.items():
        parts += [part for part in parts_of(path, run) if part not in parts]
        for result in run.results:
            rivals[result.target, result.id, result.flags].append(result)
    results = [_combine(rivals[key]) for key in sorted(rivals)]
    gaps = find_gaps(parts, expected_shards)
    environment = _environment([run.environment for run in runs.values()], parts)
    return Merged(Run(results, replace(environment, planned=len(results), complete=not gaps)), gaps)


def _rank(result: Result) -> tuple[int, ...]:
    """The lowest stands."""
    merits = result.was_executed, result.fails_run, result.emulated, bool(result.timing)
    is_known_in_emulator = result.emulated and result.status is Status.KNOWN_FAILURE
    return _PRECEDENCE.index(Status.VERIFIED if is_known_in_emulator else result.status), *(
        not merit for merit in merits
    )


def _combine(rivals: list[Result]) -> Result:
    best, *others = sorted(rivals, key=_rank)
    notes = [
        f"{other.status} in another run{', emulated' if other.emulated else ''}: {other.message}"
        for other in others
        if other.status in _WENT_WRONG and not (other.status is best.status and other.fails_as(best))
    ]
    if best.emulated:
        notes += [f"verified in another run, on {other.device}" for other in others if other.status is Status.VERIFIED]
    return replace(best, warnings=tuple(dict.fromkeys((*best.warnings, *notes)))) if notes else best


def _environment(environments: Sequence[Environment], parts: Sequence[Part]) -> Environment:
    targets = sorted({target for part in parts for target in part.devices})
    repertoires: dict[str, Repertoire] = defaultdict(Repertoire)
    for target, repertoire in (pair for each in environments for pair in each.repertoires.items()):
        repertoires[target] |= repertoire
    return Environment(
        gemmcheck=_listed(each.gemmcheck for each in environments),
        iree_compiler=_listed(each.iree_compiler for each in environments),
        iree_runtime=_listed(each.iree_runtime for each in environments),
        python=_listed(each.python for each in environments),
        platform=_listed(each.platform for each in environments),
        started=min((each.started for each in environments if each.started), default=""),
        seconds=sum(each.seconds for each in environments),
        devices={target: _listed(part.devices.get(target) for part in parts) or None for target in targets},
        repertoires=dict(repertoires),
        parts=tuple(parts),
    )


def _listed(values: Iterable[str | None]) -> str:
    return "; ".join(sorted({each for value in values if value for each in value.split("; ")}))
