"""Refuses, before any work is done, an output that would destroy an input or another output."""

import itertools
import os
import re
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from generators.errors import InputError
from generators.files import check_writable, file_identity, is_stream
from generators.suite.folder import MANIFEST


class Kind(Enum):
    """What an output holds. It may replace an earlier file of its own kind."""

    RESULTS = auto()
    BUNDLE = auto()
    REPORT = auto()  # Any output that gemmcheck never reads.


class Output(NamedTuple):
    option: str  # As the user types it: `--json`.
    path: Path | None  # None if the option was not given.
    kind: Kind


class _InputFormat(NamedTuple):
    """A sort of file that users give to gemmcheck."""

    description: str
    written_as: Kind | None = None


_RESULTS = _InputFormat("a results file", written_as=Kind.RESULTS)
_BUNDLE = _InputFormat("a bundle", written_as=Kind.BUNDLE)
_FORMATS_BY_ENDING = {
    ".toml": _InputFormat("a suite or a list of known failures"),
    ".mlir": _InputFormat("an MLIR source"),
    ".mlirbc": _InputFormat("a model"),
    ".onnx": _InputFormat("a model"),
    ".onnx.data": _InputFormat("a model's weights"),
    ".zip": _BUNDLE,
    MANIFEST: _InputFormat("the manifest of a generated folder"),
}

# Results files and bundles may have any name, and may be large. Their first bytes tell them.
_HEAD_BYTES = 64 << 10
_RESULTS_HEAD = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{(?=.*"format"\s*:)(?=.*"results"\s*:\s*\[)', re.DOTALL)
# A zip's signature, the rest of its first member's header, and that member's name.
_BUNDLE_HEAD = re.compile(rb"PK\x03\x04.{26}(?:manifest\.json|modules/)", re.DOTALL)


def check_outputs(outputs: Iterable[Output], inputs: Iterable[Path] = ()) -> None:
    """Raise InputError unless every output can be written with nothing lost but an earlier output."""
    given = [(output, output.path) for output in outputs if output.path is not None]
    if not given:
        return
    inputs_by_identity = {file_identity(path): path for path in inputs}
    for output, path in given:
        try:
            check_writable(path)
        except InputError as error:
            raise InputError(f"{output.option} {error}") from None
        holds_data = not (path.is_char_device() or path.is_fifo())
        if holds_data and (source := inputs_by_identity.get(file_identity(path))):
            raise InputError(f"{output.option} {path} would overwrite the input {source}; choose another file")
        existing = _input_format(path)
        if existing and existing.written_as is not output.kind:
            raise InputError(
                f"{output.option} {path} would replace what looks like {existing.description}; "
                f"give {output.option} a file name of its own, or delete that file first"
            )
    for (first, first_path), (second, second_path) in itertools.combinations(given, 2):
        if clash := _clash(first_path, second_path):
            raise InputError(f"{first.option} {first_path} and {second.option} {second_path} {clash}")


def _clash(first: Path, second: Path) -> str | None:
    """Why the two cannot both be written, if they cannot."""
    if is_stream(first) and is_stream(second):
        return None
    if file_identity(first) == file_identity(second):
        return "are one file; give each its own"
    first, second = first.resolve(), second.resolve()
    if first in second.parents or second in first.parents:
        return "cannot both be files, as one lies inside the other"
    return None


def _input_format(path: Path) -> _InputFormat | None:
    """What writing to the path would replace, if that is recognisably something that gemmcheck reads."""
    real = path.resolve()
    if is_stream(path) or not real.is_file():
        return None
    if os.access(real, os.R_OK):
        with real.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if _RESULTS_HEAD.match(head):
            return _RESULTS
        if _BUNDLE_HEAD.match(head):
            return _BUNDLE
    for ending, input_format in _FORMATS_BY_ENDING.items():
        if path.name.lower().endswith(ending) or real.name.lower().endswith(ending):
            return input_format
    return None
