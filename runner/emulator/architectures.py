"""What the emulator must know of a GPU that the code itself does not say."""

from dataclasses import dataclass
from enum import Enum, auto

from runner.emulator.errors import Unsupported

MOST_THREADS = 1024  # In a workgroup, on all of them.
_KIB = 1024


class Family(Enum):
    CDNA2 = auto()
    CDNA3 = auto()
    CDNA4 = auto()
    RDNA3 = auto()
    RDNA4 = auto()
    NVIDIA = auto()


@dataclass(frozen=True)
class Architecture:
    name: str
    family: Family
    shared_bytes: int  # The most that one workgroup can have.

    @property
    def is_nvidia(self) -> bool:
        return self.family is Family.NVIDIA

    @property
    def is_cdna(self) -> bool:
        return self.family in (Family.CDNA2, Family.CDNA3, Family.CDNA4)

    @property
    def wave_size(self) -> int:
        """Unless a kernel asks for another."""
        return 64 if self.is_cdna else 32


# AMD's limits are those that LLVM enforces. NVIDIA's are from CCCL's `arch_traits.h`.
_ARCHITECTURES = (
    Architecture("gfx90a", Family.CDNA2, 64 * _KIB),
    Architecture("gfx942", Family.CDNA3, 64 * _KIB),
    Architecture("gfx950", Family.CDNA4, 160 * _KIB),
    *(Architecture(f"gfx{each}", Family.RDNA3, 64 * _KIB) for each in (1100, 1101, 1102, 1103, 1150, 1151, 1152)),
    *(Architecture(f"gfx{each}", Family.RDNA4, 64 * _KIB) for each in (1200, 1201)),
    Architecture("sm_60", Family.NVIDIA, 48 * _KIB),
    Architecture("sm_70", Family.NVIDIA, 96 * _KIB),
    Architecture("sm_75", Family.NVIDIA, 64 * _KIB),
    Architecture("sm_80", Family.NVIDIA, 163 * _KIB),
    Architecture("sm_86", Family.NVIDIA, 99 * _KIB),
    Architecture("sm_87", Family.NVIDIA, 163 * _KIB),
    Architecture("sm_89", Family.NVIDIA, 99 * _KIB),
    Architecture("sm_90", Family.NVIDIA, 227 * _KIB),
    Architecture("sm_120", Family.NVIDIA, 99 * _KIB),
)


def architecture_named(name: str) -> Architecture:
    for architecture in _ARCHITECTURES:
        if architecture.name == name:
            return architecture
    raise Unsupported(f"the architecture {name}")
