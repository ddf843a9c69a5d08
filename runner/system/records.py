"""Dataclasses to JSON values and back, as their annotations say.

A library would do this, but a bundle's host has only numpy, ml_dtypes and IREE's runtime. Reading
passes over keys that it does not know, and gives a field that is absent or null its default. A field
that holds one of several dataclasses names it under the key `type`.
"""

import dataclasses
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_TYPE_KEY = "type"


def to_json(record: Any) -> dict[str, Any]:
    kind: type = type(record)
    return {name: _value_to_json(getattr(record, name), hint) for name, hint in _fields(kind).items()}


def _value_to_json(value: Any, hint: Any = None) -> Any:
    if isinstance(value, str):
        return str(value)  # It may be of a subclass, such as an enum.
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        return {key: _value_to_json(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_value_to_json(each) for each in value]
    if len(_alternatives(hint)) > 1:
        return {_TYPE_KEY: type(value).__name__} | to_json(value)
    return to_json(value)


def from_json(kind: type[T], record: object) -> T:
    """Raises ValueError, which names the key whose value does not fit."""
    if not isinstance(record, dict):
        raise ValueError(f"{record!r} is not an object")
    schema: type = kind
    values = {}
    for name, read in _readers(schema).items():
        if (value := record.get(name)) is not None:
            try:
                values[name] = read(value)
            except TypeError:
                raise ValueError(f"{name} cannot be {value!r}") from None
    if missing := [name for name in _required(schema) if name not in values]:
        raise ValueError(f"it lacks {missing[0]!r}")
    return kind(**values)


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


@cache
def _required(kind: Any) -> list[str]:
    absent = dataclasses.MISSING
    return [field.name for field in dataclasses.fields(kind) if field.default is absent is field.default_factory]


@cache
def _readers(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: _reader(hint) for name, hint in _fields(kind).items()}


@cache
def _alternatives(hint: Any) -> list[Any]:
    options = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
    return [option for option in options if option is not types.NoneType]


def _reader(hint: Any) -> Callable[[Any], Any]:
    """A function that converts a JSON value, and raises TypeError if that is of another type."""
    if isinstance(hint, types.UnionType):
        options = _alternatives(hint)
        read = _reader(options[0]) if len(options) == 1 else _tagged_reader(options)
        return lambda value: None if value is None else read(value)
    if typing.get_origin(hint) is tuple:
        read_item = _reader(typing.get_args(hint)[0])
        return lambda value: tuple(read_item(item) for item in _checked(value, list))
    if typing.get_origin(hint) is dict:
        read_item = _reader(typing.get_args(hint)[1])
        return lambda value: {key: read_item(item) for key, item in _checked(value, dict).items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return lambda value: from_json(hint, _checked(value, dict))
    if issubclass(hint, str):
        return lambda value: hint(_checked(value, str))
    return lambda value: _checked(value, (int, float) if hint is float else hint)


def _tagged_reader(options: list[Any]) -> Callable[[Any], Any]:
    by_name = {option.__name__: option for option in options}

    def read(value: Any) -> Any:
        if (name := _checked(value, dict).get(_TYPE_KEY)) not in by_name:
            raise TypeError
        return from_json(by_name[name], value)

    return read


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value
