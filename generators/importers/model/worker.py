"""The process that loads IREE, whose native code may crash. It takes a Request, and answers on its standard output."""

import os
import pickle
import sys
import traceback

from generators.errors import InputError, InternalError, SetupError
from generators.importers.model.findings import Findings, Refusal, Remark, Request
from generators.importers.model.gemms import find_gemms
from generators.importers.reading import LineError


def read(request: Request) -> Findings:
    try:
        from generators.importers.model.lowering import lower
        from generators.importers.model.snapshot import snapshot
    except ImportError as error:
        raise SetupError(
            f"reading a model needs IREE's compiler: run `pip install iree-base-compiler` ({error})"
        ) from None
    notes: list[str] = []
    with open(request.descriptor, "rb", closefd=False) as file:
        file.seek(0)
        try:
            lowered = lower(file, request.format, request.folder, notes)
        except InputError as error:
            if not notes:
                raise
            raise InputError(f"{notes[0]}; then {error}") from None
    findings = find_gemms(snapshot(lowered.module), request.tokens, lowered.unsigned)
    findings.notes += map(Remark, dict.fromkeys(notes))
    return findings


def _answer(request: Request) -> object:
    try:
        return read(request)
    except LineError as error:
        return Refusal(error.line, str(error))
    except (InputError, SetupError, OSError, MemoryError) as error:
        return error
    except Exception:
        return InternalError(traceback.format_exc())


def main() -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as answers:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever a library prints stays out of the answer.
        pickle.dump(_answer(pickle.load(sys.stdin.buffer)), answers)


if __name__ == "__main__":
    main()
