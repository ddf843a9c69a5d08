"""How long a verified kernel takes."""

import math
import statistics
from dataclasses import dataclass

_LEAST_NOISE = 0.1  # A machine drifts more between runs than within one.


@dataclass(frozen=True)
class Timing:
    samples_us: tuple[float, ...]  # Each is the mean of one repetition.
    flops: int
    bytes: int
    blas_us: float | None = None  # numpy's median in the same run, on the CPU.

    def __post_init__(self) -> None:
        if not self.samples_us or not all(0 < sample < math.inf for sample in self.samples_us):
            raise ValueError("a timing needs finite samples above zero")

    @property
    def median_us(self) -> float:
        return statistics.median(self.samples_us)

    @property
    def spread(self) -> float:
        """The range of the samples, as a fraction of their median."""
        return (max(self.samples_us) - min(self.samples_us)) / self.median_us

    @property
    def tflops(self) -> float:
        return self.flops / self.median_us / 1e6

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes / self.median_us / 1e3

    @property
    def arithmetic_intensity(self) -> float:
        return self.flops / max(self.bytes, 1)

    def is_slower_than(self, old: "Timing") -> bool:
        """Whether the best new sample is past the worst old one by more than the wider spread of the two."""
        noise = max(self.spread, old.spread, _LEAST_NOISE)
        return min(self.samples_us) > max(old.samples_us) * (1 + noise)
