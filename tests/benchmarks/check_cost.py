"""Prints the CPU seconds that `verify` takes for each ID given, with the gemmcheck on PYTHONPATH."""

import sys
import time

import numpy as np

from generators import GemmConfig
from runner import verify


def numpy_kernel(config):
    def kernel(a, b, bias=0):
        a, b = a.astype(np.float32), b.astype(np.float32)
        sums = np.float32(config.alpha) * ((a.T if config.tA == "T" else a) @ (b.T if config.tB == "T" else b)) + bias
        return (np.maximum(sums, 0) if config.relu else sums).astype(np.float16)

    return kernel


for config in map(GemmConfig.parse, sys.argv[1:]):
    started = time.process_time()
    assert verify(config, numpy_kernel(config))
    print(time.process_time() - started)
