"""Results as JUnit XML. Only a verified case counts as passed."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from runner.reports.terminal import describe
from runner.results.judge import judge_run
from runner.results.result import Result, Status
from runner.results.run import Run


def junit(run: Run) -> str:
    results = run.results
    root = ElementTree.Element("testsuites", _counts(results), name="gemmcheck")
    for target in sorted({result.target for result in results}):
        members = [result for result in results if result.target == target]
        suite = ElementTree.SubElement(root, "testsuite", _counts(members), name=target)
        for result in members:
            case = ElementTree.SubElement(suite, "testcase", classname=target, name=result.id, time=str(result.seconds))
            message = f"{result.shown_as}{result.emulation_mark}: {result.message}"
            if result.fails_run:
                failure = ElementTree.SubElement(case, "failure", message=message, type=result.stage or "device")
                failure.text = describe(result)
            elif result.status is not Status.VERIFIED:
                ElementTree.SubElement(case, "skipped", message=message).text = result.known_reason
    verdict = judge_run(run)
    if verdict.exit_status and not any(result.fails_run for result in results):
        _add_error(root, verdict.text)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    # XML has no way to write most control characters, which a compiler's colours are made of.
    text = re.sub("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _add_error(root: ElementTree.Element, message: str) -> None:
    """For a run that is red though no case is, as one that was cut short."""
    suite = ElementTree.SubElement(root, "testsuite", _counts([]), name="run", tests="1", errors="1")
    case = ElementTree.SubElement(suite, "testcase", classname="run", name="the run as a whole")
    ElementTree.SubElement(case, "error", message=message)
    root.set("tests", str(int(root.attrib["tests"]) + 1))
    root.set("errors", "1")


def _counts(results: Sequence[Result]) -> dict[str, str]:
    failures = sum(result.fails_run for result in results)
    passed = sum(result.status is Status.VERIFIED for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(failures),
        "errors": "0",
        "skipped": str(len(results) - failures - passed),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
