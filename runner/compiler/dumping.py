"""Has the compiler write out what the audit, the emulator and the reader of decisions need, and gathers it.

`--iree-hal-dump-executable-configurations-to` is of no use here: it moves the places that errors name into its files.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.backends.targets import Target
from runner.compiler.build import ModuleCode

# Names among the dumps. The others go by their file's.
CALLERS = "callers"
_HOST_MODULE = "host"
# The name of an executable follows these.
CONFIGURED = "configured "
PRESET = "preset "

_LLVM_IR = ".optimized.ll"
_BEFORE_EXECUTABLES = "iree-hal-materialize-interfaces"
_BEFORE_VM = "iree-vm-conversion"
_CONFIGURES = "iree-hal-configure-executables"
_APPLIES_SPECS = "iree-codegen-materialize-user-configs"
_SPEC_FLAGS = ("--iree-codegen-tuning-spec-path", "--iree-codegen-transform-dialect-library")


def names_a_tuning_spec(flag: str) -> bool:
    return flag.partition("=")[0] in _SPEC_FLAGS


def dump_flags(target: Target, given: Sequence[str], folder: Path) -> list[str]:
    """`given` are the user's flags."""
    flags = [
        f"--mlir-print-ir-before={_BEFORE_EXECUTABLES}",
        f"--mlir-print-ir-after={_CONFIGURES}",
        f"--mlir-print-ir-tree-dir={folder / 'passes'}",
    ]
    if any(map(names_a_tuning_spec, given)):
        flags.append(f"--mlir-print-ir-after={_APPLIES_SPECS}")
    if isa := target.instruction_set:
        flags.append(f"{isa.dump_flag}={folder / 'code'}")
        flags += [f"--mlir-print-ir-after={name}" for name in isa.dumped_passes]
    if target.backend.is_emulated:
        flags += [
            f"--iree-hal-dump-executable-intermediates-to={folder / 'code'}",
            f"--mlir-print-ir-before={_BEFORE_VM}",
            "--mlir-print-op-generic",
            "--mlir-print-elementsattrs-with-hex-if-larger=0",
        ]
    else:
        flags.append("--mlir-elide-elementsattrs-if-larger=16")
    return list(dict.fromkeys(flags))


def dumped_suffixes(target: Target) -> tuple[str, ...]:
    isa = target.instruction_set
    audited = (isa.code.suffix, isa.hashed_code.suffix) if isa else ()
    return (*audited, _LLVM_IR) if target.backend.is_emulated else audited


def collect_dumps(target: Target, folder: Path) -> dict[str, str]:
    """Out of the folder that `dump_flags` named."""

    def text_of(place: Path, name: str) -> str:
        return "".join(path.read_text("utf-8", errors="replace") for path in sorted(place.rglob(f"*_{name}.mlir")))

    code = [path for path in sorted(folder.glob("code/*")) if path.name.endswith(dumped_suffixes(target))]
    dumps = {path.name: path.read_text("utf-8", errors="replace") for path in code}
    dumps[CALLERS] = text_of(folder, _BEFORE_EXECUTABLES)
    dumps[_HOST_MODULE] = text_of(folder, _BEFORE_VM)
    for name in target.instruction_set.dumped_passes if target.instruction_set else ():
        dumps[name] = text_of(folder, name)
    for place in folder.glob("passes/*/hal_executable_*"):
        for prefix, name in ((CONFIGURED, _CONFIGURES), (PRESET, _APPLIES_SPECS)):
            if text := text_of(place, name):
                dumps[prefix + place.name.removeprefix("hal_executable_")] = text
    return dumps


def module_code(dumps: Mapping[str, str]) -> ModuleCode | None:
    if not dumps.get(_HOST_MODULE):
        return None
    return ModuleCode(dumps[_HOST_MODULE], tuple(text for name, text in dumps.items() if name.endswith(_LLVM_IR)))
