"""Describes the public interface as data, to compare it with a release's.

To record a release, run this file from the root of its checkout, with its environment:

    PYTHONPATH=. python -P tests/interface.py > tests/data/interface-VERSION.json
"""

import argparse
import importlib
import inspect
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import generators
import runner
from runner.cli.main import COMMANDS

ROOT = Path(runner.__file__).parents[1]
GENERATOR = "python -m generators"

# A plugin that prints what pytest made of its arguments, in place of running anything.
PROBE = """
import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    print(vars(config.option))
    return 0
"""


def parser_of(command):
    module_name = "generators.cli" if command == GENERATOR else COMMANDS[command][0]
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(module_name).add_arguments(parser)
    return parser


def describe_command(command):
    parser = parser_of(command)
    options, positionals = {}, []
    for action in parser._actions:
        if action.option_strings:
            options |= dict.fromkeys(action.option_strings, _describe_action(action))
        else:
            positionals.append(_describe_action(action))
    exclusive = [
        [action.option_strings[0] for action in group._group_actions] for group in parser._mutually_exclusive_groups
    ]
    return {"positionals": positionals, "options": options, "exclusive": exclusive}


def _describe_action(action):
    """What is usual is left out: one value, given once, not required, with no choices and no default."""
    shape = {}
    if action.nargs is not None:
        shape["values"] = action.nargs
    # A switch means the same however often it is given.
    if isinstance(action, argparse._AppendAction):
        shape["repeatable"] = True
    # Before Python 3.12, argparse calls a positional that may be empty required.
    if action.required and action.nargs != "*":
        shape["required"] = True
    if action.choices:
        shape["choices"] = list(action.choices)
    if action.default is not None and action.default is not False:
        shape["default"] = str(action.default).removeprefix(f"{ROOT}/")
    return shape


def _pytest(*words):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.py").write_text(PROBE)
        done = subprocess.run([sys.executable, "-m", "pytest", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def describe_pytest_options():
    """As a real pytest shows them in its help, and as it takes each of them twice."""
    options, words, first_values = {}, [], {}
    usages = re.findall(r"^  (--gemm-[\w-]+)(?:[= ](\S+))?", _pytest("--help"), re.MULTILINE)
    for number, (name, metavar) in enumerate(usages):
        if not metavar:
            options[name] = {"values": 0}
            words.append(name)
        elif metavar.startswith("{"):
            options[name] = {"choices": metavar.strip("{}").split(",")}
        else:
            options[name] = {}
            first_values[name] = str(987000 + number)  # A number suits every type of value.
            words += [f"{name}={first_values[name]}", f"{name}=1"]
    parsed = _pytest("-p", "probe", *words)
    for name, value in first_values.items():
        if value in parsed:
            options[name]["repeatable"] = True
    return options


def describe_signatures():
    callables = {
        "generators.GemmConfig": generators.GemmConfig,
        "generators.GemmConfig.parse": generators.GemmConfig.parse,
        "generators.emit_mlir": generators.emit_mlir,
        "runner.verify": runner.verify,
        "runner.Verdict": runner.Verdict,
    }
    return {name: _describe_parameters(function) for name, function in callables.items()}


def _describe_parameters(function):
    parameters = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        shape = parameters[parameter.name] = {}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            shape["position"] = position
        if parameter.kind is parameter.POSITIONAL_ONLY:
            shape["positional_only"] = True
        if parameter.default is parameter.empty:
            shape["required"] = True
        else:
            shape["default"] = repr(parameter.default)
    return parameters


if __name__ == "__main__":
    interface = {
        "commands": {command: describe_command(command) for command in (GENERATOR, *COMMANDS)},
        "pytest": describe_pytest_options(),
        "signatures": describe_signatures(),
    }
    print(json.dumps(interface, indent=1))
