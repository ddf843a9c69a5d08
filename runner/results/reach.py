"""How far a run got with each pipeline and intrinsic that the compiler has for a target."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from runner.results.codegen import Repertoire
from runner.results.result import Result
from runner.results.run import Run


class Depth(StrEnum):
    """The deepest first. It says nothing of whether the values were right."""

    EXECUTED = "executed"
    EMULATED = "emulated"
    COMPILED = "compiled only"
    NEVER = "never reached"


class Reached(NamedTuple):
    name: str
    depth: Depth
    cases: int  # That got so far.


class Reach(NamedTuple):
    target: str
    pipelines: list[Reached]
    intrinsics: list[Reached]


def reach(run: Run) -> list[Reach]:
    """Of each target whose results have decisions."""
    by_target: dict[str, list[Result]] = defaultdict(list)
    for result in run.results:
        if result.codegen is not None:
            by_target[result.target].append(result)
    found = []
    for target, results in sorted(by_target.items()):
        offered = run.environment.repertoires.get(target, Repertoire())
        pipelines = _reached(offered.pipelines, results, "pipeline")
        found.append(Reach(target, pipelines, _reached(offered.intrinsics, results, "intrinsic")))
    return found


def _reached(offered: Iterable[str], results: Sequence[Result], fact: str) -> list[Reached]:
    counts: dict[str, Counter[Depth]] = {name: Counter() for name in offered}
    for result in results:
        for name in {dispatch.facts.get(fact) for dispatch in result.codegen or ()}:
            if name:
                counts.setdefault(name, Counter())[_depth(result)] += 1
    deepest = {name: next((depth for depth in Depth if own[depth]), Depth.NEVER) for name, own in counts.items()}
    rows = [Reached(name, depth, counts[name][depth]) for name, depth in deepest.items()]
    return sorted(rows, key=lambda row: (list(Depth).index(row.depth), row.name))


def _depth(result: Result) -> Depth:
    if result.was_executed:
        return Depth.EXECUTED
    return Depth.EMULATED if result.was_called else Depth.COMPILED
