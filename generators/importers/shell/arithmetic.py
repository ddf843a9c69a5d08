"""The shell's integer arithmetic, as far as Python's grammar has the same operators."""

import ast
import operator
from collections.abc import Callable

_MAX_LENGTH = 200
_MAX_VALUE = 2**63
_MAX_POWER = 63


def _divide(left: int, right: int) -> int:
    """Towards zero."""
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


_OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Mod: lambda left, right: left - right * _divide(left, right),
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.NotEq: operator.ne,
}


def evaluate(expression: str, value_of: Callable[[str], str]) -> int | None:
    """None if it has a variable that is no number, or an operator that is not known here."""
    if len(expression) > _MAX_LENGTH:
        return None
    try:
        return _value(ast.parse(expression.strip(), mode="eval").body, value_of)
    except (SyntaxError, ValueError, ArithmeticError):
        return None


def _value(node: ast.expr, value_of: Callable[[str], str]) -> int:
    match node:
        case ast.Constant(value=int(number)):
            return int(number)
        case ast.Name(id=name):
            return int(value_of(name), base=0)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand, value_of)
        case ast.BinOp(left=left, op=sign, right=right):
            return _apply(sign, _value(left, value_of), _value(right, value_of))
        case ast.Compare(left=left, ops=[comparison], comparators=[right]):
            return _apply(comparison, _value(left, value_of), _value(right, value_of))
    raise ValueError


def _apply(sign: ast.AST, left: int, right: int) -> int:
    if type(sign) not in _OPERATORS or (isinstance(sign, ast.Pow | ast.LShift) and not 0 <= right <= _MAX_POWER):
        raise ValueError
    result = int(_OPERATORS[type(sign)](left, right))
    if abs(result) >= _MAX_VALUE:
        raise OverflowError
    return result
