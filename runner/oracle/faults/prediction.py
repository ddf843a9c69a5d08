"""Which elements of a result are neither right nor what some fault models predict, all acting together."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from generators.signature import Tensor
from runner.oracle.draw import Draw
from runner.oracle.faults.models import FaultModel, Sums
from runner.oracle.layout import in_draw_order, pool_share, unpooled
from runner.oracle.numbers import Array, Floats
from runner.oracle.pool import Assignment, Pool
from runner.oracle.reference import expect
from runner.oracle.trials import Part

_MOST_UNPOOLED_VALUES = 2**26  # In all tensors of a problem, which are then held as f64.
_BLOCK_ELEMENTS = 2**18

# Given values and their places in the tables of a draw, which of them a kernel may give.
_Prediction = Callable[[Floats, tuple[Array, ...]], Array]


def wrong_elements(part: Part, result: Array) -> Array:
    """A mask, with the axes batch, row and column."""
    wrong = np.ones(part.assignment.shape, bool)
    _strike_out(wrong, part.pool, part.assignment, part.as_matrices(result), part.expected.accepts)
    return wrong


def unpredicted(part: Part, result: Array, wrong: Array, models: Sequence[FaultModel]) -> Array:
    """The mask `wrong`, without the elements that the models predict."""
    left, draw, assignment = wrong.copy(), part.draw, part.assignment
    result = np.ascontiguousarray(part.as_matrices(result))
    if any(model.depends_on_position for model in models) or any(tensor.margin for tensor in part.tensors.inputs):
        if sum(math.prod(tensor.shape) for tensor in (*part.tensors.inputs, part.result)) > _MOST_UNPOOLED_VALUES:
            return left
        draw, assignment = unpooled(draw, assignment)
    for prediction in _predictions(part, draw, assignment, models):
        _strike_out(left, part.pool, assignment, result, prediction)
        if not left.any():
            return left
    for stored in _misstored_results(part, draw, assignment, models):
        left &= result != stored
    return left


def _strike_out(mask: Array, pool: Pool, assignment: Assignment, result: Array, prediction: _Prediction) -> None:
    """An element that the config hides must be 0, whatever the fault."""
    marks, values = mask.reshape(-1), result.reshape(-1)
    for start in range(0, marks.size, _BLOCK_ELEMENTS):
        places = start + np.flatnonzero(marks[start : start + _BLOCK_ELEMENTS])
        batch, row, column = np.unravel_index(places, mask.shape)
        actual = values[places].astype(np.float64)
        is_predicted = prediction(actual, assignment.in_pool(batch, row, column))
        marks[places] = ~np.where(pool.epilogue.hides(row, column), actual == 0, is_predicted)


def _predictions(part: Part, draw: Draw, assignment: Assignment, models: Sequence[FaultModel]) -> Iterator[_Prediction]:
    pool = part.pool
    finishing = [model for model in models if model.misfinishes(pool)]
    if finishing:
        yield _results_of(pool, draw, finishing)
    if any(model.loses_products(pool) for model in models):
        zeros = {side.name: np.zeros_like(draw.values[side.name]) for side in pool.sides}
        addends = {addend.name: draw.values[addend.name] for addend in pool.addends if addend.name in draw.values}
        yield _results_of(pool, replace(draw, values=zeros | addends), finishing)
    for model in (model for model in models if model.redraws(pool)):
        for seen in itertools.chain([draw], _misread_draws(part, draw, assignment, models)):
            yield _results_of(pool, model.redrawn(seen), finishing)
    for narrow in filter(None, (model.sums_in(pool) for model in models)):
        contract = replace(pool.contract, accumulator=narrow, sum_bits=min(narrow.precision, pool.contract.sum_bits))
        yield _results_of(replace(pool, contract=contract), replace(draw, is_proved=False), finishing)
    for seen in _misread_draws(part, draw, assignment, models):
        yield _results_of(pool, seen, finishing)
        if seen.exact_sums and pool.contract.accumulator.is_float:
            yield _rounded_results_of(pool, seen, draw, finishing)


def _results_of(pool: Pool, draw: Draw, finishing: Sequence[FaultModel]) -> _Prediction:
    """Of a kernel that sees this draw, and finishes each sum rightly or as one of the models does."""
    contract, expected = pool.contract, expect(pool, draw)
    if not finishing:
        return expected.accepts
    untruncated = expect(replace(pool, contract=replace(contract, result=contract.accumulator)), draw)

    def may_give(actual: Floats, where: tuple[Array, ...]) -> Array:
        sums = Sums(untruncated.low[where], untruncated.high[where])
        is_given = expected.accepts(actual, where)
        for model in finishing:
            is_given |= model.may_give(actual, sums, pool)
        return is_given

    return may_give


def _rounded_results_of(pool: Pool, seen: Draw, drawn: Draw, finishing: Sequence[FaultModel]) -> _Prediction:
    """Misread values may be past the pattern's bit budget. So a finite sum whose terms they change may round.

    Changed terms may cancel and leave the total as it was. The size of the terms then still shows them.
    """
    misread, right = (expect(pool, replace(draw, exact_sums=False)) for draw in (seen, drawn))
    is_changed = (misread.unrounded != right.unrounded) | (misread.error_unit != right.error_unit)
    may_round = np.isfinite(misread.unrounded) & is_changed
    in_any_order = _results_of(pool, replace(seen, exact_sums=False), finishing)
    return lambda actual, where: may_round[where] & in_any_order(actual, where)


def _misstored_results(part: Part, draw: Draw, assignment: Assignment, models: Sequence[FaultModel]) -> Iterator[Array]:
    """What one element becomes depends on its neighbours, so these are whole results."""
    pool = part.pool
    for model in (model for model in models if model.misstores(pool)):
        batch, row, column = np.indices(assignment.shape, sparse=True)
        for seen in itertools.chain([draw], _misread_draws(part, draw, assignment, models)):
            values = expect(pool, seen).value[assignment.in_pool(batch, row, column)]
            right = part.as_stored(np.where(pool.epilogue.hides(row, column), 0, values))
            yield from map(part.as_matrices, model.stores(right))


def _misread_draws(part: Part, draw: Draw, assignment: Assignment, models: Sequence[FaultModel]) -> Iterator[Draw]:
    """Each tensor is read rightly or in one of the models' ways, and at least one is misread."""
    choices: dict[str, list[Array]] = {}
    draw = draw.as_stored(part.pool.sides)
    for tensor, argument in zip(part.tensors.inputs, part.inputs, strict=True):
        misreading = [model for model in models if model.misreads(tensor)]
        if misreading and tensor.name in draw.values and argument.size:
            is_wide = tensor.element.name in ("i32", "f64")  # f32 holds every other type.
            stored = pool_share(argument, tensor, assignment).astype(np.float64 if is_wide else np.float32)
            wrongly = [
                in_draw_order(part.pool, draw, tensor, each) for each in _misreadings(tensor, stored, misreading)
            ]
            choices[tensor.name] = [draw.values[tensor.name], *wrongly]
    picks = itertools.product(*(range(len(each)) for each in choices.values()))
    # Models list their likeliest ways first. The very first pick reads every tensor rightly.
    for pick in sorted(picks, key=lambda pick: max(pick, default=0))[1:]:
        chosen = {name: choices[name][number].astype(np.float64) for name, number in zip(choices, pick, strict=True)}
        yield draw.changed(chosen).as_stored(part.pool.sides, sign=-1)


def _misreadings(tensor: Tensor, stored: Array, models: Sequence[FaultModel]) -> list[Array]:
    readings = [stored]
    for model in models:
        readings += [wrong for reading in readings for wrong in model.readings(tensor, reading)]
    return readings[1:]
