"""The CMake lines of docs/iree-build.md, against a build folder."""

import re
import shutil

import pytest

from tests.support import ROOT, START_SUMS_AT_ONE, f32

(SMALL,) = f32("4x4x4")


@pytest.fixture
def ctest(shell, tmp_path, build_folder):
    if not shutil.which("ctest"):
        pytest.skip("needs CMake")
    build = build_folder()
    (lines,) = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/iree-build.md").read_text(), re.DOTALL)
    project = "cmake_minimum_required(VERSION 3.21)\nproject(IREE NONE)\nenable_testing()\n"
    (tmp_path / "CMakeLists.txt").write_text(project + lines)
    settings = f"-DGEMMCHECK_SUITES={SMALL}", "-DGEMMCHECK_TARGETS=cpu;vmvx;rocm:gfx90a"
    assert shell("cmake", "-S", ".", "-B", build, *settings).status == 0

    def run():
        ran = shell("ctest", "--test-dir", build, "-L", "gemmcheck")
        return ran.status == 0, dict(re.findall(r"gemmcheck/(\S+) \.+\W+(\w+)", ran.out))

    return run


def test_a_target_without_a_device_is_skipped(ctest):
    assert ctest() == (True, {"cpu": "Passed", "vmvx": "Passed", "rocm_gfx90a": "Skipped"})


def test_what_the_emulator_finds_is_not_skipped(ctest, wrapped_compiler, tmp_path):
    (tmp_path / "build/tools/iree-compile").unlink()
    shutil.copy(wrapped_compiler(START_SUMS_AT_ONE), tmp_path / "build/tools")
    assert ctest() == (False, dict.fromkeys(["cpu", "vmvx", "rocm_gfx90a"], "Failed"))


def test_a_device_cannot_be_both_required_and_optional(check):
    assert check(SMALL, "--require-device", "--skip-without-device").refused("contradict")
