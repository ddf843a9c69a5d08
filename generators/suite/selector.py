"""Conditions on config fields, shared by a suite's excludes and by known failures."""

from collections.abc import Callable
from typing import Any, NamedTuple

from generators.config import GemmConfig, spell_types, type_fields
from generators.element_types import element_type
from generators.errors import InputError, unknown
from generators.options import OPTIONS, shape, size
from generators.suite.tables import Table

VARIANTS = ("NN", "NT", "TN", "TT")


def variant(value: object) -> str:
    if str(value).upper() not in VARIANTS:
        raise unknown("variant", value, VARIANTS)
    return str(value).upper()


def _transpose(value: object) -> object:
    if value not in ("N", "T"):
        raise unknown("transpose", value, "NT")
    return value


def _type_triple(value: Any) -> str:
    """A config fills in the types that a spelling leaves out."""
    return spell_types(GemmConfig(M=1, N=1, K=1, **type_fields(value)))


def _type_name(value: object) -> str:
    return element_type(value).name


# How to bring a value into the form in which a config has it.
_NORMALIZERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys("MNK", size),
    "shape": shape,
    "tA": _transpose,
    "tB": _transpose,
    "variant": variant,
    "types": _type_triple,
    **{f"{role}_element_type": _type_name for role in ("operand", "rhs", "accumulator", "result")},
    **{option.field: option.normalize for option in OPTIONS},
}

# What a condition may name that is no field of a config, or that a config may leave empty.
_DERIVED: dict[str, Callable[[GemmConfig], Any]] = {
    "shape": lambda config: (config.M, config.N, config.K),
    "variant": lambda config: config.tA + config.tB,
    "types": spell_types,
    "rhs_element_type": lambda config: config.rhs_element_type or config.operand_element_type,
}

_BOUNDS: dict[str, Callable[[int, int], bool]] = {
    "min": lambda value, bound: value >= bound,
    "max": lambda value, bound: value <= bound,
    "multiple_of": lambda value, bound: value % bound == 0 if bound else value == 0,
}


_SIZES = ("M", "N", "K", "batch")  # The fields that take bounds.


class _Condition(NamedTuple):
    """The field has one of `values`, or else is within all of `bounds`."""

    field: str
    values: tuple[Any, ...] | None = None
    bounds: tuple[tuple[str, int], ...] = ()
    negated: bool = False

    def holds(self, config: GemmConfig) -> bool:
        value = _DERIVED[self.field](config) if self.field in _DERIVED else getattr(config, self.field)
        if self.values is not None:
            is_met = value in self.values
        else:
            is_met = isinstance(value, int) and all(_BOUNDS[name](value, bound) for name, bound in self.bounds)
        return not is_met if self.negated else is_met


class Selector(NamedTuple):
    """Matches the configs that meet every condition.

    A condition is a value, a list of values, bounds such as `{ min = 16, multiple_of = 4 }`,
    or `{ not = CONDITION }`.
    """

    conditions: tuple[_Condition, ...] = ()

    @classmethod
    def read(cls, table: Table) -> "Selector":
        table.allow_keys(_NORMALIZERS)
        conditions = []
        for field, value in table.values.items():
            with table.at(field):
                conditions.append(_condition(field, value))
        return cls(tuple(conditions))

    def matches(self, config: GemmConfig) -> bool:
        return all(condition.holds(config) for condition in self.conditions)


def _condition(field: str, value: Any) -> _Condition:
    negated = isinstance(value, dict) and list(value) == ["not"]
    value = value["not"] if negated else value
    if not isinstance(value, dict):
        values = value if isinstance(value, list) else [value]
        return _Condition(field, values=tuple(map(_NORMALIZERS[field], values)), negated=negated)
    if field not in _SIZES:
        raise InputError(f"{field} is not a size, so it takes values or {{ not = ... }}, and no bounds")
    for name in value:
        if name not in _BOUNDS:
            raise unknown("bound", name, _BOUNDS)
    bounds = tuple((name, size(bound)) for name, bound in value.items())
    return _Condition(field, bounds=bounds, negated=negated)
