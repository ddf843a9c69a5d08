"""The list of back ends, and targets: a back end with one of its architectures."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from generators.errors import InputError, unknown
from runner.backends import cpu, cuda, rocm, vulkan
from runner.backends.backend import Backend

BACKENDS = {backend.name: backend for backend in (cpu.CPU, cuda.CUDA, rocm.ROCM, vulkan.VULKAN)}


@dataclass(frozen=True)
class Target:
    backend_name: str
    architecture: str = ""  # Or a product. Empty in a bare name, which `Machine` makes concrete.

    @classmethod
    def parse(cls, text: str) -> "Target":
        name, colon, architecture = text.partition(":")
        backend = next((each for each in BACKENDS.values() if name in (each.name, *each.aliases)), None)
        if backend is None:
            raise unknown("target", text, BACKENDS)
        if colon and not re.fullmatch(r"[\w.-]+", architecture):
            raise InputError(f"malformed target {text!r}: write it like cuda:sm_80 or cpu:x86-64-v3")
        if colon and backend.refuses_other_architectures and architecture not in backend.architectures:
            raise unknown("target", text, known_targets(backend))
        is_host = architecture == "host" and backend.gpus is None
        return cls(backend.name, "" if is_host else architecture)

    def __str__(self) -> str:
        return f"{self.backend_name}:{self.architecture}" if self.architecture else self.backend_name

    @property
    def backend(self) -> Backend:
        return BACKENDS[self.backend_name]

    @property
    def names(self) -> tuple[str, ...]:
        return target_names(str(self))


@cache
def target_names(target: str) -> tuple[str, ...]:
    """All that suites, known failures and allowances may call a target.

    `rocm:mi300x` is also `rocm` and `rocm:gfx942`. The compiler still gets the product's name, from
    which it takes the number of compute units. A results file may hold a back end that we lack.
    """
    name, _, product = target.partition(":")
    architecture = BACKENDS[name].products.get(product) if name in BACKENDS else None
    return (target, name, f"{name}:{architecture}") if architecture else (target, name)


def known_targets(backend: Backend) -> list[str]:
    return [f"{backend.name}:{each}" for each in (*backend.architectures, *backend.products)]


def backend_of_pattern(pattern: str) -> Backend:
    """A pattern is a back end's name, a target's, or a glob such as `rocm:gfx9*`."""
    name = pattern.partition(":")[0]
    if name not in BACKENDS:
        raise unknown("target", pattern, BACKENDS)
    return BACKENDS[name]


def matches_a_known_target(pattern: str) -> bool:
    backend = backend_of_pattern(pattern)
    return any(fnmatchcase(name, pattern) for name in (backend.name, *known_targets(backend)))


def serves(backend: Backend, uri: str) -> bool:
    return uri.partition("://")[0] in backend.drivers


def backend_of_uri(uri: str) -> Backend:
    for backend in BACKENDS.values():
        if serves(backend, uri):
            return backend
    raise InputError(f"unknown device {uri!r}: `gemmcheck doctor` lists the URIs of those present")
