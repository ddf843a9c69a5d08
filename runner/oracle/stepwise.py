"""The epilogue of a front end whose matmul returns f16 or bf16.

Its ops are defined on tensors of that type, so a kernel may round the product to it, then the product times alpha,
and each addend and each add. Alpha and beta may be of that type too. A compiler that fuses some of the ops leaves
out their roundings. Every step here is monotonic, so the ends of a range give the ends of the next.
"""

from typing import NamedTuple

import numpy as np

from runner.oracle.contract import Contract
from runner.oracle.draw import Draw
from runner.oracle.numbers import Array, Floats, round_to
from runner.oracle.pool import Pool


class Range(NamedTuple):
    least: Floats
    most: Floats

    @property
    def may_be_nan(self) -> Array:
        """Where an end is, or where one term may overflow upwards and another downwards."""
        found: Array = np.isnan(self.least) | np.isnan(self.most) | ((self.least == -np.inf) & (self.most == np.inf))
        return found


def stepwise_range(pool: Pool, draw: Draw, sums: Floats, slack: Floats | None) -> Range:
    """Of the total before any activation. `sums` is A·B, and `slack` is that of a kernel which fuses every step."""
    contract = pool.contract
    error = 0.0 if slack is None else slack / abs(contract.alpha)
    total = _times(contract, _maybe_rounded(contract, Range(sums - error, sums + error)), pool.config.alpha)
    for addend in pool.addends:
        if (values := draw.values.get(addend.name)) is not None:
            term = _times(contract, Range(values, values), addend.given_factor)
            total = _maybe_rounded(contract, Range(total.least + term.least, total.most + term.most))
    return total


def _times(contract: Contract, values: Range, factor: float) -> Range:
    if factor == 1:
        return values
    given = np.array([factor])
    wide = round_to(given, contract.accumulator)
    factors = given, wide, round_to(given, contract.result), round_to(wide, contract.result)
    ends = [each * end for each in factors for end in values]
    return _maybe_rounded(contract, Range(np.min(ends, axis=0), np.max(ends, axis=0)))


def _maybe_rounded(contract: Contract, values: Range) -> Range:
    """To the result's type, perhaps by way of the accumulator's."""
    down, up = (np.rint, np.rint) if contract.result_rounds_to_nearest else (np.floor, np.ceil)
    least, most = values
    for element in (contract.accumulator, contract.result):
        least = np.minimum(least, round_to(least, element, down))
        most = np.maximum(most, round_to(most, element, up))
    if contract.may_flush(contract.result):
        subnormal = np.minimum(np.abs(least), np.abs(most)) < 2.0**contract.result.min_exponent
        least, most = np.where(subnormal, np.minimum(least, 0), least), np.where(subnormal, np.maximum(most, 0), most)
    return Range(least, most)
