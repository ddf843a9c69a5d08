"""A test for each guarantee of docs/numerics.md. Most look at the operands of all calls, and ask what they cover."""

import itertools

import numpy as np
import pytest

from generators import GemmConfig
from runner.oracle.contract import Contract
from runner.oracle.numbers import round_to, spacing
from runner.oracle.trials import Trials
from tests.catalogue import Gemm
from tests.catalogue.checking import is_caught
from tests.catalogue.damage import at

OPTIONS = ["", "_alpha5", "_alpham0p5_beta0p3", "_bias_relu", "_causal", "_symmLU", "_symmRL_relu", "_scaleB4"]


@pytest.fixture(autouse=True)
def without_warnings():
    with np.errstate(all="ignore"):
        yield


def parts(config, *patterns):
    trials = Trials(config, Contract.of(config))
    return [trial.parts[0] for pattern in patterns for trial in trials.of(pattern)]


def visible(config):
    return np.tri(config.M, config.N, dtype=bool) | (not config.causal)


def operands(part):
    """As (M, K) and (N, K), at full size and scaled."""
    lhs, rhs = (part.draw.scaled(side)[0] for side in part.pool.sides)
    return lhs[part.assignment.rows], rhs[part.assignment.columns]


def activated(config, sums):
    return np.maximum(sums, 0) if config.relu else sums


@pytest.mark.parametrize("case", ["5x4x3_NN_f16_f32_f16_causal", "3x2x4_NT_i8_i32_i8_batch2", "300x3x2_NN_f32_f32_f32"])
def test_every_element_is_compared(case):
    config = GemmConfig.parse(case)

    def one_bit_off(result):
        return (result.view(f"u{result.itemsize}") ^ 1).view(result.dtype)

    for place in itertools.product(range(config.batch or 1), range(config.M), range(config.N)):
        wrong = Gemm(out=at(tuple(slice(index, index + 1) for index in place), one_bit_off))
        assert is_caught(config, wrong.kernel(config)), place


def assert_every_product_counts(config):
    """For each element and k, leaving that product out gives a result that some call refuses."""
    counts = np.zeros((config.M, config.N, config.K), bool)
    for part in parts(config, "dense", "cancelling"):
        lhs, rhs = operands(part)
        where = np.ix_(*part.assignment)
        products = part.pool.contract.alpha * lhs[:, None] * rhs[None]
        total = products.sum(axis=2)
        for addend in (addend for addend in part.pool.addends if addend.name in part.draw.values):
            values = np.broadcast_to(part.draw.values[addend.name], part.pool.result_shape)
            total = total + addend.factor * values[where][0]
        without = round_to(activated(config, total[:, :, None] - products), part.pool.contract.result)
        counts |= ~part.expected.accepts(without, tuple(axis[0, :, :, None] for axis in where))
    assert counts[visible(config)].all()


@pytest.mark.parametrize("words", OPTIONS)
@pytest.mark.parametrize("types", ["f32_f32_f32", "bf16_f32_f8E5M2", "f16_f16_f16"])
def test_every_product_counts_under_every_option(types, words):
    assert_every_product_counts(GemmConfig.parse(f"35x35x35_NT_{types}{words}"))


@pytest.mark.parametrize(
    "case",
    [
        "3x2x512_NN_f16_f16_f16_alpha2_bias",
        "2x3x63_NN_bf16_bf16_f8E5M2",
        "2x2x4099_NN_f16_f32_f8E4M3FN_alpha3",
        "2x2x1023_NN_f16_f32_bf16_alpha0p1",
        "4x4x1001_NN_f16xui8_f32_bf16",
        "270x3x1_NN_f32_f32_bf16_relu",
        "1x2x1048577_NT_f32_f32_bf16",
    ],
)
def test_every_product_counts_up_to_the_stated_depth(case):
    assert_every_product_counts(GemmConfig.parse(case))


def test_every_integer_product_counts_in_the_lowest_bit():
    (odd, *_) = parts(GemmConfig.parse("3x4x70000_NN_i8_i8_i8"), "integers")
    assert all((values % 2 == 1).all() for values in operands(odd))


@pytest.mark.parametrize("words", OPTIONS)
@pytest.mark.parametrize("types", ["f16_f32_f16", "f32_f32_bf16", "f8E4M3FN_f32_f16", "f64_f64_f32"])
def test_every_element_meets_a_tie_in_each_direction(types, words):
    config = GemmConfig.parse(f"{'13x13x13' if 'symm' in words else '270x9x13'}_NN_{types}{words}")
    directions = {-1: np.zeros((config.M, config.N), bool), 1: np.zeros((config.M, config.N), bool)}
    for part in parts(config, "result-range"):
        result, expected = part.pool.contract.result, part.expected
        is_tie = (np.abs(expected.value - expected.unrounded) == spacing(expected.unrounded, result) / 2) & (
            expected.low == expected.high
        )
        outward = part.full_size(np.where(is_tie, np.sign(np.abs(expected.value) - np.abs(expected.unrounded)), 0))
        for direction, met in directions.items():
            met |= outward == direction
    assert all(met[visible(config)].all() for met in directions.values())


@pytest.mark.parametrize("words", OPTIONS)
def test_every_element_meets_a_sum_that_fills_the_accumulator(words):
    config = GemmConfig.parse(f"13x13x13_NN_f16_f32_f16{words}")
    met = np.zeros((config.M, config.N), bool)
    for part in parts(config, "accumulator"):
        lhs, rhs = operands(part)
        products = np.abs(lhs[:, None] * rhs[None])
        least = np.where(products > 0, products, np.inf).min(axis=2)
        met |= (products.max(axis=2) >= least * 2**23 / 3) & (part.expected_result() != 0)
    assert met[visible(config)].all()


@pytest.mark.parametrize("words", ["", "_alpha0p1_bias_relu", "_scaleArow"])
@pytest.mark.parametrize("shape", ["19x13x37", "1x1x16", "3x300x700", "5x6x65536", "40x3x40"])
def test_nan_and_infinity_reach_every_row_and_every_lane(shape, words):
    config = GemmConfig.parse(f"{shape}_NN_f16_f32_f16{words}{'_symmLU' if shape == '40x3x40' else ''}")
    every_draw = [operands(part) for part in parts(config, "non-finite")]
    for side, is_special in itertools.product((0, 1), (np.isnan, np.isinf, np.isposinf, np.isneginf)):
        alone = [is_special(both[side]) for both in every_draw if np.isfinite(both[1 - side]).all()]
        places = np.any(alone, axis=0)
        assert places.any(axis=1).all() or is_special in (np.isposinf, np.isneginf)
        assert set(np.flatnonzero(places.any(axis=0)) % 16) == set(range(16))
        assert places[:, -1].any()


def test_nan_and_both_infinities_reach_every_value_of_an_addend():
    every_draw = [part.draw.values for part in parts(GemmConfig.parse("3x5x4_NN_f16_f32_f16_beta2_bias"), "non-finite")]
    for name, is_special in itertools.product(("c", "bias"), (np.isnan, np.isposinf, np.isneginf)):
        assert np.any([is_special(values[name]) for values in every_draw if name in values], axis=0).all()


@pytest.mark.parametrize("case", ["300x5x40_NN_f16_f32_f16_bias", "9x9x9_NN_i8_i32_i32_symmLU_relu"])
def test_each_operand_is_all_zero_once_and_zero_up_to_its_last_k_once(case):
    config = GemmConfig.parse(case)
    every_draw = [operands(part) for part in parts(config, "integers" if "i8" in case else "dense")]
    for side in (0, 1):
        nonzero_steps = [np.flatnonzero(both[side].any(axis=0)).tolist() for both in every_draw if both[1 - side].any()]
        assert [] in nonzero_steps
        assert [config.K - 1] in nonzero_steps


@pytest.mark.parametrize("case", ["19x13x37_NT_tf32_f32_f32_scaleB16_beta1_bias_relu", "19x13x37_TN_i8_i32_i32_batch2"])
def test_two_calls_in_a_row_differ_in_one_value_of_each_argument(case):
    config = GemmConfig.parse(case)
    first, second, *_ = parts(config, "integers" if "i8" in case else "dense")
    assert {np.count_nonzero(x != y) for x, y in zip(first.arguments, second.arguments, strict=True)} == {1}
