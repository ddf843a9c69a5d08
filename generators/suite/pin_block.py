"""A suite's `[[intrinsics]]`: cases that are made once a compiler has said which intrinsics a target has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from generators.config import GemmConfig
from generators.errors import InputError
from generators.suite.case import Case, Pipeline
from generators.suite.intrinsic import Intrinsic
from generators.suite.pins import RELEASES, Codegen, Pin, Tiling


class Offer(NamedTuple):
    """What can be pinned on a target."""

    intrinsics: Sequence[Intrinsic] = ()
    codegens: Sequence[Codegen] = ()
    subgroup_size: int = 0

    def pins(self, tiling: Tiling) -> Iterator[Pin]:
        for intrinsic in self.intrinsics:
            for codegen in self.codegens:
                if codegen.takes(intrinsic):
                    yield Pin(intrinsic=intrinsic, codegen=codegen, tiling=tiling, subgroup_size=self.subgroup_size)


def pipeline_of(pin: Pin) -> Pipeline:
    return Pipeline(name=pin.name, compilation_info=pin.compilation_info, iree=RELEASES, pin=pin)


@dataclass(frozen=True, kw_only=True)
class PinBlock:
    names: Sequence[str]  # Of the intrinsics, with wildcards.
    tiling: Tiling
    codegens: Sequence[Codegen]
    variations: Sequence[dict[str, Any]]  # Of the fields that a pin leaves open.
    template: Case  # Has the tier, the targets and the origin.

    def cases(self, offer: Offer) -> list[Case]:
        return [
            replace(self.template, config=pin.config(**fields), pipeline=pipeline_of(pin))
            for pin in offer.pins(self.tiling)
            if pin.codegen in self.codegens and any(fnmatchcase(pin.intrinsic.name, name) for name in self.names)
            for fields in self.variations
        ]


@dataclass(frozen=True, kw_only=True)
class PinnedId:
    """A case that is named by its ID alone. Any config will do that suits the pin."""

    config: GemmConfig
    name: str
    tiling: Tiling

    def cases(self, offer: Offer) -> list[Case]:
        pins = [pin for pin in offer.pins(self.tiling) if pin.name == self.name]
        for pin in pins:
            if misfit := pin.misfit(self.config):
                raise InputError(f"{self.config.id} does not suit the pin {self.name}: {misfit}")
        return [Case(self.config, pipeline_of(pin)) for pin in pins]
