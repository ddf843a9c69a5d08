"""Generated folders: one `.mlir` per kernel, and a manifest of the cases and of what was written."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from generators.config import GemmConfig, kernel_name
from generators.errors import InputError
from generators.files import parse_versioned, read_text, replace_own_files
from generators.mlir import emit_mlir
from generators.operations.sources import MAX_CONSTANT_BYTES
from generators.suite.case import Case

FORMAT = 1
MANIFEST = "manifest.gemm.json"
DEFAULT_FOLDER = Path("suites/generated")

_KERNEL_FILE = re.compile(r"gemm_\w+\.mlir", re.ASCII)
_MAX_KERNEL_BYTES = 3 * MAX_CONSTANT_BYTES  # A constant takes two digits for each byte.


class WrittenFolder(NamedTuple):
    kernels: int
    earlier_ids: frozenset[str]  # The cases that the folder held before.
    copies: list[Path]  # Of the files that had been edited.


class _Manifest(NamedTuple):
    cases: dict[str, str]  # A case's ID, and its file.
    files: dict[str, str]  # A file, and the digest of the text that it was given.


def write_folder(folder: Path, configs: Sequence[GemmConfig]) -> WrittenFolder:
    """Replace what an earlier call wrote there, and nothing else. An edited kernel is kept as a copy."""
    earlier_ids: frozenset[str] = frozenset()
    ours: dict[str, str] = {}
    if (folder / MANIFEST).exists():
        earlier = _read_manifest(folder)
        earlier_ids = frozenset(earlier.cases)
        # Nothing records the manifest's own digest, so it counts as unedited.
        ours = earlier.files | {MANIFEST: _digest(read_text(folder / MANIFEST))}

    kernels = {_file_name(config): config for config in configs}
    texts = {name: emit_mlir(config) for name, config in kernels.items()}
    manifest = {
        "format": FORMAT,
        "cases": {config.id: _file_name(config) for config in configs},
        "files": {name: _digest(text) for name, text in texts.items()},
    }
    # The manifest comes last, so that it never lists a file that is yet to be written.
    texts[MANIFEST] = json.dumps(manifest, indent=1) + "\n"
    copies = replace_own_files(folder, {name: text.encode() for name, text in texts.items()}, ours)
    return WrittenFolder(kernels=len(kernels), earlier_ids=earlier_ids, copies=copies)


def read_folder(folder: Path) -> list[Case]:
    """The cases, each with the text that its file has now."""
    manifest = _read_manifest(folder)
    texts = {name: read_text(folder / name, _MAX_KERNEL_BYTES) for name in manifest.files}
    try:
        file_names = {GemmConfig.parse(case_id): name for case_id, name in manifest.cases.items()}
    except InputError as error:
        raise InputError(f"{folder / MANIFEST}: {error}") from None
    edited = {name for name, text in texts.items() if _digest(text) != manifest.files[name]}
    return [
        Case(config, origin=str(folder), source=texts[name], edited=name in edited)
        for config, name in file_names.items()
    ]


def cases_of_kernel(path: Path) -> list[Case]:
    """There are none, unless it is a file of a generated folder."""
    if not _KERNEL_FILE.fullmatch(path.name) or path not in folder_files(path.parent):
        return []
    return [case for case in read_folder(path.parent) if _file_name(case.config) == path.name]


def folder_files(folder: Path) -> list[Path]:
    """The manifest and the kernels that it lists. A folder without a manifest has none."""
    if not (folder / MANIFEST).exists():
        return []
    return [folder / name for name in (MANIFEST, *_read_manifest(folder).files)]


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / MANIFEST
    document = parse_versioned(read_text(path), place=path, what="a manifest of generated cases", newest=FORMAT)
    cases, files = document.get("cases"), document.get("files")
    if not (
        isinstance(cases, dict)
        and isinstance(files, dict)
        and all(_KERNEL_FILE.fullmatch(name) for name in files)
        and all(isinstance(name, str) and name in files for name in cases.values())
    ):
        raise InputError(f"{path}: the manifest is damaged; move the folder away and generate it again")
    return _Manifest(cases=cases, files=files)


def _file_name(config: GemmConfig) -> str:
    return f"{kernel_name(config)}.mlir"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
