"""Bundles: a zip of compiled modules and a manifest, for a host that has no compiler.

It holds no tensors, since operands come from the IDs. Members are read into memory by their hash,
and none is ever unpacked.
"""

import io
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from generators.config import GemmConfig
from generators.errors import InputError
from generators.files import parse_versioned, write_atomically
from generators.suite.case import Case, Pipeline, RequiredInstruction
from runner.backends.backend import Needs
from runner.backends.targets import Target
from runner.compiler.audit.evidence import Dispatch, Evidence
from runner.compiler.build import Build, Compiled, Decided, Module, ModuleCode
from runner.compiler.cache import digest
from runner.compiler.diagnostics import diagnostic
from runner.engine.job import Batch, Job
from runner.results.codegen import Decisions, Repertoire
from runner.results.failure import Failure, Stage
from runner.results.migration import crash_in
from runner.system.records import from_json, to_json

FORMAT = 1
_MANIFEST = "manifest.json"
_MEMBER_LIMIT = 512 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError)


@dataclass(frozen=True, kw_only=True)
class Prebuilt:
    """One batch of a bundle, as a source of builds."""

    target: Target
    flags: tuple[str, ...]
    iree_version: str
    needs: Needs | None
    builds: Mapping[Case, Build]
    idle: tuple[str, ...] = ()  # Settings of its pipeline.
    repertoire: Repertoire

    @property
    def can_be_emulated(self) -> bool:
        return all(build.module.code for build in self.builds.values() if isinstance(build, Compiled))

    def build(self, cases: Sequence[Case], apart: Collection[Case]) -> dict[Case, Build]:
        return {case: self.builds[case] for case in cases}

    def build_exactly(self, cases: Sequence[Case]) -> None:
        return None

    def idle_settings(self, cases: Sequence[Case]) -> tuple[str, ...]:
        return self.idle


@dataclass(frozen=True, kw_only=True)
class Bundle:
    path: Path
    iree_version: str
    allow: tuple[str, ...]  # What it was built to permit.
    batches: list[Prebuilt]

    @property
    def cases(self) -> list[Case]:
        return [case for batch in self.batches for case in batch.builds]


# The manifest's own shape.


@dataclass(frozen=True)
class _StoredModule:
    sha256: str
    kernels: int
    code: str = ""  # The hash of what the emulator needs. Empty if it is not in the bundle.


@dataclass(frozen=True, kw_only=True)
class _StoredCase:
    config: str
    pipeline: str
    compilation_info: str | None = None
    compile_only: tuple[str, ...]
    required_instructions: tuple[tuple[str, ...], ...]
    module: _StoredModule | None = None
    dispatches: tuple[Dispatch, ...] | None = None
    unreadable: str = ""
    warnings: tuple[str, ...] = ()
    error: str = ""
    failure: Failure | None = None  # gemmcheck 0.1 stored only `error`.
    codegen: tuple[Decisions, ...] | None = None
    is_preset: bool = False
    compile_seconds: float | None = None
    edited_mlir: str | None = None


@dataclass(frozen=True, kw_only=True)
class _StoredBatch:
    target: str
    flags: tuple[str, ...]
    needs: Needs | None = None
    cases: tuple[_StoredCase, ...]
    idle_settings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Manifest:
    format: int
    iree: str
    allow: tuple[str, ...]
    batches: tuple[_StoredBatch, ...]
    repertoires: dict[str, Repertoire] = field(default_factory=dict)  # By target.


def write_bundle(
    path: Path, batches: Sequence[Batch], builds: Mapping[Job, Build], repertoires: dict[str, Repertoire]
) -> None:
    """The batches come from one run, so they agree on the compiler and on what is allowed."""
    members: dict[str, bytes] = {}
    stored: dict[Module, _StoredModule] = {}
    for module in dict.fromkeys(build.module for build in builds.values() if isinstance(build, Compiled)):
        stored[module] = _StoredModule(module.sha256, module.kernel_count)
        members[_member(module.sha256)] = module.content
        if module.code:
            code = json.dumps(to_json(module.code)).encode()
            stored[module] = replace(stored[module], code=digest(code))
            members[_code_member(digest(code))] = code
    manifest = _Manifest(
        format=FORMAT,
        iree=batches[0].source.iree_version,
        allow=batches[0].jobs[0].allow,
        batches=tuple(_stored_batch(batch, builds, stored) for batch in batches),
        repertoires=repertoires,
    )
    record = to_json(manifest)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(_MANIFEST, json.dumps(record | {"sha256": _checksum(record)}, indent=1))
        for name, content in members.items():
            file.writestr(name, content)
    write_atomically(path, archive.getvalue())


def _stored_batch(batch: Batch, builds: Mapping[Job, Build], modules: Mapping[Module, _StoredModule]) -> _StoredBatch:
    spec = batch.jobs[0].spec
    cases = tuple(_stored_case(job.case, builds[job], modules) for job in batch.jobs)
    idle = batch.source.idle_settings([job.case for job in batch.jobs if isinstance(builds[job], Compiled)])
    return _StoredBatch(
        target=str(spec.target), flags=spec.flags, needs=batch.source.needs, cases=cases, idle_settings=idle
    )


def _stored_case(case: Case, build: Build, modules: Mapping[Module, _StoredModule]) -> _StoredCase:
    stored = _StoredCase(
        config=case.config.id,
        pipeline=case.pipeline.name,
        compilation_info=case.pipeline.compilation_info,
        compile_only=case.compile_only,
        required_instructions=case.required_instructions,
        edited_mlir=case.mlir if case.edited else None,
    )
    if isinstance(build, Failure):
        return replace(stored, error=build.message, failure=build)
    stored = replace(stored, module=modules[build.module])
    if build.evidence:
        stored = replace(stored, dispatches=build.evidence.dispatches, unreadable=build.evidence.unreadable)
    if build.decided:
        stored = replace(stored, codegen=build.decided.dispatches, is_preset=build.decided.is_preset)
    return replace(stored, warnings=build.warnings, compile_seconds=build.seconds)


def read_bundle(path: Path) -> Bundle:
    """Every hash is checked first, because a module that was cut short may still load."""
    try:
        with zipfile.ZipFile(path) as file:
            record = parse_versioned(_read(file, _MANIFEST), path, "a bundle", FORMAT)
            if record.pop("sha256") != _checksum(record):
                raise ValueError("its manifest does not match its hash")
            manifest = from_json(_Manifest, record)
            modules = _read_modules(file, (case for batch in manifest.batches for case in batch.cases))
        batches = list(_batches(manifest, modules, path))
    except (InputError, FileNotFoundError):
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: the bundle is damaged: {error}") from None
    return Bundle(path=path, iree_version=manifest.iree, allow=manifest.allow, batches=batches)


def _read_modules(file: zipfile.ZipFile, cases: Iterable[_StoredCase]) -> dict[_StoredModule, Module]:
    modules = {}
    for stored in {case.module for case in cases if case.module}:
        content, code = _read_checked(file, _member(stored.sha256), stored.sha256), None
        if stored.code:
            code = from_json(ModuleCode, json.loads(_read_checked(file, _code_member(stored.code), stored.code)))
        modules[stored] = Module(content=content, sha256=stored.sha256, kernel_count=stored.kernels, code=code)
    return modules


def _read_checked(file: zipfile.ZipFile, name: str, sha256: str) -> bytes:
    content = _read(file, name)
    if digest(content) != sha256:
        raise ValueError(f"{name} does not match its hash")
    return content


def _batches(manifest: _Manifest, modules: Mapping[_StoredModule, Module], path: Path) -> Iterator[Prebuilt]:
    seen: Counter[tuple[str, str, str]] = Counter()
    for batch in manifest.batches:
        builds = {}
        for stored in batch.cases:
            name = batch.target, stored.config, stored.pipeline
            builds[_case(stored, path, namesakes=seen[name])] = _build(stored, modules)
            seen[name] += 1
        target = Target.parse(batch.target)
        yield Prebuilt(
            target=target,
            flags=batch.flags,
            iree_version=manifest.iree,
            needs=batch.needs,
            builds=builds,
            idle=batch.idle_settings,
            repertoire=manifest.repertoires.get(batch.target, Repertoire()),
        )


def _case(stored: _StoredCase, path: Path, namesakes: int) -> Case:
    return Case(
        GemmConfig.parse(stored.config),
        Pipeline(stored.pipeline, compilation_info=stored.compilation_info),
        origin=str(path),
        source=stored.edited_mlir,
        edited=stored.edited_mlir is not None,
        namesakes=namesakes,
        compile_only=stored.compile_only,
        required_instructions=tuple(RequiredInstruction(*each) for each in stored.required_instructions),
    )


def _build(stored: _StoredCase, modules: Mapping[_StoredModule, Module]) -> Build:
    if stored.module is None:
        return stored.failure or Failure(Stage.COMPILE, crash_in(stored.error) or diagnostic(stored.error))
    evidence = None if stored.dispatches is None else Evidence(stored.dispatches, stored.unreadable)
    decided = None if stored.codegen is None else Decided(dispatches=stored.codegen, is_preset=stored.is_preset)
    return Compiled(modules[stored.module], evidence, stored.warnings, decided, stored.compile_seconds)


def _member(sha256: str) -> str:
    return f"modules/{sha256}.vmfb"


def _code_member(sha256: str) -> str:
    return f"code/{sha256}.json"


def _checksum(manifest: dict[str, Any]) -> str:
    return digest(json.dumps(manifest, sort_keys=True).encode())


def _read(file: zipfile.ZipFile, name: str) -> bytes:
    if file.getinfo(name).file_size > _MEMBER_LIMIT:
        raise ValueError(f"{name} is past the limit of {_MEMBER_LIMIT >> 20} MiB")
    return file.read(name)
