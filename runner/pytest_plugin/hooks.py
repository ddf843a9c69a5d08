"""The hooks that run in every project. They import nothing of ours until a suite turns up; see `entry.py`."""

import importlib.util
import runpy
from pathlib import Path

import pytest

_ROOT = Path(__file__).resolve().parents[2]
_PACKAGES = ("runner", "generators")
_SUFFIXES = (".gemm.toml", "manifest.gemm.json")
_BUNDLE_SUFFIX = ".zip"
_STATUS_CANNOT_RUN = 2


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gemmcheck").addoption
    options = runpy.run_path(str(_ROOT / "runner" / "engine" / "options.py"))
    options["add_options"](add, options["ALL"], prefix="gemm_")
    add("--gemm-json", type=Path, metavar="FILE", help="write the results file")
    add("--gemm-junit", type=Path, metavar="FILE", help="write JUnit XML, with a test suite per target")


def pytest_configure(config: pytest.Config) -> None:
    if _names_suites(config):
        _activate(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_bundle = file_path.suffix == _BUNDLE_SUFFIX and parent.session.isinitpath(file_path)
    if not is_bundle and not file_path.name.endswith(_SUFFIXES):
        return None
    _activate(parent.config)
    from runner.pytest_plugin.collection import GemmFile

    return GemmFile.from_parent(parent, path=file_path)


def _names_suites(config: pytest.Config) -> bool:
    """From the arguments, and cheaply. Outputs must be checked early, and xdist's controller never collects."""
    if any(value is not None for name, value in vars(config.option).items() if name.startswith("gemm_")):
        return True
    paths = [config.invocation_params.dir / argument.partition("::")[0] for argument in config.args]
    if any(path.name.endswith((*_SUFFIXES, _BUNDLE_SUFFIX)) for path in paths):
        return True
    if not config.getoption("tx", None) and not config.getoption("numprocesses", None):
        return False
    patterns = [f"{folders}*{suffix}" for folders in ("", "*/", "*/*/") for suffix in _SUFFIXES]
    return any(next(path.glob(pattern), None) for path in paths for pattern in patterns)


def _activate(config: pytest.Config) -> None:
    for package in _PACKAGES:
        spec = importlib.util.find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve().parent != _ROOT / package:
            message = f"error: {spec.origin} hides gemmcheck's package `{package}`; use `gemmcheck run` in this project"
            pytest.exit(message, returncode=_STATUS_CANNOT_RUN)
    from runner.pytest_plugin.activation import activate

    activate(config)
