"""Draws that are made from a pattern's own, whatever the pattern. Each is laid out just as the original is.

They zero terms, move whole rows or change every sign, so the pattern's proof of exactness holds for them.
"""

import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from runner.oracle.draw import Draw
from runner.oracle.numbers import Array
from runner.oracle.operations import Epilogue
from runner.oracle.pool import Pool

Variation = Callable[[Pool, Draw], Draw]

# How far along an axis a decoy differs: past any prefix, and off the end and the round strides, which get sampled.
_DECOY_PLACES = {"lhs": 10 / 13, "rhs": 11 / 13}


def unchanged(_: Pool, draw: Draw) -> Draw:
    return draw


def uncovering(epilogue: Epilogue) -> list[Variation]:
    """Those that show the sums which an activation or a mask hides in a draw."""
    if epilogue.activations and epilogue.masks:
        return [_negated, _reversed, lambda pool, draw: _negated(pool, _reversed(pool, draw))]
    if epilogue.activations:
        return [_negated]
    return [_reversed] if epilogue.masks else []


def _negated(pool: Pool, draw: Draw) -> Draw:
    """Every result has the other sign. An integer may have no opposite, but then it has a scale."""
    names = [side.name for side in pool.sides if side.element.is_float] + [
        side.scale_name for side in pool.scaled_sides
    ]
    if names[0] not in draw.values:
        draw = draw.changed({names[0]: np.ones(pool.scaled_sides[0].scale_shape)})
    negated = names[0], *(addend.name for addend in pool.addends)
    return draw.changed({name: -draw.values[name] for name in negated if name in draw.values})


def _reversed(pool: Pool, draw: Draw) -> Draw:
    """The last row and column come first, which turns the hidden triangle into the visible one.

    A symmetric operand's rows cannot move without its k, so only the other operand's do.
    """
    flipped: dict[str, Array] = {}
    for result_axis, side in enumerate(pool.sides, start=1):
        if not side.symmetric:
            axes = {side.name: 1, side.scale_name: 1} | {addend.name: result_axis for addend in pool.addends}
            values = draw.values | flipped
            flipped |= {name: np.flip(values[name], axis) for name, axis in axes.items() if name in values}
    return draw.changed(flipped)


def decoys(pool: Pool) -> list[Variation]:
    """One inner value of each tensor becomes 0, which a kernel misses if it remembers a tensor by a sample of it.

    Then the scales and addends get theirs back, one in each call, for a kernel that remembers only the operands.
    """
    names = [side.scale_name for side in pool.scaled_sides] + [addend.name for addend in pool.addends]
    return [partial(_decoy, spared=names[:count]) for count in range(len(names) + 1)]


def _decoy(pool: Pool, draw: Draw, spared: Collection[str]) -> Draw:
    values = {name: each.copy() for name, each in draw.values.items() if name not in spared}
    has_products = np.asarray(draw.values["lhs"].any(axis=(0, 1)) & draw.values["rhs"].any(axis=(0, 1)))
    for name, each in values.items():
        share, side = _DECOY_PLACES.get(name, _DECOY_PLACES["lhs"]), pool.side_named(name)
        if side is None:
            each.flat[_one_of(each, share)] = 0
            continue
        for k in _one_of(has_products, share):
            batch, row = np.divmod(_one_of(each[:, :, k], share), side.rows)
            each[batch, row, k] = 0
            if side.symmetric:
                each[batch, k, row] = 0
    return draw.changed(values)


def _one_of(values: Array, share: float) -> Array:
    """The flat index of the nonzero value that is this far along, or no index."""
    places = np.flatnonzero(values)
    return places[int(share * len(places)) :][:1]


def in_range_of_alpha(pool: Pool, draw: Draw) -> Draw:
    """A kernel may multiply an operand or a scale by alpha first. Values that would then overflow become 0."""
    contract = pool.contract
    if abs(contract.alpha) <= 1 or not contract.accumulator.is_float:
        return draw
    limit = contract.accumulator.largest / abs(contract.alpha)
    # Most draws are far from it, even with all their largest values multiplied.
    if math.prod(max(np.abs(each).max(initial=0), 1) for each in draw.values.values()) < limit:
        return draw

    def overflows(values: Array) -> Array:
        too_large: Array = np.isfinite(values) & (np.abs(values * contract.alpha) > contract.accumulator.largest)
        return too_large

    for side in pool.sides:
        if (scales := draw.values.get(side.scale_name)) is not None:
            draw = draw.changed({side.scale_name: np.where(overflows(scales), 0, scales)})
        zeroed = overflows(draw.values[side.name]) | overflows(draw.scaled(side))
        if side.symmetric:
            zeroed = zeroed | zeroed.swapaxes(1, 2)
        draw = draw.changed({side.name: np.where(zeroed, 0, draw.values[side.name])})
    return draw


def with_storable_scales(pool: Pool, draw: Draw) -> Draw:
    """A scale that is an exponent has no sign and is never 0, so its block of the operand takes those on."""
    if not pool.contract.scale.is_exponent:
        return draw
    for side in pool.scaled_sides:
        if (scales := draw.scales(side)) is not None and (scales <= 0).any():
            operand = draw.values[side.name] * np.where(scales <= 0, np.sign(scales), 1)
            stored = draw.values[side.scale_name]
            draw = draw.changed({side.name: operand, side.scale_name: np.where(stored == 0, 1, np.abs(stored))})
    return draw
