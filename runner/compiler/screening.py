"""The short way to a kernel's decisions, for the fuzzer.

Scheduling the host's code takes most of the time before the decisions, and seldom bears on them. So the compiler stops
once it has formed the dispatches, and goes on without the functions that call them. What it then decides is a good
guess, and only a whole compile is taken as fact.
"""

import re
from typing import NamedTuple

# The locations tell whose error a later one is. This step verifies, since a front end's invalid op may hang a pass.
TO_DISPATCHES = ("--compile-to=flow", "--mlir-print-debuginfo", "--mlir-print-local-scope")
ON_TO_DECISIONS = ("--compile-from=flow", "--compile-to=executable-configurations", "--verify=false")

_HOST_FUNCTION = re.compile(r"\n  util\.func .*?\n  }[^\n]*", re.DOTALL)
# Only from its caller does a dispatch learn the layout of an encoded tensor, or what a dynamic size is a multiple of.
_BEARS_ON_DECISIONS = re.compile(r"encoding|util\.assume")


class Parts(NamedTuple):
    needed: str  # A module.
    callers: str  # The functions that were taken out of it.


def split(module: str) -> Parts:
    """`module` is what `TO_DISPATCHES` gives."""
    callers = [function for function in _HOST_FUNCTION.findall(module) if not _BEARS_ON_DECISIONS.search(function)]
    for function in callers:
        module = module.replace(function, "")
    # A private executable that nothing calls would be deleted.
    return Parts(module.replace("flow.executable private", "flow.executable public"), "".join(callers))
