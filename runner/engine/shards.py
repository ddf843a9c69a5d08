"""Splits a set of cases into parts of similar cost, the same on every host."""

import heapq
import zlib
from collections.abc import Callable, Iterable

from generators.config import GemmConfig, kernel_name, multiply_adds
from generators.errors import InputError
from generators.suite.case import Case
from runner.results.run import Shard

_MOST_SHARDS = 9999

# What takes as long as one small compile, and the most such units that each can cost.
# Past the cap, products run on GPUs or not at all.
_MULTIPLY_ADDS_PER_UNIT, _MOST_FOR_MULTIPLYING = 1e8, 80
_VALUES_PER_UNIT, _MOST_FOR_VALUES = 1e6, 150


def cost(config: GemmConfig) -> float:
    """A case's time, in units of one small compile. It depends on the config alone, so all hosts agree."""
    values = (config.batch or 1) * (config.M * config.N + config.K * (config.M + config.N))
    multiplying = min(multiply_adds(config) / _MULTIPLY_ADDS_PER_UNIT, _MOST_FOR_MULTIPLYING)
    return 1 + multiplying + min(values / _VALUES_PER_UNIT, _MOST_FOR_VALUES)


def parse_shard(text: str | None) -> Shard | None:
    if text is None:
        return None
    try:
        if (shard := Shard(text)).total <= _MOST_SHARDS:
            return shard
    except ValueError:
        pass
    raise InputError(f"malformed --shard {text!r}: write I/N, with I from 1 to N")


def membership(cases: Iterable[Case], shard: Shard | None) -> Callable[[Case], bool]:
    """Tells which of the cases are in the shard. Their order does not matter.

    Kernels are dealt out, the dearest first, each to the part that has least so far. Pinned intrinsics differ
    between targets, so they go by their IDs alone, and move no other case.
    """
    if shard is None:
        return lambda _: True
    costs: dict[tuple[str, str], dict[str, float]] = {}
    for case in cases:
        costs.setdefault(_kernel(case), {})[case.id] = cost(case.config)
    totals = {kernel: round(sum(sorted(of_cases.values())), 3) for kernel, of_cases in costs.items()}
    parts = [(0.0, number) for number in range(1, shard.total + 1)]
    ours = set()
    for kernel in sorted(totals, key=lambda kernel: (-totals[kernel], kernel)):
        load, number = parts[0]
        heapq.heapreplace(parts, (load + totals[kernel], number))
        if number == shard.number:
            ours.add(kernel)

    def is_ours(case: Case) -> bool:
        if case.pipeline.pin:
            return zlib.crc32(case.id.encode()) % shard.total + 1 == shard.number
        return _kernel(case) in ours

    return is_ours


def _kernel(case: Case) -> tuple[str, str]:
    return kernel_name(case.config), case.pipeline.name
