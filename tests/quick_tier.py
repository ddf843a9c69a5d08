"""`python -m tests.quick_tier RESULTS...` says how much of the nightly tier's reach the quick tier has.

Give it the results of the nightly tier, from this machine. For each pipeline and each intrinsic that the compiler chose
for itself and the quick tier misses, it names the cheapest case that would bring it. It exits with 1 under the goal.
"""

import sys
from pathlib import Path

from runner.engine.machine import Machine
from runner.engine.selection import select
from runner.engine.settings import Settings
from runner.results.sources import read_runs

GOAL = 0.9


def reached_by(result, is_pinned):
    """By kind. A pin's pipeline counts, but its intrinsic is not the compiler's choice."""
    dispatches = result.codegen or ()
    intrinsics = {each.intrinsic for each in dispatches if each.intrinsic and not is_pinned}
    return {"pipelines": {each.pipeline for each in dispatches}, "self-chosen intrinsics": intrinsics}


def report(target, results):
    """Returns whether the goal is met."""
    machine = Machine(Settings(target=(target,), tier="nightly"), print)
    pinned = {job.case.id for job in select(machine, []).jobs if job.case.pipeline.compilation_info}
    quick = {job.case.id for job in select(Machine(Settings(target=(target,)), print), []).jobs}
    reach = {result: reached_by(result, result.id in pinned) for result in results}
    seconds = sum(result.seconds for result in results if result.id in quick)
    print(f"{target}: {len(quick)} quick cases, which took {seconds:.0f} s in all")
    is_met = True
    for kind in ("pipelines", "self-chosen intrinsics"):
        in_nightly = set().union(*(own[kind] for own in reach.values()))
        in_quick = set().union(*(own[kind] for result, own in reach.items() if result.id in quick))
        print(f"  {len(in_quick)} of {len(in_nightly)} {kind}")
        is_met &= len(in_quick) >= GOAL * len(in_nightly)
        for name in sorted(in_nightly - in_quick):
            bringers = [result for result, own in reach.items() if name in own[kind]]
            best = min(bringers, key=lambda result: (not result.was_called, bool(result.failures), result.seconds))
            print(f"    {name}: {best.id}, {best.shown_as} in {best.seconds:.1f} s")
    return is_met


def main(paths):
    results = [result for run in read_runs(map(Path, paths)).values() for result in run.results]
    targets = sorted({result.target for result in results})
    met = [report(target, [result for result in results if result.target == target]) for target in targets]
    return 0 if met and all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
