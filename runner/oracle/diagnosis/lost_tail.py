"""The end of K left out of every sum. It is named if leaving it out predicts the results of `dense`."""

import numpy as np

from runner.oracle.diagnosis.guess import Guess, predicts
from runner.oracle.draw import Draw
from runner.oracle.examination import Examination
from runner.oracle.kernel import Kernel
from runner.oracle.mismatch import Mismatch
from runner.oracle.numbers import Floats, round_to, same_values
from runner.oracle.pool import Pool
from runner.oracle.reference import Expected, expect
from runner.results.failure import Diagnosis


def lost_tail(examination: Examination, kernel: Kernel) -> Diagnosis | None:
    dense = [(each, each.last_products) for each in examination.mismatches if each.last_products is not None]
    if not dense:
        return None

    def fits(mismatch: Mismatch, lost: Floats) -> bool:
        rest = mismatch.unrounded - lost.sum(axis=1)
        return same_values(round_to(rest, examination.contract.result), mismatch.actual)

    most = min(examination.config.K - 1, *(products.shape[1] for _, products in dense))
    for count in range(1, most + 1):
        fits_mistakes = all(fits(mismatch, products[:, :count]) for mismatch, products in dense)
        if fits_mistakes and predicts(_without_last(count), examination, kernel, ["dense"]):
            tail = "the last k is" if count == 1 else f"the last {count} of K are"
            return Diagnosis(f"{tail} left out of every sum")
    return None


def _without_last(count: int) -> Guess:
    def guess(pool: Pool, draw: Draw) -> list[Expected]:
        is_kept = np.arange(pool.K) < pool.K - count
        return [expect(pool, draw.changed({"lhs": np.where(is_kept, draw.values["lhs"], 0)}))]

    return guess
