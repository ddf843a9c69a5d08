"""What `--target` takes, and what it says to the rest."""

import sys
from pathlib import Path

import pytest

from generators.errors import InputError
from runner.backends.targets import BACKENDS, Target, known_targets
from runner.cli.main import main
from runner.compiler.toolchain import BuildSpec
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from tests.support import f32

(SMALL,) = f32("4x4x4")


@pytest.mark.parametrize(
    ("target", "spellings"),
    [
        ("cpu", ["CPU", "llvm-cpu", "llvmcpu", "local-task", "host", "cpu:host"]),
        ("cpu:x86-64-v3", ["x86-64-v3", "x86_64_v3", "llvm-cpu:X86-64-V3"]),
        ("cpu:cortex-a76", ["cpu:cortex-a76"]),
        ("cpu:aarch64+i8mm+bf16", ["arm64+I8MM+bf16", "llvm-cpu:AArch64+i8mm+bf16+i8mm"]),
        ("vmvx", ["VMVX"]),
        ("cuda:sm_80", ["sm_80", "SM80", "CUDA:sm80"]),
        ("cuda:a100", ["a100", "A100", "cuda:a100"]),
        ("cuda:sm_90", ["h100", "cuda:H200"]),
        ("rocm", ["hip", "ROCm"]),
        ("rocm:gfx942", ["gfx942", "GFX942", "hip:gfx942", "cdna3"]),
        ("rocm:gfx1399", ["gfx1399"]),
        ("rocm:mi300x", ["mi300x", "MI-300X", "rocm:MI300X"]),
        ("vulkan", ["vulkan-spirv"]),
        ("vulkan:rdna3", ["rdna3", "RDNA 3", "vulkan-spirv:rdna3"]),
        ("vulkan:lavapipe", ["lavapipe"]),
        ("vulkan:gfx1100", ["vulkan:gfx1100"]),
    ],
)
def test_spellings(target, spellings):
    assert {str(Target.parse(each)) for each in spellings} == {target}


def test_every_known_target_reads_as_itself():
    names = [name for backend in BACKENDS.values() for name in known_targets(backend)]
    assert [str(Target.parse(name)) for name in names] == names


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("ampere", "may mean cuda:ampere or vulkan:ampere"),
        ("default", "did you mean 'vulkan:default'"),
        ("cdua", "did you mean 'cuda'"),
        ("cdua:sm_80", "did you mean 'cuda:sm_80'"),
        ("cuda:gfx942", "did you mean 'rocm:gfx942'"),
        ("lavapip", "did you mean 'vulkan:lavapipe'"),
        ("gfx942:sramecc+:xnack-", "did you mean 'rocm:gfx942'"),
        ("cpu,cuda", "once for each target"),
        ("metal", "known: cpu, cuda, rocm, vulkan, vmvx"),
        ("gfx942+xnack", "only a named CPU takes features"),
        ("aarch64+", "write each feature after a +"),
        ("aarch64+sve128+sve256", "has both sve128 and sve256"),
        ("gfx924", "Did you mean rocm:gfx942?"),
        ("rocm:rdna3", "Did you mean vulkan:rdna3?"),
        ("h100", "Use cuda:sm_89"),
    ],
)
def test_a_wrong_name_gets_the_right_one(text, advice):
    with pytest.raises(InputError) as refusal:
        _ = Machine(Settings(target=(text,)), print).targets
    assert advice in str(refusal.value)


def test_a_real_gpu_that_the_compiler_lacks_is_not_taken_for_a_misspelling():
    with pytest.raises(InputError, match=r"refuses target rocm:gfx1036.*'gfx1036'$"):
        _ = Machine(Settings(target=("gfx1036",)), print).targets


def test_a_target_that_the_compiler_lacks_is_refused_once(check, tmp_path):
    ran = check("edges", "--target", "cuda:sm_90")
    assert ran.refused("refuses target cuda:sm_90", "Use cuda:sm_89")
    assert (ran.out, len(ran.err.splitlines())) == ("", 1) and not (tmp_path / "results.json").exists()


def test_it_is_the_compiler_that_decides(check):
    """With this flag it builds kernels for the name, as a release that has sm_90 would."""
    ran = check(SMALL, "--target", "cuda:sm_90", "--compile-flag=--iree-cuda-target=sm_89", "--compile-only")
    assert ran.statuses == {SMALL: "compiled"}


def test_under_pytest(shell, tmp_path):
    (tmp_path / "a.gemm.toml").write_text('[[cases]]\ntypes = "f32"\nshapes = ["4x4x4", "5x5x5"]\n')
    pytest_words = sys.executable, "-m", "pytest", "a.gemm.toml", "-q"
    ran = shell(*pytest_words, "--collect-only", "--gemm-target=GFX942", "--gemm-target=llvm-cpu")
    assert f"{SMALL}-rocm:gfx942\n" in ran.out and f"{SMALL}-cpu\n" in ran.out
    ran = shell(*pytest_words, "--gemm-target=sm_90")
    assert ran.status == 2 and "Use cuda:sm_89" in ran.out and "failed" not in ran.out


@pytest.mark.parametrize("product", ["cuda:a100", "cuda:rtx4090", "rocm:mi300x", "rocm:mi250"])
def test_the_compiler_agrees_on_a_products_architecture(product):
    target = Target.parse(product)
    needs = Machine(Settings(), print).builder(BuildSpec(target)).needs
    assert f"{target.backend_name}:{needs.architecture}" in target.names


def test_a_product_has_its_architectures_known_failures(check):
    """The built-in list's, for a crash that it knows on each."""
    case = "4x5x0_NN_f32_f32_f32_batch2"
    ran = check(case, "--target", "rocm:mi300x", "--target", "cuda:a100", "--compile-only")
    assert {(each["target"], each["status"]) for each in ran.results} == {
        ("rocm:mi300x", "known-failure"),
        ("cuda:a100", "known-failure"),
    }


def test_a_product_has_its_architectures_allowances(check):
    """gfx90a has one that ROCm's other architectures lack."""
    names = "rocm:mi250", "rocm:gfx90a", "rocm:mi300x", "rocm:gfx942", "cuda:a100", "cuda:sm_80"
    ran = check("16x16x16_NT_f16_f32_f16", *(word for name in names for word in ("--target", name)), "--compile-only")
    allowances = {each["target"]: each["allowances"] for each in ran.results}
    assert [allowances[name] for name in names[::2]] == [allowances[name] for name in names[1::2]]
    assert allowances["rocm:mi250"] != allowances["rocm:mi300x"]


def test_bisect_finds_the_release_that_brought_a_target(iree_3_1, monkeypatch, capsys):
    monkeypatch.setattr("runner.cli.bisect.published", lambda: ["3.1.0", "3.2.0"])
    monkeypatch.setattr("runner.cli.bisect.environment_of", lambda v, _: iree_3_1 if v < "3.2" else Path(sys.prefix))
    assert main(["bisect", SMALL, "--target=cuda:sm_89", "--good=3.2", "--bad=3.1"]) == 0
    assert "First fixed release: 3.2.0" in capsys.readouterr().out
