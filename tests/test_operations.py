"""What lets an operation or an element type be added in the places that docs/architecture.md names."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from generators import GemmConfig, config
from generators.element_types import ELEMENT_TYPES
from generators.operations.operation import Operation
from generators.options import OPTIONS
from runner import verify
from runner.oracle.contract import Contract
from runner.oracle.operations import Activation, Addend, epilogue_of
from runner.oracle.trials import Trials
from tests.catalogue import Gemm
from tests.catalogue.damage import at
from tests.support import ROOT


def test_no_two_operations_share_a_word():
    assert len({operation.word for operation in OPTIONS}) == len(OPTIONS)


def test_a_switch_may_begin_with_the_word_of_another_operation(monkeypatch):
    for word in ("relu9", "batchwise"):
        operation = Operation()
        operation.word = word
        monkeypatch.setitem(config._SWITCHES, word, operation)
        assert config._operation_named_by(word) is operation
    assert GemmConfig.parse("1x1x1_NN_f32_f32_f32_batch2_relu") == GemmConfig(
        1, 1, 1, "N", "N", "f32", batch=2, relu=True
    )


@pytest.mark.parametrize("word", ["relux", "batch", "bias_bias", "nothing"])
def test_a_word_that_is_no_operation_is_refused(word):
    with pytest.raises(ValueError, match="unexpected word"):
        GemmConfig.parse(f"1x1x1_NN_f32_f32_f32_{word}")


@pytest.mark.parametrize("operation", [each for each in OPTIONS if each.fuzz_odds], ids=lambda each: each.field)
def test_every_value_that_the_fuzzer_draws_goes_through_an_id(operation):
    for value in operation.fuzz_values:
        operands = "i8" if operation.field.endswith("zero_point") else "f16"
        fields = {"M": 4, "N": 4, "K": 4, "batch": 2, "dynamic": "M", "operand_element_type": operands}
        fields[operation.field] = value
        operation.fit(fields)
        drawn = GemmConfig(**fields)
        assert f"_{operation.word}" in drawn.id
        assert GemmConfig.parse(drawn.id) == drawn


CAP = 6


def capped(sums):
    return np.clip(sums, 0, CAP)


@pytest.fixture
def relu_is_capped(monkeypatch):
    """To the oracle, `relu` then means an activation that saturates."""

    def with_a_cap(config, contract):
        return epilogue_of(config, contract)._replace(activations=[Activation(capped, saturates_at=CAP)])

    monkeypatch.setattr("runner.oracle.pool.epilogue_of", with_a_cap)


@pytest.mark.usefixtures("relu_is_capped")
def test_sums_pass_the_cap_even_where_no_operand_is_infinite():
    case = GemmConfig.parse("1x16x127_NN_f8E5M2FNUZ_f32_f32_alpha0p1_relu")
    assert verify(case, Gemm(relu=capped).kernel(case))
    assert not verify(case, Gemm().kernel(case))


@pytest.mark.usefixtures("relu_is_capped")
@pytest.mark.parametrize("types", ["f32_f32_f32", "f16_f32_f16", "bf16_bf16_bf16", "i8_i32_i32", "i16_i32_i8"])
def test_an_activation_that_saturates_hides_no_fault(types):
    case, right = GemmConfig.parse(f"19x13x37_NN_{types}_bias_relu"), Gemm(relu=capped)
    assert verify(case, right.kernel(case))
    faulty = {
        "no cap": Gemm(),
        "another cap": Gemm(relu=lambda sums: np.clip(sums, 0, CAP + 1)),
        "no bias": replace(right, bias=lambda sums, bias: sums),
        "an inner k left out": replace(right, a=at(np.s_[..., 20], np.zeros_like)),
    }
    assert [name for name, gemm in faulty.items() if verify(case, gemm.kernel(case))] == []


@pytest.mark.usefixtures("relu_is_capped")
@pytest.mark.parametrize("alpha", [13, 20, 1000])
def test_an_alpha_past_the_cap_leaves_products_to_check(alpha):
    case, right = GemmConfig.parse(f"19x13x37_NN_i8_i32_i32_alpha{alpha}_bias_relu"), Gemm(relu=capped)
    assert verify(case, right.kernel(case))
    assert not verify(case, replace(right, a=np.zeros_like).kernel(case))


@np.errstate(all="ignore")
def test_an_addend_may_vary_along_any_axes(monkeypatch):
    """The patterns take its shape from its record, so a bias per row needs nothing of them."""

    def per_row(config, contract):
        return epilogue_of(config, contract)._replace(addends=[Addend("rows", axes="M", element=contract.result)])

    monkeypatch.setattr("runner.oracle.pool.epilogue_of", per_row)
    case, with_addend = GemmConfig(3, 5, 7, operand_element_type="f32"), 0
    for trial in Trials(case, Contract.of(case)).of("dense"):
        (part,), (a, b) = trial.parts, trial.arguments
        rows = part.draw.values.get("rows", np.zeros(3))
        assert np.array_equal(part.expected_result(), a @ b + rows.reshape(3, 1))
        with_addend += rows.any()
    assert with_addend


@np.errstate(all="ignore")
def test_the_expected_result_is_masked_and_has_the_full_shape():
    case = GemmConfig(300, 270, 4, operand_element_type="f32", causal=True)
    trial = next(Trials(case, Contract.of(case)).of("dense"))
    assert np.array_equal(trial.parts[0].expected_result(), np.tril(np.matmul(*trial.arguments)))


@pytest.mark.parametrize("element", ELEMENT_TYPES.values(), ids=lambda element: element.name)
@np.errstate(all="ignore")
def test_a_record_agrees_with_its_dtype(element):
    assert element.per_byte == max(1, 8 // element.bits)
    nan, infinity, zero = np.array([np.nan, np.inf, -0.0]).astype(element.dtype).astype(np.float64)
    assert (element.has_nan, element.has_infinity) == (np.isnan(nan), np.isinf(infinity))
    assert element.has_negative_zero == np.signbit(zero)


def test_configs_and_allowances_do_without_numpy():
    code = "import sys, generators, runner.oracle.allowances; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
