"""Zero points, constants, and shared, gathered and sliced operands, from the config to a reproducer."""

import hashlib
import itertools
from dataclasses import replace

import numpy as np
import pytest

from generators import GemmConfig, emit_mlir
from generators.config import kernel_name
from generators.constant import stored_values
from generators.signature import signature
from runner import verify
from runner.oracle.contract import Contract
from runner.oracle.trials import Trials
from runner.triage.reduce import smaller_configs
from tests.catalogue import Gemm
from tests.catalogue.checking import is_caught
from tests.support import DEMOTION, edit

TOGETHER = [
    "5x6x7_NN_i8_i32_i32_zeroAtensor_zeroBtensor",
    "5x6x7_TT_ui8xi8_i32_i32_batch2_zeroArow_zeroBrow_rowbias_relu_resultT",
    "4x8x8_NT_f16xui8_f32_f16_batch3_sharedA_dynBMNK_sliceA1_gatherB2_assume1_zeroBrow_scaleB4",
    "3x300x4_TN_f32_f32_f32_batch9_constB_sliceB2",
    "3x4x8_NT_bf16xf4E2M1FN_f32_f32_constB_scaleB4_scaleE8M0",
    "8x6x7_NT_f16_f32_f16_sharedA_dynM_constB_assume4_group8x6x7and8x1x7",
]


def test_the_forms_give_right_results_together(check):
    ran = check(*TOGETHER, "--known-failures=none")
    assert ran.statuses == dict.fromkeys(TOGETHER, "verified"), ran.out


def test_the_emulator_has_constants_indices_and_values_on_the_host(check):
    cases = [
        "2x4x8_NT_f16_f32_f16_constB",  # In the kernel.
        "2x4x8_NT_i8_i32_i32_constB",
        "4x40x24_NT_f32xi4_f32_f32_constB",  # In a buffer.
        "2x4x4_NT_f32_f32_f32_batch3_gatherB4",
        "4x4x8_NN_i8_i32_i32_zeroAtensor_zeroBtensor",
    ]
    ran = check(*cases, "--target", "gfx942", "--known-failures=none")
    assert [(each["status"], each["emulated"], each["skip"]) for each in ran.results] == [("compiled", True, None)] * 5


def test_the_emulator_follows_each_calls_own_indices(gemmcheck, check, tmp_path):
    gemmcheck("generate", "--shape=2x4x4", "--dtype=f32", "--batch=3", "--gathered-rhs=4", "--out=mine")
    reversed_indices = """%end = arith.constant dense<3> : tensor<3xi32>
  %reversed = arith.subi %end, %rhs_index : tensor<3xi32>
  %rhs_picked_empty"""
    (kernel,) = (tmp_path / "mine").glob("*.mlir")
    kernel.write_text(kernel.read_text().replace("%rhs_picked_empty", reversed_indices, 1))
    edit(kernel, "ins(%rhs, %rhs_index", "ins(%rhs, %reversed")
    (result,) = check("mine", "--target", "gfx942").results
    assert (result["status"], result["stage"], result["emulated"]) == ("failed", "check", True)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"lhs_zero_point": "row"}, "needs an integer operand"),
        ({"operand_element_type": "i8", "rhs_zero_point": "column"}, "unknown value 'column'"),
        ({"operand_element_type": "i8", "lhs_zero_point": "row", "symmetric": "left-upper"}, "not be symmetric"),
        ({"shared_lhs": True}, "needs a batch or groups"),
        ({"shared_lhs": True, "groups": "8x4x4"}, "need M = 8 and K = 8"),
        ({"shared_lhs": True, "shared_rhs": True, "batch": 2}, "one product"),
        ({"constant_rhs": True, "dynamic": "MK"}, "static K"),
        ({"constant_rhs": True, "batch": 2**20}, "past the limit of 64 MiB"),
        ({"gathered_rhs": 4}, "needs a batch"),
        ({"sliced_lhs": 0}, "at least 1"),
        ({"assumed_multiple": 4}, "needs a dynamic size"),
        ({"assumed_multiple": 16, "dynamic": "N"}, "N = 8 is assumed to be a multiple of 16"),
    ],
)
def test_fields_that_do_not_go_together_are_refused(fields, reason):
    with pytest.raises(ValueError, match=reason):
        GemmConfig(8, 8, 8, **fields)


def test_a_kernel_takes_its_arguments_in_the_documented_order():
    config = GemmConfig.parse(
        "2x3x4_NN_i8_f32_f32_batch5_sharedA_gatherB6_zeroAtensor_zeroBrow_scaleArow_scaleBrow_beta1_bias_rowbias_group2x1x4"
    )
    first = [
        ("lhs", (2, 4)),
        ("rhs", (6, 4, 3)),
        ("rhs_index", (5,)),
        ("lhs_zero_point", ()),
        ("rhs_zero_point", (6, 3)),
    ]
    first += [("lhs_scale", (2,)), ("rhs_scale", (6, 3)), ("c", (5, 2, 3)), ("bias", (3,)), ("row_bias", (2,))]
    arguments = signature(config).arguments
    assert [(tensor.name, tensor.shape) for tensor in arguments[:10]] == first
    assert [tensor.name for tensor in arguments[10:]] == [name for name, _ in first if not name.startswith("lhs")]


def test_a_constant_is_the_same_in_every_release():
    """Stored folders and bundles hold these values, and are judged by those of the release that runs them."""
    digest = hashlib.sha256()
    for types, shape in itertools.product(
        ("f16_f32_f16", "f64_f64_f64", "f8E5M2_f32_f32", "f32xui4_f32_f32", "i8_i32_i32"), ("1x260x9", "1x1x9")
    ):
        config = GemmConfig.parse(f"{shape}_NT_{types}_batch8_constB_group1x3x2")
        for tensor in (tensor for tensor in signature(config).inputs if tensor.is_constant):
            digest.update(stored_values(config, tensor).tobytes())
    assert digest.hexdigest()[:16] == "b104a1587fe0ab14"


def test_cases_that_share_a_kernel_share_its_constant():
    few = GemmConfig(3, 5, 7, dynamic="M", constant_rhs=True)
    many = replace(few, M=90)
    assert (kernel_name(few), emit_mlir(few)) == (kernel_name(many), emit_mlir(many))
    assert "%rhs:" not in emit_mlir(few)


def test_a_python_kernel_is_given_the_constant():
    seen = set()

    def kernel(a, b):
        seen.add(b.tobytes())
        return np.einsum("mk,kn->mn", a, b)

    assert verify(GemmConfig(4, 9, 5, operand_element_type="f32", constant_rhs=True), kernel)
    assert len(seen) == 1


@np.errstate(all="ignore")
def test_what_may_not_be_read_is_poison():
    config = GemmConfig(3, 4, 5, operand_element_type="f32", batch=2, sliced_lhs=2, gathered_rhs=9)
    a, table, indices = next(Trials(config, Contract.of(config)).of("dense")).arguments
    assert np.isfinite(a[:, 2:-2, 2:-2]).all()
    assert np.isnan(a).sum() == a.size - 2 * 3 * 5
    assert set(np.flatnonzero(np.isfinite(table).any(axis=(1, 2)))) == set(indices) == {0, 8}


@pytest.mark.parametrize("n", [1, 2, 300])
def test_a_constant_of_any_width_shows_narrow_sums_and_lost_bits(n):
    config = GemmConfig(3, n, 24, operand_element_type="f32", constant_rhs=True)
    for fault in ({"b": lambda b: b.astype(np.float16)}, {"dot": lambda a, b: (a @ b + 2**12) - 2**12}):
        assert not verify(config, Gemm(**fault).kernel(config))


def last_as_first(values, axis):
    return np.concatenate([np.delete(values, -1, axis), values.take([0], axis)], axis)


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("3x9x16_NT_f16_f32_f16_batch12_constB", {"a": lambda a: last_as_first(a, 0)}),
        ("3x9x16_NT_f16_f32_f16_batch23_constB", {"out": lambda result: last_as_first(result, 0)}),
        ("3x132x4_NT_f32_f32_f32_constB_bias", {"bias": lambda sums, bias: sums + last_as_first(bias, 0)}),
        ("3x263x4_NT_f32_f32_f32_constB_bias", {"bias": lambda sums, bias: sums + last_as_first(bias, 0)}),
        ("3x9x16_NT_f16_f32_f16_batch4_constB_gatherB8", {"gather": lambda table, indices: table[indices % 7]}),
        (
            "3x1x64_NT_f32_f32_f32_constB",
            {"a": lambda a: a[..., np.arange(64) ^ np.where(np.arange(64) % 8 < 4, 3, 0)]},
        ),
        ("3x1x8_NT_i8_i32_i32_constB", {"b": lambda b: b.clip(-127, 127)}),
        *(
            ("3x5x8_NT_i8_i32_i32_batch2_gatherB8", {"gather": lambda table, at, lost=lost: table[at * (at != lost)]})
            for lost in range(1, 8)
        ),
    ],
)
def test_what_repeats_or_is_sampled_hides_no_wrong_index(case, fault):
    config = GemmConfig.parse(case)
    assert is_caught(config, Gemm(**fault).kernel(config))


def test_a_generated_kernel_is_run_as_it_is_and_not_read_as_a_model(gemmcheck, check, tmp_path):
    gemmcheck("generate", "--shape=2x3x4", "--shape=2x2x2", "--dtype=f32", "--bias", "--out=mine")
    edit(kernel := tmp_path / "mine/gemm_2x3x4_NN_f32_f32_f32_bias.mlir", "arith.addf", "arith.subf")
    assert check(kernel).statuses == {"2x3x4_NN_f32_f32_f32_bias": "failed"}


def test_a_reproducer_has_the_forms(gemmcheck, shell, tmp_path):
    case = "3x9x4_NN_f32_f32_f32_sharedA_constB_sliceA1_resultT_group3x2x4"
    assert gemmcheck("repro", case, "--target=cpu", *DEMOTION, "--out=out").status == 0
    assert shell("out/run.sh").status == 1
    script = tmp_path / "out/run.sh"
    script.write_text("".join(line for line in script.read_text().splitlines(True) if "demote-" not in line))
    assert shell("out/run.sh").status == 0


@pytest.mark.parametrize(
    ("fails", "least"),
    [
        (lambda config: True, "1x1x1_NN_f32_f32_f32"),
        (lambda config: config.shared_lhs and config.groups, "1x1x1_NN_f32_f32_f32_sharedA_group1x1x1"),
        (lambda config: config.gathered_rhs and config.sliced_rhs, "1x1x1_NN_f32_f32_f32_batch1_sliceB1_gatherB1"),
        (lambda config: config.assumed_multiple, "1x1x1_NN_f32_f32_f32_dynM_assume1"),
        (lambda config: config.rhs_zero_point, "1x1x1_NN_i32_i32_i32_zeroBrow"),
    ],
)
def test_the_reducer_leaves_only_the_forms_that_matter(fails, least):
    config = GemmConfig.parse(
        "32x20x9_NT_i8_i32_i32_batch3_sharedA_dynM_constB_sliceB16_gatherB9_assume16_zeroBrow_rowbias_resultT_group32x7x9"
    )
    seen = {config}
    while smaller := next((each for each in smaller_configs(config) if each not in seen and fails(each)), None):
        seen.add(config := smaller)
    assert config.id == least
