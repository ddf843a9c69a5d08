import json
import os
import platform
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from runner.backends.targets import BACKENDS
from runner.device import qemu
from runner.device.discovery import find_devices
from runner.results.known_failures import read_known_failures
from runner.system.installation import locate
from runner.triage.releases import environment_of

collect_ignore = ["data"]  # Its generated folder is a sample, and not a suite to run.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"iree_3_1", "arm"} & set(getattr(item, "fixturenames", ())):
            item.add_marker("downloads")


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())["results"]

    @property
    def environment(self):
        return json.loads((self.folder / "results.json").read_text())["environment"]

    @property
    def statuses(self):
        return {result["id"]: result["status"] for result in self.results}

    def refused(self, *words):
        """Bad input: status 2, and one message with these words."""
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        assert all(word in self.err for word in words), self.err
        return True


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """One for all workers, and never the user's."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "GEMMCHECK_CACHE_DIR", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
        )
        patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        yield


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell(tmp_path):
    def run(*words, env=None):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(
            [str(word) for word in words], cwd=tmp_path, capture_output=True, text=True, env=inherited | (env or {})
        )
        return Ran(done.returncode, done.stdout, done.stderr, tmp_path)

    return run


@pytest.fixture
def gemmcheck(shell):
    return lambda *words, **keywords: shell(sys.executable, "-m", "runner", *words, **keywords)


@pytest.fixture
def check(gemmcheck):
    """`gemmcheck run`, on the CPU unless a target is named, with its results at hand."""

    def run(*words, **keywords):
        target = () if "--target" in words or str(words[0]).endswith(".zip") else ("--target", "cpu")
        return gemmcheck("run", *words, *target, "--json", "results.json", **keywords)

    return run


@pytest.fixture
def wrapped_compiler(tmp_path):
    """The real compiler behind a shell script, which logs each input and can misbehave for some."""

    def make(misbehaviour=""):
        script = tmp_path / "wrapped" / "iree-compile"
        script.parent.mkdir(exist_ok=True)
        script.write_text(
            f"""#!/bin/sh
if [ -f "$1" ] && grep -q @gemm_ "$1"; then
  echo $(grep -o '@gemm_[0-9A-Za-z_]*' "$1") >> {tmp_path}/compiles.log
  {misbehaviour}
fi
exec {locate(None).compiler} "$@"
"""
        )
        script.chmod(0o755)
        return script

    return make


@pytest.fixture
def crashing_compiler(wrapped_compiler):
    """It dies on any module that has the shape 3x3x3."""
    return wrapped_compiler('if grep -q 3x3x3 "$1"; then kill -FPE $$; fi')


@pytest.fixture
def build_folder(tmp_path):
    """A build without Python bindings. Its iree-run-module can misbehave before it runs the real one."""

    def make(misbehaviour=""):
        installed, tools = locate(None), tmp_path / "build/tools"
        tools.mkdir(parents=True)
        (tools / "iree-compile").symlink_to(installed.compiler)
        for name in ("iree-run-module", "iree-benchmark-module"):
            (tools / name).write_text(f'#!/bin/sh\n{misbehaviour}\nexec {installed.runtime.tools}/{name} "$@"\n')
            (tools / name).chmod(0o755)
        return tools.parent

    return make


@pytest.fixture
def at_startup(tmp_path):
    """The environment in which every Python process first runs some code."""

    def make(code):
        (tmp_path / "startup").mkdir()
        (tmp_path / "startup/sitecustomize.py").write_text(textwrap.dedent(code))
        return {"PYTHONPATH": str(tmp_path / "startup")}

    return make


@pytest.fixture
def entries(tmp_path):
    """Reads known failures from their text."""

    def read(text):
        (tmp_path / "known.toml").write_text(text)
        return read_known_failures([tmp_path / "known.toml"])

    return read


@pytest.fixture
def lavapipe():
    if not any(device.is_software for device in find_devices(BACKENDS["vulkan"], locate(None)).devices):
        pytest.skip("needs lavapipe: apt-get install mesa-vulkan-drivers libvulkan1")


@pytest.fixture
def arm():
    """Under qemu, the aarch64 runtime is downloaded."""
    if platform.machine() != "aarch64" and not shutil.which("qemu-aarch64"):
        pytest.skip(f"needs qemu: {qemu.REMEDY}")


@pytest.fixture(scope="session")
def iree_3_1(request):
    """A release that runs f32 as TF32. It is downloaded once, into pytest's cache."""
    return environment_of("3.1.0", request.config.cache.mkdir("iree"))
