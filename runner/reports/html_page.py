"""One self-contained page. It carries its results as data, and builds only what is opened."""

import html
import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from runner.reports.overview import LEGEND, STATUS_LABELS, TIMING_COLUMNS, Overview, types_of_case
from runner.results.reach import Depth
from runner.results.result import Result


def html_report(overview: Overview) -> str:
    folder = files("runner.reports") / "page"
    page, style, script = ((folder / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    return Template(page).substitute(
        title=html.escape(overview.title),
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # Without a "<", no text can close the element that holds it.
        data=json.dumps(_data(overview), separators=(",", ":")).replace("<", "\\u003c"),
    )


def _data(overview: Overview) -> dict[str, Any]:
    shared = ("verdict", "is_clean", "gaps", "not_executed", "facts", "totals", "timings")
    return {name: getattr(overview, name) for name in shared} | {
        "labels": STATUS_LABELS,
        "legend": LEGEND,
        "timing_columns": TIMING_COLUMNS,
        "timing_types": [types_of_case(id.partition(".")[0]) for id, *_ in overview.timings],
        "devices": list(overview.devices.items()),
        "grid": [[types, list(map(row.get, overview.devices))] for types, row in overview.grid.items()],
        "reach": [each._asdict() for each in overview.reach],
        "depths": list(Depth),
        "sections": [
            {
                "title": section.title,
                "is_failure": section.is_failure,
                "groups": [[name, list(map(_case, results))] for name, results in section.groups],
            }
            for section in (*overview.sections, overview.decisions)
            if section.groups
        ],
    }


def _case(result: Result) -> dict[str, Any]:
    messages = dict.fromkeys([result.message, *(failure.message for failure in result.failures)])
    notes = [f"Cause: {result.cause}"] if result.cause else []
    if result.repeats > 1 and result.wrong_repeats:
        how_often = "Always" if result.wrong_repeats == result.repeats else "Sometimes"
        notes.append(f"{how_often} wrong: {result.wrong_repeats} of {result.repeats} runs")
    notes += [f"Device: {result.device}"] if result.device else []
    notes += ["Emulated, not executed on a device"] if result.emulated else []
    notes += [f"Flags: {' '.join(result.flags)}"] if result.flags else []
    notes += [f"Warning: {warning}" for warning in result.warnings]
    notes += ["A tuning spec matched it"] if result.tuned else []
    notes += [f"Its share of compiling: {result.compile_seconds:.2f} s"] if result.compile_seconds else []
    details = {
        "decisions": [str(dispatch) for dispatch in result.codegen or ()],
        "messages": list(filter(None, messages)),
        "notes": notes,
        "rerun": result.rerun,
        "map": [row[:32] for row in result.wrong_map[:32]],
    }
    case = {"id": result.id, "target": result.target, "types": types_of_case(result.config_id)}
    return case | {key: value for key, value in details.items() if value}
