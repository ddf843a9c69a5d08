"""Where the mistakes are, if several results agree on a small part of the matrix."""

from typing import NamedTuple

import numpy as np

from generators.config import problems
from runner.oracle.examination import Examination
from runner.oracle.numbers import Array
from runner.oracle.operations import epilogue_of

# These treat all elements alike, so a part of the matrix that is right in them is not so by chance.
_UNIFORM_PATTERNS = ("dense", "cancelling", "selection", "integers")
_LARGEST_SHARE = 2 / 3  # Of an axis, that still counts as a part of it.


class _Phrase(NamedTuple):
    text: str
    is_plural: bool


def place(examination: Examination) -> str | None:
    mismatches = examination.mismatches
    wrong_problems = {mismatch.symptom.problem for mismatch in mismatches}
    uniform = [mismatch for mismatch in mismatches if mismatch.pattern in _UNIFORM_PATTERNS]
    if len(wrong_problems) > 1 or len(uniform) < 2:
        return None
    (problem,) = wrong_problems
    mistakes = [mismatch.mistakes for mismatch in mismatches]
    # Columns that a mask hides in every row are no sign that the others are special.
    visible = _visible_columns(examination, problem)
    columns = [each.columns for each in mistakes]
    if not any(mask[visible:].any() for mask in columns) and np.any(columns, axis=0)[:visible].mean() > _LARGEST_SHARE:
        columns = [np.ones_like(columns[0])]
    candidates = [
        None if problem is None else _Phrase(f"problem {problem} of the group", is_plural=False),
        _run(columns, singular="column", plural="columns"),
        _run([each.rows for each in mistakes], singular="row", plural="rows"),
        _run([each.batches for each in mistakes], singular="batch", plural="batches"),
    ]
    phrases = [phrase for phrase in candidates if phrase]
    if not phrases:
        return None
    verb = "are" if phrases[0].is_plural else "is"
    return f"only {' of '.join(phrase.text for phrase in phrases)} {verb} wrong"


def _visible_columns(examination: Examination, problem: int | None) -> int:
    config = problems(examination.config)[problem or 0]
    return epilogue_of(config, examination.contract).visible_columns(config)


def _run(masks: list[Array], *, singular: str, plural: str) -> _Phrase | None:
    """Names the wrong indices of an axis, if they are one run that is well short of all of them."""
    size = len(masks[0])
    indices = np.flatnonzero(np.any(masks, axis=0))
    first, last, count = indices[0], indices[-1], len(indices)
    if count / size > _LARGEST_SHARE or last - first + 1 != count:
        return None
    if first == 0 or last == size - 1:
        end = "first" if first == 0 else "last"
        text = f"the {end} {singular}" if count == 1 else f"the {end} {count} {plural}"
    else:
        text = f"{singular} {first}" if count == 1 else f"{plural} {first} to {last}"
    return _Phrase(text, is_plural=count > 1)
