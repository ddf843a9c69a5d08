"""The three kinds of trouble that end a command, and the message and exit status of each.

A fault of IREE's is none of these: it fails a case, and the run goes on.
"""

import io
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

STATUS_CANNOT_RUN = 2
STATUS_INTERNAL_ERROR = 3
# What a shell reports for a program that SIGINT or SIGPIPE ended.
STATUS_INTERRUPTED = 130
STATUS_BROKEN_PIPE = 141

_OUR_BUG = "internal error: this is a bug in gemmcheck, and says nothing about IREE"


class InputError(ValueError):
    """The user's trouble: a bad option or file. One line, and status 2."""


class SetupError(Exception):
    """The machine's trouble: a full disk, a missing linker, a broken runtime. One line, and status 2."""


class InternalError(Exception):
    """gemmcheck's own bug, met in a child process. The text is that process's traceback. Status 3."""


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, suggesting the nearest one."""
    import difflib

    choices = list(choices)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"unknown {what} {name!r}; {hint}known: {', '.join(choices) or 'none'}")


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, and turn whatever ends it early into a message and a status.

    The command may parse its arguments. argparse's SystemExit passes through, once its text is written.
    """
    try:
        _prepare_streams()
        try:
            status = command()
        except SystemExit:
            _flush_streams()
            raise
        _flush_streams()
        return status
    except (Exception, KeyboardInterrupt) as error:
        return _report(error)


def _prepare_streams() -> None:
    """Make printing safe: a closed stream discards, and what the locale lacks is escaped."""
    # The next file to be opened would take a closed stream's number, and get its output.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _flush_streams() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _report(error: BaseException) -> int:
    status, message = status_and_message(error)
    try:
        with suppress(OSError):
            sys.stdout.flush()
        if message:
            print(message, file=sys.stderr, flush=True)
    except BrokenPipeError:
        if status != STATUS_INTERRUPTED:
            status = STATUS_BROKEN_PIPE
    except OSError:
        pass  # There is nowhere left to say it, so the status has to.
    except KeyboardInterrupt:
        status = STATUS_INTERRUPTED
    _discard_unwritable_output()
    return status


def status_and_message(error: BaseException) -> tuple[int, str]:
    """The exit status for what ended a run, and what to print."""
    if _is_interrupt(error):
        return STATUS_INTERRUPTED, "interrupted"
    match error:
        case BrokenPipeError():
            return STATUS_BROKEN_PIPE, ""  # The reader, say `head`, has seen enough.
        case InputError():
            return STATUS_CANNOT_RUN, f"error: {error}"
        case SetupError():
            return STATUS_CANNOT_RUN, f"error: {' '.join(str(error).splitlines())}"
        case MemoryError():
            return STATUS_CANNOT_RUN, "error: this machine ran out of memory"
        case OSError():
            place = f"{error.filename}: " if error.filename else ""
            return STATUS_CANNOT_RUN, f"error: {place}{error.strerror or error}"
        case InternalError():
            return STATUS_INTERNAL_ERROR, f"{str(error).rstrip()}\n{_OUR_BUG}"
        case _:
            import traceback

            return STATUS_INTERNAL_ERROR, "".join(traceback.format_exception(error)) + _OUR_BUG


def _is_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C also ends `tee`, so whatever is printed on the way out meets a broken pipe."""
    while isinstance(error, BrokenPipeError):
        error = error.__context__
    return isinstance(error, KeyboardInterrupt)


def _discard_unwritable_output() -> None:
    """Python flushes both streams as it exits. A failure then is printed, and changes the status to 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
