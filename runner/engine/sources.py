"""From what the user names to cases: built-in suites, suite files, generated folders, bundles, models and IDs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from generators.config import GemmConfig
from generators.errors import InputError, unknown
from generators.suite.case import Case, target_matches
from generators.suite.folder import DEFAULT_FOLDER, MANIFEST, cases_of_kernel, read_folder
from generators.suite.pin_block import PinBlock, PinnedId
from generators.suite.suite_file import SUFFIX, TargetMention, built_in_pipelines, built_in_suites, read_suite
from runner.backends.targets import Target, backend_of_pattern, known_targets, matches_a_known_target

if TYPE_CHECKING:
    from runner.engine.bundle import Bundle

Warn = Callable[[str], None]

_ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True)
class Source:
    name: str
    cases: list[Case]
    files: list[Path] = field(default_factory=list)  # Those that it was read from.
    mentions: list[TargetMention] = field(default_factory=list)
    bundle: Bundle | None = None
    pins: Sequence[PinBlock | PinnedId] = ()  # Their cases depend on the target.
    is_named: bool = True  # By the user, and not merely found. Then it is worth a warning if it gives no case.


def read_sources(names: Sequence[str], warn: Warn) -> list[Source]:
    """With no name, the built-in suites and all else that `pytest suites/` would take."""
    if names:
        return [_read_named(name, warn) for name in names]
    built_in = built_in_suites().values()
    contents = {path.read_bytes() for path in built_in}
    others = [path for path in _files_in(DEFAULT_FOLDER.parent) if path.read_bytes() not in contents]
    return [replace(read_file(path), is_named=False) for path in (*built_in, *others)]


def _read_named(name: str, warn: Warn) -> Source:
    path, built_in = Path(name), built_in_suites()
    if name in built_in and (path / MANIFEST).exists():
        warn(f"{name} is taken as your folder, and not as the built-in suite, which is {built_in[name]}")
    elif name in built_in:
        if path.exists():
            warn(f"{name} is taken as the built-in suite; write ./{name} for your own folder or file of that name")
        return replace(read_file(built_in[name]), name=name)
    if os.path.isdir(path):
        return _read_folder(name)
    if cases := cases_of_kernel(path):  # It may have been edited, and as a model it would be written anew.
        return Source(name, cases, files=[path])
    if os.path.exists(path):
        return _read_model(path, warn) if _is_model(path) else read_file(path)
    if re.match(r"\d+x", name) and "/" not in name and not name.lower().endswith(".zip"):
        return _read_id(name)
    if "/" in name or path.suffix:
        raise InputError(f"{name}: no such file or folder")
    raise unknown("suite", name, built_in)


def read_file(path: Path) -> Source:
    """A manifest, a bundle or a suite file."""
    if path.name == MANIFEST:
        return Source(str(path.parent), read_folder(path.parent), files=[path])
    if _is_bundle(path):
        from runner.engine.bundle import read_bundle  # Most runs have no use for it, and start sooner.

        bundle = read_bundle(path)
        return Source(str(path), bundle.cases, files=[path], bundle=bundle)
    suite = read_suite(path)
    for mention in suite.mentions:
        _check_backend(mention)
    return Source(str(path), suite.cases, files=[path], mentions=suite.mentions, pins=suite.pin_blocks)


def _is_model(path: Path) -> bool:
    if path.suffix in (".toml", ".json", ".zip"):  # Most runs have no use for the importers, and start sooner.
        return False
    from generators.importers.model.formats import is_model

    return is_model(path)


def _read_model(path: Path, warn: Warn) -> Source:
    """Its cases need no origin: an ID says all of one."""
    from generators import importers

    imported = importers.read_file(path)
    for note in imported.notes:
        print(f"note: {note}", file=sys.stderr, flush=True)
    for warning in imported.warnings:
        warn(warning)
    return Source(str(path), [Case(config, origin=str(path)) for config in imported.configs], files=[path])


def _is_bundle(path: Path) -> bool:
    """A pipe is not looked into, since it can be read only once."""
    if path.suffix.lower() == ".zip":
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE


def _files_in(folder: Path) -> list[Path]:
    return sorted([*folder.rglob(f"*{SUFFIX}"), *folder.rglob(MANIFEST)])


def _read_folder(name: str) -> Source:
    files = _files_in(Path(name))
    if not files:
        raise InputError(f"{name}: this folder has no {MANIFEST} and no *{SUFFIX} file")
    parts = [read_file(file) for file in files]
    cases = [case for part in parts for case in part.cases]
    mentions = [mention for part in parts for mention in part.mentions]
    return Source(name, cases, files=files, mentions=mentions, pins=[pin for part in parts for pin in part.pins])


def _read_id(id: str) -> Source:
    config_id, dot, name = id.partition(".")
    config = GemmConfig.parse(config_id)
    if not dot:
        return Source(id, [Case(config)])
    if pinned := PinnedId.named(config, name):
        return Source(id, [], pins=[pinned])
    pipelines = built_in_pipelines()
    if name not in pipelines:
        raise unknown("built-in pipeline", name, pipelines)
    return Source(id, [Case(config, pipelines[name])])


def _check_backend(mention: TargetMention) -> None:
    try:
        backend = backend_of_pattern(mention.pattern)
    except InputError as error:
        raise InputError(f"{mention.place}: {error}") from None
    if mention.needs_audit and backend.instruction_set_of(mention.pattern.partition(":")[2].rstrip("*")) is None:
        name = backend.name.upper()
        raise InputError(f"{mention.place}: {name} code is not audited, so no instruction can be required of it")


def warn_of_misspelt_targets(source: Source, requested: Iterable[Target], warn: Warn) -> None:
    """A compiler may have targets that we do not know of, so this is no error."""
    requested_names = [name for target in requested for name in target.names]
    for mention in source.mentions:
        if not matches_a_known_target(mention.pattern) and not target_matches([mention.pattern], requested_names):
            known = known_targets(backend_of_pattern(mention.pattern))
            warn(f"{mention.place}: {unknown('target', mention.pattern, known)}")
