"""The patterns, in the order in which they run. Each yields draws for a pool, or none.

A pattern's docstring proves that every right kernel gives one result for its draws, whatever the order
of its adds and however it splits K. Most proofs rest on one fact. Let S be `Contract.sum_bits`: if all
terms are whole multiples of one power of two, the *unit*, and no partial sum can pass 2^S units, then
the accumulator holds every partial sum, and no add rounds. The unit and the largest sum must also lie
in the accumulator's range.

The proofs are for A·B alone. What alpha and the addends do to it is decided in `placement.py`.
"""

from runner.oracle.patterns.accumulator import accumulator
from runner.oracle.patterns.integers import integers
from runner.oracle.patterns.non_finite import non_finite
from runner.oracle.patterns.operand_range import operand_range
from runner.oracle.patterns.realistic import realistic
from runner.oracle.patterns.result_range import result_range
from runner.oracle.patterns.sums import cancelling, dense, selection
from runner.oracle.patterns.window import Pattern

FLOAT_PATTERNS: dict[str, Pattern] = {
    "dense": dense,
    "cancelling": cancelling,
    "selection": selection,
    "accumulator": accumulator,
    "operand-range": operand_range,
    "result-range": result_range,
    "non-finite": non_finite,
    "realistic": realistic,
}
INTEGER_PATTERNS: dict[str, Pattern] = {"integers": integers}
PATTERNS = FLOAT_PATTERNS | INTEGER_PATTERNS
