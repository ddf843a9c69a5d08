import inspect
import json
import os
import re
import subprocess
import sys

import pytest
from xdist.scheduler import LoadGroupScheduling, LoadScopeScheduling

from tests.support import edit

SUITE = '[[cases]]\ntypes = "f32"\nshapes = ["2x2x2", "3x3x3"]\n[[cases]]\ntier = "nightly"\nshapes = "9x9x9"\n'
CPU = "--gemm-target=cpu"


@pytest.fixture
def run_pytest(shell, gemmcheck, tmp_path):
    gemmcheck("generate", "--shape=4x4x4", "--shape=5x5x5")
    (tmp_path / "suites/a.gemm.toml").write_text(SUITE)
    return lambda *words: shell(sys.executable, "-m", "pytest", "--gemm-json=results.json", *words)


def test_compiled_does_not_read_as_passed(run_pytest):
    ran = run_pytest("suites/", CPU, "--gemm-target=rocm:gfx90a", "--gemm-no-emulate", "-v")
    assert ran.status == 0
    assert re.search(r"4 passed, 4 compiled but not executed in", ran.out)
    assert "-rocm:gfx90a COMPILED" in ran.out


def test_only_selected_cases_are_compiled(run_pytest, wrapped_compiler, tmp_path):
    ran = run_pytest("suites/", CPU, "--gemm-tier=nightly", "-k", "9x9x9", f"--gemm-iree={wrapped_compiler()}")
    assert list(ran.statuses) == ["9x9x9_NN_f16_f32_f16"]
    assert (tmp_path / "compiles.log").read_text() == "@gemm_9x9x9_NN_f16_f32_f16\n"


def test_x_and_last_failed_with_and_without_xdist(run_pytest, tmp_path):
    edit(tmp_path / "suites/generated/gemm_4x4x4_NN_f16_f32_f16.mlir", "constant 0.0", "constant 1.0")
    assert "1 failed, 3 passed" in run_pytest("suites/", CPU, "-n", "2").out
    assert run_pytest("suites/", CPU, "--lf").statuses == {"4x4x4_NN_f16_f32_f16": "failed"}
    stopped = run_pytest("suites/generated", CPU, "-x")
    assert (stopped.status, len(stopped.results), stopped.environment["complete"]) == (1, 1, False)


def test_a_batch_stays_on_one_worker(run_pytest, wrapped_compiler, tmp_path):
    assert run_pytest("suites/", CPU, "-n", "2", f"--gemm-iree={wrapped_compiler()}").status == 0
    assert [len(line.split()) for line in (tmp_path / "compiles.log").read_text().splitlines()] == [4]


def test_shards_and_bundles(run_pytest, gemmcheck):
    gemmcheck("bundle", "suites", "--target=cpu", "--out=b.zip")
    parts = [run_pytest("b.zip", f"--gemm-shard={part}/2").statuses for part in "12"]
    assert [list(part.values()) for part in parts] == [["verified"] * 2] * 2
    assert not parts[0].keys() & parts[1].keys()


@pytest.mark.parametrize("more", [(), ("-n", "2")])
def test_bad_input_exits_2(run_pytest, tmp_path, more):
    ran = run_pytest("suites/", "--gemm-target=tpu", *more)
    assert ran.status == 2
    assert "unknown target" in ran.out + ran.err and "driver.py" not in ran.out + ran.err
    edit(tmp_path / "suites/a.gemm.toml", "types", "tpyes")
    ran = run_pytest("suites/", CPU, *more)
    assert ran.status == 2
    assert "a.gemm.toml:2: unknown key" in ran.out and "Traceback" not in ran.out


def test_a_test_of_a_bad_file_gets_the_files_error(run_pytest, tmp_path):
    edit(tmp_path / "suites/a.gemm.toml", "types", "tpyes")
    ran = run_pytest("suites/a.gemm.toml::2x2x2_NN_f32_f32_f32-cpu", CPU)
    assert ran.status == 2 and "a.gemm.toml:2: unknown key" in ran.out


def test_it_is_inert_in_other_projects(shell, tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test_light():\n    assert not {'numpy', 'runner', 'generators'} & set(sys.modules)\n"
    )
    assert shell(sys.executable, "-m", "pytest", "-p", "no:hypothesispytest").status == 0


@pytest.mark.parametrize("command", [("python", "-m", "pytest"), ("pytest",), ("pytest", "-n2")], ids=" ".join)
@pytest.mark.parametrize("own", ["runner.py", "runner/__init__.py", "generators.py"])
def test_a_project_keeps_its_own_runner(shell, tmp_path, command, own):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("MINE = True")
    name = own.partition(".")[0].partition("/")[0]
    (tmp_path / "test_other.py").write_text(f"import {name}\ndef test_mine():\n    assert {name}.MINE\n")
    ran = shell(*command)
    assert ran.status == 0, ran.out + ran.err


def test_a_suite_in_such_a_project_gets_a_message(shell, tmp_path):
    (tmp_path / "runner.py").write_text("")
    (tmp_path / "a.gemm.toml").write_text(SUITE)
    ran = shell(sys.executable, "-m", "pytest")
    assert ran.status == 2
    assert "hides gemmcheck's package" in ran.out + ran.err and "Traceback" not in ran.out + ran.err


@pytest.mark.parametrize("more", [(), ("-n2",)], ids=["alone", "xdist"])
def test_a_case_of_two_files_is_two_tests_and_one_result(run_pytest, tmp_path, more):
    (tmp_path / "suites/b.gemm.toml").write_text(SUITE + "compile_only = 'cpu'")
    ran = run_pytest("suites/a.gemm.toml", "suites/b.gemm.toml", CPU, *more)
    assert "4 passed" in ran.out
    assert (len(ran.results), ran.environment["planned"], ran.environment["complete"]) == (2, 2, True)


def test_xdist_still_has_the_private_parts_that_the_scheduler_uses():
    assert "self._split_scope(nodeid)" in inspect.getsource(LoadScopeScheduling)
    assert "self.collection =" in inspect.getsource(LoadScopeScheduling)
    assert issubclass(LoadGroupScheduling, LoadScopeScheduling)


def test_two_socket_workers_with_their_own_caches_match_a_serial_run(run_pytest, tmp_path):
    serve = (
        "import socket; from execnet.script import socketserver as s; from execnet.gateway_base import get_execmodel;"
        "listener = socket.create_server(('127.0.0.1', 0)); print(listener.getsockname()[1], flush=True);"
        "s.execmodel = get_execmodel('main_thread_only'); s.startserver(listener, loop=False)"
    )
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    servers = [
        subprocess.Popen(
            [sys.executable, "-c", serve],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
            env=clean | {"GEMMCHECK_CACHE_DIR": str(tmp_path / name)},
        )
        for name in ("one", "two")
    ]
    words = f"--override-ini=testpaths={tmp_path}/suites", CPU, "--gemm-target=cuda:sm_80"
    try:
        hosts = [f"--tx=socket=127.0.0.1:{server.stdout.readline().strip()}" for server in servers]
        spread = run_pytest(*words, "--dist=loadgroup", *hosts)
        assert spread.status == 0, spread.out + spread.err
        distributed = spread.results
    finally:
        for server in servers:
            server.kill()
            server.communicate()

    def essence(results):
        """A worker names a suite's file from a folder of its own."""
        return [
            json.dumps(result | {"seconds": 0, "compile_seconds": 0, "module_hash": "", "suite": ""})
            for result in results
        ]

    assert essence(distributed) == essence(run_pytest(*words).results)
    assert all(len(list((tmp_path / name / "builds").iterdir())) > 4 for name in ("one", "two"))
