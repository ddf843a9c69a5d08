"""A call in which a kernel went wrong, and the elements that show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.oracle.mismatch import spell_number
from runner.oracle.mistakes import Mistakes
from runner.oracle.numbers import Array, bits_of
from runner.oracle.trials import Part, Trial

_MOST_ELEMENTS = 5  # As many as `run.sh` prints.


class WrongElement(NamedTuple):
    name: str  # As in `C[0, 3]`.
    number: int  # In the order of memory.
    actual: str
    expected: str
    bits: str  # Of the actual value, as `run.sh` prints them.


class WrongResult(NamedTuple):
    first: list[WrongElement]
    wrong: int
    size: int

    @property
    def message(self) -> str:
        name, _, actual, expected, _ = self.first[0]
        return f"{name} = {actual}, should be {expected}; {self.wrong} of {self.size} elements are wrong"


@dataclass(frozen=True)
class Witness:
    trial: Trial
    results: Sequence[Array] = ()  # Empty if the call gave none, or was not needed.

    @cached_property
    def wrong(self) -> list[WrongResult]:
        if not self.results:
            return []
        parts = self.trial.parts
        names = ["C"] if len(parts) == 1 else [f"C{number}" for number in range(len(parts))]
        with np.errstate(all="ignore"):
            compared = zip(names, parts, self.results, self.trial.compare(self.results), strict=True)
            return [_wrong(name, part, result, each.mistakes) for name, part, result, each in compared if each.mistakes]


def _wrong(name: str, part: Part, result: Array, mistakes: Mistakes) -> WrongResult:
    numbers = part.as_matrices(np.arange(result.size).reshape(result.shape))[tuple(mistakes.sample)]
    lowest, right, highest = map(part.full_size, (part.expected.low, part.expected.value, part.expected.high))

    def element(number: int) -> WrongElement:
        index = np.unravel_index(number, result.shape)
        low, high = lowest[index], highest[index]
        expected = f"from {spell_number(low)} to {spell_number(high)}" if low < high else spell_number(right[index])
        place, bits = ", ".join(map(str, index)), f"0x{bits_of(result)[index]:0{2 * result.itemsize}x}"
        return WrongElement(f"{name}[{place}]", number, spell_number(result[index]), expected, bits)

    return WrongResult(list(map(element, sorted(numbers.tolist())[:_MOST_ELEMENTS])), mistakes.count, result.size)
