"""The values that a pattern draws for a pool."""

from dataclasses import dataclass

import numpy as np

from runner.oracle.numbers import Floats
from runner.oracle.pool import Side


@dataclass
class Draw:
    """Every value is one that its tensor's type holds exactly.

    Operands have their side's shape, scales its `scale_shape`, and addends `Pool.shape_of`. Scales that
    are left out are 1, and addends 0.
    """

    values: dict[str, Floats]  # By the tensor's name in the kernel's signature.
    exact_sums: bool = True  # Every order of adding the products gives the same sum.
    exact_epilogue: bool = False  # The pattern also left room for alpha and the addends, so they do not round.

    @classmethod
    def of(cls, side: Side, values: Floats, others: Floats) -> "Draw":
        """Values for one operand, and others for the other."""
        return cls({"lhs": values, "rhs": others} if side.is_lhs else {"lhs": others, "rhs": values})

    def scaled(self, side: Side) -> Floats:
        """An operand times its scales."""
        values, scales = self.values[side.name], self.values.get(side.scale_name)
        if scales is None:
            return values
        if isinstance(side.scale, int):
            scales = scales[:, :, np.arange(side.shape[2]) // side.scale]
        return values * scales
