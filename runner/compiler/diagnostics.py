"""Reads what the compiler printed. This and `stacks.py` are the only places that do."""

import re
import signal

from runner.compiler.stacks import top_functions
from runner.results.failure import Crash, Diagnostic, Timeout
from runner.system.processes import Finished, signal_name

SOURCE_NAME = "input.mlir"

_COMPILER = "the compiler"

_ERROR_LINE = re.compile(r"^.*(\berror: |\bERROR: |Assertion .* failed|Unknown command line|: for the --).*$", re.M)
_LOCATED_ERROR = re.compile(rf"{re.escape(SOURCE_NAME)}:(\d+):\d+: error")
_OP = re.compile(r"'(\w+\.[\w.]+)'")

# The compiler saying plainly that a target lacks a type. An internal error is a failure instead.
_LACKS_TYPE = re.compile(r"error: .*\b[fF]8E\w+( and \w+)? types? (is|are) not supported on \w+")

# The two exit codes are the shell's, for a linker that it cannot find or start.
_BROKEN_INSTALLATION = re.compile(
    r"linker tool .*not found|cannot find ROCM bitcode|error while loading shared libraries"
    r"|Linking failed; .* exit code (32512|32256)"
)
_MAY_BE_THE_MACHINE = re.compile(
    r"Linking failed|failed to link|temporary file|out of memory|bad_alloc|Cannot allocate", re.I
)
_SIGNALS_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def symptom_of(finished: Finished, timeout: float) -> Diagnostic | Crash | Timeout:
    """Of a compile that gave no module."""
    if finished.seconds_to_fill_memory:
        return Timeout(process=_COMPILER, seconds=finished.seconds_to_fill_memory, filled_memory=True)
    if finished.status is None:
        return Timeout(process=_COMPILER, seconds=timeout)
    error = _ERROR_LINE.search(finished.output)
    if error and finished.status > 0:
        return diagnostic(error[0].strip())
    first_line = finished.output.strip().partition("\n")[0] if finished.status >= 0 else ""
    return Crash(
        process=_COMPILER,
        signal=signal_name(finished.status),
        exit_status=finished.status,
        text=(error[0] if error else first_line).strip(),
        frames=top_functions(finished.output),
    )


def diagnostic(line: str) -> Diagnostic:
    op = _OP.search(line)
    return Diagnostic(line, op=op[1] if op else "")


def error_lines(finished: Finished) -> list[int]:
    """The lines of the source that the compiler reports errors on, counting from 1."""
    return [int(line) for line in _LOCATED_ERROR.findall(finished.output)]


def says_target_lacks_type(error: Diagnostic) -> bool:
    return bool(_LACKS_TYPE.search(error.text))


def unknown_features(finished: Finished) -> list[str]:
    """LLVM only warns of them, and goes on without."""
    return re.findall(r"'\+([^']*)' is not a recognized feature", finished.output)


def refuses_flags(finished: Finished) -> bool:
    """Of a compile of an empty function, where nothing else can be at fault."""
    return finished.status == 1 or (bool(finished.status) and "error: " in finished.output)


def says_installation_is_broken(finished: Finished) -> bool:
    return bool(_BROKEN_INSTALLATION.search(finished.output))


def may_be_the_machine(finished: Finished) -> bool:
    """A kernel can also make the link fail, or use up the memory."""
    return bool(_MAY_BE_THE_MACHINE.search(finished.output))


def was_cut_short(finished: Finished) -> bool:
    """By the timeout or from outside, so that the compiler itself gave no answer."""
    return finished.status is None or -finished.status in _SIGNALS_FROM_OUTSIDE


def is_lasting_error(finished: Finished) -> bool:
    """An orderly error about the source, which the same inputs would give again."""
    return finished.status == 1 and bool(error_lines(finished)) and not may_be_the_machine(finished)
