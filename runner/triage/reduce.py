"""Shrinks a finding's sizes, options and flags, for as long as its failure stays the same one."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from generators.config import GemmConfig, problems, types_of
from generators.errors import InputError
from generators.operations.operation import Count
from generators.options import OPTIONS
from generators.suite.case import Pipeline
from generators.suite.pin_block import pipeline_with
from generators.type_spellings import type_fields
from runner.engine.job import Job
from runner.results.failure import AuditRule, Diagnosis, Violation
from runner.triage.finding import Finder, Finding

Changes = dict[str, Any]  # Fields of a config.

_COUNTS = [option.field for option in OPTIONS if isinstance(option, Count)]


class Reduced(NamedTuple):
    finding: Finding
    is_finished: bool  # Otherwise the time ran out while there were steps left to try.


def reduce(finder: Finder, finding: Finding, seconds: float) -> Reduced:
    """Greedy: take the first step that keeps the failure, and look again from there."""
    deadline = time.monotonic() + seconds
    finding = finder.find(_on_its_own(finding.job), finding.failure) or finding
    original = finding
    tried: set[Job] = set()

    def next_smaller(current: Finding) -> Finding | None:
        for job in _steps(current):
            if job not in tried:
                if time.monotonic() > deadline:
                    break
                tried.add(job)
                with contextlib.suppress(InputError):  # The compiler may refuse a flag without its companion.
                    smaller = finder.find(job, current.failure)
                    if smaller and _is_the_same_bug(original, smaller):
                        return smaller
        return None

    while smaller := next_smaller(finding):
        finding = smaller
    return Reduced(finding, is_finished=tried.issuperset(_steps(finding)))


def _on_its_own(job: Job) -> Job:
    """Its pipeline's flags become the job's like any others, and its MLIR follows its config.

    A pin keeps its name, which is all that it takes to run the case again.
    """
    case = job.case
    pipeline = case.pipeline if case.pipeline.pin else Pipeline(compilation_info=case.pipeline.compilation_info)
    return replace(job, case=replace(case, pipeline=pipeline, source=case.source if case.edited else None))


def _is_the_same_bug(original: Finding, smaller: Finding) -> bool:
    """News must not shrink into a known bug that looks the same."""
    if original.is_news and not smaller.is_news:
        return False
    return _loses_the_same_bits(original.result.diagnosis, smaller.result.diagnosis)


def _loses_the_same_bits(first: Diagnosis | None, second: Diagnosis | None) -> bool:
    """Where both say. A smaller case may give too little evidence for a diagnosis."""
    losses = [(each.operand_bits, each.sum_bits) for each in (first, second) if each and each.names_lost_bits]
    return len(set(losses)) < 2


def _steps(finding: Finding) -> Iterator[Job]:
    job, case = finding.job, finding.job.case
    # An edited file is the case, whatever its config says. And any small case lacks a matrix instruction.
    symptom = finding.failure.symptom
    needs_its_sizes = isinstance(symptom, Violation) and symptom.rule is AuditRule.MISSING_INSTRUCTION
    if not case.edited and not needs_its_sizes:
        for config in smaller_configs(case.config):
            if not (case.pipeline.pin and case.pipeline.pin.misfit(config)):
                yield replace(job, case=replace(case, config=config))
        if pin := case.pipeline.pin:
            for simpler in (replace(pin, tiling=tiling) for tiling in pin.tiling.simpler()):
                yield replace(job, case=replace(case, pipeline=pipeline_with(simpler)))
    if case.pipeline.compilation_info:
        yield replace(job, case=replace(case, pipeline=Pipeline()))
    for position in range(len(job.flags)):
        yield replace(job, flags=job.flags[:position] + job.flags[position + 1 :])


def smaller_configs(config: GemmConfig) -> Iterator[GemmConfig]:
    for changes in (*_smaller(config), *_simpler(config)):
        with contextlib.suppress(InputError):
            if (changed := replace(config, **changes)) != config:
                yield changed


def _smaller(config: GemmConfig) -> Iterator[Changes]:
    """The boldest steps first. Powers of two keep a case aligned, and one more keeps it ragged."""
    alone: Changes = {"groups": (), "shared_lhs": problems(config)[0].shared_lhs}
    for m, n, k in config.groups:
        yield {"M": m, "N": n, "K": k} | alone
    if config.groups:
        yield alone
    sizes = {"M": config.M, "N": config.N, "K": config.K, "batch": config.batch or 0}
    for limit in (2, 4, 16):
        yield _in_all_problems(config, {name: limit for name, size in sizes.items() if size > limit})
    side = (config.symmetric or "").partition("-")[0]
    square = {"left": ("M", "K"), "right": ("N", "K")}.get(side, ())  # These shrink together.
    for name, size in sizes.items():
        half = size // 2
        for smaller in sorted({1, 2, 3, 4, 8, 16, 17, 32, 64, half, half | 1}):
            if 0 < smaller < size:
                yield _in_all_problems(config, dict.fromkeys(square if name in square else [name], smaller))
    for field in _COUNTS:
        yield from ({field: smaller} for smaller in (1, 2, 4, 16) if smaller < (getattr(config, field) or 0))


def _in_all_problems(config: GemmConfig, sizes: Changes) -> Changes:
    """Problems that share A have the same M and K, so they shrink together."""
    if not config.shared_lhs:
        return sizes
    limits = [sizes.get(name, math.inf) for name in "MNK"]
    return sizes | {"groups": [tuple(map(min, shape, limits)) for shape in config.groups]}


def _simpler(config: GemmConfig) -> Iterator[Changes]:
    defaults = {option.field: option.default for option in OPTIONS}
    yield defaults | {"tA": "N", "tB": "N"}
    yield from ({field: default} for field, default in defaults.items())
    yield {field: defaults[field] for field in ("batch", "shared_lhs", "shared_rhs", "gathered_rhs")}
    yield {"dynamic": "", "assumed_multiple": None}
    yield from ({"groups": config.groups[:n] + config.groups[n + 1 :]} for n in range(len(config.groups)))
    yield from ({"dynamic": config.dynamic.replace(letter, "")} for letter in config.dynamic)
    yield from ({"tA": "N"}, {"tB": "N"})
    yield from ({name: 1} for name in "MNK" if getattr(config, name) == 0)
    yield type_fields("f32xf32/f32/f32")
    if not types_of(config).accumulator.is_float:
        yield type_fields("i32xi32/i32/i32")
    yield {"result_element_type": config.accumulator_element_type}
    if config.rhs_element_type:
        yield from ({"rhs_element_type": None}, {"operand_element_type": config.rhs_element_type})
    elif types_of(config).accumulator.is_float:
        yield {"operand_element_type": config.accumulator_element_type}
