"""What the cache may answer for, with the real compiler. `test_false_green.py` has the users' side."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from generators import GemmConfig
from generators.suite.case import Case
from runner.backends.targets import Target
from runner.compiler import builder as builder_module
from runner.compiler.audit.evidence import Evidence
from runner.compiler.build import Compiled
from runner.compiler.cache import Cache, key_of
from runner.compiler.inputs import binary_identity, may_name_a_file, named_paths
from runner.compiler.toolchain import BuildSpec, Toolchain
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.system.installation import locate
from runner.system.processes import Finished
from tests.support import f32

A, B, C = (Case(GemmConfig.parse(id)) for id in f32("2x2x2", "3x3x3", "4x4x4"))


class Builds:
    """Each call is a run of its own, on one cache."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.sizes = []  # Of the modules that the last run compiled.
        self.misbehave = lambda kernels: None
        real = Toolchain.run

        def run(toolchain, source, more_flags, folder):
            if kernels := source.read_text().count("@gemm_"):
                self.sizes.append(kernels)
            return self.misbehave(kernels) or real(toolchain, source, more_flags, folder)

        monkeypatch.setattr(Toolchain, "run", run)

    def __call__(self, *cases, target="cpu", flags=()):
        self.sizes = []
        machine = Machine(Settings(cache_dir=self.folder), print)
        return list(machine.builder(BuildSpec(Target.parse(target), flags)).build(cases, apart=()).values())


@pytest.fixture
def build(tmp_path, monkeypatch):
    return Builds(tmp_path / "cache", monkeypatch)


def test_only_what_is_new_or_damaged_is_compiled(build, tmp_path):
    dynamic = [Case(GemmConfig.parse(f"{id}_dynMNK")) for id in f32("2x2x2", "9x9x9")]
    build(A, *dynamic)
    assert build.sizes == [2]
    build(A, B, *dynamic)
    assert build.sizes == [1]
    build(A, flags=("--iree-opt-level=O2",))
    assert build.sizes == [1]
    for path in (tmp_path / "cache/builds").iterdir():
        path.write_bytes(path.read_bytes()[:-3])
    assert all(isinstance(each, Compiled) for each in build(A, B))
    assert build.sizes == [2]


def test_an_improved_audit_sees_old_builds(build, monkeypatch):
    assert build(A, B, target="cuda:sm_80")[0].evidence.dispatches
    seen = []

    def improved(isa, dumps, names, calls):
        seen.extend(dumps.values())
        return dict.fromkeys(names, Evidence(unreadable="read anew"))

    monkeypatch.setattr(builder_module, "read_evidence", improved)
    assert build(A, target="cuda:sm_80")[0].evidence.unreadable == "read anew"
    assert build.sizes == []
    assert any(".entry" in text for text in seen)


@pytest.mark.parametrize(
    ("finished", "is_cached"),
    [
        (Finished(1, "input.mlir:3:1: error: no lowering"), True),
        (Finished(1, "error: of no place in the source"), False),
        (Finished(-11, "input.mlir:3:1: error: and then a crash"), False),
        (Finished(None, ""), False),
    ],
)
def test_only_an_orderly_error_is_remembered(build, finished, is_cached):
    build.misbehave = lambda kernels: finished if kernels else None
    (first,) = build(A)
    build.misbehave = lambda kernels: None
    (second,) = build(A)
    assert first.stage == "compile"
    assert (second == first) is is_cached


def test_a_batch_that_fails_only_together_is_tried_again_in_every_run(build):
    build.misbehave = lambda kernels: Finished(-11, "") if kernels > 1 else None
    for _ in ("cold", "warm"):
        blamed, other = build(A, B)
        assert "only in a batch" in blamed.message
        assert "its batch failed: the compiler died of SIGSEGV" in other.warnings[0]
    build.misbehave = lambda kernels: None
    assert all(isinstance(each, Compiled) and not each.warnings for each in build(A, B))


@pytest.mark.parametrize("others", [(), (Case(C.config, source=C.mlir.replace("linalg.matmul", "linalg.nothing")),)])
def test_a_batch_that_crashes_once_fails_a_case_even_beside_a_kernel_with_an_error(build, others):
    crashes = [Finished(-11, "")]
    build.misbehave = lambda kernels: crashes.pop() if crashes and kernels > 1 else None
    blamed, other, *_ = build(A, B, *others)
    assert (blamed.symptom.signal, blamed.confirmation) == ("SIGSEGV", "not-again")
    assert "its batch failed" in other.warnings[0]
    assert all(isinstance(each, Compiled) for each in build(A, B))


def test_an_edited_kernel_is_never_cached_since_it_may_name_files(build):
    edited = Case(C.config, source=C.mlir + "// Mine.\n", edited=True)
    build(edited)
    build(edited)
    assert build.sizes == [1]


def test_a_variable_that_names_a_file_turns_the_cache_off(build, monkeypatch):
    monkeypatch.setenv("IREE_LLVM_EMBEDDED_LINKER_PATH", str(locate(None).compiler.with_name("iree-lld")))
    build(A)
    build(A)
    assert build.sizes == [1]


@pytest.mark.parametrize(
    ("flag", "paths"),
    [
        ("--x=spec", ["spec"]),
        ("--x=folder", ["folder"]),
        ("--x=a@b c.mlir@entry", ["a@b c.mlir"]),
        ("--x=name=spec,folder", ["spec", "folder"]),
        ("--x=builtin.module(pass{path=a@b c.mlir other=spec})", ["a@b c.mlir", "spec"]),
        ("--x=not/there/yet", []),
        ("--x=cat", []),
        ("--preprocess-with=absent", []),
        ("--use-ptxas", []),
    ],
)
def test_flags_that_may_name_files(tmp_path, monkeypatch, flag, paths):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    for name in ("spec", "a@b c.mlir"):
        (tmp_path / name).touch()
    assert may_name_a_file(flag)
    assert named_paths(flag) == paths
    assert not any(map(may_name_a_file, ["--x", "--x=true", "--x=O3", "--x=+avx2,-fma"]))


def test_a_pipeline_of_passes_may_name_files_as_flags_do():
    def pipeline(text):
        return f"--iree-preprocessing-pass-pipeline=builtin.module(util.func({text}))"

    assert not may_name_a_file(pipeline("transpose-matmul-pass{input=lhs}"))
    assert may_name_a_file(pipeline("apply{patterns-file=gone}")) and may_name_a_file(pipeline("apply{spec=a.mlir}"))


def test_a_compiler_is_identified_by_the_library_that_it_loads(tmp_path, monkeypatch):
    real = locate(None).compiler
    before = binary_identity(real)
    assert before == binary_identity(real) is not None
    assert binary_identity(locate(None).runtime.tools / "iree-run-module") is None
    (tmp_path / "libIREECompiler.so").symlink_to(real.with_name("libIREECompiler.so"))
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "libIREECompiler.so"))
    assert binary_identity(real) not in (before, None)


def test_concurrent_runs_share_a_cache(gemmcheck):
    words = "run", *f32("2x2x2", "3x3x3"), "--target=cpu", "--cache-dir=cache", "--jobs=1"
    with ThreadPoolExecutor() as pool:
        assert [ran.status for ran in pool.map(lambda _: gemmcheck(*words), range(3))] == [0, 0, 0]


def test_trimming_drops_the_least_used_and_nothing_foreign(tmp_path):
    cache = Cache(tmp_path, limit=2500)
    (tmp_path / "notes.txt").write_bytes(bytes(9000))
    for number in range(3):
        cache.put(key_of(number), bytes(1000))
        os.utime(tmp_path / key_of(number), (number, number))
    cache.get(key_of(0))
    cache.trim()
    assert [cache.get(key_of(number)) is not None for number in range(3)] == [True, False, True]
    assert (tmp_path / "notes.txt").exists()
