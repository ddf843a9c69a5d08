"""The oracle's verdict alone, for tests that need very many."""

import numpy as np

from runner.oracle.allowances import granted
from runner.oracle.contract import Contract
from runner.oracle.kernel import CallError
from runner.oracle.python_kernel import PythonKernel
from runner.oracle.trials import Trials


@np.errstate(all="ignore")
def is_caught(config, function, allow=()):
    """Stops at the first mistake. None if the function raises, as one does that indexes a row which a vector lacks."""
    kernel, trials = PythonKernel(config, function), Trials(config, Contract.of(config, granted(config, (), allow)))
    try:
        for trial in (trial for pattern in trials.patterns for trial in trials.of(pattern)):
            call = trial.call(kernel)
            if call.changed or any(comparison.mistakes for comparison in trial.compare(call.results)):
                return True
    except CallError as error:
        return None if "the kernel raised" in str(error) else True
    return False
