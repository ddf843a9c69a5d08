"""Compiles kernels together, and apart when they fail together.

The cache holds the compiler's output for a list of kernels. For each kernel of a shared module it
also holds that list, so that a later run finds the module whatever its own batches are.
"""

import bisect
import itertools
import json
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from generators.config import kernel_name
from generators.files import write_atomically
from generators.suite.case import Case
from runner.backends.backend import Needs
from runner.compiler import diagnostics
from runner.compiler.audit.dumps import read_evidence
from runner.compiler.build import Build, Compiled, Module
from runner.compiler.cache import digest
from runner.compiler.calls import read_calls, sets_that_share_nothing
from runner.compiler.decisions.reader import read_decisions
from runner.compiler.dumping import module_code
from runner.compiler.idle_settings import idle_settings
from runner.compiler.repertoire import repertoire_of
from runner.compiler.toolchain import Output, Toolchain
from runner.results.codegen import Repertoire
from runner.results.failure import Confirmation, Crash, Failure, Stage
from runner.system import scratch

_MOST_SPLITS = 3  # A batch that still fails after so many is likely to hold more culprits than not.


class _Kernel(NamedTuple):
    name: str
    mlir: str
    dialect: str  # IREE converts one front end in a module.
    is_edited: bool  # Then it may hold more functions, or name files: it is compiled alone, and never cached.


class _Attempt(NamedTuple):
    """One invocation of the compiler whose answer stands."""

    kernels: list[_Kernel]
    output: Output
    builds: dict[_Kernel, Build]
    may_be_cached: bool


@dataclass(frozen=True)
class Builder:
    """The source of builds that has a compiler."""

    toolchain: Toolchain
    needs: Needs | None
    dump_dir: Path | None = None

    @property
    def iree_version(self) -> str:
        return self.toolchain.compiler.version

    @property
    def repertoire(self) -> Repertoire:
        return repertoire_of(self.toolchain)

    def changed(self, **fields: Any) -> "Builder":
        """With other fields of its toolchain."""
        return replace(self, toolchain=replace(self.toolchain, **fields))

    def build(self, cases: Sequence[Case], apart: Collection[Case]) -> dict[Case, Build]:
        if self.dump_dir:
            for case in cases:
                self._dump(case, self.dump_dir / self.toolchain.spec.target.file_name / case.id)
        kernels = {case: _kernel(case) for case in cases}
        if self.toolchain.stops_at_decisions:  # What spoils a module mostly comes later.
            apart = ()
        alone = {kernels[case] for case in cases if case.edited or case in apart}
        builds = self._recall_shared(kernel for kernel in kernels.values() if kernel not in alone)
        together: dict[str, _Kernel] = {}
        for kernel in dict.fromkeys(kernels.values()):
            if kernel in builds:
                continue
            if recalled := self._recall([kernel]):
                builds |= recalled
            elif kernel in alone or kernel.name in together:  # A module has one function of a name.
                builds |= self._compile([kernel])
            else:
                together[kernel.name] = kernel
        for dialect in dict.fromkeys(kernel.dialect for kernel in together.values()):
            batch = [kernel for kernel in together.values() if kernel.dialect == dialect]
            builds |= self._compile(batch, as_if_alone=True)
        return {case: builds[kernel] for case, kernel in kernels.items()}

    def build_exactly(self, cases: Sequence[Case]) -> dict[Case, Build]:
        kernels = {case: _kernel(case) for case in cases}
        distinct = list(dict.fromkeys(kernels.values()))
        builds = self._recall(distinct) or self._compile(distinct)
        return {case: builds[kernel] for case, kernel in kernels.items()}

    def idle_settings(self, cases: Sequence[Case]) -> tuple[str, ...]:
        return idle_settings(self, cases)

    def _compile(self, kernels: list[_Kernel], *, as_if_alone: bool = False) -> dict[_Kernel, Build]:
        """With `as_if_alone`, the kernels whose code may depend on their batch are compiled again, apart."""
        builds: dict[_Kernel, Build] = {}
        for attempt in self._attempts(kernels, splits=0):
            builds |= attempt.builds
            again = self._touched_by_batch(attempt)
            if attempt.may_be_cached:
                self._remember(attempt, but_for=[kernel for each in again for kernel in each])
            for others in again if as_if_alone else ():
                builds |= self._recall(others) or self._compile(others)
        return builds

    def _touched_by_batch(self, attempt: _Attempt) -> list[list[_Kernel]]:
        """In the batches that they can be compiled in.

        A dispatch that several kernels have is compiled once, to suit them all. And a back end's `batch_flags` are only
        for kernels of one dispatch.
        """
        if len(attempt.kernels) == 1 or self.toolchain.stops_at_decisions:
            return []
        compiled = {kernel.name: kernel for kernel, build in attempt.builds.items() if isinstance(build, Compiled)}
        alone = [kernel for kernel in compiled.values() if self._misfits_batch_flags(attempt.builds[kernel])]
        calls = read_calls(attempt.output.dumps)
        merged = sets_that_share_nothing({name: calls.get(name, ()) for name in compiled})
        apart = ([compiled[name] for name in names if compiled[name] not in alone] for names in merged)
        return [*([kernel] for kernel in alone), *filter(None, apart)]

    def _misfits_batch_flags(self, build: Build) -> bool:
        has_several = isinstance(build, Compiled) and build.decided is not None and len(build.decided.dispatches) > 1
        return has_several and bool(self.toolchain.batch_flags)

    def _attempts(self, kernels: list[_Kernel], splits: int) -> list[_Attempt]:
        """A batch that fails is taken apart, until each kernel has a module or has failed alone."""
        output = self.toolchain.compile(_source(kernels), is_batch=len(kernels) > 1)
        if output.product is not None or len(kernels) == 1:
            builds = self._read(output, [kernel.name for kernel in kernels])
            by_kernel = {kernel: builds[kernel.name] for kernel in kernels}
            return [_Attempt(kernels, output, by_kernel, _may_be_cached(kernels, output, builds.values()))]
        suspects = _suspects(kernels, output)
        if output.finished.status is None or splits >= _MOST_SPLITS:  # Each further try could cost a timeout.
            parts = [[kernel] for kernel in kernels]
        else:
            parts = _split(kernels, suspects, trust_suspects=splits == 0)
        attempts = [attempt for part in parts for attempt in self._attempts(part, splits + 1)]
        return self._account_for_batch(kernels, output, attempts)

    def _account_for_batch(self, kernels: list[_Kernel], failed: Output, attempts: list[_Attempt]) -> list[_Attempt]:
        """Unless a kernel fails alone as the batch did, those that compiled apart say that it failed.

        If the batch is to blame, one of them carries its failure. Nothing is cached then, or the next run
        would never try the batch. A timeout fails no kernel, since a batch rightly takes longer than any.
        """
        symptom = diagnostics.symptom_of(failed.finished, self.toolchain.timeout)
        builds = {kernel: build for attempt in attempts for kernel, build in attempt.builds.items()}
        alone = [build.symptom for build in builds.values() if isinstance(build, Failure)]
        innocent = [
            kernel for kernel in (*_suspects(kernels, failed), *kernels) if isinstance(builds[kernel], Compiled)
        ]
        # An orderly error does not explain a crash.
        is_explained = any(isinstance(each, Crash) for each in alone) if isinstance(symptom, Crash) else bool(alone)
        if is_explained or not innocent or any(map(self._misfits_batch_flags, builds.values())):
            return attempts

        failure = None
        if not diagnostics.was_cut_short(failed.finished):
            again = self.toolchain.compile(_source(kernels), is_batch=True)
            if again.finished.status != failed.finished.status:
                failure = Failure(Stage.COMPILE, symptom, confirmation=Confirmation.NOT_AGAIN)
            elif not alone:
                others = tuple(kernel.name for kernel in kernels if kernel != innocent[0])
                failure = Failure(Stage.COMPILE, symptom, confirmation=Confirmation.ONLY_IN_BATCH, companions=others)
        warning = f"it was compiled apart, since its batch failed: {symptom.message}"

        def marked(kernel: _Kernel, build: Build) -> Build:
            if failure and kernel == innocent[0]:
                return failure
            return replace(build, warnings=(warning,)) if isinstance(build, Compiled) else build

        return [
            attempt._replace(
                builds={kernel: marked(kernel, build) for kernel, build in attempt.builds.items()},
                may_be_cached=attempt.may_be_cached and not failure,
            )
            for attempt in attempts
        ]

    def _read(self, output: Output, names: Sequence[str]) -> dict[str, Build]:
        if output.product is None:
            failure = Failure(Stage.COMPILE, diagnostics.symptom_of(output.finished, self.toolchain.timeout))
            return dict.fromkeys(names, failure)
        module = Module(
            content=output.product,
            sha256=digest(output.product),
            kernel_count=len(names),
            code=module_code(output.dumps),
        )
        isa = None if self.toolchain.stops_at_decisions else self.toolchain.spec.target.instruction_set
        calls = read_calls(output.dumps)
        evidence = read_evidence(isa, output.dumps, names, calls) if isa else {}
        decided = read_decisions(isa, output.dumps, calls)
        share = round(output.seconds / len(names), 3)
        return {name: Compiled(module, evidence.get(name), decided=decided.get(name), seconds=share) for name in names}

    def _output_key(self, kernels: Sequence[_Kernel]) -> str:
        return self.toolchain.key("output", kernels)

    def _shared_key(self, kernel: _Kernel) -> str:
        return self.toolchain.key("shared", kernel)

    def _remember(self, attempt: _Attempt, but_for: Collection[_Kernel]) -> None:
        """The kernels of `but_for` are not to find this module when they are asked for among others."""
        key = self._output_key(attempt.kernels)
        self.toolchain.remember(key, attempt.output)
        if len(attempt.kernels) > 1 and not self.toolchain.why_uncached:
            reference = json.dumps({"output": key, "names": [kernel.name for kernel in attempt.kernels]})
            for kernel in attempt.kernels:
                if kernel not in but_for:
                    self.toolchain.cache.put(self._shared_key(kernel), reference.encode())

    def _recall(self, kernels: Sequence[_Kernel]) -> dict[_Kernel, Build]:
        """Empty unless just these kernels were compiled together before."""
        if (output := self.toolchain.recall(self._output_key(kernels))) is None:
            return {}
        builds = self._read(output, [kernel.name for kernel in kernels])
        return {kernel: builds[kernel.name] for kernel in kernels}

    def _recall_shared(self, kernels: Iterable[_Kernel]) -> dict[_Kernel, Build]:
        """Those that were compiled in some batch before."""
        by_reference: dict[bytes, list[_Kernel]] = {}
        for kernel in kernels:
            if reference := self.toolchain.cache.get(self._shared_key(kernel)):
                by_reference.setdefault(reference, []).append(kernel)
        found: dict[_Kernel, Build] = {}
        for reference, members in by_reference.items():
            batch = json.loads(reference)
            if output := self.toolchain.recall(batch["output"]):
                builds = self._read(output, batch["names"])
                found |= {kernel: builds[kernel.name] for kernel in members}
        return found

    def _dump(self, case: Case, folder: Path) -> None:
        """Compile one case again, for a person to read all that the compiler makes of it."""
        source = folder / "kernel.mlir"
        write_atomically(source, case.mlir)
        flags = ["-o", str(folder / "kernel.vmfb"), f"--iree-hal-dump-executable-files-to={folder}"]
        with scratch.folder() as temporary:
            finished = self.toolchain.run(source, flags, temporary)
        command = shlex.join(["iree-compile", source.name, *self.toolchain.flags, "-o", "kernel.vmfb"])
        write_atomically(folder / "compile.log", f"$ {command}\n{finished.output}")


def _kernel(case: Case) -> _Kernel:
    return _Kernel(kernel_name(case.config), case.mlir, case.config.dialect, case.edited)


def _source(kernels: Sequence[_Kernel]) -> str:
    return "".join(kernel.mlir for kernel in kernels)


def _may_be_cached(kernels: Sequence[_Kernel], output: Output, builds: Iterable[Build]) -> bool:
    """A crash, a timeout or a dump that is missing may not happen again, so the next run tries anew."""
    if any(kernel.is_edited for kernel in kernels):
        return False
    if output.product is None:
        return diagnostics.is_lasting_error(output.finished)
    return not any(isinstance(build, Compiled) and build.evidence and build.evidence.unreadable for build in builds)


def _suspects(kernels: list[_Kernel], output: Output) -> list[_Kernel]:
    """The kernels on whose lines the compiler reports errors."""
    last_lines = list(itertools.accumulate(kernel.mlir.count("\n") for kernel in kernels))
    lines = [line for line in diagnostics.error_lines(output.finished) if 0 < line <= last_lines[-1]]
    positions = {bisect.bisect_left(last_lines, line) for line in lines}
    return [kernels[position] for position in sorted(positions)]


def _split(kernels: list[_Kernel], suspects: list[_Kernel], trust_suspects: bool) -> list[list[_Kernel]]:
    """Each suspect alone. The rest stay together if the suspects are likely to be all, and are halved if not."""
    others = [kernel for kernel in kernels if kernel not in suspects]
    middle = len(others) // 2
    rest = [others] if suspects and trust_suspects else [others[:middle], others[middle:]]
    return [*([kernel] for kernel in suspects), *(part for part in rest if part)]
