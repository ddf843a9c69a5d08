"""Follows values through a kernel's code, to find the types in which it adds up products.

An instruction's type alone does not tell. A right kernel may multiply scales in f16, compute addresses in
16 bits, and round its result. So only an add of products counts, and only a conversion between two such adds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from runner.backends.arithmetic.step import BUFFERS, Kind, Step
from runner.compiler.audit.evidence import SumType


class _Flow:
    """Which steps use each value. The order of the steps does not matter, so loops need no care."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.of_kind: dict[Kind, list[Step]] = defaultdict(list)
        self._users: dict[str, list[Step]] = defaultdict(list)
        for step in steps:
            self.of_kind[step.kind].append(step)
            for operand in step.operands:
                self._users[operand].append(step)

    def derived_from(self, values: Iterable[str], through: Callable[[Step], bool]) -> set[str]:
        """The values themselves, and all that such steps make of them."""
        found = set(values)
        waiting = list(found)
        while waiting:
            for step in self._users.get(waiting.pop(), ()):
                for result in step.results:
                    if result not in found and through(step):
                        found.add(result)
                        waiting.append(result)
        return found


def sum_types(steps: Iterable[Step]) -> tuple[SumType, ...]:
    """Each type once, and those of adds before those of conversions."""
    flow = _Flow(steps)
    data = flow.derived_from([BUFFERS], through=lambda _: True)
    found: dict[str, SumType] = {}
    # Floats and integers go apart, since the code that rounds a float may add pieces of it as integers.
    for is_float in (True, False):
        for step in _steps_that_hold_sums(flow, data, is_float=is_float):
            if step.type not in found:
                found[step.type] = SumType(type=step.type, text=step.text, is_add=step.kind is Kind.ADD)
    return tuple(found.values())


def _steps_that_hold_sums(flow: _Flow, data: set[str], *, is_float: bool) -> Iterator[Step]:
    def joining(kind: Kind, values: set[str]) -> list[Step]:
        """The steps of a kind that have two of the values as operands."""
        return [step for step in flow.of_kind[kind] if ("f" in step.type) == is_float and _count(step, values) > 1]

    def keeps_a_sum(step: Step) -> bool:
        return step.kind is not Kind.CLAMP and not (step.kind is Kind.MULTIPLY and _count(step, data) > 1)

    terms = flow.derived_from(_results(joining(Kind.MULTIPLY, data)), through=keeps_a_sum)
    adds = joining(Kind.ADD, terms)
    yield from adds
    sums = flow.derived_from(_results(adds), through=keeps_a_sum)
    conversions: dict[str, list[Step]] = defaultdict(list)
    for step in flow.of_kind[Kind.CONVERT]:
        if _count(step, sums):
            conversions[step.text].append(step)
    for alike in conversions.values():
        converted = flow.derived_from(_results(alike), through=keeps_a_sum)
        if any(_count(add, converted) for add in adds):
            yield alike[0]


def _count(step: Step, values: set[str]) -> int:
    return sum(operand in values for operand in step.operands)


def _results(steps: Iterable[Step]) -> list[str]:
    return [result for step in steps for result in step.results]
