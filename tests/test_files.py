"""Writing files: streams are added to, and edits are kept."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from generators.errors import InputError
from generators.files import check_writable, is_stream, replace_own_files, write_atomically
from runner.compiler.cache import digest

WRITE_BETWEEN_PRINTS = """
import sys
from pathlib import Path
from generators.files import check_writable, is_stream, write_atomically

path = Path(sys.argv[1])
check_writable(path)
assert is_stream(path)
print("before")
write_atomically(path, "written\\n")
print("after")
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "redirection", "expected"),
    [
        ("/dev/stdout", ">> log", "earlier before written after"),
        ("/dev/stdout", "> log", "before written after"),
        ("/dev/stdout", "| cat >> log", "earlier before written after"),
        ("/dev/stderr", "2>> log", "earlier written"),
        ("/dev/stderr", "> log 2>&1", "before written after"),
        ("/dev/fd/7", "7>> log", "earlier written"),
        ("/proc/self/fd/7", "7>> log", "earlier written"),
        ("link-to-7", "7>> log", "earlier written"),
        ("log", ">> log", "earlier before written after"),
        ("./log", "2>> log", "earlier written"),
    ],
)
def test_a_stream_is_written_in_order_and_never_replaced(shell, tmp_path, name, redirection, expected):
    (tmp_path / "log").write_text("earlier\n")
    (tmp_path / "link-to-7").symlink_to("/dev/fd/7")
    ran = shell("sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-c", WRITE_BETWEEN_PRINTS, name)
    assert (ran.status, ran.err) == (0, "")
    assert (tmp_path / "log").read_text().split() == expected.split()


def test_a_named_pipe_stays_one(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE) as reader:
        write_atomically(pipe, "text")
        assert reader.stdout.read() == b"text"
    assert is_stream(pipe)


def test_a_file_is_replaced_through_its_link_even_if_read_only(tmp_path):
    file, link = tmp_path / "1", tmp_path / "link"
    file.write_text("old")
    file.chmod(0o444)
    link.symlink_to(file)
    assert not is_stream(link)
    check_writable(link)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert file.read_text() == "new"


def test_what_cannot_be_written_is_refused_beforehand(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    with (tmp_path / "file").open() as reading:
        for name in (f"/dev/fd/{reading.fileno()}", "/dev/fd/999", "loop", "x" * 300, "file/x", "."):
            with pytest.raises(InputError):
                check_writable(tmp_path / name)


def test_an_edited_file_is_kept_whether_it_is_replaced_or_deleted(tmp_path):
    for name, content in {"replaced": b"edit 1", "deleted": b"edit 2", "untouched": b"old"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "replaced.edited-1").write_bytes(b"edit 0")
    ours = dict.fromkeys(["replaced", "deleted", "untouched", "missing"], digest(b"old"))
    copies = replace_own_files(tmp_path, {"replaced": b"new"}, ours)
    assert copies == [tmp_path / "replaced.edited-2", tmp_path / "deleted.edited-1"]
    assert contents(tmp_path) == {
        "replaced": b"new",
        "replaced.edited-1": b"edit 0",
        "replaced.edited-2": b"edit 1",
        "deleted.edited-1": b"edit 2",
    }


@pytest.mark.parametrize(
    ("content", "written", "is_kept"),
    [
        (b"\xef\xbb\xbfold\r\n", digest(b"old\n"), False),
        (b"old\r\n", digest(b"old\r\n"), False),
        (b"new\n", digest(b"old\n"), False),
        (b"old\xff\n", digest(b"old\n"), True),
        (b"new\n", None, False),
        (b"old\n", None, True),
    ],
)
def test_a_copy_is_made_only_of_what_would_be_lost(tmp_path, content, written, is_kept):
    (tmp_path / "file").write_bytes(content)
    copies = replace_own_files(tmp_path, {"file": b"new\n"}, {"file": written})
    assert [copy.read_bytes() for copy in copies] == ([content] if is_kept else [])
    assert (tmp_path / "file").read_bytes() == b"new\n"


def test_a_recorded_name_cannot_reach_outside_the_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine").write_text("mine")
    assert replace_own_files(tmp_path / "out", {}, {"../mine": None}) == []
    assert (tmp_path / "mine").exists()


def test_a_full_device_is_named():
    with pytest.raises(OSError, match="/dev/full"):
        write_atomically(Path("/dev/full"), "text")
