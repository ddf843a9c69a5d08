"""What a GEMM is: its fields, and its ID. `generators.operations` says what the keyword-only ones mean."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

from generators.element_types import ELEMENT_TYPES
from generators.errors import InputError
from generators.operand_types import Types, resolve_types
from generators.operations.operation import Operation
from generators.options import OPTIONS
from generators.sizes import Shape, ShapeError, size

MAX_ID_LENGTH = 230  # With a suffix, it still fits a file name.
_FEW_OPERATIONS = 6  # Their words cannot make an ID that long.

_ID = re.compile(r"(\d+)x(\d+)x(\d+)_([NT])([NT])_([^_x]+)(?:x([^_]+))?_([^_]+)_([^_]+)((?:_[^_]+)*)")
_SWITCHES = {operation.word: operation for operation in OPTIONS if not operation.metavar}
_VALUED_LONGEST_FIRST = sorted((each for each in OPTIONS if each.metavar), key=lambda each: -len(each.word))


@dataclass(frozen=True)
class GemmConfig:
    """One GEMM on row-major data: `result = trunc(mask(relu(alpha·A·B + beta·C + bias)))`.

    A is M×K when `tA` is "N" and K×M when it is "T"; B is K×N or N×K. An accumulator or result
    type that is left out is filled in from the operand type. Fields that do not go together
    raise ValueError. docs/configs.md describes the keyword-only fields.
    """

    M: int
    N: int
    K: int
    tA: str = "N"
    tB: str = "N"
    operand_element_type: str = "f16"
    accumulator_element_type: str = ""
    result_element_type: str = ""
    _: KW_ONLY
    rhs_element_type: str | None = None
    batch: int | None = None
    shared_lhs: bool = False
    shared_rhs: bool = False
    dynamic: str = ""
    vector: str | None = None
    symmetric: str | None = None
    constant_rhs: bool = False
    sliced_lhs: int | None = None
    sliced_rhs: int | None = None
    gathered_rhs: int | None = None
    assumed_multiple: int | None = None
    lhs_zero_point: str | None = None
    rhs_zero_point: str | None = None
    lhs_scale: int | str | None = None
    rhs_scale: int | str | None = None
    scale_element_type: str | None = None
    alpha: float = 1.0
    beta: float | None = None
    accumulate: bool = False
    bias: bool = False
    row_bias: bool = False
    relu: bool = False
    causal: bool = False
    transposed_result: bool = False
    groups: tuple[Shape, ...] = ()
    dialect: str = "linalg"

    def __post_init__(self) -> None:
        fields = vars(self)  # Written to directly: the instance is frozen from here on.
        for name in "MNK":
            try:
                fields[name] = size(fields[name])
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        given = [operation for operation in OPTIONS if fields[operation.field] is not operation.default]
        for operation in given:
            fields[operation.field] = operation.normalize(fields[operation.field])
        operations = [operation for operation in given if fields[operation.field] != operation.default]
        for operation in operations:
            fields.update(operation.implies(self))
        types = resolve_types(
            lhs=self.operand_element_type,
            rhs=self.rhs_element_type,
            accumulator=self.accumulator_element_type,
            result=self.result_element_type,
            scaled=bool(self.lhs_scale or self.rhs_scale),
            exponents=self.scale_element_type,
        )
        fields.update(
            operand_element_type=types.lhs.name,
            rhs_element_type=None if types.rhs is types.lhs else types.rhs.name,
            accumulator_element_type=types.accumulator.name,
            result_element_type=types.result.name,
        )
        _check(self, types, operations)
        # CPython leaves room to spare in the dict of an object with over 30 fields. A copy takes half the memory.
        object.__setattr__(self, "__dict__", dict(fields.items()))

    @cached_property
    def id(self) -> str:
        """A name that is safe in a shell, a file name and `pytest -k`, and that `parse` reads back."""
        return _spell(self, hidden="")

    @classmethod
    def parse(cls, id: str) -> GemmConfig:
        """The config that has this ID."""
        match = _ID.fullmatch(id) if len(id) <= MAX_ID_LENGTH else None
        if not match:
            raise InputError(f"{id!r} is not a case ID such as 64x64x128_NT_f16_f32_f16")
        m, n, k, ta, tb, lhs, rhs, accumulator, result, words = match.groups()
        fields: dict[str, Any] = {"rhs_element_type": rhs}
        for word in words.split("_")[1:]:
            operation = _operation_named_by(word)
            if operation is None or operation.field in fields:
                raise InputError(f"{id}: unexpected word {word!r}")
            fields[operation.field] = operation.unspell(word.removeprefix(operation.word))
        try:
            return cls(int(m), int(n), int(k), ta, tb, lhs, accumulator, result, **fields)
        except InputError as error:
            raise InputError(f"{id}: {error}") from None


def operations_of(config: GemmConfig) -> list[Operation]:
    """Those that the config sets, in the order in which they apply."""
    fields = vars(config)
    return [operation for operation in OPTIONS if fields[operation.field] != operation.default]


def types_of(config: GemmConfig) -> Types:
    lhs = ELEMENT_TYPES[config.operand_element_type]
    rhs = ELEMENT_TYPES[config.rhs_element_type or config.operand_element_type]
    accumulator = ELEMENT_TYPES[config.accumulator_element_type]
    result = ELEMENT_TYPES[config.result_element_type]
    exponents = ELEMENT_TYPES[config.scale_element_type] if config.scale_element_type else None
    return Types(lhs, rhs, accumulator, result, exponents)


def spell_types(config: GemmConfig) -> str:
    """As `type_fields` reads them."""
    return types_of(config).spelling


def problems(config: GemmConfig) -> list[GemmConfig]:
    """The GEMMs of one call, in the order of their arguments: just one, unless it is grouped."""
    if not config.groups:
        return [config]
    shared_in_batch = config.shared_lhs and config.batch is not None
    return [replace(config, M=m, N=n, K=k, groups=(), shared_lhs=shared_in_batch) for m, n, k in _shapes(config)]


def multiply_adds(config: GemmConfig) -> int:
    batch = 1 if config.batch is None else config.batch
    return batch * sum(m * n * k for m, n, k in _shapes(config))


def kernel_name(config: GemmConfig) -> str:
    """The function's name. Configs that differ only in the value of a dynamic size share it."""
    return "gemm_" + (_spell(config, hidden=config.dynamic) if config.dynamic else config.id)


def _shapes(config: GemmConfig) -> tuple[Shape, ...]:
    return (config.M, config.N, config.K), *config.groups


def _check(config: GemmConfig, types: Types, operations: list[Operation]) -> None:
    if config.tA not in ("N", "T") or config.tB not in ("N", "T"):
        raise InputError(f"tA and tB must be 'N' or 'T', not {config.tA!r} and {config.tB!r}")
    for operation in operations:
        operation.check(config, types)
    for shape in _shapes(config):
        _check_whole_bytes(config, types, shape)
        for operation in operations:
            operation.check_shape(config, shape)
    for operation in operations:
        operation.check_last(config, types, [each.field for each in operations])
    if (config.groups or len(operations) > _FEW_OPERATIONS) and len(config.id) > MAX_ID_LENGTH:
        what = "groups" if config.groups else "operations"
        raise InputError(f"too many {what}: the ID would pass the limit of {MAX_ID_LENGTH} characters")


def _check_whole_bytes(config: GemmConfig, types: Types, shape: Shape) -> None:
    """An operand that is passed as bytes keeps its axes, so each of its rows must fill some."""
    sizes = dict(zip("MNK", shape, strict=True))
    last_of_lhs = "K" if config.tA == "N" else "M"
    last_of_rhs = "K" if config.tB == "T" or config.vector == "rhs" else "N"
    for name, element, axis in (("A", types.lhs, last_of_lhs), ("B", types.rhs, last_of_rhs)):
        if element.is_passed_as_bytes and sizes[axis] % element.per_byte:
            raise ShapeError(
                f"{element.name} is packed in pairs along {name}'s last axis, so {axis} must be even, not {sizes[axis]}"
            )


def _spell(config: GemmConfig, hidden: str) -> str:
    """The ID, with a D for the size of each hidden dimension."""

    def masked(shape: Shape) -> tuple[object, ...]:
        return tuple("D" if name in hidden else value for name, value in zip("MNK", shape, strict=True))

    values = vars(config)
    m, n, k = masked((config.M, config.N, config.K)) if hidden else (config.M, config.N, config.K)
    if hidden:
        batch = "D" if "B" in hidden else config.batch
        values = values | {"batch": batch, "groups": [masked(shape) for shape in config.groups]}
    words = [operation.word + operation.spell(values[operation.field]) for operation in operations_of(config)]
    return "_".join([f"{m}x{n}x{k}", config.tA + config.tB, spell_types(config).replace("/", "_"), *words])


def _operation_named_by(word: str) -> Operation | None:
    """A switch is matched whole, so that one's word may begin another's. Any other word ends in a value."""
    if word in _SWITCHES:
        return _SWITCHES[word]
    for operation in _VALUED_LONGEST_FIRST:
        if word.startswith(operation.word) and word != operation.word:
            return operation
    return None
