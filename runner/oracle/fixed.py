"""Operands that a pattern is not free to draw: a constant B, a B from a table, and an A that a group shares.

The pattern draws as if it were free, and this puts in what has to be there. Where that pairs values which the
pattern did not draw together, its proof is void. `placement.py` then decides for each element whether it is exact.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from generators.constant import signs_of_ones
from generators.element_types import ELEMENT_TYPES
from generators.signature import TENSORS_OF_LHS
from generators.sizes import ceil_div
from runner.oracle.draw import INDEX, Draw
from runner.oracle.numbers import Array, Floats, Rng, round_to
from runner.oracle.patterns.side_inputs import scale_type
from runner.oracle.patterns.window import Pattern
from runner.oracle.pool import Pool

_ZERO_OR_ONE = replace(ELEMENT_TYPES["ui4"], precision=1, largest=1)
_MOST_INDEX_SETS = 16


def against_ones(pattern: Pattern, pool: Pool, rng: Rng) -> Iterator[Draw]:
    """Draws for the columns of a constant B that are all ±1. There, each has just the sums that the pattern meant.

    The pattern gets a B of one column, which can hold only 0 and 1, so it puts all bits and all range into A.
    Then its zeros move to A, and so do the signs of the ones.
    """
    if pool.constant is None or not pool.contract.accumulator.is_float or not pool.has_products:
        return
    column = replace(pool.rhs, element=_ZERO_OR_ONE, precision=1, shape=(1, 1, pool.K), zero_point=None)
    shapes = {addend.name: pool.shape_of(addend) for addend in pool.addends} | {"rhs_scale": pool.rhs.scale_shape}
    signs = signs_of_ones(pool.constant, pool.config.N) if pool.lhs.element.is_float else 1
    for draw in pattern(replace(pool, rhs=column), rng):
        lhs = draw.values["lhs"]
        values = {name: np.broadcast_to(draw.values[name], shapes[name]).copy() for name in shapes.keys() & draw.values}
        values["lhs"] = pool.lhs.mirrored(np.where((draw.values["rhs"] == 0) & np.isfinite(lhs), 0, lhs * signs))
        values["rhs"] = np.ones(pool.rhs.shape)
        if pool.rhs.zero_point:
            values[pool.rhs.zero_point_name] = np.zeros(pool.rhs.zero_point_shape)
        yield draw.changed(values)


def index_sets(pool: Pool, rng: Rng, *, varied: bool) -> Iterator[dict[str, Floats]]:
    """Indices into B's table, for one draw after another.

    The emulator interprets a kernel anew for each set. So there is one random set, unless they are `varied`.
    """
    entries = pool.config.gathered_rhs
    if entries is None:
        return itertools.repeat({})
    sets = _covering_sets(entries, pool.batch, rng) if varied else []
    picks = [
        {INDEX: each.reshape(-1, 1, 1).astype(np.float64)} for each in (*sets, rng.integers(entries, size=pool.batch))
    ]
    return itertools.chain(picks, itertools.repeat(picks[-1]))


def _covering_sets(entries: int, batch: int, rng: Rng) -> list[Array]:
    """Every entry in turn, the ends first, as far as a few sets reach. The second set has just one entry."""
    count = min(ceil_div(entries, max(batch, 1)), _MOST_INDEX_SETS)
    inner = rng.choice(max(entries - 2, 0), min(max(entries - 2, 0), count * batch), replace=False) + 1
    first, *others = rng.permuted(np.resize([entries - 1, 0, *inner], (count, batch)), axis=1)
    return [first, np.full(batch, rng.integers(entries)), *others]


def as_gathered(pool: Pool, draw: Draw) -> Draw:
    """Batches with one index get the B of the first of them. A pattern's proof holds for any batch of B."""
    if INDEX not in draw.values:
        return draw
    _, firsts, places = np.unique(draw.values[INDEX].ravel(), return_index=True, return_inverse=True)
    names = [pool.rhs.name, pool.rhs.scale_name, pool.rhs.zero_point_name]
    tables = {name: draw.values[name] for name in names if name in draw.values}
    return draw.changed({name: table[firsts[places]] for name, table in tables.items() if len(table) > 1})


def with_constant(pool: Pool, draw: Draw) -> Draw:
    """A column whose scales would round it, as it is made ready to be multiplied, gets scales of 1."""
    if pool.constant is None:
        return draw
    side, stored = pool.rhs, pool.constant
    if INDEX in draw.values:
        stored = stored.take(draw.values[INDEX].ravel().astype(int), axis=0, mode="wrap")
    draw = replace(draw.changed({side.name: stored - draw.values.get(side.zero_point_name, 0)}), is_proved=False)
    if side.scale_name not in draw.values:
        return draw
    scaled, element = draw.scaled(side), scale_type(pool)
    is_flushed = (scaled != 0) & (np.abs(scaled) < 2.0 ** pool.contract.floor(element))
    rounds = ((round_to(scaled, element) != scaled) & ~np.isnan(scaled)) | is_flushed
    scales = np.where(rounds.any(axis=2, keepdims=True), 1, draw.values[side.scale_name])
    return draw.changed({side.scale_name: scales})


def with_lhs_of(leader: Draw, draw: Draw) -> Draw:
    own = {name: values for name, values in draw.values.items() if name not in TENSORS_OF_LHS}
    shared = {name: values for name, values in leader.values.items() if name in TENSORS_OF_LHS}
    return Draw(own | shared, exact_sums=leader.exact_sums and draw.exact_sums, is_proved=False)
