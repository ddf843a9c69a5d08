"""This machine's CPU and memory."""

import os
import platform
import re
from functools import cache
from pathlib import Path


@cache
def _cpuinfo() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    first_core = path.read_text("utf-8", errors="replace").partition("\n\n")[0] if path.exists() else ""
    return dict(re.findall(r"^(.+?)\s*: *(.*)$", first_core, re.MULTILINE))


def cpu_name() -> str:
    return _cpuinfo().get("model name") or platform.processor() or platform.machine()


def cpu_features() -> tuple[str, ...]:
    return tuple((_cpuinfo().get("flags") or _cpuinfo().get("Features", "")).split())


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
