"""The options that commands and the pytest plugin share: keyword arguments for `add_argument`.

pytest reads this file in every project, without importing its package. So it imports nothing of ours.
Each key is a field of `Settings`, which has the defaults.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

DEFAULT_TIMEOUT = 300

Options = Mapping[str, dict[str, Any]]


def _many(metavar: str, help: str) -> dict[str, Any]:
    return {"action": "append", "metavar": metavar, "help": help}


def _one(metavar: str, kind: Callable[[str], Any], help: str) -> dict[str, Any]:
    return {"type": kind, "metavar": metavar, "help": help}


def _switch(help: str) -> dict[str, Any]:
    return {"action": "store_true", "default": None, "help": help}


SELECTION = {
    "tier": {"choices": ("quick", "nightly"), "help": "nightly includes quick, the default"},
    "shard": _one("I/N", str, "take part I of N, counting from 1"),
    "only": _many("ID", "take only this case, whatever its tier; * and ? are wildcards"),
}
BUILD = {
    "target": _many("T", "a back end such as cpu, or a target such as cuda:sm_80 (default: cpu, cuda, rocm, vulkan)"),
    "compile_flag": _many("F", "an extra flag for iree-compile, joined with '='"),
    "iree": _one("PATH", Path, "an iree-compile, a build folder or a virtual environment (default: the wheels)"),
    "allow": _many("WHAT", "permit a departure from IEEE, such as tf32"),
    "cache_dir": _one("DIR", Path, "where builds are kept (default: ~/.cache/gemmcheck)"),
    "timeout": _one("S", float, f"seconds for one compile or one call (default: {DEFAULT_TIMEOUT})"),
    "jobs": _one("N", int, "processes to work in (default: one per core)"),
    "no_batch": _switch("compile each kernel as a module of its own"),
}
DEVICE = {
    "device": _many("URI", "execute here, as in cuda://1 (default: every device that fits)"),
    "reference": _one("f64|f32", str, "the precision of the reference for realistic data (default: f64)"),
    "repeat": _one("N", int, "call each kernel N times on the same operands, to find races"),
    "memory_budget": _one("GIB", float, "the most that one case may need (default: half of the memory)"),
}
VERDICT = {
    "known_failures": _many("FILE", "use this list; `built-in` names the default one, and `none` no list"),
    "require_device": _switch("fail the cases that have no device to run on, and a run that executes nothing"),
    "compile_only": _switch("compile and audit, but execute nothing"),
    "no_emulate": _switch("only compile the CUDA and ROCm cases that no device fits"),
    "dump_dir": _one("DIR", Path, "keep each case's MLIR, log and emitted code here"),
}
ALL = SELECTION | BUILD | DEVICE | VERDICT


def named(*names: str) -> Options:
    return {name: ALL[name] for name in names}


def add_options(add: Callable[..., Any], *groups: Options, prefix: str = "") -> None:
    for group in groups:
        for name, keywords in group.items():
            add(f"--{prefix}{name}".replace("_", "-"), **keywords)


def add_verbose(add: Callable[..., Any]) -> None:
    """pytest has a `-v` of its own."""
    add("-v", "--verbose", action="store_true", help="show every result, and every case of each cause and known bug")


def add_sources(add: Callable[..., Any], kinds: str = "SUITE|DIR|BUNDLE|MODEL|ID") -> None:
    add("sources", nargs="*", metavar=kinds, help="what to take (default: the built-in suites, and all in ./suites)")
