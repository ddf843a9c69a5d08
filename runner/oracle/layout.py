"""From a draw to the arrays that a kernel takes: encoded, indexed out and laid out."""

from dataclasses import replace
from functools import cache

import numpy as np

from generators.constant import with_poisoned_margin
from generators.element_types import ElementType
from generators.signature import Tensor
from runner.oracle.draw import INDEX, Draw
from runner.oracle.numbers import QUIET_NANS, Array, Floats, Rng, bits_of, encode, nan_encodings, spacing
from runner.oracle.pool import Assignment, Pool, Side

# The axes of a draw's arrays. An addend has those of the result.
_DRAW_AXES = {
    "lhs": "BMK",
    "rhs": "BNK",
    "lhs_scale": "BMS",
    "rhs_scale": "BNS",
    "lhs_zero_point": "BMS",
    "rhs_zero_point": "BNS",
}

_POISONED_SHARE = 2 / 3
_POISON_FLIPS = 0b101  # In a type without NaN, the unread triangle holds the right values with these bits flipped.

# In units of the last place, outward from zero. Inward from a power of two, the next value is half as far.
_LEAST_NOISE, _MOST_NOISE = -0.24, 0.49


def lay_out(pool: Pool, draw: Draw, assignment: Assignment, tensor: Tensor, rng: Rng) -> Array:
    """`draw` has its operands as they are stored. A margin, and an entry of a table that no index picks, is poison."""
    if tensor.name not in draw.values:
        return np.full(tensor.shape, _filler(pool, tensor, rng), tensor.element.dtype)
    inside = tensor.with_margin(0)
    if not tensor.axes.startswith("E"):
        return with_poisoned_margin(_laid_out(pool, draw, assignment, inside, rng), tensor)
    picked = replace(inside, axes=_as_batch(inside.axes), shape=(pool.batch, *inside.shape[1:]))
    table = np.full(inside.shape, tensor.element.poison, tensor.element.dtype)
    table[_indices(draw)] = _laid_out(pool, draw, assignment, picked, rng)
    return with_poisoned_margin(table, tensor)


def _as_batch(axes: str) -> str:
    return axes.replace("E", "B")


def _indices(draw: Draw) -> Array:
    return draw.values[INDEX].ravel().astype(int)


def _laid_out(pool: Pool, draw: Draw, assignment: Assignment, tensor: Tensor, rng: Rng) -> Array:
    element, side, values = tensor.element, pool.side_named(tensor.name), draw.values[tensor.name]
    if element.is_rounded_on_use:
        values = _with_noise(values, element, side, rng)
    values = _in_stored_order(values, tensor)
    bits = bits_of(encode(values, element))
    if not draw.is_finite and (nans := np.isnan(values)).any():
        encodings = nan_encodings(element)
        if side and side.element.is_rounded_on_use:
            # Hardware that takes f32 as TF32 just drops the low bits, which makes a signalling NaN infinite.
            encodings = encodings[:QUIET_NANS]
        bits[nans] = encodings.take(np.arange(nans.sum()) + rng.integers(len(encodings)), mode="wrap")
    array = _indexed_out(bits, tensor, assignment).view(element.dtype)
    if side and side.symmetric:
        _poison_unread_triangle(array, element, side)
    return array


def pool_share(argument: Array, tensor: Tensor, assignment: Assignment) -> Array:
    """Of an argument, one copy of each entry of the pool, still in the stored layout. One with a margin stays whole."""
    for position, axis in enumerate(tensor.axes):
        if axis in "BMN" and not tensor.margin:
            _, first_places = np.unique(assignment["BMN".index(axis)], return_index=True)
            argument = argument.take(first_places, axis=position)
    return argument


def in_draw_order(pool: Pool, draw: Draw, tensor: Tensor, stored: Array) -> Array:
    """Stored values as a draw holds them. Of a symmetric operand, the triangle that may be read is mirrored."""
    side, stored = pool.side_named(tensor.name), stored[tensor.inside] if tensor.margin else stored
    if tensor.axes.startswith("E"):
        stored, tensor = stored[_indices(draw)], replace(tensor, axes=_as_batch(tensor.axes))
    if side and side.symmetric:
        stored = np.where(_unread_triangle(side), stored.swapaxes(-1, -2), stored)
    axes = _DRAW_AXES.get(tensor.name, "BMN")
    present = stored.transpose([tensor.axes.index(axis) for axis in axes if axis in tensor.axes])
    return np.expand_dims(present, [position for position, axis in enumerate(axes) if axis not in tensor.axes])


def unpooled(draw: Draw, assignment: Assignment) -> tuple[Draw, Assignment]:
    """The same problem with an entry for each batch, row and column."""
    values = dict(draw.values)
    for name in values:
        for position, axis in enumerate(_DRAW_AXES.get(name, "BMN")):
            if axis in "BMN" and values[name].shape[position] > 1:
                values[name] = values[name].take(assignment["BMN".index(axis)], axis=position)
    return replace(draw, values=values), Assignment(*map(np.arange, assignment.shape))


def _filler(pool: Pool, tensor: Tensor, rng: Rng) -> float:
    """For a tensor that was not drawn: what changes nothing, or poison if the kernel may not read it.

    In some calls that is 1 instead, so that a kernel which is known to read it still shows its sums.
    """
    if any(tensor.name == side.scale_name for side in pool.sides):
        return 1
    if any(tensor.name == addend.name for addend in pool.addends):
        return 0
    return tensor.element.poison if rng.random() < _POISONED_SHARE else 1


def _with_noise(values: Floats, element: ElementType, side: Side | None, rng: Rng) -> Floats:
    """Add low bits that the kernel must round away. They stop short of a tie, where hardware differs."""
    noise = rng.uniform(_LEAST_NOISE, _MOST_NOISE, values.shape) * spacing(values, element) * np.sign(values)
    noise = np.where(np.isfinite(values), noise, 0)
    return values + (side.mirrored(noise) if side else noise)


def _in_stored_order(values: Floats, tensor: Tensor) -> Floats:
    values = values.transpose(_stored_axes(tensor.name, tensor.axes))
    return values.reshape(values.shape[values.ndim - len(tensor.axes) :])


@cache
def _stored_axes(name: str, stored: str) -> tuple[int, ...]:
    """Those of a draw's array in the tensor's order, after any that the tensor lacks, which have one entry each."""
    axes = _DRAW_AXES.get(name, "BMN")
    return tuple(axes.index(axis) for axis in [*(axis for axis in axes if axis not in stored), *stored])


def _indexed_out(bits: Array, tensor: Tensor, assignment: Assignment) -> Array:
    if bits.shape == tensor.shape:
        return bits
    indices = {"B": assignment.batch, "M": assignment.rows, "N": assignment.columns}
    # The last axis is the slowest to gather along, so it goes while the array is smallest.
    for position in reversed(range(len(tensor.axes))):
        if bits.shape[position] != tensor.shape[position]:
            bits = bits.take(indices[tensor.axes[position]], axis=position)
    return bits


def _unread_triangle(side: Side) -> Array:
    below = np.tri(side.rows, k=-1, dtype=bool)
    return below if side.triangle == "upper" else below.T


def _poison_unread_triangle(array: Array, element: ElementType, side: Side) -> None:
    unread = _unread_triangle(side)
    if element.has_nan:
        array[..., unread] = np.nan
    else:
        bits_of(array)[..., unread] ^= _POISON_FLIPS
