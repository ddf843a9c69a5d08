"""What pytest loads in every project where gemmcheck is installed, under the name `pytest_gemmcheck`.

A project may have a `runner` or a `generators` of its own. Importing ours would fail there, or worse,
take the place of theirs. So this finds `hooks.py` as a file, and runs it outside of any package.
"""

import importlib.util
import sys
from pathlib import Path

import pytest

_HOOKS = Path("runner", "pytest_plugin", "hooks.py")


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    candidates = (Path(folder) / _HOOKS for folder in sys.path)
    path = next((path for path in candidates if path.is_file()), None)
    if path and (spec := importlib.util.spec_from_file_location("gemmcheck_hooks", path)) and spec.loader:
        hooks = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(hooks)
        pluginmanager.register(hooks)
