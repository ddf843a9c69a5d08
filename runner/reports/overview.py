"""What a report says, apart from how it looks, so that the Markdown and the page cannot disagree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from generators.config import GemmConfig, spell_types
from generators.errors import InputError
from runner.reports.causes import cause_of
from runner.results.failure import gist
from runner.results.idle_pipelines import idle_pipelines
from runner.results.reach import Reach, reach
from runner.results.result import Result, Shown, Status
from runner.results.run import Run
from runner.results.timing import Timing

# In the order shown. Each has a sign and a word, so that none relies on its colour.
STATUS_LABELS = {
    Shown.FAILED: ("✗", "failed"),
    Shown.UNEXPECTED_PASS: ("!", "passed unexpectedly"),
    Shown.VERIFIED: ("✓", "verified"),
    Shown.EMULATED: ("◐", "emulated"),
    Shown.COMPILED: ("○", "compiled only"),
    Shown.KNOWN_FAILURE: ("△", "known to fail"),
    Shown.UNSUPPORTED: ("−", "unsupported"),
}
LEGEND = (
    "Verified: executed, and every element is right. "
    "Emulated: right in the emulator, but not executed on a device. "
    "Compiled only: not executed, so nothing is known about its results."
)
TIMING_COLUMNS = ("Case", "Target", "Median µs", "Spread", "TFLOP/s", "GB/s", "FLOP/byte", "BLAS µs")


@dataclass(frozen=True)
class Section:
    title: str
    groups: list[tuple[str, list[Result]]]  # By cause or reason, the largest first.
    is_failure: bool = False

    @property
    def size(self) -> int:
        return len({(each.id, each.target, each.flags) for _, results in self.groups for each in results})


@dataclass(frozen=True, kw_only=True)
class Overview:
    title: str
    verdict: str
    is_clean: bool
    gaps: Sequence[str]
    not_executed: list[str]
    facts: list[tuple[str, str]]
    totals: Counter[Shown]
    devices: dict[str, str]  # For each target: what it was executed on, or "not executed".
    grid: dict[str, dict[str, Counter[Shown]]]  # By types, then target. The last row is the sum.
    sections: list[Section]
    reach: list[Reach]
    decisions: Section  # Every case that has any, by its pipelines and intrinsics.
    timings: list[tuple[str, ...]]


def overview(run: Run, title: str, gaps: Sequence[str] = (), not_executed: Iterable[str] = ()) -> Overview:
    results = run.results
    failing = sum(result.fails_run for result in results)
    return Overview(
        title=title,
        verdict=_verdict(results, failing, gaps),
        is_clean=not failing and not gaps,
        gaps=gaps,
        not_executed=_not_executed(results, set(not_executed)),
        facts=_facts(run),
        totals=Counter(result.counted_as for result in results),
        devices=_devices(results),
        grid=_grid(results),
        sections=_sections(results),
        reach=reach(run),
        decisions=Section("Decisions", _grouped(results, _paths)),
        timings=[_timing_row(result, result.timing) for result in results if result.timing],
    )


def _facts(run: Run) -> list[tuple[str, str]]:
    environment = run.environment
    facts = [
        ("IREE compiler", environment.iree_compiler),
        ("IREE runtime", environment.iree_runtime),
        ("gemmcheck", environment.gemmcheck),
        ("Started", environment.started),
    ]
    flag_sets = {part.compile_flags for part in environment.parts or ()}
    # Files of gemmcheck 0.1 show their flags only in their results.
    counts = Counter((result.id, result.target) for result in run.results)
    flag_sets |= {each.flags for each in run.results if counts[each.id, each.target] > 1 and each.id == each.config_id}
    spelled = [" ".join(flags) for flags in sorted(flag_sets)]
    if len(spelled) > 1:
        facts.append(
            ("Runs that differ in --compile-flag, counted apart:", "; ".join(each or "none" for each in spelled))
        )
    else:
        facts += [("Compiler flags", each) for each in spelled]
    return [(name, value) for name, value in facts if value]


@cache
def types_of_case(config_id: str) -> str:
    try:
        return spell_types(GemmConfig.parse(config_id))
    except InputError:  # A later release may have written it, and its failure must still be shown.
        return "other"


def cases(count: int) -> str:
    return f"{count:,} case{'' if count == 1 else 's'}"


def _verdict(results: Sequence[Result], failing: int, gaps: Sequence[str]) -> str:
    if failing:
        verdict = f"{failing:,} of {cases(len(results))} {'fails' if failing == 1 else 'fail'} the run"
    elif any(result.was_executed for result in results):
        verdict = f"No unexpected failure in {cases(len(results))}"
    elif any(result.emulated for result in results):
        verdict = "Nothing was executed on a device, and emulation found no unexpected failure"
    else:
        verdict = "Nothing was executed"
    return f"{verdict}, and results are missing" if gaps else verdict


def _devices(results: Sequence[Result]) -> dict[str, str]:
    names: dict[str, set[str]] = {target: set() for target in sorted({result.target for result in results})}
    for result in results:
        if result.was_executed:
            names[result.target].add(result.device or "an unnamed device")
    emulated = {result.target for result in results if result.emulated}
    return {
        target: ", ".join(sorted(each)) or ("not executed, but emulated" if target in emulated else "not executed")
        for target, each in names.items()
    }


def _not_executed(results: Sequence[Result], named: set[str]) -> list[str]:
    """A back end that is named may still have run on a stand-in, as Vulkan does on lavapipe."""
    by_backend: dict[str, list[Result]] = {backend: [] for backend in named}
    for result in results:
        by_backend.setdefault(result.target.partition(":")[0], []).append(result)
    sentences = []
    for backend, own in sorted(by_backend.items()):
        executed = [result for result in own if result.was_executed]
        if not executed:
            counts = Counter(result.shown_as for result in own)
            done = [f"{cases(counts[each])} {each}" for each in (Shown.EMULATED, Shown.COMPILED) if counts[each]]
            rest = f": {', '.join(done)}, and none verified" if done else ""
            sentences.append(f"{backend} was not executed{rest}.")
        elif backend in named:
            devices = ", ".join(dict.fromkeys(_devices(executed).values()))
            sentences.append(f"{backend} was not executed, except for {cases(len(executed))} on {devices}.")
    return sentences


def _grid(results: Sequence[Result]) -> dict[str, dict[str, Counter[Shown]]]:
    rows: dict[str, dict[str, Counter[Shown]]] = defaultdict(lambda: defaultdict(Counter))
    total: dict[str, Counter[Shown]] = defaultdict(Counter)
    for result in results:
        for row in (rows[types_of_case(result.config_id)], total):
            row[result.target][result.counted_as] += 1
    return {types: dict(rows[types]) for types in sorted(rows)} | {"All types": dict(total)}


def _grouped(results: Sequence[Result], keys: Callable[[Result], Iterable[str]]) -> list[tuple[str, list[Result]]]:
    groups = defaultdict(list)
    for result in results:
        for key in dict.fromkeys(keys(result)):
            groups[key].append(result)
    return sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))


def _paths(result: Result) -> list[str]:
    paths = dict.fromkeys(dispatch.path for dispatch in result.codegen or ())
    return [", ".join(paths)] if paths else []


def _sections(results: Sequence[Result]) -> list[Section]:
    grouped = partial(_grouped, results)

    def reasons(status: Shown) -> Callable[[Result], Iterable[str]]:
        return lambda result: _reasons(result) if result.shown_as is status and not result.fails_run else ()

    sections = [
        Section("Failures", grouped(lambda result: [cause_of(result)] if result.fails_run else ()), is_failure=True),
        Section("Pipelines that change nothing", idle_pipelines(results)),
        Section("Known failures", grouped(reasons(Shown.KNOWN_FAILURE))),
        Section("Emulated", grouped(reasons(Shown.EMULATED))),
        Section("Compiled only", grouped(reasons(Shown.COMPILED))),
        Section("Unsupported", grouped(reasons(Shown.UNSUPPORTED))),
        Section("Allowances", grouped(lambda result: result.allowances)),
        Section("Warnings", grouped(lambda result: [gist(each) for each in result.warnings])),
    ]
    return [section for section in sections if section.groups]


def _reasons(result: Result) -> list[str]:
    if result.status is Status.KNOWN_FAILURE:
        return [str(excuse) for excuse in result.excuses] or ["no reason given"]
    return [result.message.partition("\n")[0] or "no reason given"]


def _timing_row(result: Result, timing: Timing) -> tuple[str, ...]:
    """In the order of `TIMING_COLUMNS`."""
    return (
        result.id,
        result.target,
        f"{timing.median_us:,.1f}",
        f"{timing.spread:.0%}",
        f"{timing.tflops:,.3f}",
        f"{timing.gigabytes_per_second:,.1f}",
        f"{timing.arithmetic_intensity:,.1f}",
        "" if timing.blas_us is None else f"{timing.blas_us:,.1f}",
    )
