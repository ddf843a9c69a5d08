"""Every option and parameter of a release still works as it did. Optional ones may be added.

Only full names are promised, though argparse also takes an abbreviation for as long as it is unambiguous.
"""

import itertools
import json
from pathlib import Path

import pytest

from tests.interface import describe_command, describe_pytest_options, describe_signatures

RELEASED = json.loads((Path(__file__).parent / "data" / "interface-0.1.0.json").read_text())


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


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_commands(name):
    released, current = RELEASED["commands"][name], describe_command(name)
    assert_holds(released["options"], current["options"])
    assert_holds(dict(enumerate(released["positionals"])), dict(enumerate(current["positionals"])))
    assert exclusive_pairs(current, among=released["options"]) <= exclusive_pairs(released, among=released["options"])


def test_pytest_options():
    assert_holds(RELEASED["pytest"], describe_pytest_options())


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_python_signatures(name):
    assert_holds(RELEASED["signatures"][name], describe_signatures()[name])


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
