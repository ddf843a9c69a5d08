"""A reproducer's `run.sh`: IREE's own tools and POSIX utilities, and nothing of ours."""

import shlex
from collections.abc import Sequence

from generators.signature import Signature
from runner.backends.instruction_set import InstructionSet
from runner.compiler.audit.rules import search_for
from runner.device import qemu
from runner.device.tensors import input_flag
from runner.results.failure import Failure, Violation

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
      if (!right && ++wrong <= 5) print "element " NR - 1 " is 0x" $1 ", should be 0x" ends[1] }
    END { print wrong + 0 " of " NR " elements are wrong"; exit wrong > 0 }'
}
"""


def _command(words: Sequence[str], timeout: float | None = None) -> str:
    """A word to a line. `timeout` is for a failure that is a hang."""
    limit = f"timeout {timeout:g} " if timeout else ""
    return f"\n{limit}" + " \\\n  ".join(words) + "\n"


def _compile(flags: Sequence[str], more: Sequence[str] = (), timeout: float | None = None) -> str:
    words = ["iree-compile repro.mlir", *map(shlex.quote, flags), *more, '-o "$work/repro.vmfb"']
    return _HEAD + _command(words, timeout)


def compile_script(flags: Sequence[str], timeout: float | None) -> str:
    return _compile(flags, timeout=timeout) + '\necho "It compiles."\n'


def audit_script(flags: Sequence[str], isa: InstructionSet, violation: Violation) -> str:
    search = search_for(violation, isa)
    listing = isa.hashed_code if search.in_hashed_code else isa.code
    grep = f'grep -E -h -m 3 -e {shlex.quote(search.pattern)} "$work/all"'
    lines = [
        _compile(flags, more=[f'{isa.dump_flag}="$work/code"']),
        f'cat "$work"/code/*{listing.suffix} > "$work/all"',
        f"if ! {grep}; then" if search.must_appear else f"if {grep}; then",
        f"  printf '%s\\n' {shlex.quote(violation.message)}",
        "  exit 1",
        "fi",
        'echo "The emitted code is as it should be."',
    ]
    return "\n".join(lines) + "\n"


def as_found_by_emulation(script: str, failure: Failure) -> str:
    origin = "This was found by emulation, and needs a real GPU here."
    if not failure.may_be_hidden:
        return script.replace(_PROMISE, f"{origin}\n# {_PROMISE}", 1)
    caveat = f"Right values do not show that the bug is mended: a GPU may hide it ({failure.kind})."
    return script.replace(_PROMISE, f"{origin}\n# {caveat}\n#", 1) + f"echo {shlex.quote(caveat)}\n"


def execution_script(
    flags: Sequence[str], *, device: str, function: str, tensors: Signature, timeout: float | None, qemu_cpu: str = ""
) -> str:
    """With `qemu_cpu`, the module is for Arm, and was found to fail on that CPU of qemu's."""
    run = [
        "run_module" if qemu_cpu else "iree-run-module",
        f'--device="${{DEVICE:-{device}}}"',
        '--module="$work/repro.vmfb"',
        f"--function={function}",
        *(input_flag(tensor, f"input{number}.bin") for number, tensor in enumerate(tensors.arguments)),
        *(f'--output=@"$work/output{number}.bin"' for number in range(len(tensors.results))),
    ]
    checks = "".join(
        f'check "$work/output{number}.bin" accepted{number}.txt {max(tensor.element.bits // 8, 1)}\n'
        for number, tensor in enumerate(tensors.results)
        if tensor.nbytes
    )
    choice = _RUNNER_FOR_ARM.format(cpu=qemu_cpu, libraries=qemu.DEBIAN_LIBRARIES, tools=qemu.RUNTIME_VARIABLE)
    return f"{_compile(flags)}{choice if qemu_cpu else ''}{_command(run, timeout)}{_CHECK}\n{checks}"
