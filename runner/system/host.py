"""This machine's CPU and memory."""

import os
import platform
import re
from functools import cache
from pathlib import Path

_SVE_BYTES = Path("/proc/sys/abi/sve_default_vector_length")


@cache
def _cpuinfo() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    first_core = path.read_text("utf-8", errors="replace").partition("\n\n")[0] if path.exists() else ""
    return dict(re.findall(r"^(.+?)\s*: *(.*)$", first_core, re.MULTILINE))


def machine() -> str:
    return "aarch64" if platform.machine() == "arm64" else platform.machine()


def cpu_name() -> str:
    return _cpuinfo().get("model name") or platform.processor() or platform.machine()


def cpu_features() -> tuple[str, ...]:
    """As Linux names them. An Arm CPU with SVE also has one for the width that programs get, such as `sve256`."""
    features = (_cpuinfo().get("flags") or _cpuinfo().get("Features", "")).split()
    if _SVE_BYTES.exists():
        features.append(f"sve{8 * int(_SVE_BYTES.read_text())}")
    return tuple(features)


def cpu_identity() -> str:
    """Changes whenever `host` could mean something else to the compiler."""
    model = [_cpuinfo().get(key, "") for key in ("cpu family", "model", "CPU implementer", "CPU part")]
    return " ".join([platform.machine(), cpu_name(), *model, *cpu_features()])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    """What is installed, or a container's limit if that is less."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    path = Path("/sys/fs/cgroup/memory.max")
    limit = path.read_text().strip() if path.exists() else ""
    return min(installed, int(limit)) if limit.isdigit() else installed
