"""Zero points. A draw holds each operand less its zero points, so the patterns' proofs know nothing of them."""

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Floats, Rng, lowest
from runner.oracle.pool import Pool, Side


def with_storable_zero_points(pool: Pool, draw: Draw, rng: Rng) -> Draw:
    """Each zero point is one that, added to its values, keeps them all in the operand's type.

    One that was drawn moves no further than it must, and the others are random. Such a one exists, since a
    pattern's values and 0 span no more than the type does.
    """
    for side in pool.sides:
        if not side.zero_point:
            continue
        least, most = np.full(side.zero_point_shape, lowest(side.stored)), side.stored.largest
        if not (pool.constant is not None and side is pool.rhs):
            axes = 2 if side.zero_point == "row" else None
            least = least - draw.values[side.name].min(axis=axes, keepdims=True, initial=0)
            most = most - draw.values[side.name].max(axis=axes, keepdims=True, initial=0)
        drawn = draw.values.get(side.zero_point_name)
        chosen = np.floor(rng.uniform(least, most + 1)) if drawn is None else drawn.clip(least, most)
        draw = draw.changed({side.zero_point_name: chosen})
    return draw


def any_zero_points(rng: Rng, side: Side) -> Floats:
    """Half are at an end of the range, where the difference from a value needs one bit more than the type has."""
    least, most = lowest(side.stored), int(side.stored.largest)
    anywhere = rng.integers(least, most + 1, side.zero_point_shape)
    return np.choose(rng.integers(4, size=anywhere.shape), [anywhere, anywhere, least, most]).astype(np.float64)


def centred(draw: Draw, side: Side, zero_points: Floats) -> Draw:
    """Of a draw that holds the operand as it is stored."""
    return draw.changed({side.name: draw.values[side.name] - zero_points, side.zero_point_name: zero_points})
