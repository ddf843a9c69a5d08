"""Editing a known-failures file, in layouts that people write."""

import itertools
import tomllib

import pytest

from runner.results.known_failures import BUILT_IN_FILE
from runner.results.known_failures_edit import edit_known_failures
from runner.results.stale import Stale


@pytest.fixture(params=["\n", "\r\n"])
def edited(request, tmp_path):
    def edit(text, *stale):
        path = tmp_path / "known.toml"
        path.write_text(text, encoding="utf-8", newline=request.param)
        edit_known_failures(path, stale, additions=[])
        result = path.read_text(encoding="utf-8")
        assert path.read_bytes() == result.replace("\n", request.param).encode()
        return result

    return edit


def removal(name):
    return Stale(name, finding="", remove_entry=True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('ids = [\n  "a",  # one, two\n  "b",\n]\n', 'ids = [\n  # one, two\n  "b",\n]\n'),
        ('ids = [\n  "b",\n  "a"  # one, two\n]\n', 'ids = [\n  "b",\n  # one, two\n]\n'),
        ('ids = [\n  "a"  # why\n  , "b"\n]\n', 'ids = [\n  # why\n   "b"\n]\n'),
        ('ids = [\n  "a", "a",\n  "b", "a", "a"]\n', 'ids = [\n  "b"]\n'),
        ('ids = [  # one\n  "a",  # two\n]  # three\n', "# one\n# two\n# three\n"),
        ('  ids = "a"  # why\n', "  # why\n"),
        ('ids = "b"\n', 'ids = "b"\n'),
    ],
)
def test_no_comment_leaves_with_an_id(edited, before, after):
    entry = '[[failure]]\nname = "e"\n{}where.M = 1\n'
    stale = Stale("e", finding="", remove_ids=frozenset("a"))
    assert edited(entry.format(before), stale) == entry.format(after)


@pytest.mark.parametrize(
    "ending", ["", "where.M = 1\n", "[failure.where]\nM = 1\n", "[[failure.where]]\n[failure.where.M]\nmin = 1\n"]
)
def test_any_entries_can_go_and_leave_the_spacing_as_it_was(edited, ending):
    def file(names):
        return "format = 1\n" + "".join(f'\n[[failure]]\nname = "{name}"\n{ending}' for name in names)

    for count in range(4):
        for gone in itertools.combinations("abc", count):
            staying = [name for name in "abc" if name not in gone]
            assert edited(file("abc"), *map(removal, gone)) == file(staying)
            assert edited(file("abc") + "\n# End.\n", *map(removal, gone)) == file(staying) + "\n# End.\n"


def test_the_built_in_list_can_be_edited(edited):
    text = BUILT_IN_FILE.read_text(encoding="utf-8")
    entries = tomllib.loads(text)["failure"]
    result = edited(text, *(removal(entry["name"]) for entry in entries[::2]))
    assert tomllib.loads(result)["failure"] == entries[1::2]
