"""What each operation of the epilogue must compute. The emitter states it apart, with no arithmetic in common.

    result = mask(truncate(activation(alpha · A·B + the addends)))

An operation is an addend, an activation or a mask. The reference, the bit budget, the patterns and the
comparison know these three kinds and no operation by name, so `epilogue_of` is the one place to add one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from generators.config import GemmConfig
from generators.element_types import ElementType
from runner.oracle.contract import Contract
from runner.oracle.numbers import Array


class Addend(NamedTuple):
    """An argument that is multiplied by `factor` and added to the sums. It takes bits from their budget."""

    name: str  # As in the kernel's signature.
    axes: str  # Those of BMN along which it varies.
    element: ElementType
    factor: float = 1.0  # As the accumulator's type holds it,
    given_factor: float = 1.0  # and as the config has it.

    @property
    def factor_error(self) -> float:
        return abs(self.given_factor - self.factor)


class Activation(NamedTuple):
    """A function of each sum, on floats and on integers.

    It must not round, so that an exact sum stays exact. It must never decrease, so that the ends of a
    range of right sums give the ends of the range of right results.
    """

    apply: Callable[[Array], Array]
    saturates_at: float = math.inf  # Larger sums all give one result, so the patterns aim below this.


# Given rows and columns that broadcast together, which elements are kept. The others must be 0.
Mask = Callable[[Array, Array], Array]


class Epilogue(NamedTuple):
    addends: list[Addend]
    activations: list[Activation]
    masks: list[Mask]

    def activate(self, sums: Array) -> Array:
        for activation in self.activations:
            sums = activation.apply(sums)
        return sums

    @property
    def saturates_at(self) -> float:
        return min((activation.saturates_at for activation in self.activations), default=math.inf)

    def hides(self, rows: Array, columns: Array) -> Array:
        """Which elements are masked. Rows and columns are those of the whole result, and not of a pool."""
        hidden = np.zeros(np.broadcast(rows, columns).shape, bool)
        for keeps in self.masks:
            hidden |= ~keeps(rows, columns)
        return hidden

    def visible_columns(self, config: GemmConfig) -> int:
        """How many the last row keeps. A mask keeps the first columns of a row, and no more than of the next row."""
        if not self.masks:
            return config.N
        return int(np.count_nonzero(~self.hides(np.array(config.M - 1), np.arange(config.N))))


def epilogue_of(config: GemmConfig, contract: Contract) -> Epilogue:
    """An argument that is no addend here, as C is when beta is 0, may not be read. It is filled with poison."""
    epilogue = Epilogue(addends=[], activations=[], masks=[])
    if config.beta:
        epilogue.addends.append(
            Addend("c", axes="BMN", element=contract.result, factor=contract.beta, given_factor=config.beta)
        )
    if config.accumulate:
        epilogue.addends.append(Addend("c", axes="BMN", element=contract.accumulator))
    if config.bias:
        epilogue.addends.append(Addend("bias", axes="N", element=contract.result))
    if config.row_bias:
        epilogue.addends.append(Addend("row_bias", axes="M", element=contract.result))
    if config.relu:
        epilogue.activations.append(Activation(lambda sums: np.maximum(sums, 0)))
    if config.causal:
        epilogue.masks.append(lambda rows, columns: columns <= rows)
    return epilogue
