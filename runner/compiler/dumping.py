"""Has the compiler write out the code that the audit and the emulator read, and gathers it."""

from collections.abc import Mapping
from pathlib import Path

from runner.backends.targets import Target
from runner.compiler.build import ModuleCode

# Names among the dumps. The others go by their file's.
FLOW_MODULE = "flow"
_HOST_MODULE = "host"

_LLVM_IR = ".optimized.ll"


def dump_flags(target: Target, folder: Path) -> list[str]:
    if target.instruction_set is None:
        return []
    flags = [
        f"{target.instruction_set.dump_flag}={folder / 'code'}",
        "--mlir-print-ir-after=iree-flow-deduplicate-executables",
        f"--mlir-print-ir-tree-dir={folder / 'passes'}",
    ]
    if target.backend.is_emulated:
        flags += [
            f"--iree-hal-dump-executable-intermediates-to={folder / 'code'}",
            "--mlir-print-ir-before=iree-vm-conversion",
            "--mlir-print-op-generic",
            "--mlir-print-elementsattrs-with-hex-if-larger=0",
        ]
    return list(dict.fromkeys(flags))


def dumped_suffixes(target: Target) -> tuple[str, ...]:
    isa = target.instruction_set
    audited = (isa.code.suffix, isa.hashed_code.suffix) if isa else ()
    return (*audited, _LLVM_IR) if target.backend.is_emulated else audited


def collect_dumps(target: Target, folder: Path) -> dict[str, str]:
    """Out of the folder that `dump_flags` named."""

    def text_of(pattern: str) -> str:
        return "".join(path.read_text("utf-8", errors="replace") for path in folder.glob(pattern))

    code = [path for path in sorted(folder.glob("code/*")) if path.name.endswith(dumped_suffixes(target))]
    dumps = {path.name: path.read_text("utf-8", errors="replace") for path in code}
    dumps[FLOW_MODULE] = text_of("passes/**/*deduplicate*.mlir")
    dumps[_HOST_MODULE] = text_of("passes/**/*vm-conversion.mlir")
    return dumps


def module_code(dumps: Mapping[str, str]) -> ModuleCode | None:
    if not dumps.get(_HOST_MODULE):
        return None
    return ModuleCode(dumps[_HOST_MODULE], tuple(text for name, text in dumps.items() if name.endswith(_LLVM_IR)))
