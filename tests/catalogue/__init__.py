"""Faulty kernels that the oracle must catch, and right ones that it must pass."""

from tests.catalogue import forms, microscaling, right
from tests.catalogue.entry import SHAPES, Entry
from tests.catalogue.faulty import MISTAKES
from tests.catalogue.gemm import Gemm
from tests.catalogue.shortcuts import SHORTCUTS

FAULTY = MISTAKES | SHORTCUTS | {"MX formats": microscaling.FAULTY} | forms.FAULTY
RIGHT = right.RIGHT + microscaling.RIGHT + forms.RIGHT

__all__ = ["FAULTY", "RIGHT", "SHAPES", "Entry", "Gemm"]
