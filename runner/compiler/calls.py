"""Says which dispatches each function of a batch calls.

The compiler merges identical dispatches under the first one's name, so names alone would credit code to the
wrong case. The host's code, as it stands before any executable is translated, says which function calls which.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runner.compiler.dumping import CALLERS

# Each reads MLIR's custom form, and its generic one. Only screening gives `flow.dispatch`.
_FUNCTION = re.compile(r'\n\s*(?:util\.func public @|"util\.func".*sym_name = ")([\w$]+)((?s:.*?))util\.return')
_DISPATCH = re.compile(r'(?:stream\.cmd|flow)\.dispatch(?: \{?|".*entry_points = \[)@([\w$]+)::@([\w$]+)')


class Call(NamedTuple):
    executable: str
    export: str


def read_calls(dumps: Mapping[str, str]) -> dict[str, list[Call]]:
    """By function, each dispatch once, in the order of the code."""
    bodies = dict(_FUNCTION.findall(dumps.get(CALLERS, "")))

    def calls_of(function: str) -> list[Call]:
        # For torch and ONNX, the function only waits for another, which does the work.
        body = bodies[function] + bodies.get(f"{function}$async", "")
        return list(dict.fromkeys(Call(*names) for names in _DISPATCH.findall(body)))

    return {function: calls_of(function) for function in bodies}


def sets_that_share_nothing(calls: Mapping[str, Sequence[Call]]) -> list[list[str]]:
    """The functions that share an executable with another, in sets within which none does."""
    executables = {function: {call.executable for call in own} for function, own in calls.items()}
    callers = Counter(name for own in executables.values() for name in own)
    sets: list[list[str]] = []
    for function, own in executables.items():
        if any(callers[name] > 1 for name in own):
            fitting = (each for each in sets if all(own.isdisjoint(executables[other]) for other in each))
            if (chosen := next(fitting, None)) is None:
                sets.append(chosen := [])
            chosen.append(function)
    return sets
