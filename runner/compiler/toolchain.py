"""One `iree-compile`, set up for one target, with the cache where that is safe."""

import os
import pickle
import re
import shlex
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from generators.errors import InputError, SetupError
from runner.backends.backend import Needs
from runner.backends.targets import Target
from runner.compiler import diagnostics, inputs, screening, stacks
from runner.compiler.cache import Cache, key_of
from runner.compiler.dumping import CALLERS, collect_dumps, dump_flags, dumped_suffixes
from runner.system import host, scratch
from runner.system.processes import Finished, run_command

_KEEP_F64 = "--iree-input-demote-f64-to-f32=false"  # Without this, f64 silently becomes f32.
_LINKER_VARIABLE = "IREE_LLVM_EMBEDDED_LINKER_PATH"
_OUTPUT_NAME = "output"
_MOST_OF_MEMORY = 0.75  # A compile that never ends may also never stop growing, and take the machine down.

_EMPTY_FUNCTION = "func.func @nothing() {\n  return\n}\n"
TRIVIAL_KERNEL = """func.func @gemm_trivial(%a: tensor<4xf32>) -> tensor<4xf32> {
  %twice = arith.addf %a, %a : tensor<4xf32>
  return %twice : tensor<4xf32>
}
"""


class BuildSpec(NamedTuple):
    """How to compile."""

    target: Target
    flags: tuple[str, ...] = ()  # Besides those that select the target.

    def all_flags(self, version: str) -> tuple[str, ...]:
        """For a compiler of that version."""
        ours = (*self.target.backend.compiler_flags(self.target.architecture, version), _KEEP_F64)
        return (*_unless_given(ours, self.flags), *self.flags)


def _unless_given(ours: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """An extra flag replaces ours of the same name, since some may not be given twice."""
    names = {flag.partition("=")[0] for flag in given}
    return tuple(flag for flag in ours if flag.partition("=")[0] not in names)


class Compiler(NamedTuple):
    binary: Path
    version: str  # `3.14.0rc20261115`, or `source build`.
    identity: str | None  # None if we cannot tell when the compiler changes.

    @classmethod
    def at(cls, binary: Path, cache: Cache) -> "Compiler":
        identity = inputs.binary_identity(binary)
        key = key_of(identity, "version")
        if not identity or (banner := cache.get(key)) is None:
            answer = run_command([binary, "--version"], timeout=60)
            if answer.status != 0 or "IREE" not in answer.output:
                said = answer.output.strip()[:200]
                raise SetupError(f"{binary}: not a working iree-compile: --version gave {said!r}")
            cache.put(key, banner := answer.output.encode())
        number = re.search(r"IREE compiler version (\d\S*)", banner.decode())
        return cls(binary, number[1] if number else "source build", identity)


class Output(NamedTuple):
    """All that the compiler wrote in one invocation, uninterpreted."""

    finished: Finished
    product: bytes | None  # The file that `-o` names. None unless the compile succeeded.
    dumps: dict[str, str]  # The texts that we read, by name.
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    compiler: Compiler
    spec: BuildSpec
    cache: Cache
    timeout: float
    stops_at_decisions: bool = False  # Then its product is no module, and is only good for its dumps.

    @property
    def flags(self) -> tuple[str, ...]:
        return self.spec.all_flags(self.compiler.version)

    @property
    def batch_flags(self) -> tuple[str, ...]:
        """Those of the back end for a module of several kernels, but for any that the user has set."""
        return _unless_given(self.spec.target.backend.batch_flags, self.spec.flags)

    @cached_property
    def why_uncached(self) -> str:
        """Empty if all that decides a build, besides its MLIR, is in `key`."""
        if self.stops_at_decisions:
            return "they are not whole"
        if self.compiler.identity is None:
            return f"{self.compiler.binary} is not IREE's own binary, and the compiler behind it may change"
        for setting in (*self.spec.flags, *inputs.compiler_variables()):
            if inputs.may_name_a_file(setting):
                return f"{setting.partition('=')[0]} may name files, which may change"
        return ""

    def key(self, *parts: object) -> str:
        return key_of(self._identity, *parts)

    @cached_property
    def _identity(self) -> str:
        dumping = dump_flags(self.spec.target, self.spec.flags, Path()), dumped_suffixes(self.spec.target)
        variables = inputs.compiler_variables()
        flags = self.flags, self.batch_flags
        return key_of(self.compiler.identity, flags, dumping, variables, inputs.host_identity(self.flags))

    def recall(self, key: str) -> Output | None:
        if self.why_uncached or (entry := self.cache.get(key)) is None:
            return None
        status, printed, *rest = pickle.loads(zlib.decompress(entry))
        return Output(Finished(status, printed), *rest)

    def remember(self, key: str, output: Output) -> None:
        if not self.why_uncached:
            plain = output.finished.status, output.finished.output, output.product, output.dumps, output.seconds
            self.cache.put(key, zlib.compress(pickle.dumps(plain), level=1))

    def compile(self, mlir: str, *, is_batch: bool = False) -> Output:
        """Raises SetupError if it is the machine or the installation that fails, and not the compiler."""
        if self.stops_at_decisions:
            output = self._screen(mlir)
        else:
            output = self._invoke(mlir, self.batch_flags if is_batch else ())
        if output.product is not None:
            return output
        if diagnostics.says_installation_is_broken(output.finished) or (
            diagnostics.may_be_the_machine(output.finished) and self._invoke(TRIVIAL_KERNEL).product is None
        ):
            said = diagnostics.symptom_of(output.finished, self.timeout).message
            raise SetupError(f"{self.compiler.binary} cannot build anything for {self.spec.target} here: {said}")
        return output

    def describe_target(self) -> Needs | None:
        """What the target needs of a device. None if the compiler cannot say."""
        target = self.spec.target
        needs = target.backend.read_needs(self.description())
        return needs and replace(needs, features=tuple(dict.fromkeys(needs.features + target.features)))

    def description(self) -> str:
        """An empty module, which the compiler has annotated with the target. That also tries the flags."""
        key = self.key("description")
        if (output := self.recall(key)) is None:
            output = self._invoke(_EMPTY_FUNCTION, ["--compile-to=preprocessing"])
            if diagnostics.refuses_flags(output.finished):
                flags = f" with {shlex.join(self.spec.flags)}" if self.spec.flags else ""
                said = diagnostics.symptom_of(output.finished, self.timeout).message
                raise InputError(f"the compiler refuses target {self.spec.target}{flags}: {said}")
            if output.product is not None:
                self.remember(key, output)
        return (output.product or b"").decode(errors="replace")

    def run(self, source: Path, more_flags: Sequence[str], folder: Path) -> Finished:
        """`folder` is for the compiler's own temporary files."""
        environment = {"TMPDIR": str(folder), **stacks.ENVIRONMENT}
        linker = inputs.linker_beside(self.compiler.binary)
        if linker.exists() and not scratch.is_shell_safe(linker) and _LINKER_VARIABLE not in os.environ:
            (folder / linker.name).symlink_to(linker)
            environment[_LINKER_VARIABLE] = str(folder / linker.name)
        # With threads, printing the IR between passes now and then deadlocks the compiler.
        command = [str(self.compiler.binary), str(source), *self.flags, "--mlir-disable-threading", *more_flags]
        finished = run_command(
            command, timeout=self.timeout, most_bytes=_MOST_OF_MEMORY * host.memory_bytes(), env=environment
        )
        scratch.check_resources("the compiler", finished, folder)
        return finished._replace(output=finished.output.replace(f"{source.parent}/", ""))

    def _screen(self, mlir: str) -> Output:
        formed = self._invoke(mlir, screening.TO_DISPATCHES, dumps=False)
        if formed.product is None:
            return formed
        needed, callers = screening.split(formed.product.decode(errors="replace"))
        output = self._invoke(needed, screening.ON_TO_DECISIONS)
        return output._replace(dumps=output.dumps | {CALLERS: output.dumps.get(CALLERS, "") + callers})

    def _invoke(self, mlir: str, more_flags: Sequence[str] = (), *, dumps: bool = True) -> Output:
        target = self.spec.target
        with scratch.folder() as folder:
            source, product = folder / diagnostics.SOURCE_NAME, folder / _OUTPUT_NAME
            try:
                source.write_text(mlir, "utf-8")
            except OSError as error:
                raise SetupError(f"cannot write a temporary file in {scratch.root()}: {error.strerror}") from None
            dumping = dump_flags(target, self.spec.flags, folder) if dumps else ()
            started = time.monotonic()
            finished = self.run(source, [*more_flags, "-o", str(product), *dumping], folder)
            seconds = time.monotonic() - started
            if finished.status != 0 or not product.exists():
                return Output(finished, None, {})
            return Output(finished, product.read_bytes(), collect_dumps(target, folder), seconds)
