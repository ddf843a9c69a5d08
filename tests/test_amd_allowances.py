"""Models of AMD's matrix instructions pass with their targets' allowances, and faulty kernels still fail."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from generators import GemmConfig
from generators.errors import InputError
from runner import verify
from runner.backends.targets import target_names
from runner.oracle.allowances import granted
from runner.oracle.contract import Contract
from runner.oracle.draw import Draw
from runner.oracle.pool import Pool
from runner.oracle.reference import expect
from tests.catalogue import FAULTY, Gemm
from tests.catalogue.checking import is_caught
from tests.catalogue.hardware import mi200_mfma, rdna3_sums, rdna3_wmma

MODELS = {"rocm:gfx1100": rdna3_wmma, "rocm:gfx90a": mi200_mfma}
RDNA3 = "matrix-sums", "rdna3-sums", "flush-f32"
VULKAN = "flush-f32", "flush-f16", "finite-only", "any-rounding"


@pytest.fixture(autouse=True, scope="module")
def without_diagnoses():
    """Naming a cause takes most of the time, and has no say in the verdict."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("runner.oracle.verdict.diagnose", lambda *_: None)
        yield


def allowed(config, target):
    return granted(config, target_names(target), ())


@pytest.mark.parametrize(
    ("target", "matrix_operands", "due"),
    [
        ("rocm:gfx1100", {"f16"}, RDNA3),
        ("rocm:gfx1151", {"bf16"}, RDNA3),
        ("rocm:w7900", {"f16"}, RDNA3),
        ("rocm:gfx1100", set(), ()),
        ("rocm:gfx1170", {"f16"}, ("matrix-sums",)),
        ("rocm:gfx1201", {"f16"}, ("matrix-sums",)),
        ("vulkan:rdna3", {"f16"}, ("matrix-sums", "rdna3-sums", *VULKAN)),
        ("vulkan:rdna3", set(), VULKAN),
        ("vulkan:rdna4", {"f16"}, ("matrix-sums", *VULKAN)),
        ("rocm:mi250", {"bf16"}, ("matrix-sums", "flush-f32", "flush-f16")),
        ("rocm:gfx90a", {"f32"}, ()),
        ("rocm:gfx90a", set(), ()),
        ("rocm:gfx908", {"f16"}, ("matrix-sums",)),
        ("rocm:gfx942", {"f16"}, ("matrix-sums",)),
    ],
)
def test_only_that_instruction_on_that_architecture_gets_them(target, matrix_operands, due):
    assert granted(GemmConfig(16, 16, 16), target_names(target), (), matrix_operands) == due


def test_the_compiler_emits_the_instructions_that_get_them(check):
    targets = "--target", "rocm:gfx1100", "--target", "rocm:mi250"
    results = check("16x16x16_NT_bf16_f32_f32", *targets, "--compile-only").results
    assert {result["target"]: tuple(result["allowances"]) for result in results} == {
        "rocm:gfx1100": RDNA3,
        "rocm:mi250": ("matrix-sums", "flush-f32", "flush-f16"),
    }


@pytest.mark.parametrize(
    ("target", "types", "needed"),
    [
        ("rocm:gfx1100", "f16_f32_f32", "rdna3-sums"),
        ("rocm:gfx1100", "f16_f32_f16", "rdna3-sums"),
        ("rocm:gfx1100", "f16_f16_f16", "rdna3-sums"),
        ("rocm:gfx1100", "bf16_bf16_bf16", "rdna3-sums"),
        ("rocm:gfx1100", "bf16_f32_f32", "flush-f32"),
        ("rocm:gfx90a", "bf16_f32_f32", "flush-f32"),
        ("rocm:gfx90a", "bf16_f32_bf16", "flush-f32"),
        ("rocm:gfx90a", "f16_f32_f32", "flush-f16"),
    ],
)
def test_the_hardware_needs_its_allowance(target, types, needed):
    config = GemmConfig.parse(f"9x7x20_NN_{types}")
    kernel, allow = Gemm(dot=MODELS[target](config.operand_element_type)).kernel(config), allowed(config, target)
    verdict = verify(config, kernel, allow=allow)
    assert verdict, verdict.message
    assert "elements are wrong" in verify(config, kernel, allow=set(allow) - {needed}).message


@st.composite
def cases(draw):
    """A target, the type that its matrix instruction takes, and a config that can use it."""
    target, operand = draw(st.sampled_from(list(MODELS))), draw(st.sampled_from(["f16", "bf16"]))
    accumulator = draw(st.sampled_from(["f32", "f32", operand])) if target == "rocm:gfx1100" else "f32"
    m, n, k = (draw(st.sampled_from(sizes)) for sizes in ([1, 2, 5, 9], [1, 3, 8], [1, 2, 3, 7, 16, 33]))
    options = {
        "rhs_element_type": st.sampled_from(["i4", "ui8", "f8E4M3FN"]),
        "rhs_scale": st.sampled_from(["row", 4]),
        "alpha": st.sampled_from([-1, 3, 0.1, 1000, 2**-9]),
        "beta": st.sampled_from([1, -0.75, 0.1]),
        "bias": st.booleans(),
        "relu": st.booleans(),
    }
    fields = draw(st.fixed_dictionaries({}, optional=options))
    if fields.get("rhs_element_type") not in ("i4", "ui8"):  # Scaled floats are multiplied in the accumulator's type.
        fields.pop("rhs_scale", None)
    result = draw(st.sampled_from([accumulator, operand, "f8E5M2"]))
    try:
        return target, operand, GemmConfig(m, n, k, "N", "T", operand, accumulator, result, **fields)
    except InputError:
        reject()


@settings(max_examples=40)
@given(cases())
def test_the_hardware_passes(case):
    target, operand, config = case
    verdict = verify(config, Gemm(dot=MODELS[target](operand)).kernel(config), allow=allowed(config, target))
    assert verdict, f"{config.id}: {verdict.message}"


@settings(max_examples=25)
@given(st.integers(1, 200), st.integers(0, 10), st.integers(0, 2**32))
@np.errstate(all="ignore")
def test_an_exact_sum_drifts_by_less_than_half_of_what_is_accepted(k, bits, seed):
    """Products of many sizes, added to a C of any size, so that the running sum crosses zero and many binades."""
    config, rng = GemmConfig.parse(f"32x32x{k}_NT_f16_f32_f32_accumulate"), np.random.default_rng(seed)
    lhs = rng.integers(-(2**bits), 2**bits + 1, (1, 32, k)) >> rng.integers(bits + 1, size=(1, 32, k))
    c = rng.integers(-(2**17), 2**17, (1, 32, 32)) >> rng.integers(18, size=(1, 32, 32))
    values = {"lhs": lhs * 1.0, "rhs": rng.choice([-1.0, 1.0, -0.0], (1, 32, k)), "c": c * 1.0}
    expected = expect(Pool.of(config, Contract.of(config, RDNA3)), Draw(values))
    actual = rdna3_sums(lhs.astype(np.float32), values["rhs"].swapaxes(1, 2), "f16", start=values["c"])
    assert (np.abs(actual - expected.value) <= (expected.high - expected.low) / 4).all()


_SUMS_OF_23_BITS = {"sums keep 23 bits", "the sticky bit ignored"}
GIVEN_AWAY = {
    "rocm:gfx1100": {
        *_SUMS_OF_23_BITS,
        "symmetric sums keep 22 bits",
        "products keep 21 bits",
        "ties away from zero",
        "ties away in one element",
        "ties to odd",
        "ties away, with alpha = 5",
        "ties away, with ReLU",
        "ties away, with a symmetric A",
        "22 bits within a pair of k",
        "subnormal f32 scales flushed, into f16",
        "subnormals flushed for one element",
    },
    "rocm:gfx90a": {
        *_SUMS_OF_23_BITS,
        "f16 subnormals flushed in A",
        "subnormals flushed in the last k",
        "subnormals flushed in B's last k",
        "subnormals flushed for one element",
        "f16 subnormal results flushed",
        "subnormal results flushed in the last column",
        "subnormal bias flushed",
        "subnormal scales flushed",
        "subnormal f32 scales flushed, into f16",
        "torch flushes f16",
    },
}


@pytest.mark.parametrize("target", MODELS)
def test_just_these_faults_of_the_catalogue_are_given_away(target):
    passed = set()
    for entry in (entry for entries in FAULTY.values() for entry in entries):
        config = entry.config("small")
        allow = allowed(config, target)
        if "flush-f32" in allow and is_caught(config, entry.gemm.kernel(config), allow) is False:
            passed.add(entry.name)
    assert passed == GIVEN_AWAY[target]


@pytest.mark.parametrize("name", ["TF32", "f16 sums", "the last k left out", "one product left out of one element"])
def test_a_fault_shows_through_the_drift_at_depth(name):
    (entry,) = (entry for entries in FAULTY.values() for entry in entries if entry.name == name)
    config = entry.config("deep")
    assert "elements are wrong" in verify(config, entry.gemm.kernel(config), allow=RDNA3).message


def test_a_lost_tail_shows_even_in_bf16_sums():
    config, gemm = GemmConfig.parse("9x7x20_NN_bf16_bf16_bf16"), Gemm(dot=rdna3_wmma("bf16"))
    faulty = replace(gemm, a=lambda a: a[:, :, :-1], b=lambda b: b[:, :-1])
    assert "elements are wrong" in verify(config, faulty.kernel(config), allow=RDNA3).message
