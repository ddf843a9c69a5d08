"""Finds the settings that change no code. A flag that a release has stopped heeding is one."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import TYPE_CHECKING

from generators.suite.case import Case
from runner.compiler.build import Compiled, Module
from runner.system import scratch

if TYPE_CHECKING:
    from runner.compiler.builder import Builder

COMPILATION_INFO = "compilation_info"

_HOST_PART = "module.fb"


class Effect(IntEnum):
    """What a setting changes in a module. The host's part quotes the target, so many a flag changes it in name only."""

    NOTHING = 0
    HOST_PART = 1
    KERNELS = 2


def idle_settings(builder: "Builder", cases: Sequence[Case]) -> tuple[str, ...]:
    """The cases share a pipeline, and compile. Each setting is left out in turn.

    The audit already requires the instruction of a pinned intrinsic, so such an attribute is not tried.
    """
    if not cases:
        return ()
    pipeline, spec = cases[0].pipeline, builder.toolchain.spec
    idle = [flag for flag in pipeline.flags if effect_of_flag(builder, cases, flag) is Effect.NOTHING]
    isa = spec.target.instruction_set
    if pipeline.compilation_info and not (isa and isa.pinned_by(pipeline.compilation_info)):
        plain = [replace(case, pipeline=replace(pipeline, compilation_info=None)) for case in cases]
        if _difference(builder, cases, builder, plain) is Effect.NOTHING:
            idle.append(COMPILATION_INFO)
    return tuple(idle)


def effect_of_flag(builder: "Builder", cases: Sequence[Case], flag: str) -> Effect:
    """Of one of the builder's flags."""
    spec = builder.toolchain.spec
    others = spec._replace(flags=tuple(each for each in spec.flags if each != flag))
    return _difference(builder, cases, builder.changed(spec=others), cases)


def _difference(builder: "Builder", cases: Sequence[Case], other: "Builder", other_cases: Sequence[Case]) -> Effect:
    """The first case alone settles it for most settings."""
    effect = Effect.NOTHING
    for count in sorted({1, len(cases)}):
        for ours, theirs in zip(_modules(builder, cases[:count]), _modules(other, other_cases[:count]), strict=True):
            differing = {name for name in ours | theirs if ours.get(name) != theirs.get(name)}
            if differing - {_HOST_PART}:
                return Effect.KERNELS
            if differing:
                effect = Effect.HOST_PART
    return effect


def _modules(builder: "Builder", cases: Sequence[Case]) -> list[dict[str, bytes]]:
    builds = builder.build_exactly(cases).values()
    return [_parts(build.module) if isinstance(build, Compiled) else {"failure": b""} for build in builds]


def _parts(module: Module) -> dict[str, bytes]:
    """A module is a ZIP file. Its parts name the folder that it was built in, and its checksums cover that name."""
    if not zipfile.is_zipfile(content := io.BytesIO(module.content)):
        return {"whole": module.content}
    with zipfile.ZipFile(content) as archive:
        return {name: scratch.FOLDER_NAME.sub(b"", archive.read(name)) for name in archive.namelist()}
