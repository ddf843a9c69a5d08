"""A suite's `[[intrinsics]]`: cases that are made once a compiler has said which intrinsics a target has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from generators.config import GemmConfig
from generators.errors import InputError, unknown
from generators.suite.case import Case, Pipeline
from generators.suite.intrinsic import Intrinsic
from generators.suite.pins import RELEASES, Codegen, Pin, Tiling


class Offer(NamedTuple):
    """What can be pinned on a target."""

    target: str = ""
    intrinsics: Sequence[Intrinsic] = ()
    codegens: Sequence[Codegen] = ()
    subgroup_size: int = 0
    most_threads: int = 0  # In a workgroup.
    shared_bytes: int = 0

    def pins(self, tiling: Tiling) -> Iterator[Pin]:
        for intrinsic in self.intrinsics:
            for codegen in self.codegens:
                if codegen.takes(intrinsic):
                    yield Pin(intrinsic=intrinsic, codegen=codegen, tiling=tiling, subgroup_size=self.subgroup_size)

    def pipeline_of(self, pin: Pin, place: str) -> Pipeline:
        """A pin that is past the target's limits is its author's mistake, and must not fail as the compiler's."""
        limits = (
            (pin.threads, self.most_threads, "threads"),
            (pin.shared_bytes, self.shared_bytes, "bytes of shared memory"),
        )
        for needed, most, what in limits:
            if needed > most:
                raise InputError(f"{place}: the pin {pin.name} needs {needed} {what}, and {self.target} has {most}")
        return pipeline_with(pin)


def pipeline_with(pin: Pin) -> Pipeline:
    return Pipeline(name=pin.name, compilation_info=pin.compilation_info, iree=RELEASES, pin=pin)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower())


def _names_in(offers: Sequence[Offer]) -> list[str]:
    return list(dict.fromkeys(intrinsic.name for offer in offers for intrinsic in offer.intrinsics))


@dataclass(frozen=True, kw_only=True)
class PinBlock:
    place: str  # The file and the line.
    names: Sequence[str]  # Of the intrinsics, with wildcards.
    tiling: Tiling
    codegens: Sequence[Codegen]
    variations: Sequence[dict[str, Any]]  # Of the fields that a pin leaves open.
    template: Case  # Has the tier, the targets and the origin.

    def cases(self, offer: Offer, target_names: Sequence[str]) -> list[Case]:
        if not self.template.is_for(target_names):
            return []
        return [
            replace(self.template, config=pin.config(**fields), pipeline=offer.pipeline_of(pin, self.place))
            for pin in offer.pins(self.tiling)
            if pin.codegen in self.codegens and any(_matches(pin.intrinsic.name, name) for name in self.names)
            for fields in self.variations
        ]

    def check_names(self, offers: Sequence[Offer], warn: Callable[[str], None]) -> None:
        """Another target may have an intrinsic that these lack, so this is no error.

        A block may have a wildcard for each vendor. Those are in doubt only if the block matches nothing.
        """
        offered = _names_in(offers)
        unmatched = [name for name in self.names if not any(_matches(each, name) for each in offered)]
        for name in unmatched if offered else ():
            if "*" not in name or len(unmatched) == len(self.names):
                warn(f"{self.place}: {name} matches no intrinsic of {', '.join(offer.target for offer in offers)}")


@dataclass(frozen=True, kw_only=True)
class PinnedId:
    """A case that is named by its ID alone. Any config will do that suits the pin."""

    config: GemmConfig
    intrinsic: str
    codegen: Codegen
    tiling: Tiling

    @classmethod
    def named(cls, config: GemmConfig, name: str) -> "PinnedId | None":
        """None if the name is no pin's."""
        if not (tiling := Tiling.at_end_of(name)):
            return None
        intrinsic, _, codegen = name.removesuffix(f"_{tiling}").rpartition("_")
        return cls(config=config, intrinsic=intrinsic, codegen=Codegen.named(codegen), tiling=tiling)

    def cases(self, offer: Offer, _target_names: Sequence[str]) -> list[Case]:
        pins = self._pins(offer)
        for pin in pins:
            if misfit := pin.misfit(self.config):
                raise InputError(f"{self.config.id} does not suit the pin {pin.name}: {misfit}")
        return [Case(self.config, offer.pipeline_of(pin, self.config.id)) for pin in pins]

    def check_names(self, offers: Sequence[Offer], _warn: Callable[[str], None]) -> None:
        targets = ", ".join(offer.target for offer in offers)
        if self.intrinsic not in (offered := _names_in(offers)):
            raise InputError(f"{targets}: {unknown('intrinsic', self.intrinsic, offered)}")
        if not any(map(self._pins, offers)):
            raise InputError(f"{targets}: {self.intrinsic} cannot be pinned in {self.codegen}")

    def _pins(self, offer: Offer) -> list[Pin]:
        wanted = self.intrinsic, self.codegen
        return [pin for pin in offer.pins(self.tiling) if (pin.intrinsic.name, pin.codegen) == wanted]
