"""AMD's MFMA and SMFMAC on CDNA, and WMMA on RDNA."""

from collections.abc import Callable
from functools import partial

import numpy as np

from runner.emulator.architectures import Architecture, Family
from runner.emulator.errors import Unsupported
from runner.emulator.instructions import layouts
from runner.emulator.instructions.conversions import f8_dtype
from runner.emulator.instructions.layouts import Layout
from runner.emulator.instructions.matrix import Factor, add_products, by_lane, multiply_add, require_whole_waves
from runner.emulator.instructions.table import Operation, defines
from runner.emulator.llvm.constants import undefined
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.numbers import BFLOAT16, DType, bits_of
from runner.emulator.tape import Array, Operand, array_of
from runner.emulator.values import Numbers, Shuffled, Value, elements_of
from runner.emulator.workgroups import Workgroups
from runner.results.failure import HazardRule

_DTYPES: dict[str, DType] = {
    "f16": np.dtype(np.float16),
    "bf16": BFLOAT16,
    "f32": np.dtype(np.float32),
    "xf32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "i8": np.dtype(np.int8),
    "u8": np.dtype(np.uint8),
}
_SIZES_AND_TYPES = r"(\d+)x\d+x(\d+)\.?(f16|bf16|x?f32|f64|i8|fp8|bf8)(?:\.1k|\.(fp8|bf8))?"
_F64_RESULTS = {16: layouts.MFMA_F64_RESULT, 4: layouts.MFMA_F64_BLOCKS_RESULT}
_LONGEST_RUN_BYTES = 16  # gfx950's operands of twice that have a run in each half of k.


def _factor(layout: Layout, name: str, architecture: Architecture) -> Factor:
    return Factor(layout, _DTYPES[name] if name in _DTYPES else f8_dtype(name, architecture), is_tf32=name == "xf32")


def _require_zeros(instruction: Instruction, start: int) -> None:
    if any(instruction.immediate(position) for position in range(start, len(instruction.arguments))):
        raise Unsupported(f"{instruction.callee} with modifiers")


def _dense(instruction: Instruction, a_factor: Factor, b_factor: Factor, result: Layout) -> Operation:
    def operation(groups: Workgroups, a: Numbers, b: Numbers, addend: Numbers, *_modifiers: Numbers) -> Value:
        a_matrices = a_factor.matrices(groups, instruction.arguments[:1], a)
        b_matrices = b_factor.matrices(groups, instruction.arguments[1:2], b)
        return multiply_add(groups, result, a_matrices, b_matrices, addend)

    return operation


@defines(rf"amdgcn\.mfma\.(?:f32|i32|f64)\.{_SIZES_AND_TYPES}")
def _mfma(instruction: Instruction, architecture: Architecture, m: str, k: str, a: str, b: str) -> Operation:
    _require_zeros(instruction, start=3)
    size = int(m)
    blocks = instruction.type.count * 64 // size**2
    operand = layouts.mfma_operand(blocks * size, int(k))
    result = _F64_RESULTS[size] if a == "f64" else layouts.mfma_result(size, blocks)
    return _dense(instruction, _factor(operand, a, architecture), _factor(operand, b or a, architecture), result)


@defines(rf"amdgcn\.smfmac\.(?:f32|i32)\.{_SIZES_AND_TYPES}")
def _sparse_mfma(instruction: Instruction, architecture: Architecture, m: str, k: str, a: str, b: str) -> Operation:
    """A holds two of every four k, and an index of two bits for each. What it does not hold is not multiplied."""
    _require_zeros(instruction, start=4)
    stored = layouts.mfma_operand(int(m), int(k) // 2)
    dense = layouts.mfma_operand(int(m), int(k), halves=instruction.types[1].stored_bytes // _LONGEST_RUN_BYTES)
    a_factor, b_factor = _factor(stored, a, architecture), _factor(dense, b or a, architecture)
    result = layouts.mfma_result(int(m), blocks=1)

    def operation(groups: Workgroups, a: Numbers, b: Numbers, addend: Numbers, indices: Numbers, *_: Numbers) -> Value:
        require_whole_waves(groups, result.lanes)
        products = groups.apply(
            _sparse_products,
            a_factor.matrices(groups, instruction.arguments[:1], a),
            b_factor.matrices(groups, instruction.arguments[1:2], b),
            groups.apply(partial(_sparse_columns, stored, groups.shape[1:]), indices),
        )
        return add_products(groups, result, products, addend)

    return operation


def _sparse_columns(stored: Layout, lanes: tuple[int, ...], indices: Array) -> Array:
    """The k of each cell of the stored matrices. If all waves have the same, those of one."""
    by_wave = by_lane(indices, lanes).reshape(-1, stored.lanes, 1)
    if (by_wave == by_wave[:1]).all():
        by_wave = by_wave[:1]
    within_four = (by_wave >> 2 * np.arange(stored.elements)) % 4
    by_cell = within_four.reshape(len(by_wave), -1).take(stored.slots, axis=1).reshape(-1, *stored.shape)
    columns: Array = np.arange(stored.shape[1]) // 2 * 4 + by_cell
    return columns


def _sparse_products(a: Array, b: Array, columns: Array) -> Array:
    b = b.transpose(0, 2, 1)
    if np.isfinite(b).all():  # Then zeros in place of what A lacks change nothing.
        filled = np.zeros((*a.shape[:2], b.shape[1]))
        waves, rows = np.arange(len(a)).reshape(-1, 1, 1), np.arange(a.shape[1]).reshape(-1, 1)
        for second in (0, 1):  # Both of a pair may have the same index.
            filled[waves, rows, columns[..., second::2]] += a[..., second::2]
        products: Array = filled @ b
    else:
        products = a[:, :, None, :] @ b[np.arange(len(b)).reshape(-1, 1, 1), columns]
    return products


@defines(r"amdgcn\.wmma\.(f32|f16|bf16)\.16x16x16\.(f16|bf16|fp8|bf8)(?:\.(fp8|bf8))?")
def _float_wmma(instruction: Instruction, architecture: Architecture, sums: str, a: str, b: str) -> Operation:
    """With 16-bit sums, RDNA3 uses one half of each register, and leaves the other undefined."""
    multiply = _wmma(instruction, architecture, (a, b or a), positions=(0, 1))
    dtype, type = _DTYPES[sums], instruction.type
    is_in_halves = type.count == 16
    if not is_in_halves:
        _require_zeros(instruction, start=3)
    used = slice(instruction.immediate(3), None, 2) if is_in_halves else slice(None)

    def operation(groups: Workgroups, a: Numbers, b: Numbers, addend: Numbers, *_half: Numbers) -> Value:
        addend = groups.apply(lambda values: values[used].view(dtype), addend)
        sums = groups.apply(lambda values: values.view(type.dtype), multiply(groups, a, b, addend))
        elements = elements_of(undefined(type))
        elements[used] = elements_of(sums)
        return Shuffled(elements)

    return operation


@defines(r"amdgcn\.wmma\.i32\.16x16x16\.iu8")
def _integer_wmma(instruction: Instruction, architecture: Architecture) -> Operation:
    """A flag before each operand says whether it is signed."""
    _require_zeros(instruction, start=5)
    a_type, b_type = ("i8" if instruction.immediate(position) else "u8" for position in (0, 2))
    multiply = _wmma(instruction, architecture, (a_type, b_type), positions=(1, 3))
    return lambda groups, _a_sign, a, _b_sign, b, addend, _clamp: multiply(groups, a, b, addend)


def _wmma(
    instruction: Instruction, architecture: Architecture, types: tuple[str, str], positions: tuple[int, int]
) -> Callable[[Workgroups, Numbers, Numbers, Numbers], Operand]:
    is_rdna3 = architecture.family is Family.RDNA3
    if is_rdna3:
        operand, result = layouts.RDNA3_OPERAND, layouts.RDNA3_RESULT
    elif types[0] in ("f16", "bf16"):
        operand, result = layouts.RDNA4_16_BIT_OPERAND, layouts.RDNA4_RESULT
    else:
        operand, result = layouts.RDNA4_8_BIT_OPERAND, layouts.RDNA4_RESULT
    a_factor, b_factor = (_factor(operand, name, architecture) for name in types)
    a_argument, b_argument = (instruction.arguments[position] for position in positions)

    def multiply(groups: Workgroups, a: Numbers, b: Numbers, addend: Numbers) -> Operand:
        require_whole_waves(groups, result.lanes)
        if is_rdna3:
            _check_halves_agree(groups, "A", a)
            _check_halves_agree(groups, "B", b)
        a_matrices, b_matrices = a_factor.matrices(groups, [a_argument], a), b_factor.matrices(groups, [b_argument], b)
        return multiply_add(groups, result, a_matrices, b_matrices, addend)

    return multiply


def _check_halves_agree(groups: Workgroups, name: str, operand: Numbers) -> None:
    bits = bits_of(by_lane(array_of(groups.operand(operand)), groups.shape[1:]))
    halves = bits.reshape(-1, 2, 16, bits.shape[2])
    if np.array_equal(halves[:, 0], halves[:, 1]):
        return
    differs = (halves != halves[:, ::-1]).any(axis=3).reshape(groups.shape)
    if (lane := groups.first_lane(differs)) is not None:
        threads = f"{groups.thread_name(lane)} and {groups.thread_name(lane ^ 16)}"
        groups.report(HazardRule.BROKEN_ASSUMPTION, f"{threads} must hold the same part of {name}, and do not")
