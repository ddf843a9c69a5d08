"""Keeps numpy's BLAS to one thread. The oracle's products are small, and idle threads spin on cores that have work.

OpenBLAS reads the setting once, when numpy is imported, and a forked process inherits what it read.
"""

import os
import sys

_VARIABLE = "OPENBLAS_NUM_THREADS"


def keep_to_one_thread() -> None:
    """Does nothing if it is too late."""
    if "numpy" not in sys.modules:
        os.environ[_VARIABLE] = "1"


def may_have_several_threads() -> bool:
    return "numpy" in sys.modules and os.environ.get(_VARIABLE) != "1"
