"""Writes the folder that goes with a bug report."""

import json
import os
from pathlib import Path

import numpy as np

from generators.config import GemmConfig, kernel_name
from generators.files import parse_versioned, read_text, replace_own_files
from generators.mlir.builder import argument
from generators.signature import Signature, signature
from runner.compiler.cache import digest
from runner.compiler.inputs import named_paths
from runner.device import qemu
from runner.device.tensors import to_bytes
from runner.engine.job import OnDevices
from runner.oracle.numbers import bits_of, encode
from runner.oracle.trials import Trial
from runner.results.failure import ChangedInput, Timeout, Violation
from runner.triage.accepted import accepted_words
from runner.triage.finding import Finding
from runner.triage.issue import issue_text
from runner.triage.script import (
    INPUT_RETURNER,
    MLIR_FILE,
    Execution,
    as_found_by_emulation,
    audit_steps,
    compile_steps,
    execution_steps,
)
from runner.triage.witness import Witness

FORMAT = 1
_RECORD = "repro.json"

Files = dict[str, str | bytes]


@np.errstate(all="ignore")
def write_reproducer(folder: Path, finding: Finding, witness: Witness | None) -> list[Path]:
    """In place of an earlier one. Returns the copies that were kept of its edited files."""
    job, symptom = finding.job, finding.failure.symptom
    flags, files = _with_own_files(job.spec.all_flags(finding.result.iree))
    timeout = symptom.seconds if isinstance(symptom, Timeout) else None
    files[MLIR_FILE] = job.case.mlir
    if witness:
        execution, data = _execution(finding, witness.trial)
        files |= data
        steps = execution_steps(flags, execution, timeout)
    elif isinstance(symptom, Violation) and (isa := job.target.instruction_set):
        steps = audit_steps(flags, isa, symptom)
    else:
        steps = compile_steps(flags, timeout)
    files["run.sh"] = as_found_by_emulation(steps.script, finding.failure) if finding.is_emulated else steps.script
    files["issue.md"] = issue_text(finding, witness, str(files[MLIR_FILE]), steps.commands)

    contents = {name: _encoded(content) for name, content in files.items()}
    record = {
        "format": FORMAT,
        "id": job.case.id,
        "target": str(job.target),
        "flags": job.flags,
        "files": list(contents),
        "sha256": {name: digest(content) for name, content in contents.items()},
    }
    contents[_RECORD] = _encoded(json.dumps(record, indent=1) + "\n")
    return replace_own_files(folder, contents, _earlier_files(folder))


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def _earlier_files(folder: Path) -> dict[str, str | None]:
    """What an earlier reproducer in this folder consists of, with the digests that it recorded."""
    if not (path := folder / _RECORD).exists():
        return {}
    record = parse_versioned(read_text(path), path, "the record of a reproducer", FORMAT)
    names, digests = record.get("files"), record.get("sha256")
    names = names if isinstance(names, list) else []
    digests = digests if isinstance(digests, dict) else {}
    return {str(name): digests.get(str(name)) for name in names} | {_RECORD: digest(path.read_bytes())}


def _with_own_files(flags: tuple[str, ...]) -> tuple[tuple[str, ...], Files]:
    """Copies of the files that flags name, and the flags naming those, so that the folder can move.

    A folder may hold anything, so it stays where it is and gets its full path.
    """
    files: Files = {}
    moved = []
    for flag in flags:
        name, equals, value = flag.partition("=")
        pieces = []
        for path in named_paths(flag):
            before, _, value = value.partition(path)
            if os.path.isfile(path):
                copy = f"flag{len(files)}-{Path(path).name}"
                files[copy] = Path(path).read_bytes()
                pieces += [before, copy]
            else:
                pieces += [before, os.path.abspath(path) if _may_take_a_folder(name) else path]
        moved.append("".join([name, equals, *pieces, value]))
    return tuple(moved), files


def _may_take_a_folder(flag_name: str) -> bool:
    """Another flag's value, such as `local`, may be a folder's name by chance."""
    return flag_name.endswith(("-from", "-to", "-dir", "-path", "-paths"))


def _execution(finding: Finding, trial: Trial) -> tuple[Execution, Files]:
    config, symptom = finding.job.case.config, finding.failure.symptom
    tensors, function = signature(config), kernel_name(config)
    files: Files = {}
    for number, (tensor, array) in enumerate(zip(tensors.arguments, trial.arguments, strict=True)):
        files[f"input{number}.bin"] = to_bytes(array, tensor.element).tobytes()
    for number, (tensor, part) in enumerate(zip(tensors.results, trial.parts, strict=True)):
        files[f"expected{number}.bin"] = encode(part.expected_result(), tensor.element).tobytes()
        files[f"accepted{number}.txt"] = accepted_words(part)
    if isinstance(symptom, ChangedInput):
        position, number = symptom.position, len(tensors.results)
        words = bits_of(trial.arguments[position]).ravel()
        width = 2 * words.itemsize
        files[MLIR_FILE] = finding.job.case.mlir + _input_returner(config, position)
        files[f"expected{number}.bin"] = files[f"input{position}.bin"]
        files[f"accepted{number}.txt"] = "".join(f"{word:0{width}x} {word:0{width}x}\n" for word in words.tolist())
        tensors = Signature(tensors.arguments, (*tensors.results, tensors.arguments[position]))
        function = INPUT_RETURNER
    return Execution(_device(finding), function, tensors, trial.arguments, _qemu_cpu(finding)), files


def _qemu_cpu(finding: Finding) -> str:
    placement, needs = finding.batch.placement, finding.batch.source.needs
    return qemu.cpu_model(needs) if needs and isinstance(placement, OnDevices) and placement.runtime.launcher else ""


def _device(finding: Finding) -> str:
    """The driver alone where that will do. Another of the host's devices may not fit the module."""
    backend, placement = finding.job.target.backend, finding.batch.placement
    has_others = len(finding.machine.devices(backend).devices) > 1 or bool(finding.machine.settings.device)
    return placement.device.uri if has_others and isinstance(placement, OnDevices) else backend.drivers[0]


def _input_returner(config: GemmConfig, position: int) -> str:
    """`iree-run-module` shows only results, so this hands one input's own buffer back as a further one."""
    tensors = signature(config)
    arguments = [argument(tensor.as_passed, config.dynamic, "") for tensor in tensors.arguments]
    lines = []
    for number, value in enumerate(arguments):
        sizes = {axis: f"%size{number}_{axis}" for axis, size in enumerate(value.sizes) if size == "?"}
        for axis, name in sizes.items():
            lines.append(f"{name} = hal.buffer_view.dim<%view{number} : !hal.buffer_view>[{axis}] : index")
        dynamic = "{" + ", ".join(sizes.values()) + "}" if sizes else ""
        lines.append(f"%input{number} = hal.tensor.import %view{number} : !hal.buffer_view -> {value.type}{dynamic}")

    views = ", ".join(f"%view{number}: !hal.buffer_view" for number in range(len(arguments)))
    inputs = ", ".join(f"%input{number}" for number in range(len(arguments)))
    input_types = ", ".join(value.type for value in arguments)
    results = ", ".join(f"%result{number}" for number in range(len(tensors.results)))
    result_types = ", ".join(argument(tensor, config.dynamic, "").type for tensor in tensors.results)
    lines.append(f"{results} = func.call @{kernel_name(config)}({inputs}) : ({input_types}) -> ({result_types})")
    lines.append(f"return {results}, %view{position} : {result_types}, !hal.buffer_view")
    body = "".join(f"  {line}\n" for line in lines)
    return f"\nfunc.func @{INPUT_RETURNER}({views}) -> ({result_types}, !hal.buffer_view) {{\n{body}}}\n"
