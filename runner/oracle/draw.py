"""The values that a pattern draws for a pool."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.oracle.numbers import Floats
from runner.oracle.pool import Side

INDEX = "rhs_index"  # Of a gathered B. It has the shape (batch, 1, 1).


@dataclass
class Draw:
    """Every value is one that its tensor's type holds exactly.

    Operands have their side's shape, scales its `scale_shape`, and addends `Pool.shape_of`. Scales that
    are left out are 1, and addends 0. An operand is held less its zero points, and as it is gathered.
    """

    values: dict[str, Floats]  # By the tensor's name in the kernel's signature.
    exact_sums: bool = True  # Every order of adding the products gives the same sum.
    is_proved: bool = True  # Otherwise that may hold for some elements only.

    @classmethod
    def of(cls, side: Side, values: Floats, others: Floats) -> "Draw":
        """Values for one operand, and others for the other."""
        return cls({"lhs": values, "rhs": others} if side.is_lhs else {"lhs": others, "rhs": values})

    @cached_property
    def is_finite(self) -> bool:
        """Whether all values are sure to be. Ask only once the draw is complete."""
        return all(math.isfinite(values.sum()) for values in self.values.values())

    def changed(self, values: dict[str, Floats]) -> "Draw":
        """A copy in which these tensors have other values."""
        return Draw(self.values | values, self.exact_sums, self.is_proved)

    def as_stored(self, sides: Iterable[Side], sign: int = 1) -> "Draw":
        """With the zero points added to the operands or, with a sign of −1, taken off again."""
        zero_points = {side.name: self.values[side.zero_point_name] for side in sides if side.zero_point}
        return self.changed({name: self.values[name] + sign * each for name, each in zero_points.items()})

    def scales(self, side: Side) -> Floats | None:
        """Those of an operand, if any were drawn, in a shape that broadcasts to its own."""
        scales = self.values.get(side.scale_name)
        if scales is not None and isinstance(side.scale, int):
            return scales[:, :, np.arange(side.shape[2]) // side.scale]
        return scales

    def scaled(self, side: Side) -> Floats:
        """An operand times its scales."""
        values = self.values[side.name]
        return values if side.scale is None or (scales := self.scales(side)) is None else values * scales
