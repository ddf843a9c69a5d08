"""The end of a run in a terminal: known bugs, failures by cause, and a table of the targets."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from runner.reports.causes import cause_of
from runner.reports.colour import PLAIN, STATUS_COLOURS, Colour, Painter
from runner.reports.markup import one_line
from runner.results.failure import gist
from runner.results.idle_pipelines import idle_pipelines
from runner.results.result import Excuse, Result, Shown, Status

_MOST_CASES = 8  # For each cause, without `-v`.


def summary(results: Sequence[Result], *, verbose: bool = False, paint: Painter = PLAIN) -> str:
    """What was not executed is said in words too, so that it cannot pass for verified."""
    ending = [
        *_table(results, paint),
        *_emulated(results),
        *_not_executed(results),
        *_unsupported(results),
        *_warnings(results),
        *(paint(one_line(sentence, limit=1000), Colour.YELLOW) for sentence, _ in idle_pipelines(results)),
    ]
    blocks = _known_bugs(results, verbose, paint), _failures(results, verbose, paint), ending
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _known_bugs(results: Sequence[Result], verbose: bool, paint: Painter) -> list[str]:
    """A case that meets two bugs counts for both."""
    met: dict[str, list[tuple[Result, Excuse]]] = defaultdict(list)
    for result in results:
        for excuse in result.excuses:
            met[one_line(excuse.name) or "(unnamed)"].append((result, excuse))
    lines = ["Known bugs:"] if met else []
    width = max(map(len, met), default=0)
    for name, members in sorted(met.items(), key=lambda item: (-len(item[1]), item[0])):
        first = members[0][1]
        link = one_line(first.upstream) or "no upstream link"
        lines.append(f"{len(members):5} × {paint(name.ljust(width), Colour.YELLOW)}  {link}")
        details = [first.reason] if verbose else []
        details += dict.fromkeys(excuse.caveat for _, excuse in members if excuse.caveat)
        details += [_case(result) for result, _ in members if verbose]
        lines += _indented(details)
    return lines


def _failures(results: Sequence[Result], verbose: bool, paint: Painter) -> list[str]:
    by_cause: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.fails_run and not result.lacks_required_device:  # Those are counted under the table.
            by_cause[cause_of(result)].append(result)
    lines = ["Failures, by cause:"] if by_cause else []
    for cause, members in sorted(by_cause.items(), key=lambda item: (-len(item[1]), item[0])):
        lines.append(f"{len(members):5} × {paint(one_line(cause), Colour.RED)}")
        shown = members if verbose else members[:_MOST_CASES]
        details = [_case(result) + _resembled(result) for result in shown]
        if left_out := len(members) - len(shown):
            details.append(f"and {left_out} more, which -v lists")
        lines += _indented(details)
    return lines


def _case(result: Result) -> str:
    return f"{result.id} on {result.place}"


def _resembled(result: Result) -> str:
    return f", like {' and '.join(each.name for each in result.resembles)}" if result.resembles else ""


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"        {one_line(line, limit=1000)}" for line in lines]


def _table(results: Sequence[Result], paint: Painter) -> list[str]:
    counts = Counter((result.target, result.counted_as) for result in results)
    targets = sorted({result.target for result in results})
    width = max(map(len, ["target", *targets]))

    def cell(count: int, status: Shown) -> str:
        text = str(count).rjust(len(status))
        return paint(text, STATUS_COLOURS[status]) if count else text

    lines = ["  ".join(["target".ljust(width), *Shown])]
    for target in targets:
        lines.append("  ".join([target.ljust(width), *(cell(counts[target, status], status) for status in Shown)]))
    return lines


def _emulated(results: Sequence[Result]) -> list[str]:
    """With those that failed there, known or not."""
    targets: dict[str, list[str]] = defaultdict(list)
    for result in results:
        if result.emulated:
            targets[result.why_emulated].append(result.target)
    what = "not executed on a device, but run in the emulator"
    return sorted(f"{', '.join(sorted(set(each)))}: {len(each)} {what}: {why}" for why, each in targets.items())


def _not_executed(results: Sequence[Result]) -> list[str]:
    """Each reason once, however many targets have it."""
    targets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        if result.skip and (result.status is Status.COMPILED or result.lacks_required_device):
            what = "failed as not executed" if result.fails_run else "not executed"
            targets[what, result.skip.text].append(result.target)
    return sorted(f"{', '.join(sorted(set(each)))}: {len(each)} {what}: {why}" for (what, why), each in targets.items())


def _unsupported(results: Sequence[Result]) -> list[str]:
    first = {result.target: result for result in reversed(results) if result.status is Status.UNSUPPORTED}
    return [f"{target}: unsupported, for one, {each.id}: {each.message}" for target, each in sorted(first.items())]


def _warnings(results: Sequence[Result]) -> list[str]:
    """A line for each kind of warning on a case that otherwise looks fine."""
    by_kind: dict[str, list[tuple[Result, str]]] = {}
    for result in results:
        if result.status in (Status.VERIFIED, Status.COMPILED):
            for warning in result.warnings:
                by_kind.setdefault(gist(warning), []).append((result, warning))
    lines = []
    for warned in by_kind.values():
        example, warning = warned[0]
        lines.append(f"{len(warned)} with a warning, for one {example.id} on {example.target}: {warning}")
    return lines
