"""The machine's trouble and gemmcheck's own are never blamed on IREE, and no ending loses results or inputs."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from runner.system.installation import locate
from tests.support import ROOT, eventually, f32, processes_marked, stages_or_statuses, start

A, B = f32("2x2x2", "3x3x3")

# Two batches, so that with one process the first has its result before the second is compiled.
ONE_AFTER_THE_OTHER = f'[pipelines.later]\n[[cases]]\nids = "{A}"\n[[cases]]\nids = "{B}"\npipelines = "later"'
FRONT_ENDS = {
    "run": ["runner", "run", "--target=cpu", "--jobs=1", "--json=results.json"],
    "pytest": ["pytest", "--gemm-target=cpu", "--gemm-jobs=1", "--gemm-json=results.json"],
    "xdist": ["pytest", "-n1", "--gemm-target=cpu", "--gemm-json=results.json"],
}


@pytest.fixture
def two_batches(tmp_path, wrapped_compiler):
    """The words for `python -m`, with a compiler that misbehaves for the second batch."""

    def make(front_end, misbehaviour):
        (tmp_path / "a.gemm.toml").write_text(ONE_AFTER_THE_OTHER)
        compiler = wrapped_compiler(f'if grep -q 3x3x3 "$1"; then {misbehaviour}; fi')
        return [*FRONT_ENDS[front_end], "a.gemm.toml", f"--{'' if front_end == 'run' else 'gemm-'}iree={compiler}"]

    return make


def saved(folder):
    document = json.loads((folder / "results.json").read_text())
    return [result["status"] for result in document["results"]], document["environment"]["complete"]


def copy_of_compiler(folder, without=()):
    """The stub and the linker find their own place, so they are copied. The rest is linked."""
    real = locate(None).compiler
    folder.mkdir(parents=True)
    for path in real.parent.iterdir():
        if path.name in ("iree-compile", "iree-lld"):
            shutil.copy(path, folder)
        else:
            (folder / path.name).symlink_to(path)
    for name in without:
        (folder / name).unlink()
    return folder / real.name


# The machine.


@pytest.mark.parametrize("name", ["a b", "a(b)'"])
def test_an_awkward_tmpdir_is_worked_around(check, tmp_path, name):
    (tmp_path / name).mkdir()
    assert check(A, "--cache-dir=cache", env={"TMPDIR": str(tmp_path / name)}).statuses == {A: "verified"}


def test_a_space_in_the_install_path_is_worked_around(check, tmp_path):
    assert check(A, "--iree", copy_of_compiler(tmp_path / "my iree")).statuses == {A: "verified"}


def test_a_missing_linker_ends_the_run_and_is_not_remembered(check, tmp_path):
    compiler = copy_of_compiler(tmp_path / "broken", without=["iree-lld"])
    bare = {"PATH": str(tmp_path / "nothing")}
    assert check(A, "--iree", compiler, env=bare).refused("linker")
    assert check(A, env={"IREE_LLVM_EMBEDDED_LINKER_PATH": "absent"}).refused("cannot build anything")
    assert check(A, env={"IREE_LLVM_EMBEDDED_LINKER_PATH": shutil.which("false")}).refused("cannot build anything")
    assert check(A, "--iree", compiler, env={"PATH": str(locate(None).compiler.parent)}).statuses == {A: "verified"}


def test_a_kernel_that_alone_does_not_link_is_irees_fault(check, wrapped_compiler):
    undefined = 'echo "lld: error: undefined symbol: f"; echo "Linking failed; exit code 256"; exit 1'
    ran = check(A, B, "--iree", wrapped_compiler(f'if grep -q 3x3x3 "$1"; then {undefined}; fi'))
    assert (ran.status, stages_or_statuses(ran)) == (1, ["verified", "compile"])


@pytest.mark.parametrize("target", ["cpu", "rocm:gfx942"])
@pytest.mark.parametrize("blocks", [1, 4, 12])
def test_a_limit_on_file_size_ends_the_run_and_is_not_remembered(shell, check, target, blocks):
    words = A, "--target", target, "--cache-dir=cache"
    limited = shell("sh", "-c", f'ulimit -f {blocks}; exec gemmcheck run "$@"', "sh", *words)
    assert limited.refused("error: ") and "FAILED" not in limited.out
    assert check(*words).status == 0


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_disk_that_fills_up_ends_the_run_and_loses_no_result(shell, two_batches, tmp_path, front_end):
    full = 'echo "LLVM ERROR: IO failure on output stream: No space left on device"; exit 1'
    ran = shell(sys.executable, "-m", *two_batches(front_end, full))
    assert (ran.status, saved(tmp_path)) == (2, (["verified"], False))
    assert "No space left on device" in ran.out + ran.err and "Traceback" not in ran.out + ran.err


@pytest.mark.parametrize("lack", ["f_bavail", "f_favail"], ids=["bytes", "inodes"])
def test_a_full_tmpdir_is_left_for_another_or_ends_the_run(check, at_startup, tmp_path, lack):
    (tmp_path / "full").mkdir()
    disks = at_startup(f"""
        import os, types
        def statvfs(path):
            disk = dict(f_frsize=4096, f_bavail=10**9, f_files=10**9, f_favail=10**9)
            return types.SimpleNamespace(**disk | ({{"{lack}": 3}} if os.environ["FULL"] in str(path) else {{}}))
        os.statvfs = statvfs
    """)
    disks["TMPDIR"] = str(tmp_path / "full")
    assert check(A, "--cache-dir=first", env=disks | {"FULL": disks["TMPDIR"]}).status == 0
    assert check(A, "--cache-dir=second", env=disks | {"FULL": "/"}).refused("TMPDIR")
    assert check(A, "--cache-dir=third", env=disks | {"FULL": "/gemmcheck-"}).refused("the disk is full")


def test_an_os_error_in_mid_run_loses_no_result(check, tmp_path):
    (tmp_path / "a.gemm.toml").write_text(ONE_AFTER_THE_OTHER)
    (tmp_path / "dump/cpu").mkdir(parents=True)
    (tmp_path / f"dump/cpu/{B}.later").write_text("in the way")
    assert check("a.gemm.toml", "--jobs=1", "--dump-dir=dump").refused(f"{B}.later")
    assert saved(tmp_path) == (["verified"], False)


def test_a_runtime_that_cannot_be_imported(check, at_startup):
    assert check(A, env=at_startup("import sys; sys.modules['iree.runtime'] = None")).refused("IREE's runtime")


def test_a_compiler_that_crashed_gets_another_try(check, wrapped_compiler, tmp_path):
    compiler = wrapped_compiler(f"mkdir {tmp_path}/crashed 2>/dev/null && kill -SEGV $$")
    assert stages_or_statuses(check(A, "--iree", compiler)) == ["compile"]
    assert stages_or_statuses(check(A, "--iree", compiler)) == ["verified"]


# gemmcheck itself.


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("module", ["runner.device.tensors", "runner.device.worker"])
def test_a_bug_of_ours_is_no_finding(shell, two_batches, at_startup, tmp_path, front_end, module):
    slip = at_startup(f"""
        import sys, numpy
        real = numpy.frombuffer
        def frombuffer(data, *more):
            if len(data) == 36 and sys._getframe(1).f_globals["__name__"] == {module!r}:
                raise ValueError("a slip")
            return real(data, *more)
        numpy.frombuffer = frombuffer
    """)
    ran = shell(sys.executable, "-m", *two_batches(front_end, "true"), env=slip)
    assert (ran.status, saved(tmp_path)) == (3, (["verified"], False))
    assert all(words in ran.out + ran.err for words in ("Traceback", "a slip", "a bug in gemmcheck"))


# Interrupts and deaths.


def wait_for_second_batch(folder):
    log = folder / "compiles.log"
    assert eventually(lambda: log.exists() and "3x3x3" in log.read_text())


def test_ctrl_c_under_tee(two_batches, tmp_path):
    words = two_batches("run", "sleep 600")
    process = start(tmp_path, *words, "--junit=junit.xml", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_for_second_batch(tmp_path)
    process.stdout.close()
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGTERM)
    assert (process.wait(), saved(tmp_path)) == (130, (["verified"], False))
    assert "the run is incomplete" in (tmp_path / "junit.xml").read_text()


@pytest.mark.parametrize("front_end", ["pytest", "xdist"])
def test_sigterm_under_pytest(two_batches, tmp_path, front_end):
    process = start(tmp_path, *two_batches(front_end, "sleep 600"), "-v", stdout=subprocess.PIPE, text=True)
    assert any("PASSED" in line for line in process.stdout)
    wait_for_second_batch(tmp_path)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert (process.returncode, saved(tmp_path)) == (2, (["verified"], False))
    assert eventually(lambda: not processes_marked(f"MARK={tmp_path}"), 30)


def test_pytest_saves_the_results_that_wait_behind_a_hung_case(wrapped_compiler, tmp_path):
    """One process hangs on the first item. The other checks the second, and then starts on the third."""
    third = '[pipelines.last]\n[[cases]]\nshapes = "4x4x4"\npipelines = "last"'
    (tmp_path / "a.gemm.toml").write_text(f"{ONE_AFTER_THE_OTHER}\n{third}")
    compiler = wrapped_compiler('grep -q 3x3x3 "$1" || sleep 600')
    process = start(tmp_path, *FRONT_ENDS["pytest"], "--gemm-jobs=2", f"--gemm-iree={compiler}", "a.gemm.toml")
    log = tmp_path / "compiles.log"
    assert eventually(lambda: log.exists() and "4x4x4" in log.read_text())
    process.send_signal(signal.SIGTERM)
    assert (process.wait(), saved(tmp_path)) == (2, (["verified"], False))


def test_a_timeout_of_one_test_leaves_the_others_to_run(shell, wrapped_compiler, tmp_path):
    (tmp_path / "a.gemm.toml").write_text(ONE_AFTER_THE_OTHER)
    (tmp_path / "conftest.py").write_text(
        "import os, signal, pytest\n"
        "os.environ['PYTEST_PID'] = str(os.getpid())\n"
        "signal.signal(signal.SIGALRM, lambda *_: pytest.fail('too slow'))"
    )
    compiler = wrapped_compiler(f"mkdir {tmp_path}/once 2>/dev/null && kill -ALRM $PYTEST_PID && sleep 600")
    ran = shell(sys.executable, "-m", *FRONT_ENDS["pytest"], f"--gemm-iree={compiler}", "a.gemm.toml")
    assert (ran.status, saved(tmp_path)) == (1, (["failed", "verified"], True))


def test_a_death_of_the_checking_process_does_not_travel_in_a_bundle(gemmcheck, wrapped_compiler, tmp_path):
    ran = gemmcheck("bundle", A, "--target=cpu", "--out=b.zip", "--iree", wrapped_compiler("kill -KILL $PPID"))
    assert ran.refused("died of SIGKILL")
    assert not (tmp_path / "b.zip").exists()


@pytest.mark.parametrize("victim", ["$PPID", "$(cut -d ' ' -f 4 /proc/$PPID/stat)"], ids=["checker", "xdist worker"])
def test_a_case_whose_process_dies_is_in_pytests_results(shell, two_batches, tmp_path, victim):
    ran = shell(sys.executable, "-m", *two_batches("xdist", f"kill -KILL {victim}; sleep 5"), "--max-worker-restart=0")
    assert (ran.status, saved(tmp_path)[0]) == (1, ["verified", "failed"])


# Outputs.


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--only", A, "--json", "s.gemm.toml"],
        ["run", "s.gemm.toml", "--junit", "s.gemm.toml"],
        ["run", A, "--json", "r", "--junit", "./r"],
        ["run", A, "--known-failures", "known", "--json", "known"],
        ["run", A, "--compile-flag=--iree-codegen-tuning-spec-path=known", "--junit", "known"],
        ["bundle", "s.gemm.toml", "--target=cpu", "--out", "s.gemm.toml"],
        ["bundle", A, "--target=cpu", "--out", "r", "--json", "r"],
        ["bench", "s.gemm.toml", "--csv", "s.gemm.toml"],
        ["diff", "a.json", "b.json", "--markdown", "b.json"],
        ["report", "a.json", "--html", "b.json"],
    ],
    ids=" ".join,
)
def test_an_output_never_replaces_an_input(gemmcheck, tmp_path, words):
    (tmp_path / "s.gemm.toml").write_text(f'[[cases]]\nids = "{A}"')
    (tmp_path / "known").write_text("format = 1")
    for name in ("a.json", "b.json"):
        shutil.copy(ROOT / "tests/data/format-1/results.json", tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    more = ["--target=cpu", f"--only={A}"] if words[0] == "run" else []
    if "--only" in words:
        more.append(A)
    assert gemmcheck(*words, *more).refused(words[-2])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("option", ["--gemm-json", "--junit-xml"])
def test_pytests_outputs_never_replace_an_input(shell, tmp_path, option):
    (tmp_path / "s.gemm.toml").write_text(text := f'[[cases]]\nids = "{A}"')
    ran = shell(sys.executable, "-m", "pytest", "s.gemm.toml", f"{option}=s.gemm.toml")
    assert ran.refused(option)
    assert (tmp_path / "s.gemm.toml").read_text() == text


def test_markdown_to_stdout_appends_to_a_log(shell, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    shell("sh", "-c", 'gemmcheck report "$0" --markdown /dev/stdout >> log', ROOT / "tests/data/format-1/results.json")
    assert (tmp_path / "log").read_text().startswith("earlier\n# gemmcheck report")


def test_known_does_not_write_into_an_installed_package(shell, tmp_path):
    site = tmp_path / "site-packages"
    for package in ("generators", "runner", "suites"):
        shutil.copytree(ROOT / package, site / package)
    before = (site / "suites/known-failures.toml").read_bytes()
    results = (ROOT / "tests/data/format-1/results.json").read_text().replace("died of SIGFPE", "broke in a new way")
    (tmp_path / "r.json").write_text(results)
    words = sys.executable, "-m", "runner", "known", "r.json", "--write"
    assert shell(*words, env={"PYTHONPATH": str(site)}).refused("installed package", "--file")
    assert (site / "suites/known-failures.toml").read_bytes() == before
    assert shell(*words, "--file=mine.toml", env={"PYTHONPATH": str(site)}).status == 0
    assert "broke in a new way" in Path(tmp_path, "mine.toml").read_text()


# Tracebacks.


@pytest.mark.parametrize("words", ["--help", "list edges", f"run {A} --target=cpu --json=results.json"])
@pytest.mark.parametrize("closed", [">&-", ">&- 2>&- <&-"])
def test_closed_streams(shell, words, closed):
    ran = shell("sh", "-c", f"gemmcheck {words} {closed}")
    assert (ran.status, ran.err) == (0, "")
    assert "run" not in words or ran.statuses == {A: "verified"}


@pytest.mark.parametrize("command", [["run", "--dump-dir=dump"], ["repro", "--out=out"]])
def test_a_comment_that_the_locale_cannot_spell(gemmcheck, tmp_path, command):
    gemmcheck("generate", "--shape=2x2x2", "--out=mine")
    (path,) = (tmp_path / "mine").glob("*.mlir")
    path.write_text("// 2 × 2, für später\n" + path.read_text().replace("constant 0.0", "constant 1.0"), "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ran = gemmcheck(*command, "mine", "--target=cpu", env=ascii_only)
    assert (ran.err, "at stage check" in ran.out) == ("", True)
