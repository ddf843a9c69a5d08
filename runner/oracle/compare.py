"""Compares every element of a result with the reference, a block at a time."""

from typing import NamedTuple

import numpy as np

from runner.oracle.mistakes import Mistakes
from runner.oracle.numbers import Array, Floats, bits_of, encode, spacing
from runner.oracle.pool import Assignment, Pool
from runner.oracle.reference import Expected

_BLOCK_ELEMENTS = 2**18


class Comparison(NamedTuple):
    mistakes: Mistakes | None
    error_ratio: float | None  # For a draw whose sums round.


def compare(pool: Pool, expected: Expected, assignment: Assignment, actual: Array) -> Comparison:
    """Bits are compared first; only elements that differ are decoded and judged as numbers.

    The result is read as lines: the rows of all its batches, one after another.
    """
    _, rows, columns = assignment.shape
    if 0 in assignment.shape:
        return Comparison(mistakes=None, error_ratio=None)
    if pool.is_whole and not pool.epilogue.masks and _is_just_right(actual, expected):
        return Comparison(mistakes=None, error_ratio=None if expected.error_unit is None else 0.0)
    right_lines = bits_of(encode(expected.value, pool.contract.result)).reshape(-1, pool.rhs.rows)
    if columns != pool.rhs.rows:
        right_lines = right_lines.take(assignment.columns, axis=1)
    pool_lines = (assignment.batch[:, None] * pool.lhs.rows + assignment.rows).ravel()
    lines = actual.reshape(-1, columns)
    mistakes, ratio = None, 0.0
    step = max(1, _BLOCK_ELEMENTS // columns)
    for start in range(0, len(lines), step):
        block, wanted = lines[start : start + step], right_lines.take(pool_lines[start : start + step], axis=0)
        if pool.epilogue.masks:
            block_rows = np.arange(start, start + len(block)) % rows
            wanted[pool.epilogue.hides(block_rows[:, None], np.arange(columns))] = 0
        differs = bits_of(block) != wanted
        if not differs.any():
            continue
        line, column = np.divmod(np.flatnonzero(differs), columns)
        values = block[line, column].astype(np.float64)
        batch, row = np.divmod(line + start, rows)
        where = assignment.in_pool(batch, row, column)
        hidden = pool.epilogue.hides(row, column)
        wrong = np.where(hidden, values != 0, ~expected.accepts(values, where))
        if wrong.any():
            mistakes = mistakes or Mistakes(assignment.shape)
            mistakes.add(batch[wrong], row[wrong], column[wrong])
        if expected.error_unit is not None:
            ratios = _error_ratios(pool, values, expected.unrounded[where], expected.error_unit[where])
            ratio = max(ratio, ratios[~hidden].max(initial=0.0))
    return Comparison(mistakes=mistakes, error_ratio=None if expected.error_unit is None else float(ratio))


def _is_just_right(actual: Array, expected: Expected) -> bool:
    """The short way, for a small result that has the very values of the reference."""
    values = actual.astype(np.float64).reshape(expected.value.shape)
    is_equal = values == expected.value
    return bool(is_equal.all() or (is_equal | np.isnan(values) & np.isnan(expected.value)).all())


def _error_ratios(pool: Pool, actual: Floats, unrounded: Floats, unit: Floats) -> Floats:
    """The error beyond the result's own rounding, in units of u·|A||B|."""
    contract = pool.contract
    rounding = spacing(unrounded, contract.result) * (0.5 if contract.result_rounds_to_nearest else 1)
    if contract.may_flush(contract.result):
        rounding = np.where(np.abs(unrounded) < 2.0**contract.result.min_exponent, np.inf, rounding)
    ratios = (np.abs(actual - unrounded) - rounding) / unit
    return np.where(np.isfinite(ratios), ratios, 0.0)
