"""What a run of the fuzzer did and found, for the terminal and for a job's summary."""

from runner.reports.markup import code, code_block, document, left_out, prose
from runner.reports.overview import cases
from runner.triage.fuzz.bugs import Bug
from runner.triage.fuzz.fuzzer import Fuzzer

_MOST_SHOWN = 30


def summary_lines(fuzzer: Fuzzer) -> list[str]:
    found = (f"{bug.hits:4} × {bug.result.id}{_state(bug)}: {bug.result.kind}" for bug in fuzzer.bugs.all)
    return [*_effort(fuzzer), *found]


def summary_markdown(fuzzer: Fuzzer, title: str) -> str:
    blocks = [f"# {prose(title)}", f"**{count_of_findings(fuzzer)}.**", *map(prose, _effort(fuzzer))]
    new_first = sorted(fuzzer.bugs.all, key=lambda bug: bug.is_old)
    for bug in new_first[:_MOST_SHOWN]:
        blocks += [
            f"## {code(bug.result.id)} at stage {bug.failure.stage}{bug.result.emulation_mark}{_state(bug)}",
            code(bug.failure.message),
            code_block(bug.result.rerun),
        ]
    return document([*blocks, *left_out(len(new_first), _MOST_SHOWN)])


def count_of_findings(fuzzer: Fuzzer) -> str:
    earlier = sum(bug.is_old for bug in fuzzer.bugs.all)
    new = len(fuzzer.bugs.all) - earlier
    count = "1 new finding" if new == 1 else f"{new} new findings"
    return f"{count}, and {earlier} of earlier runs" if earlier else count


def _effort(fuzzer: Fuzzer) -> list[str]:
    counts = ", ".join(f"{count} {name}" for name, count in fuzzer.tried.most_common())
    in_all = f", and the corpus has {len(fuzzer.corpus.choices()):,}" if fuzzer.corpus.path else ""
    return [
        f"{cases(fuzzer.tried.total())}: {counts}",
        f"They were chosen from {fuzzer.screened:,}. They reached {fuzzer.new_choices:,} new decisions{in_all}.",
    ]


def _state(bug: Bug) -> str:
    return (" (found by an earlier run)" if bug.is_old else "") + ("" if bug.is_reduced else " (not reduced)")
