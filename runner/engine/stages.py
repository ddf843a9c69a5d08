"""Takes one built job through the stages, as far as it can go: compile, audit, load, run and check.

Each function adds to an outcome. None of them judges it.
"""

from collections.abc import Sequence
from dataclasses import replace

from generators.config import GemmConfig, kernel_name
from generators.signature import signature
from runner.compiler.audit.rules import violations
from runner.compiler.build import Compiled, Module
from runner.device.executor import DeviceError, Executor
from runner.device.tensors import Array
from runner.engine.emulation import EmulatedKernel
from runner.engine.job import InEmulator, Job
from runner.engine.limits import not_emulated
from runner.engine.settings import Settings
from runner.engine.unsupported import why_unsupported
from runner.oracle.allowances import granted
from runner.oracle.contract import Contract
from runner.oracle.diagnosis import diagnose
from runner.oracle.diagnosis.flushing import allowance_hint
from runner.oracle.examination import examine
from runner.oracle.kernel import Call, CallError, Kernel
from runner.results.failure import INPUTS_PATTERN, Diagnostic, Failure, Repeats, Stage
from runner.results.outcome import Outcome

_MODULE_HASH_LENGTH = 16
_LONGEST_DUMPED_NAME = 80  # A dump of SPIR-V has the name twice in its own, which must fit 255 bytes.
_NAME_TOO_LONG = "its code was not audited: its ID is too long for the names of the files that the compiler dumps"
_INPUTS_UNCHECKED = (
    "its inputs were not checked: iree-run-module cannot show whether a kernel overwrites them. "
    "IREE's Python bindings can, on a CPU that they were built for"
)


def contract_of(outcome: Outcome, settings: Settings) -> Contract:
    """Allowances depend on the emitted code, so they are decided once, in `after_audit`."""
    return Contract.of(outcome.config, outcome.allowances, settings.reference)


def after_failed_compile(outcome: Outcome, job: Job, failure: Failure) -> Outcome:
    """A crash is a failure, whatever the compiler lacks."""
    if isinstance(failure.symptom, Diagnostic) and (skip := why_unsupported(job, outcome.iree, failure.symptom)):
        return replace(outcome, skip=skip)
    return outcome.after(Stage.COMPILE, failure)


def after_audit(outcome: Outcome, job: Job, build: Compiled) -> Outcome:
    """A failed audit does not stop a job, so that a known failure there cannot hide wrong values."""
    matrix_operands = build.evidence.matrix_operands if build.evidence else None
    config, features = job.case.config, outcome.features or ()
    allowances = granted(config, job.target.names, job.allow, matrix_operands, features)
    outcome = replace(
        outcome.after(Stage.COMPILE),
        allowances=allowances,
        loosened=allowances != granted(config, job.target.names, (), matrix_operands, features),
        module_hash=build.module.sha256[:_MODULE_HASH_LENGTH],
        warnings=outcome.warnings + build.warnings,
        compile_seconds=build.seconds,
    )
    if decided := build.decided:
        is_tuned = decided.is_preset and not job.case.pipeline.compilation_info
        outcome = replace(outcome, codegen=decided.dispatches, tuned=is_tuned)
    if build.evidence is None:
        return outcome
    if build.evidence.unreadable and len(kernel_name(config)) > _LONGEST_DUMPED_NAME:
        return replace(outcome, warnings=(*outcome.warnings, _NAME_TOO_LONG))
    found = violations(job.case, job.target, build.evidence, allow_tf32="tf32" in allowances)
    return replace(
        outcome.after(Stage.AUDIT, *(Failure(Stage.AUDIT, violation) for violation in found)),
        matrix_instructions=tuple(sorted({instruction.text for instruction in build.evidence.matrix})),
        code_hash=build.evidence.code_hash,
    )


def after_execution(outcome: Outcome, job: Job, module: Module, executor: Executor, settings: Settings) -> Outcome:
    try:
        executor.load(module.content)
    except DeviceError as error:
        return outcome.after(Stage.LOAD, Failure(Stage.LOAD, error.symptom))
    return _after_calls(outcome, as_kernel(job.case.config, executor), settings)


def after_emulation(outcome: Outcome, kernel: EmulatedKernel, placement: InEmulator, settings: Settings) -> Outcome:
    """If the emulator gives up, what it has found until then stands. With nothing found, the case is just compiled."""
    called = _after_calls(replace(outcome, emulated=True, why_emulated=placement.no_device.text), kernel, settings)
    found = [Failure(Stage.RUN, hazard) for hazard in kernel.hazards]
    found += [each for each in called.failures if each.stage.needs_device and each.symptom is not kernel.why_given_up]
    called = replace(called, failures=(*outcome.failures, *found))
    if kernel.why_given_up is None:
        return called
    return replace(called if found else outcome, skip=not_emulated(placement, kernel.why_given_up.text))


def _after_calls(outcome: Outcome, kernel: Kernel, settings: Settings) -> Outcome:
    found = examine(outcome.config, contract_of(outcome, settings), kernel, settings.repeat)
    repeats = Repeats(calls=settings.repeat, wrong=found.wrong_repeats) if settings.repeat > 1 else None
    run_failures = [Failure(Stage.RUN, found.error)] if found.error else []
    check_failures = [replace(failure, repeats=repeats) for failure in found.check_failures]
    warnings = [*outcome.warnings, *found.warnings]
    if found.patterns and INPUTS_PATTERN not in found.patterns:
        warnings.append(_INPUTS_UNCHECKED)
    if diagnosis := diagnose(found, kernel):
        warnings += allowance_hint(found, kernel, diagnosis)
    return replace(
        outcome.after(Stage.LOAD).after(Stage.RUN, *run_failures).after(Stage.CHECK, *check_failures),
        patterns=tuple(found.patterns),
        diagnosis=diagnosis,
        warnings=tuple(warnings),
        error_ratio=found.error_ratio,
        wrong_map=found.wrong_map,
        repeats=settings.repeat,
        wrong_repeats=found.wrong_repeats,
    )


def as_kernel(config: GemmConfig, executor: Executor) -> Kernel:
    """The config's function in the module that the executor has loaded."""
    function, tensors = kernel_name(config), signature(config)

    def call(arguments: Sequence[Array]) -> Call:
        try:
            results, changed = executor.call(function, tensors, arguments)
        except DeviceError as error:
            raise CallError(error.symptom) from None
        return Call(results, changed)

    return call
