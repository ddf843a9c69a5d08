"""The list of back ends, and targets: a back end with one of its architectures."""

import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache

from generators.errors import InputError, unknown
from runner.backends import cpu, cuda, rocm, vmvx, vulkan
from runner.backends.backend import Backend
from runner.backends.instruction_set import InstructionSet

BACKENDS = {backend.name: backend for backend in (cpu.CPU, cuda.CUDA, rocm.ROCM, vulkan.VULKAN, vmvx.VMVX)}

_TOO_VAGUE = ("default", "generic")  # To stand without their back end.


@dataclass(frozen=True)
class Target:
    backend_name: str
    architecture: str = ""  # Or a product. Empty in a bare name, which `Machine` makes concrete.
    typed: str = field(default="", compare=False)  # As the user wrote it, if it has features.

    @classmethod
    def parse(cls, text: str) -> "Target":
        """A back end, an architecture or a product, or `BACKEND:ARCHITECTURE`. Case and separators do not count.

        A CPU may have features after it, as in `cpu:aarch64+i8mm+bf16`.
        """
        if re.fullmatch(r"[^:+]+(:[^:+]+)?\+[^:]*", text):
            return _with_features(text)
        name, colon, architecture = text.lower().partition(":")
        if (backend := _backend_called(name)) is None:
            return _only_target_called(text)
        if not colon:
            return cls(backend.name)
        if not re.fullmatch(r"[\w.-]+", architecture):
            raise InputError(f"malformed target {text!r}: write it like cuda:sm_80 or cpu:x86-64-v3")
        if known := _target_called(backend, architecture):
            return known
        if backend.refuses_other_architectures:
            raise _unknown_target(text, known_targets(backend) or [backend.name])
        return cls(backend.name, architecture)

    def __str__(self) -> str:
        return f"{self.backend_name}:{self.architecture}" if self.architecture else self.backend_name

    @property
    def file_name(self) -> str:
        return str(self).replace(":", "-")

    @property
    def backend(self) -> Backend:
        return BACKENDS[self.backend_name]

    @property
    def names(self) -> tuple[str, ...]:
        return target_names(str(self))

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.architecture.split("+")[1:])

    @property
    def instruction_set(self) -> InstructionSet | None:
        """None if its code is not audited."""
        return self.backend.instruction_set_of(self.architecture)

    @property
    def lacks_types(self) -> tuple[str, ...]:
        return self.backend.lacks_types(self.backend.products.get(self.architecture, self.architecture))

    def as_typed(self, feature: str) -> str:
        return next((each for each in self.typed.split("+")[1:] if each.lower() == feature), feature)

    @property
    def older(self) -> list["Target"]:
        """Those whose modules also run on this target's GPUs, the best first."""
        architecture = self.backend.products.get(self.architecture, self.architecture)
        return [Target(self.backend_name, each) for each in self.backend.older_than(architecture)]


def _with_features(text: str) -> Target:
    """Whether LLVM has each feature is for the compiler to say."""
    name, *features = text.split("+")
    if "," in text:
        raise InputError(f"malformed target {text!r}: write features with no commas, as in cpu:aarch64+i8mm+bf16")
    bare = Target.parse(name)
    implied_by = bare.backend.implied_by
    if implied_by is None or not bare.architecture:
        raise InputError(f"malformed target {text!r}: only a named CPU takes features, as in cpu:aarch64+i8mm")
    if not all(re.fullmatch(r"[\w.-]+", feature, re.ASCII) for feature in features):
        raise InputError(f"malformed target {text!r}: write each feature after a +, as in cpu:aarch64+i8mm+bf16")
    distinct = list(dict.fromkeys(feature.lower() for feature in features))
    for one, other in itertools.combinations(distinct, 2):
        if set(implied_by(one)) & set(implied_by(other)):
            raise InputError(f"target {text!r} has both {one} and {other}; give the option once for each")
    return Target(bare.backend_name, "+".join([bare.architecture, *distinct]), typed=text)


def _plain(name: str) -> str:
    """One spelling for `sm_80`, `SM80` and `sm-80`."""
    return re.sub(r"[-_ ]", "", name.lower())


def _backend_called(name: str) -> Backend | None:
    return next((each for each in BACKENDS.values() if _plain(name) in map(_plain, (each.name, *each.aliases))), None)


def _targets_by_name(backend: Backend) -> dict[str, Target]:
    """Under the plain spelling of each architecture, product and nickname."""
    meanings = {name: name for name in (*backend.architectures, *backend.products)} | dict(backend.nicknames)
    return {_plain(name): Target(backend.name, meaning) for name, meaning in meanings.items()}


def _target_called(backend: Backend, name: str) -> Target | None:
    return _targets_by_name(backend).get(_plain(name))


def _targets_called(name: str) -> list[Target]:
    return [target for backend in BACKENDS.values() if (target := _target_called(backend, name))]


def _only_target_called(text: str) -> Target:
    """For a name without its back end."""
    targets = _targets_called(text)
    if len(targets) > 1:
        raise InputError(f"target {text!r} may mean {' or '.join(map(str, targets))}: write one of those")
    if targets and _plain(text) not in _TOO_VAGUE:
        return targets[0]
    for backend in BACKENDS.values():
        if backend.architecture_prefix and re.fullmatch(rf"{backend.architecture_prefix}\w+", text.lower()):
            return Target(backend.name, text.lower())
    if "," in text:
        raise InputError(f"malformed target {text!r}: give the option once for each target")
    raise _unknown_target(text, BACKENDS)


def likely_meant(text: str) -> list[Target]:
    """For a name that is misspelt or has the wrong back end, such as `rocm:gfx924` or `cuda:gfx942`."""
    import difflib

    names = [name for backend in BACKENDS.values() for name in _targets_by_name(backend)]
    for word in text.split(":"):
        if not _backend_called(word) and (nearest := difflib.get_close_matches(_plain(word), names, n=1, cutoff=0.8)):
            return _targets_called(nearest[0])
    return []


def _unknown_target(text: str, choices: Collection[str]) -> InputError:
    if meant := likely_meant(text):
        return InputError(f"unknown target {text!r}; did you mean {' or '.join(repr(str(each)) for each in meant)}?")
    return unknown("target", text, choices)


@cache
def target_names(target: str) -> tuple[str, ...]:
    """All that suites, known failures and allowances may call a target.

    `rocm:mi300x` is also `rocm` and `rocm:gfx942`. The compiler still gets the product's name, from
    which it takes the number of compute units. `cpu:aarch64+i8mm+bf16` is also `cpu:aarch64`, and that
    with either feature. A results file may hold a back end that we lack.
    """
    name, _, product = target.partition(":")
    if (backend := BACKENDS.get(name)) is None:
        return target, name
    if "+" in target and backend.implied_by:
        bare, *features = target.split("+")
        features += [implied for feature in features for implied in backend.implied_by(feature)]
        return target, name, bare, *(f"{bare}+{feature}" for feature in features)
    architecture = backend.products.get(product.lower())
    return (target, name, f"{name}:{architecture}") if architecture else (target, name)


def known_targets(backend: Backend) -> list[str]:
    return [f"{backend.name}:{each}" for each in (*backend.architectures, *backend.products)]


def backend_of_pattern(pattern: str) -> Backend:
    """A pattern is a back end's name, a target's, or a glob such as `rocm:gfx9*`."""
    name = pattern.partition(":")[0]
    if name not in BACKENDS:
        raise _unknown_target(pattern, BACKENDS)
    return BACKENDS[name]


def matches_a_known_target(pattern: str) -> bool:
    backend = backend_of_pattern(pattern)
    if backend.implied_by:
        pattern = pattern.partition("+")[0]
    return any(fnmatchcase(name, pattern) for name in (backend.name, *known_targets(backend)))


def may_be_gpu_of(target: str, device: str) -> bool:
    """Whether a part of a device's name says nothing against its being a GPU that runs the target."""
    own = backend_of_pattern(target).name
    other_vendors = [word for each in BACKENDS.values() if each.gpus and each.name != own for word in each.gpus.brands]
    return not any(word in device.lower() for word in other_vendors)


def serves(backend: Backend, uri: str) -> bool:
    return uri.partition("://")[0] in backend.drivers


def backend_of_uri(uri: str) -> Backend:
    for backend in BACKENDS.values():
        if serves(backend, uri):
            return backend
    raise InputError(f"unknown device {uri!r}: `gemmcheck doctor` lists the URIs of those present")
