"""Every option and parameter of a release still works as it did. Optional ones may be added.

Only full names are promised, though argparse also takes an abbreviation for as long as it is unambiguous.
"""

import itertools
import json
from pathlib import Path

import pytest

from tests.interface import describe_command, describe_pytest_options, describe_signatures

RELEASES = {
    path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("data/interface-*.json"))
}


def each_of(kind):
    found = [(release, name, promise) for release, own in RELEASES.items() for name, promise in own[kind].items()]
    return [pytest.param(name, promise, id=f"{release}-{name}") for release, name, promise in found]


def assert_holds(released, current):
    for name, promised in released.items():
        assert name in current, f"{name} is gone"
        shape = dict(current[name])
        if "choices" in promised and "choices" in shape:
            shape["choices"] = [choice for choice in promised["choices"] if choice in shape["choices"]]
        if "default" not in promised:
            shape.pop("default", None)  # The release applied its default after parsing.
        assert shape == promised, f"{name} has changed"
    for name in current.keys() - released.keys():
        assert not current[name].get("required"), f"{name} is new, and so cannot be required"


def exclusive_pairs(command, among):
    groups = [sorted(set(group) & set(among)) for group in command["exclusive"]]
    return {pair for group in groups for pair in itertools.combinations(group, 2)}


@pytest.mark.parametrize(("name", "released"), each_of("commands"))
def test_commands(name, released):
    current = describe_command(name)
    assert_holds(released["options"], current["options"])
    assert_holds(dict(enumerate(released["positionals"])), dict(enumerate(current["positionals"])))
    assert exclusive_pairs(current, among=released["options"]) <= exclusive_pairs(released, among=released["options"])


def test_pytest_options():
    current = describe_pytest_options()
    for released in RELEASES.values():
        assert_holds(released["pytest"], current)


@pytest.mark.parametrize(("name", "released"), each_of("signatures"))
def test_python_signatures(name, released):
    assert_holds(released, describe_signatures()[name])


@pytest.mark.parametrize(
    "current",
    [
        {},
        {"--a": {"choices": ["x", "y"]}},
        {"--a": {"choices": ["x"], "default": "x"}},
        {"--a": {"choices": ["x", "y"], "default": "y"}},
        {"--a": {"choices": ["x", "y"], "default": "x", "values": "+"}},
        {"--a": {"choices": ["x", "y"], "default": "x"}, "--b": {"required": True}},
    ],
)
def test_a_broken_promise_is_noticed(current):
    with pytest.raises(AssertionError):
        assert_holds({"--a": {"choices": ["x", "y"], "default": "x"}}, current)
