"""Why no right kernel can fail: on the exact patterns, the order of a sum does not matter."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from generators.config import GemmConfig, types_of
from generators.element_types import ELEMENT_TYPES
from generators.errors import InputError
from generators.type_spellings import type_fields
from runner import verify
from runner.oracle.allowances import ALLOWANCES, granted
from runner.oracle.contract import Contract
from runner.oracle.numbers import round_to
from runner.oracle.patterns import FLOAT_PATTERNS
from runner.oracle.trials import Trials
from tests.catalogue import Gemm, orders
from tests.catalogue.placements import PLACEMENTS

FLOATS = [element for element in ELEMENT_TYPES.values() if element.is_float and not element.is_exponent]
SCALARS = (1, 1, 2, -1, 0.5, 3, -0.75, 0.1, 5, 1000, 1e30, -1e-30, 2**-9, 1e-3)

seeded = partial(settings, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def _type_fields():
    """Every combination that a config accepts, by accumulator."""
    found = {}
    for accumulator in (element for element in ELEMENT_TYPES.values() if element.can_accumulate):
        held = [element for element in ELEMENT_TYPES.values() if accumulator.holds(element) and not element.is_exponent]
        results = [e.name for e in held if e.is_float == accumulator.is_float and not e.result]
        operands = [e.name for e in held if accumulator.is_float or not e.is_float]
        found[accumulator.name] = operands, results
    return found


TYPES = _type_fields()


@st.composite
def configs(draw):
    def sometimes(*values):
        return draw(st.sampled_from([None] * 3 * len(values) + list(values)))

    accumulator = draw(st.sampled_from([*TYPES, "f32", "f32", "f32", "f16"]))
    operands, results = map(st.sampled_from, TYPES[accumulator])
    is_float = ELEMENT_TYPES[accumulator].is_float
    scalars = [scalar for scalar in SCALARS if is_float or (scalar == int(scalar) and scalar < 100)]
    m, n = (draw(st.sampled_from([1, 2, 3, 5, 9, 17, 0])) for _ in "MN")
    k = draw(st.sampled_from([1, 2, 3, 4, 7, 12, 33, 70, 300, 0]))
    fields = {
        "rhs_element_type": draw(st.none() | operands),
        "batch": sometimes(1, 2, 9, 0),
        "dynamic": sometimes("K"),
        "vector": sometimes("lhs", "rhs"),
        **{name: sometimes(True) for name in ("accumulate", "bias", "row_bias", "relu", "causal")},
        **{name: sometimes(1, 2) for name in ("sliced_lhs", "sliced_rhs")},
    }
    if fields["batch"] is not None:
        fields |= draw(st.sampled_from([{}, {"shared_rhs": True}, {"shared_lhs": True}, {"gathered_rhs": 3}]))
    fields["transposed_result"] = not fields["vector"] and sometimes(True)
    lhs = draw(operands)
    for name, operand in (("lhs", lhs), ("rhs", fields["rhs_element_type"] or lhs)):
        if not ELEMENT_TYPES[operand].is_float:
            fields[f"{name}_zero_point"] = draw(st.sampled_from([None, None, "tensor", "row"]))
    if is_float:
        fields |= {"lhs_scale": sometimes("row", 2, 16), "rhs_scale": sometimes("row", 3, 32)}
    if (fields.get("lhs_scale") or fields.get("rhs_scale")) and accumulator != "f16":
        fields["scale_element_type"] = draw(st.sampled_from([None, "f8E8M0FNU"]))
    if not fields["accumulate"]:
        fields |= {"alpha": sometimes(*scalars), "beta": sometimes(0, *scalars)}
    ta, tb = (draw(st.sampled_from("NT")) for _ in "AB")
    if fields["vector"]:
        m, ta, n, tb = (1, "N", n, tb) if fields["vector"] == "lhs" else (m, ta, 1, "N")
    elif symmetric := sometimes("left-upper", "left-lower", "right-upper", "right-lower"):
        k = min(k, 33)
        m, n, fields["symmetric"] = (k, n, symmetric) if "left" in symmetric else (m, k, symmetric)
    else:
        fields["groups"] = sometimes("0x3x2,2x5x9", "4x1x0")
    try:
        return GemmConfig(m, n, k, ta, tb, lhs, accumulator, draw(results), **fields)
    except InputError:
        reject()


@st.composite
def configs_with_a_fixed_operand(draw):
    """A pattern's proof does not hold for these, so only some elements have one answer."""
    config, others = draw(configs()), draw(st.sampled_from([(), (1,), (4, 0, 20)]))
    fields = {"constant_rhs": not others or draw(st.booleans()), "dynamic": ""}
    if others:
        fields |= {"shared_lhs": True, "groups": [(config.M, n, config.K) for n in others]}
    try:
        return replace(config, **fields)
    except InputError:
        reject()


allowances = st.just(()) | st.sets(st.sampled_from(list(ALLOWANCES))).map(sorted)


def exact_trials(config, allow=()):
    trials = Trials(config, Contract.of(config, granted(config, (), allow)))
    return (trial for name in trials.patterns if name != "realistic" for trial in trials.of(name))


def same(x, y):
    return np.array_equal(x.astype(np.float64), y.astype(np.float64), equal_nan=True)


@np.errstate(all="ignore")
def assert_one_answer(config, allow, ways):
    kernels = [Gemm(dot=orders.summed(way)).kernel(config) for way in ways]
    for trial in exact_trials(config, allow):
        first, *others = (kernel(*trial.arguments) for kernel in kernels)
        first, *others = (results if config.groups else [results] for results in (first, *others))
        assert not any(comparison.mistakes for comparison in trial.compare(first)), trial.pattern
        assert all(all(map(same, first, results)) for results in others), trial.pattern


@seeded(max_examples=80)
@given(configs(), allowances, st.integers(0, 2**32), st.integers(1, 9))
def test_any_order_and_any_split_give_the_same_bits(config, allow, seed, pieces):
    def shuffled_and_split(terms):
        return orders.split(terms[np.random.default_rng(seed).permutation(len(terms))], pieces)

    assert_one_answer(config, allow, [orders.running, orders.signs_apart, shuffled_and_split])


@st.composite
def mx_configs(draw):
    operands = st.sampled_from(["mxfp4", "mxfp4", "mxfp8", "mxfp8e5m2", "bf16", "f16", "f4E2M1FN", "ui4"])
    sums = draw(st.sampled_from(["f32/f32", "f32/f32", "f32/bf16", "f32/f16", "bf16/bf16", "f64/f32"]))
    m, n = (draw(st.sampled_from([2, 4, 18])) for _ in "MN")
    k = draw(st.sampled_from([2, 6, 32, 40, 96, 260]))
    option = draw(st.sampled_from([{}, {}, {"alpha": 3}, {"bias": True, "relu": True}, {"accumulate": True}]))
    try:
        return GemmConfig(m, n, k, "N", "T", **type_fields(f"{draw(operands)}x{draw(operands)}/{sums}"), **option)
    except InputError:
        reject()


@seeded(max_examples=40)
@given(mx_configs(), allowances)
def test_mx_sums_are_exact_in_any_order(config, allow):
    assert_one_answer(config, allow, [orders.running, orders.signs_apart, orders.backward])


@pytest.mark.parametrize(
    "case",
    [
        "3x4x1_NN_f16_f16_f16",
        "3x4x1_NN_f32_f32_bf16",
        "4x3x2_NN_bf16_bf16_bf16",
        "3x3x255_NN_bf16_bf16_bf16",
        "3x3x2049_NN_f16_f16_f16",
        "2x2x65537_NT_f8E4M3FN_f32_f16",
        "1x1x1048576_NN_f16_f16_f16",
        "1x1x1048576_NN_bf16_bf16_bf16",
        "1x2x1048576_NT_f32_f32_f32",
        "1x1x1048576_NN_i8_i32_i32",
    ],
)
def test_sums_are_exact_at_any_depth(case):
    assert_one_answer(GemmConfig.parse(case), (), [orders.signs_apart, orders.pairwise])


@seeded(max_examples=80)
@given(configs(), allowances)
def test_every_drawn_value_is_a_value_of_its_type(config, allow):
    with np.errstate(all="ignore"):
        for part in (part for trial in exact_trials(config, allow) for part in trial.parts):
            for tensor in part.tensors.arguments:
                values, element = part.draw.as_stored(part.pool.sides).values.get(tensor.name), tensor.element
                if values is not None:
                    stored = values if element.is_float else values.astype(np.int64)
                    assert same(stored.astype(element.dtype), values), tensor.name
                    assert element.name != "tf32" or same(round_to(values, element), values)


@seeded(max_examples=110)
@given(configs(), allowances, st.sampled_from(orders.ORDERS), st.booleans(), st.sampled_from(["f64", "f32"]))
def test_a_right_kernel_passes(config, allow, order, widen, reference):
    kernel = Gemm(dot=orders.summed(order), widen=widen, round_scalars=False).kernel(config)
    verdict = verify(config, kernel, allow=allow, reference=reference)
    assert verdict, f"{config.id}: {verdict.message}"


@seeded(max_examples=80)
@given(configs(), st.sampled_from(SCALARS[2:]), st.sampled_from(PLACEMENTS), st.sampled_from(orders.ORDERS))
def test_alpha_and_the_addends_may_go_anywhere(config, alpha, placement, order):
    try:
        config = config if config.accumulate else replace(config, alpha=alpha)
    except InputError:
        reject()
    verdict = verify(config, Gemm(whole_sum=placement(order)).kernel(config))
    assert verdict, f"{config.id}: {verdict.message}"


@seeded(max_examples=40)
@given(configs_with_a_fixed_operand(), allowances, st.sampled_from(PLACEMENTS), st.sampled_from(orders.ORDERS))
def test_a_right_kernel_passes_with_a_fixed_operand(config, allow, placement, order):
    verdict = verify(config, Gemm(whole_sum=placement(order)).kernel(config), allow=allow)
    assert verdict, f"{config.id}: {verdict.message}"


def rounded(value, element):
    """To nearest even, from a fraction. There is no limit above."""
    if not value:
        return value
    binade = value.numerator.bit_length() - value.denominator.bit_length()
    binade -= abs(value) < Fraction(2) ** binade
    unit = Fraction(2) ** max(binade + 1 - element.precision, element.tiniest_exponent)
    return round(value / unit) * unit


def terms_of(part, place):
    """An element's nonzero products and its addends times their factors, or None if one is not finite."""
    batch, row, column = place
    lhs, rhs = (part.draw.scaled(side) for side in part.pool.sides)
    a, b, values = lhs[batch % len(lhs), row], rhs[batch % len(rhs), column], part.draw.values
    drawn = [addend for addend in part.pool.addends if addend.name in values]
    addends = [(each.factor, np.broadcast_to(values[each.name], part.pool.result_shape)[place]) for each in drawn]
    if not np.isfinite([*a, *b, *(value for _, value in addends)]).all():
        return None
    products = [Fraction(x) * Fraction(y) for x, y in zip(a.tolist(), b.tolist(), strict=True) if x and y]
    return products, [Fraction(factor) * Fraction(value) for factor, value in addends]


@pytest.mark.parametrize("pattern", [name for name in FLOAT_PATTERNS if name != "realistic"])
@seeded(max_examples=25)
@given(configs().filter(lambda config: types_of(config).accumulator.is_float), allowances, st.randoms())
@np.errstate(all="ignore")
def test_a_pattern_agrees_with_rational_arithmetic(pattern, config, allow, random):
    """In every order, each partial sum of three terms or more has at most S bits. The exact total is accepted."""
    contract = Contract.of(config, granted(config, (), allow))
    accumulator, result = contract.accumulator, contract.result
    for part in (part for trial in Trials(config, contract).of(pattern) for part in trial.parts):
        if 0 in part.pool.result_shape:
            continue
        place = tuple(random.randrange(size) for size in part.pool.result_shape)
        if (terms := terms_of(part, place)) is None:
            continue
        products, addends = terms
        if len(products) > 2:
            for order in (products, products[::-1], sorted(products), random.sample(products, len(products))):
                for partial_sum in filter(None, itertools.accumulate(order)):
                    assert (
                        abs(partial_sum.numerator) // (partial_sum.numerator & -partial_sum.numerator)
                        < 2**contract.sum_bits
                    )
                    assert rounded(partial_sum, accumulator) == partial_sum <= accumulator.largest
        total = Fraction(contract.alpha) * sum(products) + sum(addends)
        value = rounded(rounded(max(total, 0) if config.relu else total, accumulator), result)
        if abs(value) <= result.largest:
            assert part.expected.accepts(np.float64(value), place), (config.id, place)


@pytest.mark.parametrize("element", [e for e in FLOATS if e.bits <= 16], ids=lambda element: element.name)
@np.errstate(all="ignore")
def test_round_to_agrees_with_a_cast_at_every_boundary(element):
    values = np.arange(2**element.bits).astype(f"u{element.dtype.itemsize}").view(element.dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    ties = ((values[1:] + values[:-1]) / 2).astype(np.float32)  # From f32, a cast rounds only once.
    tried = np.concatenate([values.astype(np.float32), ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    assert same(round_to(tried.astype(np.float64), element), tried.astype(element.dtype))


@seeded(max_examples=300)
@given(st.sampled_from(FLOATS), st.data())
def test_round_to_agrees_with_exact_arithmetic(element, data):
    exponent = data.draw(st.integers(max(element.tiniest_exponent - 2, -1000), element.max_exponent - 1))
    halves = data.draw(st.integers(2**element.precision, 2 ** (element.precision + 1) - 1))
    value = math.ldexp(halves, exponent - element.precision) * data.draw(st.sampled_from([1, -1]))
    value = math.nextafter(value, data.draw(st.sampled_from([value, 0, 2 * value])))
    unit = Fraction(2) ** max(math.frexp(value)[1] - element.precision, element.tiniest_exponent)
    for direction, exact in ((np.rint, round), (np.floor, math.floor), (np.ceil, math.ceil)):
        assert round_to(np.array([value]), element, direction)[0] == exact(Fraction(value) / unit) * unit
