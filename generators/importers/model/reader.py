"""Has a worker read a model, and makes cases of what it found."""

import contextlib
import io
import os
import pickle
import re
import signal
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from generators.errors import InputError
from generators.importers.cases import Cases
from generators.importers.flags import Flags
from generators.importers.model.findings import Findings, Refusal, Remark, Request, counted
from generators.importers.model.formats import MAX_FILE_BYTES, Format
from generators.importers.model_config import DEFAULT_TOKENS
from generators.importers.reading import LineError, Reading

TIMEOUT_SECONDS = 900
_PIECE = 1 << 20
_MAX_NOTES_IN_ERROR = 5
_IMPORT_ROOT = Path(__file__).parents[3]


class Remarks(NamedTuple):
    notes: list[str]
    warnings: list[str]


def read_program(file: io.BufferedReader, path: Path, format: Format, flags: Flags, cases: Cases) -> Remarks:
    """Adds the model's GEMMs to `cases`. Raises InputError if that makes none."""
    if re.match(rb"version \S*git-lfs", file.peek(1)):
        raise InputError("a Git LFS pointer, and not the model; run `git lfs pull`")
    tokens = tuple(flags.tokens or DEFAULT_TOKENS)
    with _seekable(file) as model:
        findings = _ask_worker(Request(model.fileno(), format, path.parent, tokens))
    refusals: dict[tuple[int, str], Remark] = {}  # A GEMM counts once, however many numbers of tokens there are.
    for variant in findings.variants:
        for note in cases.add(Reading([variant.fields], notes=[])):
            refusals[variant.gemm, note] = Remark(note, variant.place)
    lines = counted([*findings.notes, *refusals.values()])
    if not cases.configs:
        skipped = [line for line in lines if line.startswith("skipped")][:_MAX_NOTES_IN_ERROR]
        causes = [*skipped, *counted(findings.warnings)] or ["IREE lowers this model to no contraction"]
        raise InputError(f"no GEMM found: {'; '.join(causes)}")
    flags.used.add("--tokens")
    if any(variant.fields["dynamic"] for variant in findings.variants):
        counts = " and ".join(map(str, tokens))
        advice = "" if flags.tokens else "; choose others with the generator's --tokens"
        lines.insert(0, f"assumed {counts} for the inputs' dynamic sizes, and 1 for a dynamic batch{advice}")
    elif flags.tokens:
        lines.insert(0, "--tokens changed nothing, as the sizes of all its GEMMs are static")
    return Remarks(notes=lines, warnings=counted(findings.warnings))


@contextlib.contextmanager
def _seekable(file: BinaryIO) -> Iterator[BinaryIO]:
    """A pipe is copied to a file that has no name."""
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode):
        _check_size(status.st_size)
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        while piece := file.read(_PIECE):
            copy.write(piece)
            _check_size(copy.tell())
        copy.flush()
        _check_size(copy.tell())
        yield copy


def _check_size(size: int) -> None:
    if size == 0:
        raise InputError("no GEMM found: it is empty")
    if size > MAX_FILE_BYTES:
        raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB for a model")


def _ask_worker(request: Request) -> Findings:
    # -P keeps the user's folder off the path, where a model's own `onnx.py` or `onnx/` may lie.
    start = f"import sys; sys.path.append({str(_IMPORT_ROOT)!r}); from {__package__}.worker import main; main()"
    with subprocess.Popen(
        [sys.executable, "-P", "-c", start],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[request.descriptor],
        process_group=0,
    ) as worker:
        try:
            pickled, printed = worker.communicate(pickle.dumps(request), timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise InputError(f"IREE did not lower it within the limit of {TIMEOUT_SECONDS} s") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)  # With the compiler that it started.
    if not pickled:
        raise InputError(f"IREE crashed while reading it: {_cause(worker.returncode, printed)}")
    answer = pickle.loads(pickled)
    if isinstance(answer, Findings):
        return answer
    raise LineError(*answer) if isinstance(answer, Refusal) else answer


def _cause(status: int, printed: bytes) -> str:
    ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    lines = printed.decode(errors="replace").splitlines()
    return next((f"{ending}: {line}" for line in lines if "Assertion" in line or "ERROR" in line), f"{ending}")
