"""Values and probes that several test files use."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from hypothesis import assume
from hypothesis import strategies as st

from generators import GemmConfig
from generators.element_types import ELEMENT_TYPES

ROOT = Path(__file__).parents[1]

# With these, the real compiler multiplies f32 as bf16.
DEMOTION = (
    "--compile-flag=--iree-global-opt-demote-contraction-inputs-type=bf16",
    "--compile-flag=--iree-global-opt-demote-contraction-inputs-operations=matmul",
)


def f32(*shapes):
    return [f"{shape}_NN_f32_f32_f32" for shape in shapes]


# For `wrapped_compiler`.
START_SUMS_AT_ONE = 'sed -i "s/constant 0.0/constant 1.0/" "$1"'


def stages_or_statuses(ran):
    return [result["stage"] or result["status"] for result in ran.results]


def start(folder, *words, **keywords):
    """A Python process that hears Ctrl-C, and whose children can be found by `MARK=folder`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, words)],
        cwd=folder,
        env=environment | {"MARK": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **keywords,
    )


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return value


def processes_marked(mark):
    """The live processes that inherited this text in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [int(path.parent.name)] if mark.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


@st.composite
def configs(draw):
    size = st.integers(0, 5000)
    side = draw(size)
    optional = {
        "batch": st.integers(0, 9),
        "dynamic": st.sets(st.sampled_from("BMNK")),
        "rhs_element_type": st.sampled_from(list(ELEMENT_TYPES)),
        "symmetric": st.sampled_from(["left-upper", "left-lower"]),
        "rhs_scale": st.just("row") | st.integers(1, 128),
        "alpha": st.floats(-1e20, 1e20),
        "beta": st.floats(-1e20, 1e20),
        "groups": st.lists(st.tuples(size, size, size), max_size=2),
        **dict.fromkeys(["bias", "relu", "causal"], st.booleans()),
    }
    fields = draw(st.fixed_dictionaries({}, optional=optional))
    flags = draw(st.sampled_from(["NN", "NT", "TN", "TT"]))
    operand = draw(st.sampled_from(list(ELEMENT_TYPES)))
    try:
        return GemmConfig(side, draw(size), side if "symmetric" in fields else draw(size), *flags, operand, **fields)
    except ValueError:
        assume(False)
