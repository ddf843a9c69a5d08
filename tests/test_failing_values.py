"""Finding and simplifying the operands of a failure, with numpy kernels in place of a device."""

import numpy as np
import pytest

from generators import GemmConfig
from generators.errors import InputError
from runner.oracle.contract import Contract
from runner.oracle.examination import examine
from runner.oracle.kernel import Call, CallError
from runner.results.failure import Diagnostic, Failure, Stage
from runner.triage.values import first_witness, simplify
from tests.catalogue import Gemm
from tests.catalogue.damage import at

CONFIG = GemmConfig(4, 3, 5, operand_element_type="f32", bias=True)
CONTRACT = Contract.of(CONFIG)


def as_kernel(gemm):
    function = gemm.kernel(CONFIG)
    return lambda arguments: Call([function(*arguments)], None)


RIGHT = as_kernel(Gemm())
LOSES_THE_LAST_K = as_kernel(Gemm(a=at(np.s_[..., -1], np.zeros_like)))


def wrong_values():
    return Failure(Stage.CHECK, examine(CONFIG, CONTRACT, LOSES_THE_LAST_K).symptoms[0])


def no_kernel():
    pytest.fail("a kernel was loaded")


def test_only_the_values_that_matter_are_left():
    witness = first_witness(CONFIG, CONTRACT, wrong_values(), lambda: LOSES_THE_LAST_K)
    simple = simplify(witness, wrong_values(), lambda: LOSES_THE_LAST_K)
    assert [np.count_nonzero(argument) for argument in simple.trial.arguments] == [1, 1, 0]


def test_simpler_values_are_dropped_unless_they_fail_in_a_new_worker():
    witness = first_witness(CONFIG, CONTRACT, wrong_values(), lambda: LOSES_THE_LAST_K)
    workers = iter([LOSES_THE_LAST_K, RIGHT])
    assert simplify(witness, wrong_values(), lambda: next(workers)) is witness


def test_a_failure_before_the_call_needs_no_kernel():
    assert first_witness(CONFIG, CONTRACT, Failure(Stage.COMPILE, Diagnostic("no")), no_kernel) is None
    assert first_witness(CONFIG, CONTRACT, Failure(Stage.LOAD, Diagnostic("no")), no_kernel).trial.pattern == "dense"


def test_a_call_that_fails_is_traced_to_its_operands():
    def refuses_nan(arguments):
        if np.isnan(arguments[0]).any():
            raise CallError(Diagnostic("no"))
        return RIGHT(arguments)

    failure = Failure(Stage.RUN, Diagnostic("no"))
    witness = first_witness(CONFIG, CONTRACT, failure, lambda: refuses_nan)
    assert witness.trial.pattern == "non-finite"
    assert simplify(witness, failure, no_kernel) is witness


def test_a_failure_that_does_not_come_back_is_an_error():
    with pytest.raises(InputError, match="failed once but not again"):
        first_witness(CONFIG, CONTRACT, wrong_values(), lambda: RIGHT)
