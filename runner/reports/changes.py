"""The differences between two runs: in full as text, and shortened as Markdown."""

from collections.abc import Iterator, Sequence

from runner.reports.markup import code, document, left_out, one_line, prose, table
from runner.reports.overview import cases
from runner.results.diff import Change, Difference

_MAX_ROWS = 50
_MAX_TEXT_LINE = 1000


def changes_text(differences: Sequence[Difference], notes: Sequence[str]) -> str:
    lines = [one_line(note, limit=_MAX_TEXT_LINE) for note in notes]
    for heading, group in _groups(differences):
        lines.append(heading)
        for difference in group:
            line = f"{difference.id} on {difference.target}: {difference.detail}"
            lines.append(f"  {one_line(line, limit=_MAX_TEXT_LINE)}")
        lines.append("")
    lines.append(_verdict(differences))
    return "\n".join(lines) + "\n"


def changes_markdown(differences: Sequence[Difference] | None, notes: Sequence[str]) -> str:
    """`differences` is None where there was nothing to compare with."""
    blocks = ["# Changes since the earlier run"]
    if differences is not None:
        blocks.append(f"**{_verdict(differences)}**")
    blocks += map(prose, notes)
    for heading, group in _groups(differences or ()):
        rows = ([code(each.id), code(each.target), code(each.detail, _MAX_TEXT_LINE)] for each in group[:_MAX_ROWS])
        blocks += [
            f"## {heading}",
            table(["Case", "Target", "Change"], rows),
            *left_out(total=len(group), shown=_MAX_ROWS),
        ]
    return document(blocks)


def _groups(differences: Sequence[Difference]) -> Iterator[tuple[str, list[Difference]]]:
    """A heading and its differences, for each kind of change that occurs."""
    for change in Change:
        if group := [each for each in differences if each.change is change]:
            heading = f"{change.title} ({len(group):,})"
            if change.is_regression:
                heading += ": regression"
            yield heading, group


def _verdict(differences: Sequence[Difference]) -> str:
    if regressed := {(each.id, each.target) for each in differences if each.change.is_regression}:
        return f"{cases(len(regressed))} regressed."
    return "No regressions." if differences else "No changes."
