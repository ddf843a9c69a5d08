"""A trial is one call of a kernel: its arguments, and what each result must be."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from generators.config import GemmConfig, problems
from generators.constant import stored_values
from generators.signature import TENSORS_OF_LHS, Signature, Tensor, signatures
from runner.oracle.compare import Comparison, compare
from runner.oracle.contract import Contract
from runner.oracle.draw import Draw
from runner.oracle.fixed import against_ones, as_gathered, index_sets, with_constant, with_lhs_of
from runner.oracle.kernel import Call, Kernel, check_results
from runner.oracle.layout import lay_out
from runner.oracle.numbers import Array, Floats, Rng
from runner.oracle.patterns import FLOAT_PATTERNS, INTEGER_PATTERNS, PATTERNS
from runner.oracle.pool import Assignment, Pool
from runner.oracle.reference import Expected, expect
from runner.oracle.variations import Variation, decoys, in_range_of_alpha, unchanged, uncovering, with_storable_scales
from runner.oracle.zero_points import with_storable_zero_points

_RUN_WITHOUT_PRODUCTS = ("dense", "integers")  # The other patterns have nothing to draw if a size is 0.
_FOR_INDEXING = ("dense", "integers")  # These get decoys, and varied indices.
_NARROW_RESULT_BITS = 8  # A result of no more may hide one value of a dense sum, so `selection` gets a decoy too.
_RANDOM = ("realistic", "integers")  # These aim no value at any element, so they need not look past what is hidden.
_SEED_BYTES = 16


class Problem(NamedTuple):
    pool: Pool
    tensors: Signature


@dataclass(frozen=True, kw_only=True)
class Part:
    """One problem's share of a trial."""

    pool: Pool
    tensors: Signature
    draw: Draw
    assignment: Assignment
    expected: Expected
    arguments: list[Array]  # One for each of `tensors.arguments`.

    @classmethod
    def of(cls, pool: Pool, tensors: Signature, draw: Draw, rng: Rng, lhs_of: "Part | None" = None) -> "Part":
        """`lhs_of` is another problem of the group, whose A this one shares."""
        assignment, shared = Assignment.random(pool, rng), {}
        if lhs_of:
            assignment = assignment._replace(rows=lhs_of.assignment.rows)
            pairs = zip(lhs_of.tensors.arguments, lhs_of.arguments, strict=True)
            shared = {tensor.name: array for tensor, array in pairs if tensor.name in TENSORS_OF_LHS}
        stored = draw.as_stored(pool.sides) if pool.lhs.zero_point or pool.rhs.zero_point else draw
        arguments = [
            shared[tensor.name] if tensor.name in shared else lay_out(pool, stored, assignment, tensor, rng)
            for tensor in tensors.arguments
        ]
        expected = expect(pool, draw)
        return cls(pool=pool, tensors=tensors, draw=draw, assignment=assignment, expected=expected, arguments=arguments)

    @cached_property
    def inputs(self) -> list[Array]:
        """One for each of `tensors.inputs`."""
        arguments, config = iter(self.arguments), self.pool.config
        return [stored_values(config, each) if each.is_constant else next(arguments) for each in self.tensors.inputs]

    def as_matrices(self, result: Array) -> Array:
        """With the axes batch, row and column, whichever the result has, and in whatever order."""
        matrices = result.swapaxes(-1, -2) if self.pool.config.transposed_result else result
        return matrices.reshape(self.assignment.shape)

    def as_stored(self, matrices: Array) -> Array:
        return (matrices.swapaxes(1, 2) if self.pool.config.transposed_result else matrices).reshape(self.result.shape)

    @property
    def result(self) -> Tensor:
        return self.tensors.results[0]

    def expected_result(self) -> Floats:
        """The right values, at the result's full shape and with any mask applied."""
        return self.full_size(self.expected.value)

    def full_size(self, table: Floats) -> Floats:
        """One of the tables of `expected`, indexed out to the result's shape and masked."""
        _, rows, columns = self.assignment.shape
        hidden = self.pool.epilogue.hides(np.arange(rows)[:, None], np.arange(columns))
        values: Floats = table[np.ix_(*self.assignment)]
        values[:, hidden] = 0
        return self.as_stored(values)


@dataclass(frozen=True)
class Trial:
    pattern: str
    parts: Sequence[Part]
    leader: int | None = None  # In a group that shares A, the problem that it was drawn for.

    @classmethod
    def of(
        cls, pattern: str, problems: Sequence[Problem], draws: Sequence[Draw], rng: Rng, leader: int | None = None
    ) -> "Trial":
        """If there is a `leader`, the other problems get its A."""
        if leader is None:
            return cls(pattern, [Part.of(*problem, draw, rng) for problem, draw in zip(problems, draws, strict=True)])
        leading = Part.of(*problems[leader], draws[leader], rng)
        parts = [
            leading if number == leader else Part.of(*problem, with_lhs_of(leading.draw, draw), rng, lhs_of=leading)
            for number, (problem, draw) in enumerate(zip(problems, draws, strict=True))
        ]
        return cls(pattern, parts, leader)

    def passed(self) -> Iterator[tuple[Part, Tensor, Array]]:
        """The kernel's arguments. A shared A comes once."""
        for number, part in enumerate(self.parts):
            for tensor, array in zip(part.tensors.arguments, part.arguments, strict=True):
                if tensor.problem == number:
                    yield part, tensor, array

    @property
    def arguments(self) -> list[Array]:
        return [array for _, _, array in self.passed()]

    def compare(self, results: Sequence[Array]) -> list[Comparison]:
        return [
            compare(part.pool, part.expected, part.assignment, part.as_matrices(result))
            for part, result in zip(self.parts, results, strict=True)
        ]

    def call(self, kernel: Kernel) -> Call:
        """Raises CallError unless the results have the right number, types and shapes."""
        call = kernel(self.arguments)
        check_results(call.results, [part.result for part in self.parts])
        return call

    def passes(self, kernel: Kernel) -> bool:
        """Whether every element of the kernel's results is right."""
        return not any(comparison.mistakes for comparison in self.compare(self.call(kernel).results))


class Trials:
    """The trials of a config. They depend on its ID and the contract alone."""

    def __init__(self, config: GemmConfig, contract: Contract) -> None:
        self.config, self.contract = config, contract
        self.patterns = tuple(FLOAT_PATTERNS if contract.accumulator.is_float else INTEGER_PATTERNS)
        self._problems = [
            Problem(Pool.of(problem, contract, tensors), tensors)
            for problem, tensors in zip(problems(config), signatures(config), strict=True)
        ]

    def of(self, name: str) -> Iterator[Trial]:
        """Those of one pattern. Call this, and all that uses a trial, with numpy's floating-point warnings off."""
        seed = hashlib.sha256(f"{self.config.id} {name}".encode()).digest()[:_SEED_BYTES]
        rng = np.random.default_rng(int.from_bytes(seed))
        streams = [
            itertools.chain(PATTERNS[name](pool, rng), against_ones(PATTERNS[name], pool, rng))
            if pool.has_products or name in _RUN_WITHOUT_PRODUCTS
            else iter(())
            for pool, _ in self._problems
        ]
        first_pool, _ = self._problems[0]  # All have the same options.
        is_narrow = self.contract.result.precision <= _NARROW_RESULT_BITS
        of_first_draw = decoys(first_pool) if name in _FOR_INDEXING or (name == "selection" and is_narrow) else []
        of_every_draw = [] if name in _RANDOM else uncovering(first_pool.epilogue)
        indices = zip(*(index_sets(pool, rng, varied=name in _FOR_INDEXING) for pool, _ in self._problems), strict=True)
        for draws, picks in zip(itertools.zip_longest(*streams), indices, strict=False):
            variations = *of_first_draw, *of_every_draw
            for leader in self._leaders(draws):
                layout_state = rng.bit_generator.state if variations else {}
                yield Trial.of(name, self._problems, self._completed(draws, picks, unchanged, rng), rng, leader)
                for variation in variations:
                    rng.bit_generator.state = layout_state
                    yield Trial.of(name, self._problems, self._completed(draws, picks, variation, rng), rng, leader)
            of_first_draw = []

    def _leaders(self, draws: Sequence[Draw | None]) -> Sequence[int | None]:
        """Problems that share A take turns to have the one that was drawn for them."""
        if self.config.shared_lhs and self.config.groups:
            return [number for number, draw in enumerate(draws) if draw]
        return [None]

    def _completed(
        self, draws: Sequence[Draw | None], indices: Sequence[dict[str, Floats]], variation: Variation, rng: Rng
    ) -> list[Draw]:
        """A problem of a group that has run out of draws multiplies ones by zeros."""
        completed = []
        for (pool, _), drawn, picks in zip(self._problems, draws, indices, strict=True):
            draw = drawn or Draw.of(pool.lhs, np.ones(pool.lhs.shape), np.zeros(pool.rhs.shape))
            draw = with_storable_scales(pool, variation(pool, in_range_of_alpha(pool, draw)))
            draw = as_gathered(pool, with_storable_zero_points(pool, draw, rng).changed(picks))
            completed.append(with_constant(pool, draw))
        return completed


@np.errstate(all="ignore")
def realistic_arguments(config: GemmConfig) -> list[Array]:
    """Normally distributed arguments, to time a kernel that has products on.

    On zeros a chip draws less power, and runs faster than it ever will in use.
    """
    return next(Trials(config, Contract.of(config)).of("realistic")).arguments
