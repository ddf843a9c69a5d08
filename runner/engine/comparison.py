"""Two sides of a comparison: the work that both can do, and what their differences leave unsaid."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from generators.errors import InputError
from runner.compiler.builder import Builder
from runner.compiler.dumping import names_a_tuning_spec
from runner.compiler.idle_settings import Effect, effect_of_flag
from runner.engine.machine import Machine
from runner.engine.selection import Selection
from runner.engine.sources import read_sources
from runner.engine.work import Work
from runner.results.diff import CHANGES_OF_CODE, Difference
from runner.results.run import Run


class Side(NamedTuple):
    work: Work
    run: Run


def common_work(old: Machine, new: Machine, names: Sequence[str]) -> tuple[Work, Work, list[str]]:
    """A release may lack a pipeline or an intrinsic. Such cases are left out, and the notes say so."""
    selections = Selection(old), Selection(new)
    for source in read_sources(names, new.warn):
        if source.bundle:
            raise InputError(f"{source.name}: a bundle is compiled already; run each, and give the results to `diff`")
        for selection in selections:
            selection.add(source)
    before, after = ({job.key for job in selection.work().jobs} for selection in selections)
    if not (shared := before & after):
        raise InputError("the two sides have no case in common: check --target, and the releases that a pipeline needs")
    notes = [
        f"Left out: {len(own - shared):,} of the {name} side's {len(own):,} cases, which the other does not have."
        for name, own in (("old", before), ("new", after))
        if own - shared
    ]
    return selections[0].work(shared), selections[1].work(shared), notes


def remarks(old: Side, new: Side, differences: Sequence[Difference]) -> Iterator[str]:
    before, after = old.run.environment.iree_compiler, new.run.environment.iree_compiler
    if before != after:
        yield f"The IREE compiler went from {before} to {after}."
    old_flags, new_flags = (" ".join(side.work.machine.settings.compile_flag) or "none" for side in (old, new))
    if old_flags != new_flags:
        yield f"The flags went from {old_flags} to {new_flags}."
    changed = {(each.id, each.target) for each in differences if each.change in CHANGES_OF_CODE}
    for side, other in ((old, new), (new, old)):
        for flag in side.work.machine.settings.compile_flag:
            if flag not in other.work.machine.settings.compile_flag:
                yield from _remarks_on_flag(side, flag, changed)


def _remarks_on_flag(side: Side, flag: str, changed: set[tuple[str, str]]) -> Iterator[str]:
    for target in side.run.environment.devices:
        compiled = [result for result in side.run.results if result.target == target and result.module_hash]
        among = "its one case" if len(compiled) == 1 else f"any of its {len(compiled):,} cases that compile"
        effect = _effect(side, flag, target, changed)
        if effect is Effect.KERNELS:
            if compiled and not any(other == target for _, other in changed):
                yield f"{target}: {flag} changed the kernels' code or their names, but none of the decisions."
        elif not compiled:
            yield f"{target}: no case compiles, with {flag} or without it."
        elif effect is Effect.HOST_PART:
            yield f"{target}: {flag} changed nothing in the kernels, in {among}. Only the module's host part differs."
        elif not names_a_tuning_spec(flag) or any(result.tuned for result in compiled):
            yield f"{target}: {flag} changed nothing: the code is the same without it, in {among}."
        else:
            yield f"{target}: {flag} changed nothing: the spec does not match {among}, or this back end reads none."


def _effect(side: Side, flag: str, target: str, changed: set[tuple[str, str]]) -> Effect:
    """Cases that did change are tried first, so that a flag with an effect costs few compiles."""
    work = side.work
    compiled = {result.id for result in side.run.results if result.target == target and result.module_hash}
    jobs = [job for job in work.jobs if str(job.target) == target]
    jobs.sort(key=lambda job: (job.case.id, target) not in changed)
    effect = Effect.NOTHING
    for batch in work.plan(jobs, processes=1):
        assert isinstance(batch.source, Builder)  # No side has a bundle.
        together = {job.case.id: job.case for job in batch.jobs if job.case.id in compiled and not job.case.edited}
        alone = [[job.case] for job in batch.jobs if job.case.id not in together]
        for cases in filter(None, (list(together.values()), *alone)):
            effect = max(effect, effect_of_flag(batch.source, cases, flag))
            if effect is Effect.KERNELS:
                return effect
    return effect
