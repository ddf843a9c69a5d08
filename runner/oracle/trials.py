"""A trial is one call of a kernel: its arguments, and what each result must be."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from generators.config import GemmConfig, problems
from generators.signature import Signature, Tensor, signature
from runner.oracle.compare import Comparison, compare
from runner.oracle.contract import Contract
from runner.oracle.draw import Draw
from runner.oracle.kernel import Call, Kernel, check_results
from runner.oracle.layout import lay_out
from runner.oracle.numbers import Array, Floats, Rng
from runner.oracle.patterns import FLOAT_PATTERNS, INTEGER_PATTERNS, PATTERNS
from runner.oracle.pool import Assignment, Pool
from runner.oracle.reference import Expected, expect
from runner.oracle.variations import Variation, decoys, in_range_of_alpha, unchanged, uncovering, with_storable_scales

_RUN_WITHOUT_PRODUCTS = ("dense", "integers")  # The other patterns have nothing to draw if a size is 0.
_WITH_DECOY = ("dense", "integers")
_NARROW_RESULT_BITS = 8  # A result of no more may hide one value of a dense sum, so `selection` gets a decoy too.
_RANDOM = ("realistic", "integers")  # These aim no value at any element, so they need not look past what is hidden.
_SEED_BYTES = 16


@dataclass(frozen=True, kw_only=True)
class Part:
    """One problem's share of a trial."""

    pool: Pool
    tensors: Signature
    draw: Draw
    assignment: Assignment
    expected: Expected
    arguments: list[Array]

    @classmethod
    def of(cls, pool: Pool, tensors: Signature, draw: Draw, rng: Rng) -> "Part":
        assignment = Assignment.random(pool, rng)
        return cls(
            pool=pool,
            tensors=tensors,
            draw=draw,
            assignment=assignment,
            expected=expect(pool, draw),
            arguments=[lay_out(pool, draw, assignment, tensor, rng) for tensor in tensors.arguments],
        )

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
        return values.reshape(self.result.shape)


@dataclass(frozen=True)
class Trial:
    pattern: str
    parts: Sequence[Part]

    @property
    def arguments(self) -> list[Array]:
        return [argument for part in self.parts for argument in part.arguments]

    def compare(self, results: Sequence[Array]) -> list[Comparison]:
        return [
            compare(part.pool, part.expected, part.assignment, result)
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
        self._problems = [(Pool.of(problem, contract), signature(problem)) for problem in problems(config)]

    def of(self, name: str) -> Iterator[Trial]:
        """Those of one pattern. Call this, and all that uses a trial, with numpy's floating-point warnings off."""
        seed = hashlib.sha256(f"{self.config.id} {name}".encode()).digest()[:_SEED_BYTES]
        rng = np.random.default_rng(int.from_bytes(seed))
        streams = [
            PATTERNS[name](pool, rng) if pool.has_products or name in _RUN_WITHOUT_PRODUCTS else iter(())
            for pool, _ in self._problems
        ]
        first_pool, _ = self._problems[0]  # All have the same options.
        is_narrow = self.contract.result.precision <= _NARROW_RESULT_BITS
        of_first_draw = decoys(first_pool) if name in _WITH_DECOY or (name == "selection" and is_narrow) else []
        of_every_draw = [] if name in _RANDOM else uncovering(first_pool.epilogue)
        for draws in itertools.zip_longest(*streams):
            variations = *of_first_draw, *of_every_draw
            layout_state = rng.bit_generator.state if variations else {}
            yield Trial(name, self._parts(draws, unchanged, rng))
            for variation in variations:
                rng.bit_generator.state = layout_state
                yield Trial(name, self._parts(draws, variation, rng))
            of_first_draw = []

    def _parts(self, draws: Sequence[Draw | None], variation: Variation, rng: Rng) -> list[Part]:
        """A problem of a group that has run out of draws multiplies ones by zeros."""
        parts = []
        for (pool, tensors), drawn in zip(self._problems, draws, strict=True):
            draw = drawn or Draw.of(pool.lhs, np.ones(pool.lhs.shape), np.zeros(pool.rhs.shape))
            parts.append(
                Part.of(pool, tensors, with_storable_scales(pool, variation(pool, in_range_of_alpha(pool, draw))), rng)
            )
        return parts


@np.errstate(all="ignore")
def realistic_arguments(config: GemmConfig) -> list[Array]:
    """Normally distributed arguments, to time a kernel that has products on.

    On zeros a chip draws less power, and runs faster than it ever will in use.
    """
    return next(Trials(config, Contract.of(config)).of("realistic")).arguments
