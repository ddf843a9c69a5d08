"""The job summary: all the counts, and a few cases of each cause."""

from collections import Counter
from collections.abc import Iterator, Sequence

from runner.reports.markup import code, code_block, document, left_out, prose, table
from runner.reports.overview import LEGEND, STATUS_LABELS, TIMING_COLUMNS, Overview, Section, cases
from runner.results.reach import Reached
from runner.results.result import Result, Shown

_MAX_GROUPS = 30
_MAX_CASES = 5
_MAX_ROWS = 100


def markdown_report(overview: Overview) -> str:
    return document(_blocks(overview))


def _blocks(overview: Overview) -> Iterator[str]:
    yield f"# {prose(overview.title)}"
    yield f"**{overview.verdict}.** {_counts(overview.totals, ', ')}".rstrip()
    for heading, sentences in (
        ("Results are missing", overview.gaps),
        ("Not executed", overview.not_executed),
    ):
        if sentences:
            yield "\n".join([f"> **{heading}**", *(f"> - {prose(each)}" for each in sentences[:_MAX_ROWS])])
            yield from left_out(len(sentences), _MAX_ROWS)
    if overview.facts:
        yield " · ".join(f"{name} {code(value)}" for name, value in overview.facts)
    if overview.devices:
        yield "## Types by target"
        rows = [["Executed on", *map(prose, overview.devices.values())]]
        for types, row in overview.grid.items():
            rows.append([types, *(_counts(row.get(target, Counter()), "<br>") for target in overview.devices)])
        yield table(["Operands/accumulator/result", *map(code, overview.devices)], rows)
        yield LEGEND
    if overview.reach:
        yield "## Pipelines and intrinsics"
        reach = ([code(each.target), _depths(each.pipelines), _depths(each.intrinsics)] for each in overview.reach)
        yield table(["Target", "Pipelines", "Intrinsics"], reach)
    for section in overview.sections:
        yield f"## {section.title} ({section.size:,})"
        yield from _failures(section) if section.is_failure else _reasons(section)
        yield from left_out(len(section.groups), _MAX_GROUPS, "groups")
    if overview.timings:
        yield "## Timings"
        shown = overview.timings[:_MAX_ROWS]
        yield table(TIMING_COLUMNS, ([code(id), code(target), *figures] for id, target, *figures in shown))
        yield from left_out(len(overview.timings), _MAX_ROWS)


def _counts(counts: Counter[Shown], separator: str) -> str:
    return separator.join(
        f"{sign} {counts[status]:,} {word}" for status, (sign, word) in STATUS_LABELS.items() if counts[status]
    )


def _depths(reached: Sequence[Reached]) -> str:
    return ", ".join(f"{count} {depth}" for depth, count in Counter(each.depth for each in reached).items())


def _failures(section: Section) -> Iterator[str]:
    for cause, results in section.groups[:_MAX_GROUPS]:
        yield f"### {code(cause)}: {cases(len(results))}"
        rows = ([code(each.id), code(each.place), _what_happened(each)] for each in results[:_MAX_CASES])
        yield table(["Case", "Target", "Message"], rows)
        yield from left_out(len(results), _MAX_CASES)
        # A command that is cut short would do something else.
        if 0 < len(results[0].rerun) <= 4000:
            yield code_block(results[0].rerun)


def _what_happened(result: Result) -> str:
    repeats = f" (wrong in {result.wrong_repeats} of {result.repeats} runs)" if result.repeats > 1 else ""
    return code(result.message.partition("\n")[0]) + (repeats if result.wrong_repeats else "")


def _reasons(section: Section) -> Iterator[str]:
    rows = [
        [prose(reason, 600), f"{len(results):,}", code(", ".join(sorted({each.place for each in results})))]
        for reason, results in section.groups[:_MAX_GROUPS]
    ]
    yield table(["Reason", "Cases", "Targets"], rows)
