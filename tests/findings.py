"""`python -m tests.findings` writes the tables of docs/findings.md from the built-in known failures."""

import re

from generators.files import write_atomically
from runner.results.failure import Stage
from runner.results.known_failures import BUILT_IN_FILE, read_known_failures
from tests.support import ROOT

PAGE = ROOT / "docs/findings.md"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end of generated -->)", re.DOTALL)

SECTIONS = {
    "Wrong values": [Stage.CHECK, Stage.AUDIT],
    "Failures at load and at run time, and races": [Stage.LOAD, Stage.RUN],
    "Compile failures": [Stage.COMPILE],
}


def told_by(signature):
    if signature.fault:
        return f"The model `{signature.fault}`"
    if signature.no_model:
        return f"Device and traits alone. {signature.no_model}"
    if signature.signal:
        return f"{signature.signal} in {' or '.join(f'`{name}`' for name in signature.stack)}"
    return " or ".join(f"`{text}`" for text in signature.diagnostics)


def row(entry):
    example, scope = entry.examples[0], entry.scope
    name = f"[`{entry.name}`]({entry.upstream})" if entry.upstream else f"`{entry.name}`"
    where = ", ".join(f"`{target}`" for target in scope.targets) or "All"
    where += f" on {scope.device}" if scope.device else ""
    case = f"`{example.id}` on `{example.target}`" + "".join(f" `{flag}`" for flag in example.flags)
    case += ", emulated" if example.emulated else ""
    return f"| {name} | {where} | {case} | {entry.reason} | {told_by(entry.signature)} |"


def tables():
    entries = read_known_failures([BUILT_IN_FILE])
    lines = []
    for title, stages in SECTIONS.items():
        lines += [f"## {title}", "", "| Name | Targets | Example | What happens | Told by |", "|---|---|---|---|---|"]
        lines += [*(row(entry) for entry in entries if entry.signature.stage in stages), ""]
    return "\n".join(lines) + "\n"


def page():
    return GENERATED.sub(lambda _: tables(), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    write_atomically(PAGE, page())
