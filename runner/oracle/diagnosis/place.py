"""Where the mistakes are, if several results agree on a small part of the matrix."""

from typing import NamedTuple

import numpy as np

from runner.oracle.examination import Examination
from runner.oracle.numbers import Array

# These treat all elements alike, so a part of the matrix that is right in them is not so by chance.
_UNIFORM_PATTERNS = ("dense", "cancelling", "selection", "integers")
_LARGEST_SHARE = 2 / 3  # Of an axis, that still counts as a part of it.


class _Phrase(NamedTuple):
    text: str
    is_plural: bool


def place(examination: Examination) -> str | None:
    mismatches = examination.mismatches
    problems = {mismatch.symptom.problem for mismatch in mismatches}
    uniform = [mismatch for mismatch in mismatches if mismatch.pattern in _UNIFORM_PATTERNS]
    if len(problems) > 1 or len(uniform) < 2:
        return None
    (problem,) = problems
    mistakes = [mismatch.mistakes for mismatch in mismatches]
    candidates = [
        None if problem is None else _Phrase(f"problem {problem} of the group", is_plural=False),
        _run([each.columns for each in mistakes], singular="column", plural="columns"),
        _run([each.rows for each in mistakes], singular="row", plural="rows"),
        _run([each.batches for each in mistakes], singular="batch", plural="batches"),
    ]
    phrases = [phrase for phrase in candidates if phrase]
    if not phrases:
        return None
    verb = "are" if phrases[0].is_plural else "is"
    return f"only {' of '.join(phrase.text for phrase in phrases)} {verb} wrong"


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
