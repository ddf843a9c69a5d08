"""Conditions on config fields, shared by a suite's excludes and by known failures."""

from collections.abc import Callable
from typing import Any, NamedTuple

from generators.config import GemmConfig, spell_types
from generators.element_types import element_type
from generators.errors import InputError, unknown
from generators.options import OPTIONS, shape, size
from generators.suite.tables import Table
from generators.type_spellings import type_fields

VARIANTS = ("NN", "NT", "TN", "TT")


def variant(value: object) -> str:
    if str(value).upper() not in VARIANTS:
        raise unknown("variant", value, VARIANTS)
    return str(value).upper()


def _transpose(value: object) -> object:
    if value not in ("N", "T"):
        raise unknown("transpose", value, "NT")
    return value


def _types_of_spelling(value: Any) -> str:
    """A config fills in the types that a spelling leaves out."""
    return _types(GemmConfig(M=2, N=2, K=2, **type_fields(value)))


def _types(config: GemmConfig) -> str:
    """`mxfp8` says more than its element type does."""
    return spell_types(config) + (f" with {config.scale_element_type} scales" if config.scale_element_type else "")


def _type_name(value: object) -> str:
    return element_type(value).name


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"must be true or false, not {value!r}")
    return value


# How to bring a value into the form in which a config has it.
_NORMALIZERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys("MNK", size),
    "shape": shape,
    "tA": _transpose,
    "tB": _transpose,
    "variant": variant,
    "types": _types_of_spelling,
    **{f"{role}_element_type": _type_name for role in ("operand", "rhs", "accumulator", "result")},
    "operands": _type_name,
    "mixed": _boolean,
    **{option.field: option.normalize for option in OPTIONS},
}

# What a condition may name that is no field of a config, or that a config may leave empty.
_DERIVED: dict[str, Callable[[GemmConfig], Any]] = {
    "shape": lambda config: (config.M, config.N, config.K),
    "variant": lambda config: config.tA + config.tB,
    "types": spell_types,
    "types_with_scales": _types,
    "rhs_element_type": lambda config: config.rhs_element_type or config.operand_element_type,
    "mixed": lambda config: config.rhs_element_type is not None,
}

_BOUNDS: dict[str, Callable[[int, int], bool]] = {
    "min": lambda value, bound: value >= bound,
    "max": lambda value, bound: value <= bound,
    "multiple_of": lambda value, bound: value % bound == 0 if bound else value == 0,
}
_BOUND_WORDS = {"min": "at least", "max": "at most", "multiple_of": "a multiple of"}

# A condition that one of these must meet.
_EITHER = {"operands": ("operand_element_type", "rhs_element_type"), "types": ("types", "types_with_scales")}
_SIZES = ("M", "N", "K", "batch")  # The fields that take bounds.


class _Condition(NamedTuple):
    """The field has one of `values`, or else is within all of `bounds`."""

    field: str
    values: tuple[Any, ...] | None = None
    bounds: tuple[tuple[str, int], ...] = ()
    negated: bool = False

    def holds(self, config: GemmConfig) -> bool:
        fields = _EITHER.get(self.field, (self.field,))
        is_met = any(self._is_met_by(_value(config, field)) for field in fields)
        return not is_met if self.negated else is_met

    def _is_met_by(self, value: Any) -> bool:
        if self.values is not None:
            return value in self.values
        return isinstance(value, int) and all(_BOUNDS[name](value, bound) for name, bound in self.bounds)

    def __str__(self) -> str:
        if self.values is not None:
            wanted = " or ".join(map(_spelled, self.values))
        else:
            wanted = " and ".join(f"{_BOUND_WORDS[name]} {bound}" for name, bound in self.bounds)
        subject = "an operand" if self.field == "operands" and not self.negated else self.field
        return f"{subject} is not {wanted}" if self.negated else f"{subject} is {wanted}"


def _value(config: GemmConfig, field: str) -> Any:
    return _DERIVED[field](config) if field in _DERIVED else getattr(config, field)


def _spelled(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "unset" if value in (None, "", ()) else str(value)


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

    @property
    def is_selective(self) -> bool:
        """Whether it has a condition that says something. Empty bounds do not, and nor does `not` of no values."""
        return any(condition.values or condition.bounds for condition in self.conditions)

    def matches(self, config: GemmConfig) -> bool:
        return all(condition.holds(config) for condition in self.conditions)

    def unmet(self, config: GemmConfig) -> list[_Condition]:
        return [condition for condition in self.conditions if not condition.holds(config)]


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
