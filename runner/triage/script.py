"""A reproducer's `run.sh`, and its commands for a report: IREE's tools and POSIX utilities, and nothing of ours."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from generators.signature import Signature, Tensor
from runner.backends.instruction_set import InstructionSet
from runner.compiler.audit.rules import search_for
from runner.device import qemu
from runner.device.tensors import Array, input_flag, to_bytes
from runner.results.failure import Failure, Violation

MLIR_FILE = "repro.mlir"
INPUT_RETURNER = "call_and_return_input"  # The function that shows an overwritten input.
MOST_VALUES_SHOWN = 64  # Of a tensor, in a report.

_PROMISE = "Exits with 0 once the bug is mended."
_HEAD = f"""#!/bin/sh
# {_PROMISE} Needs iree-compile and iree-run-module on PATH.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"""

_RUNNER_FOR_ARM = """
# On any other CPU than Arm, it also needs qemu, and the folder of an iree-run-module for aarch64. That of a release is
# iree/_runtime_libs, from `pip install --no-deps --platform manylinux_2_28_aarch64 --target . iree-base-runtime`.
run_module() {{
  if [ "$(uname -m)" = aarch64 ]; then iree-run-module "$@"; return; fi
  qemu-aarch64 -L "${{QEMU_LD_PREFIX:-{libraries}}}" -cpu {cpu} \\
    "${{{tools}:?name the folder of an iree-run-module for aarch64}}/iree-run-module" "$@"
}}
"""

_CHECK = """
# check ACTUAL ACCEPTED BYTES: each line of ACCEPTED has the ranges of bits that are right for one element.
check() {
  od -An -v -tx"$3" "$1" | tr -s ' ' '\\n' | grep . | paste -d '|' - "$2" | awk -F '|' '
    { right = 0; n = split($2, ends, " ")
      for (i = 1; i < n; i += 2) if ("x" $1 >= "x" ends[i] && "x" $1 <= "x" ends[i + 1]) right = 1
      due = "x" ends[1] == "x" ends[2] ? "0x" ends[1] : "from 0x" ends[1] " to 0x" ends[2]
      if (!right && ++wrong <= 5) print "element " NR - 1 " is 0x" $1 ", should be " due }
    END { print wrong + 0 " of " NR " elements are wrong"; exit wrong > 0 }'
}
"""


class Steps(NamedTuple):
    script: str
    commands: list[str]  # What the script does, as a person would type it in its folder.


class Execution(NamedTuple):
    device: str
    function: str
    tensors: Signature
    arguments: Sequence[Array]
    qemu_cpu: str = ""  # If the module is for Arm, and was found to fail on this CPU of qemu's.


def _command(words: Sequence[str], timeout: float | None = None) -> str:
    """A word to a line. `timeout` is for a failure that is a hang."""
    limit = f"timeout {timeout:g} " if timeout else ""
    return f"\n{limit}" + " \\\n  ".join(words) + "\n"


def _compile(flags: Sequence[str], more: Sequence[str] = (), timeout: float | None = None) -> str:
    words = [f"iree-compile {MLIR_FILE}", *map(shlex.quote, flags), *more, '-o "$work/repro.vmfb"']
    return _HEAD + _command(words, timeout)


def _typed_compile(flags: Sequence[str]) -> str:
    return shlex.join(["iree-compile", MLIR_FILE, *flags, "-o", "repro.vmfb"])


def compile_steps(flags: Sequence[str], timeout: float | None) -> Steps:
    return Steps(_compile(flags, timeout=timeout) + '\necho "It compiles."\n', [_typed_compile(flags)])


def audit_steps(flags: Sequence[str], isa: InstructionSet, violation: Violation) -> Steps:
    search = search_for(violation, isa)
    listing = isa.hashed_code if search.in_hashed_code else isa.code
    grep = f"grep -E -h -m 3 -e {shlex.quote(search.pattern)}"
    lines = [
        _compile(flags, more=[f'{isa.dump_flag}="$work/code"']),
        f'cat "$work"/code/*{listing.suffix} > "$work/all"',
        f'if ! {grep} "$work/all"; then' if search.must_appear else f'if {grep} "$work/all"; then',
        f"  printf '%s\\n' {shlex.quote(violation.message)}",
        "  exit 1",
        "fi",
        'echo "The emitted code is as it should be."',
    ]
    due = "something" if search.must_appear else "nothing"
    typed = [
        _typed_compile([*flags, f"{isa.dump_flag}=code"]),
        f"{grep} code/*{listing.suffix}  # It should find {due}.",
    ]
    return Steps("\n".join(lines) + "\n", typed)


def as_found_by_emulation(script: str, failure: Failure) -> str:
    origin = "This was found by emulation, and needs a real GPU here."
    if not failure.may_be_hidden:
        return script.replace(_PROMISE, f"{origin}\n# {_PROMISE}", 1)
    caveat = f"Right values do not show that the bug is mended: a GPU may hide it ({failure.kind})."
    return script.replace(_PROMISE, f"{origin}\n# {caveat}\n#", 1) + f"echo {shlex.quote(caveat)}\n"


def execution_steps(flags: Sequence[str], execution: Execution, timeout: float | None) -> Steps:
    device, function, tensors, arguments, qemu_cpu = execution
    run = [
        "run_module" if qemu_cpu else "iree-run-module",
        f'--device="${{DEVICE:-{device}}}"',
        '--module="$work/repro.vmfb"',
        f"--function={function}",
        *(input_flag(tensor, f"input{number}.bin") for number, tensor in enumerate(tensors.arguments)),
        *(f'--output=@"$work/output{number}.bin"' for number in range(len(tensors.results))),
    ]
    heading = 'echo "result[{}]:"\n' if len(tensors.results) > 1 else ""
    checks = "".join(
        heading.format(number)
        + f'check "$work/output{number}.bin" accepted{number}.txt {max(tensor.element.bits // 8, 1)}\n'
        for number, tensor in enumerate(tensors.results)
        if tensor.nbytes
    )
    choice = _RUNNER_FOR_ARM.format(cpu=qemu_cpu, libraries=qemu.DEBIAN_LIBRARIES, tools=qemu.RUNTIME_VARIABLE)
    script = f"{_compile(flags)}{choice if qemu_cpu else ''}{_command(run, timeout)}{_CHECK}\n{checks}"
    launcher = ["qemu-aarch64", "-L", str(qemu.DEBIAN_LIBRARIES), "-cpu", qemu_cpu] if qemu_cpu else []
    typed = [*launcher, "iree-run-module", f"--device={device}", "--module=repro.vmfb", f"--function={function}"]
    typed += map(_typed_input, tensors.arguments, arguments, range(len(arguments)))
    return Steps(script, [_typed_compile(flags), shlex.join(typed)])


def _typed_input(tensor: Tensor, array: Array, number: int) -> str:
    """With its values, if there are few, and if the tool is sure to read them back bit for bit."""
    from_file, element = input_flag(tensor, f"input{number}.bin"), tensor.as_passed.element
    if array.size > MOST_VALUES_SHOWN or element.bits < (16 if element.is_float else 8):
        return from_file
    if element.is_float:
        values = array.astype(np.float64).ravel()
        if not np.all((values == 0) | (np.isfinite(values) & (np.abs(values) >= 2.0**element.min_exponent))):
            return from_file
    else:
        values = to_bytes(array, tensor.element).view(f"i{element.bits // 8}")
    return from_file.partition("@")[0] + ",".join(repr(value).removesuffix(".0") for value in values.tolist())
