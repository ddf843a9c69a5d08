"""Finds the settings that change no code. A flag that a release has stopped heeding is one."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from generators.suite.case import Case
from runner.compiler.build import Compiled, Module
from runner.system import scratch

if TYPE_CHECKING:
    from runner.compiler.builder import Builder

COMPILATION_INFO = "compilation_info"


def idle_settings(builder: "Builder", cases: Sequence[Case]) -> tuple[str, ...]:
    """The cases share a pipeline, and compile. Each setting is left out in turn.

    The audit already requires the instruction of a pinned intrinsic, so such an attribute is not tried.
    """
    if not cases:
        return ()
    pipeline, spec = cases[0].pipeline, builder.toolchain.spec
    idle = [flag for flag in pipeline.flags if is_idle_flag(builder, cases, flag)]
    isa = spec.target.instruction_set
    if pipeline.compilation_info and not (isa and isa.pinned_by(pipeline.compilation_info)):
        plain = [replace(case, pipeline=replace(pipeline, compilation_info=None)) for case in cases]
        if _are_the_same(builder, cases, builder, plain):
            idle.append(COMPILATION_INFO)
    return tuple(idle)


def is_idle_flag(builder: "Builder", cases: Sequence[Case], flag: str) -> bool:
    """Whether the modules are the same without one of the builder's flags."""
    spec = builder.toolchain.spec
    others = spec._replace(flags=tuple(each for each in spec.flags if each != flag))
    return _are_the_same(builder, cases, builder.changed(spec=others), cases)


def _are_the_same(builder: "Builder", cases: Sequence[Case], other: "Builder", other_cases: Sequence[Case]) -> bool:
    """The first case alone settles it for most settings."""
    return all(
        _modules(builder, cases[:count]) == _modules(other, other_cases[:count]) for count in sorted({1, len(cases)})
    )


def _modules(builder: "Builder", cases: Sequence[Case]) -> list[list[bytes]]:
    builds = builder.build_exactly(cases).values()
    return [_parts(build.module) if isinstance(build, Compiled) else [] for build in builds]


def _parts(module: Module) -> list[bytes]:
    """A module is a ZIP file. Its parts name the folder that it was built in, and its checksums cover that name."""
    if not zipfile.is_zipfile(content := io.BytesIO(module.content)):
        return [module.content]
    with zipfile.ZipFile(content) as archive:
        return [scratch.FOLDER_NAME.sub(b"", archive.read(member)) for member in archive.infolist()]
