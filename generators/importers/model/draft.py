"""What has been learnt of one GEMM, and how that becomes fields that a config accepts."""

from dataclasses import dataclass, field
from typing import NamedTuple

from generators.config import GemmConfig
from generators.errors import InputError
from generators.importers.reading import Fields, Skip


class Feature(NamedTuple):
    """Something that the GEMM is still worth testing without."""

    description: str
    fields: Fields


@dataclass
class Draft:
    features: list[Feature] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, description: str, **fields: object) -> None:
        self.features.append(Feature(description, fields))

    def has(self, name: str) -> bool:
        return any(name in feature.fields for feature in self.features)

    def drop(self, what: str) -> None:
        self.notes.append(f"dropped {what}")

    def assume(self, what: str) -> None:
        self.notes.append(f"assumed {what}")

    def completed(self, core: Fields) -> Fields:
        """With each feature that goes with those before it. A note names each other one."""
        if reason := refusal(core):
            raise Skip(f"a GEMM that cannot be a case: {reason}")
        for feature in self.features:
            if reason := refusal(core | feature.fields):
                self.drop(f"{feature.description}: {reason}")
            else:
                core = core | feature.fields
        return core


def refusal(fields: Fields) -> str:
    """Why they make no config, or nothing."""
    try:
        GemmConfig(**fields)
    except InputError as error:
        return str(error)
    return ""
