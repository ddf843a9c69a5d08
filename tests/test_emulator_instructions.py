"""What instructions compute, against Python's own integers and fractions."""

import contextlib
import math
import operator
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.emulator.errors import Unsupported
from runner.emulator.llvm.constants import numbers
from runner.emulator.llvm.instruction import parse_instruction
from runner.emulator.llvm.reader import Reader
from tests.kernels import call, compiled, function_of, launch


def signed(value, bits):
    return value - (value >> (bits - 1) << bits)


def quotient(left, right):
    return math.trunc(Fraction(left, right))


INTEGER_OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "ashr": operator.rshift,
    "sdiv": quotient,
    "srem": lambda left, right: left - right * quotient(left, right),
    "icmp ult": operator.lt,
    "icmp sge": operator.ge,
}


@settings(max_examples=300)
@given(st.sampled_from(list(INTEGER_OPERATIONS)), st.sampled_from([4, 8, 13, 16, 24, 32, 48, 63]), st.data())
def test_integers_of_any_width(opcode, bits, data):
    left = data.draw(st.integers(0, 2**bits - 1))
    right = data.draw(st.integers(1, bits - 1 if "sh" in opcode else 2**bits - 1))
    body = f"""
        %wide = load i64, ptr addrspace(1) %in, align 8
        %left = trunc i64 %wide to i{bits}
        %value = {opcode} i{bits} %left, {signed(right, bits)}
        %result = zext i{1 if "icmp" in opcode else bits} %value to i64
        store i64 %result, ptr addrspace(1) %out, align 8
    """
    (result,) = launch(body, data=np.uint64([left]), dtype=np.uint64, threads=1, out_bytes=8).out
    if opcode in ("ashr", "sdiv", "srem", "icmp sge"):
        left, right = signed(left, bits), signed(right, bits)
    assert result == INTEGER_OPERATIONS[opcode](left, right) % 2**bits


def nearest_even(value, dtype):
    info = ml_dtypes.finfo(dtype)
    step = Fraction(2) ** (max(math.frexp(value)[1] - 1, info.minexp) - info.nmant)
    result = float(round(Fraction(value) / step) * step)
    return result if abs(result) <= float(info.max) else math.copysign(math.inf, value)


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)])
@given(st.integers(-4096, 4096), st.integers(-40, 8), st.sampled_from([-1, 0, 1]))
def test_a_double_is_rounded_once(name, dtype, few_bits, exponent, nudge):
    value = math.ldexp(few_bits + nudge * 2.0**-35, exponent)  # Often a tie, or nearer to one than f32 can tell.
    body = f"""
        %wide = load double, ptr addrspace(1) %in, align 8
        %narrow = fptrunc double %wide to {name}
        store {name} %narrow, ptr addrspace(1) %out, align 2
    """
    (result,) = launch(body, data=np.float64([value]), dtype=dtype, threads=1, out_bytes=2).out
    assert float(result) == nearest_even(value, dtype)


@pytest.mark.parametrize(
    ("expression", "due"),
    [
        ("call float @llvm.maximum.f32(float 0x7FF8000000000000, float 0.0)", math.nan),
        ("call float @llvm.maxnum.f32(float 0x7FF8000000000000, float 0.0)", 0.0),
        ("call float @llvm.minimum.f32(float 0.0, float -0.0)", -0.0),
        ("call float @llvm.fma.f32(float 4097.0, float 4097.0, float -16785408.0)", 1.0),
        ("sitofp i4 -3 to float", -3.0),
        ("uitofp i4 -3 to float", 13.0),
        ("fadd float poison, 1.0", math.nan),
    ],
)
def test_the_corners_of_floats(expression, due):
    body = f"%value = {expression}\nstore float %value, ptr addrspace(1) %out, align 4"
    assert str(float(launch(body, dtype=np.float32, threads=1).out[0])) == str(due)


@pytest.mark.parametrize(
    ("operands", "due"),
    [
        ((2.0**27 + 1, 2.0**27 + 1, -(2.0**54)), 2.0**28 + 1),
        ((1e300, 1e300, -math.inf), -math.inf),
        ((1e308, 2.0, -1e308), 1e308),
        ((math.inf, 0.0, 1.0), math.nan),
        ((math.inf, -2.0, 1.0), -math.inf),
        ((2.0, 2.0, math.nan), math.nan),
        ((-0.0, 2.0, -0.0), -0.0),
    ],
)
def test_a_fused_product_of_doubles_is_not_rounded(operands, due):
    arguments = ", ".join(f"double 0x{np.float64(each).view(np.uint64):016X}" for each in operands)
    body = f"%value = call double @llvm.fma.f64({arguments})\nstore double %value, ptr addrspace(1) %out, align 8"
    assert str(float(launch(body, dtype=np.float64, threads=1, out_bytes=8).out[0])) == str(due)


@given(st.integers(0, 2**64 - 1), st.sampled_from([1, 2, 4, 8, 16, 32]), st.data())
def test_a_bitcast_puts_the_first_element_lowest(word, bits, data):
    index = data.draw(st.integers(0, 64 // bits - 1))
    body = f"""
        %word = load i64, ptr addrspace(1) %in, align 8
        %vector = bitcast i64 %word to <{64 // bits} x i{bits}>
        %cleared = insertelement <{64 // bits} x i{bits}> %vector, i{bits} 0, i32 {index}
        %result = bitcast <{64 // bits} x i{bits}> %cleared to i64
        store i64 %result, ptr addrspace(1) %out, align 8
    """
    (result,) = launch(body, data=np.uint64([word]), dtype=np.uint64, threads=1, out_bytes=8).out
    assert int(result) == word & ~((2**bits - 1) << index * bits)


COLLATZ = """
    %source = getelementptr i32, ptr addrspace(1) %in, i32 %t
    %start = load i32, ptr addrspace(1) %source, align 4
    br label %head
    head:
    %number = phi i32 [ %start, %entry ], [ %half, %even ], [ %tripled, %odd ]
    %steps = phi i32 [ 0, %entry ], [ %more, %even ], [ %more, %odd ]
    %more = add i32 %steps, 1
    switch i32 %number, label %step [ i32 1, label %done i32 5, label %early ]
    step:
    %is_odd = trunc i32 %number to i1
    br i1 %is_odd, label %odd, label %even
    odd:
    %times_three = mul i32 %number, 3
    %tripled = add i32 %times_three, 1
    br label %head
    even:
    %half = lshr i32 %number, 1
    br label %head
    early:
    %negated = sub i32 0, %more
    br label %done
    done:
    %result = phi i32 [ %steps, %head ], [ %negated, %early ]
    store i32 %result, ptr addrspace(1) %mine, align 4
"""


@settings(max_examples=20)
@given(st.lists(st.integers(1, 26), min_size=1, max_size=70))
def test_each_lane_takes_its_own_way_through_a_loop(starts):
    def alone(number, steps=0):
        if number in (1, 5):
            return steps if number == 1 else -steps - 1
        return alone(3 * number + 1 if number % 2 else number // 2, steps + 1)

    assert list(launch(COLLATZ, data=np.int32(starts), threads=len(starts)).out) == [alone(each) for each in starts]


@given(st.lists(st.lists(st.integers(-1000, 1000), min_size=4, max_size=4), min_size=2, max_size=3))
def test_a_later_call_computes_with_its_own_data(calls):
    body = """
        %source = getelementptr i32, ptr addrspace(1) %in, i32 %t
        %value = load i32, ptr addrspace(1) %source, align 4
        %is_negative = icmp slt i32 %value, 0
        %clamped = select i1 %is_negative, i32 %t, i32 %value
        store i32 %clamped, ptr addrspace(1) %mine, align 4
    """
    function = function_of(body, threads=4)
    results = [call(function, np.int32(values)) for values in calls]
    assert [list(each) for each in results] == [[t if x < 0 else x for t, x in enumerate(values)] for values in calls]


@given(st.floats(width=32, allow_nan=False))
def test_a_constant_may_be_spelled_in_three_ways(value):
    single = Reader("float").type()
    spellings = repr(value), f"0x{np.float64(value).view(np.uint64):016X}", f"f0x{np.float32(value).view(np.uint32):X}"
    assert {numbers(single, text).tobytes() for text in spellings} == {np.float32(value).tobytes()}


@pytest.fixture(scope="module")
def real_lines():
    """One of each form that the compiler writes."""
    texts = [compiled("33x20x50_NN_f16_f32_f16", target).code.kernels[0] for target in ("rocm:gfx942", "cuda:sm_80")]
    lines = [line for text in texts for line in text.splitlines() if line.startswith("  ")]
    return sorted({re.sub(r"\d+", "", line): line for line in lines}.values())


@settings(max_examples=500)
@given(st.data())
def test_a_damaged_line_is_read_or_refused(real_lines, data):
    line = data.draw(st.sampled_from(real_lines))
    registers = [argument.register for argument in parse_instruction(line).arguments if argument.register]
    assert all(register in line for register in registers)
    words = line.split()
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(st.sampled_from(["", ",", "(", "<", "%", *words]))
    with contextlib.suppress(Unsupported):
        assert parse_instruction(" ".join(words)).opcode in " ".join(words)
