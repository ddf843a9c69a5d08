"""A wrong result: its symptom, and the evidence that a diagnosis needs, small enough to keep for every one."""

import math
from typing import NamedTuple

import numpy as np

from runner.oracle.mistakes import Mistakes
from runner.oracle.numbers import Array, Floats
from runner.oracle.trials import Part
from runner.results.failure import WrongValues

_LONGEST_TAIL = 64  # Of K, whose loss a diagnosis can name.
_SPREAD_SAMPLE = 512


class Mismatch(NamedTuple):
    """The sample has wrong elements, and others from all over the result: a cause must explain both."""

    symptom: WrongValues
    mistakes: Mistakes
    actual: Floats  # Of the sample.
    unrounded: Floats
    last_products: Floats | None  # Of each sampled sum, the last k first. Only for the dense pattern.

    @property
    def pattern(self) -> str:
        return self.symptom.pattern

    @classmethod
    def of(cls, part: Part, result: Array, mistakes: Mistakes, *, pattern: str, problem: int | None) -> "Mismatch":
        shape = part.assignment.shape
        evenly = np.linspace(0, result.size - 1, min(result.size, _SPREAD_SAMPLE)).astype(int)
        batch, row, column = np.concatenate([mistakes.sample, np.unravel_index(evenly, shape)], axis=1)
        where = part.assignment.in_pool(batch, row, column)
        hidden = part.pool.epilogue.hides(row, column)
        actual = part.as_matrices(result)[batch, row, column].astype(np.float64)
        first = {"B": batch[0], "M": row[0], "N": column[0]}
        lowest, highest = (0.0, 0.0) if hidden[0] else _right_values(part, tuple(axis[0] for axis in where))
        symptom = WrongValues(
            pattern=pattern,
            count=mistakes.count,
            size=math.prod(shape),
            problem=problem,
            index=tuple(int(first[axis]) for axis in part.result.axes),
            actual=spell_number(actual[0]),
            lowest=spell_number(lowest),
            highest=spell_number(highest),
        )
        return cls(
            symptom=symptom,
            mistakes=mistakes,
            actual=actual,
            unrounded=np.where(hidden, 0, part.expected.unrounded[where]),
            last_products=np.where(hidden[:, None], 0, _last_products(part, where)) if pattern == "dense" else None,
        )


def _right_values(part: Part, where: tuple[int, ...]) -> tuple[float, float]:
    low, value, high = part.expected.low[where], part.expected.value[where], part.expected.high[where]
    return (low, high) if low < high else (value, value)


def spell_number(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _last_products(part: Part, where: tuple[Array, Array, Array]) -> Floats:
    batch, row, column = where
    lhs, rhs = (part.draw.scaled(side)[:, :, ::-1][:, :, :_LONGEST_TAIL] for side in part.pool.sides)
    products: Floats = lhs[batch % len(lhs), row] * rhs[batch % len(rhs), column]  # One may serve the whole batch.
    return products * part.pool.contract.alpha
