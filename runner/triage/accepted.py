"""What a result may be, in a form that `od` and `awk` can check with no tolerance.

Comparing bytes would not do: −0 and every NaN are right too, and an allowance may leave a choice.
"""

import numpy as np

from generators.element_types import ElementType
from runner.oracle.numbers import Floats, bits_of, encode
from runner.oracle.trials import Part

_Range = tuple[int, int]  # The least and the greatest of a run of bit patterns.


@np.errstate(all="ignore")
def accepted_words(part: Part) -> str:
    """A line per element, of pairs of hexadecimal words: the ends of each range of right bit patterns."""
    element = part.result.element
    low, high = part.full_size(part.expected.low), part.full_size(part.expected.high)
    if element.is_float:
        lines = _float_ranges(low.ravel(), high.ravel(), element)
    else:
        words, is_open = _words(part.expected_result().ravel(), element), np.isinf(low.ravel()).tolist()
        lines = [
            [(0, 2**element.bits - 1) if open else (word, word)] for word, open in zip(words, is_open, strict=True)
        ]
    digits = element.bits // 4
    return "".join(" ".join(f"{word:0{digits}x}" for ends in ranges for word in ends) + "\n" for ranges in lines)


def _words(values: Floats, element: ElementType) -> list[int]:
    words: list[int] = bits_of(encode(values, element)).tolist()
    return words


def _float_ranges(low: Floats, high: Floats, element: ElementType) -> list[list[_Range]]:
    """Bit patterns grow with the magnitude, so a range of values is one run of them for each sign."""
    sign, all_ones = 1 << (element.bits - 1), (1 << element.bits) - 1
    top = np.inf if element.has_infinity else element.largest

    def magnitudes(least: Floats, most: Floats) -> list[_Range]:
        first, last = (_words(np.abs(end.clip(0, top)), element) for end in (least, most))
        return list(zip(first, last, strict=True))

    if element.has_negative_zero:
        first_nan = _words(np.array([top]), element)[0] + 1
        nans, first_negative = [(first_nan, sign - 1), (sign | first_nan, all_ones)], sign
    else:  # The sign bit alone is the one NaN.
        nans, first_negative = [(sign, sign)], sign + 1

    def ranges(least: float, most: float, positive: _Range, negative: _Range) -> list[_Range]:
        if least == -np.inf and most == np.inf:
            return [(0, all_ones)]
        if not least <= most:
            return nans
        found = []
        if most >= 0:
            found.append(positive)
        if least <= 0:
            found.append((max(sign | negative[0], first_negative), sign | negative[1]))
        return found

    return list(map(ranges, low.tolist(), high.tolist(), magnitudes(low, high), magnitudes(-high, -low)))
