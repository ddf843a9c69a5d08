"""The integer operations of MLIR's `arith`. A value is a Python integer, held unsigned."""

import operator
import re
from collections.abc import Callable

from runner.emulator.errors import Unsupported
from runner.emulator.host.module import Op


def _divided_towards_zero(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _divided_upwards(left: int, right: int) -> int:
    return -(-left // right)


_UNSIGNED: dict[str, Callable[..., int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": _divided_upwards,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrui": operator.rshift,
    "minui": min,
    "maxui": max,
    "trunci": int,
    "extui": int,
    "index_castui": int,
}
_SIGNED: dict[str, Callable[..., int]] = {
    "divsi": _divided_towards_zero,
    "remsi": lambda left, right: left - right * _divided_towards_zero(left, right),
    "floordivsi": operator.floordiv,
    "ceildivsi": _divided_upwards,
    "shrsi": operator.rshift,
    "minsi": min,
    "maxsi": max,
    "extsi": int,
    "index_cast": int,
}
# By the number of the predicate. The signed ones come before the unsigned.
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
_COMPARISONS = (operator.eq, operator.ne, *_ORDERINGS, *_ORDERINGS)
_FIRST_UNSIGNED_PREDICATE = 6


def width_of(type: str) -> int:
    if type != "index" and not re.fullmatch(r"i\d+", type):
        raise Unsupported(f"host code that computes with {type}")
    return 64 if type == "index" else int(type[1:])


def evaluate(op: Op, operands: list[int]) -> int:
    name, width = op.name.removeprefix("arith."), width_of(op.result_type)
    if name == "constant":
        text = op.attribute("value")
        value = int(text == "true") if text in ("true", "false") else int(text)
    elif name == "cmpi":
        predicate = int(op.attribute("predicate"))
        compared = operands if predicate >= _FIRST_UNSIGNED_PREDICATE else _signed(op, operands)
        value = int(_COMPARISONS[predicate](*compared))
    elif name in _UNSIGNED:
        value = _UNSIGNED[name](*operands)
    elif name in _SIGNED:
        value = _SIGNED[name](*_signed(op, operands))
    else:
        raise Unsupported(op.name)
    return value % (1 << width)


def _signed(op: Op, operands: list[int]) -> list[int]:
    width = width_of(op.operand_types[0])
    return [value - (1 << width) if value >> (width - 1) else value for value in operands]
