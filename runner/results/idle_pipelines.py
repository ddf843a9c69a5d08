"""Pipelines with a setting that changed no code in any of their cases."""

from collections import defaultdict
from collections.abc import Sequence

from runner.results.result import Result


def idle_pipelines(results: Sequence[Result]) -> list[tuple[str, list[Result]]]:
    """A sentence for each, and the results that it rests on. A case that did not compile has no say."""
    by_way: dict[tuple[str, str, tuple[str, ...]], list[Result]] = defaultdict(list)
    for result in results:
        if result.pipeline and result.module_hash:
            by_way[result.target, result.pipeline, result.flags].append(result)
    found = []
    for (target, name, _), members in sorted(by_way.items()):
        idle = [each for each in members[0].idle_settings if all(each in other.idle_settings for other in members)]
        if idle:
            cases = "its one case" if len(members) == 1 else f"any of its {len(members)} cases"
            found.append((f"{target}: pipeline {name} changes no code with {' or '.join(idle)}, in {cases}", members))
    return found
