"""The checker in one process, with a fake source of builds and a fake device.

These are the paths that real IREE does not take on demand. A module here is the names of its kernels.
"""

from dataclasses import dataclass, field

import pytest

from generators import GemmConfig
from generators.config import kernel_name
from generators.suite.case import Case
from runner.backends.backend import Device
from runner.backends.targets import Target
from runner.compiler.build import Compiled, Module
from runner.device.executor import CallResult, DeviceError
from runner.engine.checker import Checker
from runner.engine.job import Batch, Job, OnDevices
from runner.engine.settings import Settings
from runner.engine.terms import Terms
from runner.results.failure import Confirmation, Crash
from runner.results.judge import judge
from runner.results.results_file import read_run, write_run
from runner.results.run import Run

CASES = [Case(GemmConfig(size, size, size, operand_element_type="f32")) for size in (2, 3, 4)]
A, B, C = (kernel_name(case.config) for case in CASES)
CRASH = Crash(process="the worker", signal="SIGSEGV", exit_status=-11)


@dataclass
class Source:
    strangers: tuple = ()  # Kernels that share the module, as when it comes from the cache.
    can_compile: bool = True
    iree_version = "3.14.0"
    needs = None

    def build(self, cases, apart):
        return self._module(cases, self.strangers)

    def build_exactly(self, cases):
        return self._module(cases, ()) if self.can_compile else None

    def idle_settings(self, cases):
        return ()

    def _module(self, cases, strangers):
        text = " ".join([*(kernel_name(case.config) for case in cases), *strangers])
        module = Module(content=text.encode(), sha256=text, kernel_count=len(text.split()))
        return dict.fromkeys(cases, Compiled(module))


@dataclass
class FakeDevice:
    fails_to_load: object = lambda kernels: False
    is_wrong: object = lambda function, kernels: False
    kernels: list = field(default_factory=list)

    def load(self, module):
        self.kernels = module.decode().split()
        if self.fails_to_load(self.kernels):
            raise DeviceError(CRASH)

    def call(self, function, tensors, arguments):
        a, b = (argument.astype("f8") for argument in arguments)
        product = (a[:, :, None] * b[None]).sum(axis=1) + self.is_wrong(function, self.kernels)
        return CallResult([product.astype("f4")], changed=[])

    def close(self):
        pass


def placement(*uris):
    return OnDevices(None, tuple(Device(name="Fake", architecture="fake", uri=uri) for uri in uris))


def check(device, source=None):
    checker = Checker(Terms(Settings(), ()), connect=lambda *_: device)
    batch = Batch(tuple(Job(case, Target("cpu")) for case in CASES), source or Source(), placement("local-task"))
    return sorted((checked.result for checked in checker.check(batch)), key=lambda result: result.id)


def verdicts(results):
    return [(result.stage, result.failure.confirmation) if result.failure else result.status for result in results]


def first_times(count):
    calls = iter(range(count))
    return lambda *_: next(calls, None) is not None


def test_a_right_device_is_verified():
    assert verdicts(check(FakeDevice())) == ["verified"] * 3


def test_a_failure_that_shows_alone_too_is_reported_from_its_own_module():
    results = check(FakeDevice(is_wrong=lambda function, _: function == B))
    assert verdicts(results) == ["verified", ("check", None), "verified"]
    assert results[1].module_hash != results[0].module_hash


def test_wrong_values_that_need_the_batch():
    results = check(FakeDevice(is_wrong=lambda function, kernels: function == B and C in kernels))
    assert verdicts(results) == ["verified", ("check", Confirmation.ONLY_IN_BATCH), "verified"]
    assert results[1].message.endswith(f"not with {A}, {C}")


def test_wrong_values_that_happen_once():
    results = check(FakeDevice(is_wrong=first_times(1)))
    assert verdicts(results) == [("check", Confirmation.NOT_AGAIN), "verified", "verified"]


@pytest.mark.parametrize("strangers", [(), ("other",)])
@pytest.mark.parametrize("crashes", [1, 2])
def test_a_load_that_crashes_now_and_then_fails_a_case(strangers, crashes):
    now_and_then = first_times(crashes)
    results = check(FakeDevice(fails_to_load=lambda kernels: len(kernels) > 1 and now_and_then()), Source(strangers))
    assert [result.stage or result.status for result in results] == ["load", "verified", "verified"]


def test_a_module_that_loads_only_in_pieces_fails_every_case():
    results = check(FakeDevice(fails_to_load=lambda kernels: len(kernels) > 1))
    assert verdicts(results) == [("load", Confirmation.ONLY_IN_BATCH)] * 3


def test_a_kernel_that_keeps_a_module_from_loading_fails_alone_and_the_others_say_so():
    results = check(FakeDevice(fails_to_load=lambda kernels: B in kernels))
    assert verdicts(results) == ["verified", ("load", None), "verified"]
    assert ["its batch did not load" in str(result.warnings) for result in results] == [True, False, True]


def test_a_culprit_does_not_hide_that_the_others_fail_together():
    results = check(FakeDevice(fails_to_load=lambda kernels: B in kernels or len(kernels) > 1))
    assert verdicts(results) == [
        ("load", Confirmation.ONLY_IN_BATCH),
        ("load", None),
        ("load", Confirmation.ONLY_IN_BATCH),
    ]


def test_a_culprit_that_was_not_asked_for_fails_no_case():
    assert verdicts(check(FakeDevice(fails_to_load=lambda kernels: "x" in kernels), Source(("x",)))) == ["verified"] * 3


def test_a_bundle_cannot_confirm():
    results = check(FakeDevice(fails_to_load=lambda kernels: B in kernels), Source(can_compile=False))
    assert verdicts(results) == [("load", Confirmation.IMPOSSIBLE)] * 3


def test_a_stored_result_is_whole_and_is_judged_the_same_again(tmp_path):
    device = FakeDevice(fails_to_load=lambda kernels: A in kernels, is_wrong=lambda function, _: function == B)
    results = check(device)
    write_run(tmp_path / "results.json", Run(results))
    stored = read_run(tmp_path / "results.json").results
    assert [result.stage for result in stored] == ["load", "check", None]
    assert [judge(result, ()) for result in stored] == stored == results


def test_checkers_take_a_hosts_gpus_in_turn():
    gpus = placement("cuda://0", "cuda://1", "cuda://2")
    checkers = [Checker(Terms(Settings(), ()), slot, connect=lambda _, uri, timeout: uri) for slot in range(5)]
    assert [checker.executor(gpus)[-1] for checker in checkers] == list("01201")
