"""An entry of the catalogue, and the shapes at which it is tried."""

from dataclasses import dataclass

from generators.config import GemmConfig
from tests.catalogue.gemm import Gemm

SHAPES = {"small": (19, 13, 37), "large": (270, 35, 41), "deep": (5, 6, 4099)}
# A symmetric operand has K rows, which limits the depth.
_SYMMETRIC_SHAPES = {"small": (13, 19), "large": (270, 21), "deep": (3, 131)}


@dataclass(frozen=True)
class Entry:
    name: str
    case: str  # A config's ID, without its shape. A group's may have {m}, {n} and {k}.
    gemm: Gemm

    def config(self, shape):
        m, n, k = SHAPES[shape]
        if "_symm" in self.case:
            other, k = _SYMMETRIC_SHAPES[shape]
            m, n = (k, other) if "_symmL" in self.case else (other, k)
        if "f4E2M1FN" in self.case:  # Two share a byte.
            k += k % 2
        if "_vector" in self.case:
            m, n = (1, m) if "_vectorA" in self.case else (m, 1)
        return GemmConfig.parse(f"{m}x{n}x{k}_{self.case.format(m=m, n=n, k=k)}")


def entry(name, case, **steps):
    return Entry(name, case, Gemm(**steps))
