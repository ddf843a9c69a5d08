"""Instructions that move values and compute nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.emulator.architectures import Architecture
from runner.emulator.errors import Unsupported
from runner.emulator.instructions.table import Operation, defines, elementwise
from runner.emulator.llvm.constants import undefined
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.llvm.types import Kind, Type
from runner.emulator.tape import Array
from runner.emulator.values import NO_OFFSET, Numbers, Pointer, Shuffled, Value, chosen, element_of, elements_of
from runner.emulator.workgroups import Workgroups


@defines("freeze|addrspacecast")
def _same(_instruction: Instruction, _: Architecture) -> Operation:
    return lambda groups, value: value


@defines("select")
def _select(_instruction: Instruction, _: Architecture) -> Operation:
    def operation(groups: Workgroups, condition: Numbers, if_true: Value, if_false: Value) -> Value:
        return chosen(groups.tape, groups.operand(condition), if_true, if_false)

    return operation


@defines("extractelement")
def _extract_element(instruction: Instruction, _: Architecture) -> Operation:
    if instruction.arguments[1].constant is None:
        return _also_for_pointers(instruction.type, elementwise(_extracted))
    row = min(instruction.immediate(1), instruction.type.count - 1)  # Past the end is poison.
    return _also_for_pointers(instruction.type, lambda groups, vector, _row: Shuffled([element_of(vector, row)]))


def _extracted(vector: Array, rows: Array) -> Array:
    return np.take_along_axis(vector, np.minimum(rows.astype(np.uint64), len(vector) - 1).astype(np.intp), axis=0)


@defines("insertelement")
def _insert_element(instruction: Instruction, _: Architecture) -> Operation:
    if instruction.arguments[2].constant is None:
        return _also_for_pointers(instruction.type, elementwise(_inserted))
    row = min(instruction.immediate(2), instruction.type.count - 1)

    def operation(groups: Workgroups, vector: Numbers, scalar: Numbers, _row: Numbers) -> Value:
        elements = elements_of(vector).copy()
        elements[row] = element_of(scalar, 0)
        return Shuffled(elements)

    return _also_for_pointers(instruction.type, operation)


def _inserted(vector: Array, scalar: Array, rows: Array) -> Array:
    return np.where(np.arange(len(vector)).reshape(-1, 1, 1) == rows, scalar, vector)


@defines("shufflevector")
def _shuffle(instruction: Instruction, _: Architecture) -> Operation:
    type, mask = instruction.type, instruction.arguments[2].constant
    assert mask is not None
    hole = NO_OFFSET if type.kind is Kind.POINTER else undefined(type)
    picks = np.minimum(mask.ravel(), 2 * type.count).tolist()
    is_of_first = max(picks) < type.count

    def operation(groups: Workgroups, first: Numbers, second: Numbers, _mask: Numbers) -> Value:
        if is_of_first:
            return Shuffled([element_of(first, pick) for pick in picks])
        elements = [*elements_of(first), *elements_of(second), (hole, 0)]
        return Shuffled([elements[pick] for pick in picks])

    return _also_for_pointers(type, operation)


def _also_for_pointers(type: Type, operation: Operation) -> Operation:
    """A vector of pointers has one target, so the operation moves its offsets."""
    if type.kind is not Kind.POINTER:
        return operation

    def on_offsets(groups: Workgroups, *arguments: Value) -> Value:
        pointers = [each for each in arguments if isinstance(each, Pointer)]
        first, *others = [pointer for pointer in pointers if pointer.target] or pointers
        if any(other.target is not first.target or other.buffer is not first.buffer for other in others):
            raise Unsupported("a vector of pointers into several objects")
        offsets = operation(groups, *(each.offsets if isinstance(each, Pointer) else each for each in arguments))
        assert offsets is not None and not isinstance(offsets, Pointer | tuple)
        return replace(first, offsets=groups.steer_by(offsets))

    return on_offsets


@defines("extractvalue")
def _extract_member(instruction: Instruction, _: Architecture) -> Operation:
    def operation(groups: Workgroups, value: Value) -> Value:
        for index in instruction.indices:
            assert isinstance(value, tuple)
            value = value[index]
        return value

    return operation


@defines("insertvalue")
def _insert_member(instruction: Instruction, _: Architecture) -> Operation:
    return lambda groups, aggregate, member: _with_member(aggregate, instruction.indices, member)


def _with_member(aggregate: Value, indices: Sequence[int], member: Value) -> Value:
    if not indices:
        return member
    assert isinstance(aggregate, tuple)
    members = list(aggregate)
    members[indices[0]] = _with_member(members[indices[0]], indices[1:], member)
    return tuple(members)
