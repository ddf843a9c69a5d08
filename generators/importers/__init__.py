"""GEMMs from users' own files: BLAS logs, tables of shapes, model configs and models."""

from generators.importers.detect import read_file
from generators.importers.flags import Flags

__all__ = ["Flags", "read_file"]
