"""Faulty kernels that the oracle must catch, and right ones that it must pass."""

from tests.catalogue.entry import SHAPES, Entry
from tests.catalogue.faulty import MISTAKES
from tests.catalogue.gemm import Gemm
from tests.catalogue.right import RIGHT
from tests.catalogue.shortcuts import SHORTCUTS

FAULTY = MISTAKES | SHORTCUTS

__all__ = ["FAULTY", "RIGHT", "SHAPES", "Entry", "Gemm"]
