"""How a command ends: each kind of trouble, with each kind of stdout and stderr."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from generators.errors import *

def command():
{body}
    return 0

sys.exit(exit_status(command))
"""
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
GENERATOR = [sys.executable, "-m", "generators"]


def program(*lines):
    return [sys.executable, "-c", PROGRAM.format(body="\n".join(f"    {line}" for line in lines))]


def run(words, redirection="", env=None, **streams):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return subprocess.run(
        ["sh", "-c", f'exec "$@" {redirection}', "sh", *words],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        env=environment | (env or {}),
        text=True,
    )


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("InputError('bad shape')", "bad shape"),
        (r"SetupError('no linker:\nld')", "no linker: ld"),
        ("OSError(28, 'No space left on device', 'r.json')", "r.json: No space left on device"),
        ("MemoryError()", "this machine ran out of memory"),
    ],
)
def test_the_users_and_the_machines_trouble_is_one_line(error, message):
    done = run(program(f"raise {error}"))
    assert (done.returncode, done.stderr) == (2, f"error: {message}\n")


@pytest.mark.parametrize("error", ["KeyError('x')", r"""InternalError("Traceback (child):\nKeyError: 'x'\n")"""])
def test_our_own_bug_has_its_traceback_and_clears_iree(error):
    done = run(program(f"raise {error}"))
    assert done.returncode == 3
    assert done.stderr.count("Traceback") == 1
    assert done.stderr.splitlines()[-2:] == [
        "KeyError: 'x'",
        "internal error: this is a bug in gemmcheck, and says nothing about IREE",
    ]


@pytest.mark.parametrize("option", ["--list", "--help"])
class TestStdout:
    @pytest.mark.parametrize("redirection", [">&-", "<&- >&- 2>&-"])
    def test_closed(self, option, redirection):
        done = run([*GENERATOR, option], redirection)
        assert (done.returncode, done.stderr) == (0, "")

    def test_broken(self, option, broken_pipe):
        done = run([*GENERATOR, option], stdout=broken_pipe)
        assert (done.returncode, done.stderr) == (141, "")

    def test_full(self, option):
        done = run([*GENERATOR, option], "> /dev/full")
        assert (done.returncode, done.stderr) == (2, "error: No space left on device\n")


@pytest.mark.parametrize("option", ["--dtype=f17", "--no-such-option"])
class TestStderr:
    @pytest.mark.parametrize("redirection", ["2>&-", "2> /dev/full"])
    def test_closed_or_full(self, option, redirection):
        done = run([*GENERATOR, option], redirection)
        assert (done.returncode, done.stdout) == (2, "")

    def test_broken(self, option, broken_pipe):
        assert run([*GENERATOR, option], stderr=broken_pipe).returncode == 141


def test_no_file_takes_the_number_of_a_closed_stream():
    done = run(program("assert open(sys.executable, 'rb').fileno() > 2"), "<&- >&-")
    assert (done.returncode, done.stderr) == (0, "")


def test_an_error_is_reported_though_stdout_is_broken(broken_pipe):
    done = run(program("print('so far')", "raise InputError('bad')"), stdout=broken_pipe)
    assert (done.returncode, done.stderr) == (2, "error: bad\n")


def test_text_that_the_locale_lacks_is_escaped():
    done = run(program(r"print('2\xd73')"), env=ASCII_LOCALE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "2\\xd73\n", "")


@pytest.mark.parametrize(
    "lines",
    [
        ["print('so far')", "raise KeyboardInterrupt"],
        ["try: raise KeyboardInterrupt", "finally: print('summary', flush=True)"],
    ],
)
def test_an_interrupt_outranks_the_pipes_that_it_broke(lines, broken_pipe):
    assert run(program(*lines), stdout=broken_pipe, stderr=broken_pipe).returncode == 130
