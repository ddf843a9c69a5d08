"""A small stand-in for a large problem.

The rows of A come from a pool of distinct rows, and the columns of B and the batch likewise. The
reference is a product of the pools, indexed out to the full size, so checking every element
costs O(MN + MK + KN). A small problem is its own pool.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from generators.config import GemmConfig, multiply_adds
from generators.constant import COLUMN_PERIOD, MATRIX_PERIOD, distinct_values
from generators.element_types import ElementType
from generators.signature import Signature, signature
from generators.sizes import ceil_div
from runner.oracle.contract import Contract
from runner.oracle.numbers import Array, Floats, Rng
from runner.oracle.operations import Addend, Epilogue, epilogue_of

_MOST_ROWS = 256  # Divided among the batches, though among no more than `_MOST_SHARES` of them.
_MOST_SHARES = 4
_MOST_BATCHES = 8
_MOST_VALUES = 2**21  # Per operand, unless that would leave fewer than `_FEWEST_ROWS`.
_FEWEST_ROWS = 8

_MOST_DRAWS = 16
_DRAWS_BUDGET = 2**21  # What the draws of one loop may cost together, in elements moved.
_MULTIPLY_ADDS_PER_ELEMENT = 64  # How many cost as much as moving one element.


@dataclass(frozen=True, kw_only=True)
class Side:
    """An operand, seen as (batch, rows, K) whichever way it is stored. B's rows are its columns."""

    name: str  # "lhs" or "rhs", as in the kernel's signature.
    element: ElementType  # Of the values that a pattern draws.
    stored: ElementType
    precision: int  # The bits that a value may have: its type's, unless an allowance leaves sums fewer.
    shape: tuple[int, int, int]
    triangle: str | None  # Of a symmetric operand, the stored one that may be read: "upper" or "lower".
    scale: int | str | None  # How many k share a scale, or "row" if all do.
    zero_point: str | None  # "tensor" or "row".

    @classmethod
    def of(cls, config: GemmConfig, contract: Contract, name: str, shape: tuple[int, int, int]) -> "Side":
        """For float sums, an operand with zero points is drawn from a quarter of its range to either side of them."""
        is_lhs = name == "lhs"
        stored = element = contract.lhs if is_lhs else contract.rhs
        zero_point = config.lhs_zero_point if is_lhs else config.rhs_zero_point
        if zero_point and contract.accumulator.is_float:
            precision = min(stored.precision, stored.bits - 2)
            element = replace(stored, signed=True, precision=precision, largest=2**precision - 1)
        return cls(
            name=name,
            element=element,
            stored=stored,
            precision=min(element.precision, contract.sum_bits),
            shape=shape,
            triangle=_triangle(config, "left" if is_lhs else "right"),
            scale=config.lhs_scale if is_lhs else config.rhs_scale,
            zero_point=zero_point,
        )

    @property
    def is_lhs(self) -> bool:
        return self.name == "lhs"

    @property
    def rows(self) -> int:
        return self.shape[1]

    @property
    def symmetric(self) -> bool:
        return self.triangle is not None

    @property
    def scale_name(self) -> str:
        return f"{self.name}_scale"

    @property
    def scale_shape(self) -> tuple[int, int, int]:
        batch, rows, k = self.shape
        return batch, rows, ceil_div(k, self.scale) if isinstance(self.scale, int) else 1

    @property
    def zero_point_name(self) -> str:
        return f"{self.name}_zero_point"

    @property
    def zero_point_shape(self) -> tuple[int, int, int]:
        return (*self.shape[:2], 1) if self.zero_point == "row" else (1, 1, 1)

    def signs(self, rng: Rng, shape: tuple[int, ...]) -> Floats:
        """Random ones, if its type has two."""
        return np.copysign(1.0, rng.random(shape) - 0.5) if self.element.signed else np.ones(shape)

    def mirrored(self, values: Floats) -> Floats:
        """The values, made symmetric if this operand has to be."""
        if not self.symmetric:
            return values
        return np.where(np.tri(self.rows, dtype=bool), values, values.swapaxes(1, 2))


@dataclass(frozen=True, kw_only=True)
class Pool:
    config: GemmConfig  # Of one problem.
    contract: Contract
    batch: int
    lhs: Side
    rhs: Side
    epilogue: Epilogue
    constant: Floats | None = None  # A constant B, in the shape of its side. Of a table, one period of it.

    @classmethod
    def of(cls, config: GemmConfig, contract: Contract, tensors: Signature | None = None) -> "Pool":
        """A symmetric operand is not pooled, since its rows are also its steps of K. A constant is its own pool.

        A problem of a group needs its `tensors`, which tell its constant from those of the others.
        """
        batch = 1 if config.batch is None else min(config.batch, _MOST_BATCHES)
        constant = None
        if config.constant_rhs:
            constant = distinct_values(config, (tensors or signature(config)).inputs[1])
            constant = constant.take(_twice(config.N, COLUMN_PERIOD), axis=1)
            if _has_a_constant_for_each(config):
                constant = constant.take(_twice(config.batch or 0, MATRIX_PERIOD), axis=0)
                batch = len(constant)
        rows_that_fit = max(_FEWEST_ROWS, _MOST_VALUES // max(batch * config.K, 1))
        most_rows = min(_MOST_ROWS // min(max(batch, 1), _MOST_SHARES), rows_that_fit)
        epilogue = epilogue_of(config, contract)
        lhs_rows = config.M if _triangle(config, "left") else min(config.M, most_rows)
        rhs_rows = config.N if _triangle(config, "right") else min(_leading_columns(config, epilogue), most_rows)
        if constant is not None:
            rhs_rows = constant.shape[1]
        lhs = Side.of(config, contract, "lhs", shape=(1 if config.shared_lhs else batch, lhs_rows, config.K))
        rhs = Side.of(config, contract, "rhs", shape=(1 if config.shared_rhs else batch, rhs_rows, config.K))
        return cls(
            config=config, contract=contract, batch=batch, lhs=lhs, rhs=rhs, epilogue=epilogue, constant=constant
        )

    @cached_property
    def K(self) -> int:
        return self.lhs.shape[2]

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.lhs, self.rhs

    @cached_property
    def scaled_sides(self) -> list[Side]:
        return [side for side in self.sides if side.scale]

    @property
    def has_symmetric_side(self) -> bool:
        return self.lhs.symmetric or self.rhs.symmetric

    @property
    def addends(self) -> list[Addend]:
        return self.epilogue.addends

    @cached_property
    def result_shape(self) -> tuple[int, int, int]:
        return self.batch, self.lhs.rows, self.rhs.rows

    @cached_property
    def is_whole(self) -> bool:
        """Whether the problem is its own pool."""
        config = self.config
        return self.result_shape == (1 if config.batch is None else config.batch, config.M, config.N)

    @cached_property
    def identity(self) -> "Assignment":
        return Assignment(*map(np.arange, self.result_shape))

    @cached_property
    def has_products(self) -> bool:
        return self.K > 0 and 0 not in self.result_shape

    def shape_of(self, addend: Addend) -> tuple[int, ...]:
        """(batch, rows, columns), with 1 for an axis along which it does not vary."""
        return tuple(size if axis in addend.axes else 1 for axis, size in zip("BMN", self.result_shape, strict=True))

    def side_named(self, name: str) -> Side | None:
        return {"lhs": self.lhs, "rhs": self.rhs}.get(name)

    def both_ways(self) -> tuple[tuple[Side, Side], ...]:
        return (self.lhs, self.rhs), (self.rhs, self.lhs)

    def draws(self, needed: int, *, budgets: int = 1) -> range:
        """As many draws as a pattern needs to reach everything, within a budget that shrinks with size."""
        config = self.config
        elements = (config.batch or 1) * (config.K * (config.M + config.N) + config.M * config.N)
        cost = elements + multiply_adds(config) // _MULTIPLY_ADDS_PER_ELEMENT
        return range(max(1, min(needed, _MOST_DRAWS, budgets * _DRAWS_BUDGET // max(cost, 1))))

    def ends_first(self, rng: Rng) -> Array:
        """Every k once. The first two and the last four, where tails live, come early.

        They alternate in pairs with random ones, unless K is so short that they are most of it anyway.
        """
        last = self.K - 1
        ends = last, 0, last - 1, 1, last - 2, last - 3
        if 2 * len(ends) > self.K:
            return np.array([k for k in dict.fromkeys([*ends, *rng.permutation(self.K).tolist()]) if 0 <= k <= last])
        middle = np.arange(2, self.K - 4)
        rng.shuffle(middle)
        early = middle[:4].tolist()
        return np.concatenate([[*ends[:2], *early[:2], *ends[2:4], *early[2:], *ends[4:]], middle[4:]])


def _has_a_constant_for_each(config: GemmConfig) -> bool:
    """Of the batch."""
    return config.batch is not None and not (config.shared_rhs or config.gathered_rhs)


def _twice(size: int, period: int) -> Array:
    """Two entries for each place in a constant's period, so that the other inputs need not repeat with it."""
    return np.arange(min(size, 2 * period)) % period


def _either_copy(size: int, period: int, rng: Rng) -> Array:
    places = np.arange(size)
    return np.where(places < 2 * period, places, places % period + period * rng.integers(2, size=size))


def _triangle(config: GemmConfig, side: str) -> str | None:
    square, _, triangle = (config.symmetric or "").partition("-")
    return triangle if square == side and config.K > 1 else None


def _leading_columns(config: GemmConfig, epilogue: Epilogue) -> int:
    """How many columns the pool stands in for. Those after them are masked in every row."""
    return min(config.N, max(epilogue.visible_columns(config), 2))


class Assignment(NamedTuple):
    """Which pool entry each batch, row and column of the problem takes. Ends keep their place."""

    batch: Array
    rows: Array
    columns: Array

    @classmethod
    def random(cls, pool: Pool, rng: Rng) -> "Assignment":
        if pool.is_whole:
            return pool.identity

        def spread(size: int, entries: int) -> Array:
            if size == entries:
                return np.arange(size)
            return np.concatenate([[0], (rng.permutation(size - 2) + 1) % entries, [entries - 1]])

        config = pool.config
        leading = max(_leading_columns(config, pool.epilogue), pool.rhs.rows)
        sizes = 1 if config.batch is None else config.batch, config.M, leading
        batch, rows, columns = map(spread, sizes, pool.result_shape)
        if pool.constant is not None:
            if _has_a_constant_for_each(config):
                batch = _either_copy(len(batch), MATRIX_PERIOD, rng)
            return cls(batch, rows, _either_copy(config.N, COLUMN_PERIOD, rng))
        return cls(batch, rows, columns if leading == config.N else np.resize(columns, config.N))

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the whole result, with an axis of 1 for any that it lacks."""
        return len(self.batch), len(self.rows), len(self.columns)

    def in_pool(self, batch: Array, row: Array, column: Array) -> tuple[Array, Array, Array]:
        """Where these elements of the whole result are in a table of the pool."""
        return self.batch[batch], self.rows[row], self.columns[column]
