"""The scope of a known failure: the cases and the settings in which it may show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from generators.config import GemmConfig, problems
from generators.errors import InputError
from generators.suite.case import target_matches
from generators.suite.selector import Selector
from generators.suite.tables import Table
from generators.suite.versions import in_range
from runner.backends.targets import backend_of_pattern, may_be_gpu_of, target_names
from runner.results.outcome import Outcome

KEYS = ("targets", "device", "features", "iree", "flags", "any_flags", "without_flags", "pipelines", "where", "ids")


class Difference(NamedTuple):
    """A way in which an outcome is out of scope."""

    key: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A condition that is left empty always holds."""

    # Which cases: any of the IDs, or any that a selector matches.
    ids: frozenset[str] = frozenset()
    where: tuple[Selector, ...] = ()
    looks_into_groups: bool = False  # Whether it is enough for a selector to match one problem of a group.

    # And in which setting.
    targets: tuple[str, ...] = ()
    device: str = ""
    features: tuple[str, ...] = ()  # Each with a sign.
    iree: str = ""
    flags: tuple[str, ...] = ()
    any_flags: tuple[str, ...] = ()
    without_flags: tuple[str, ...] = ()
    pipelines: tuple[str, ...] = ()  # Names, with wildcards.

    @classmethod
    def read(cls, table: Table, *, is_strict: bool) -> "Scope":
        with table.at("targets"):
            for pattern in table.texts("targets"):
                backend_of_pattern(pattern)
        with table.at("ids"):
            if "ids" in table.values and not is_strict:
                raise InputError("an entry with `examples` has no `ids`; describe its cases with `where`")
            for id in table.texts("ids"):
                config_of(id)
            if table.values.get("ids") == [] and not table.values.get("where"):
                raise InputError("ids is empty; leave it out to match every case")
        return cls(
            ids=frozenset(table.texts("ids")),
            where=tuple(map(Selector.read, table.tables("where"))),
            looks_into_groups=not is_strict,
            targets=table.texts("targets"),
            device=table.text("device"),
            features=read_features(table),
            iree=table.versions("iree"),
            flags=table.texts("flags"),
            any_flags=table.texts("any_flags"),
            without_flags=table.texts("without_flags"),
            pipelines=table.texts("pipelines"),
        )

    def covers(self, outcome: Outcome) -> bool:
        return not any(self.differences(outcome))

    def covers_on_some_device(self, outcome: Outcome) -> bool:
        return all(difference.key == "device" for difference in self.differences(outcome))

    def differences(self, outcome: Outcome) -> Iterator[Difference]:
        """Each text completes "it is known only"."""
        if self.targets and not target_matches(self.targets, target_names(outcome.target)):
            yield Difference("targets", f"on {', '.join(self.targets)}, and this is {outcome.target}")
        if not in_range(outcome.iree, self.iree):
            yield Difference("iree", f"on IREE {self.iree}, and this is {outcome.iree}")
        if missing := [flag for flag in self.flags if not _has_flag(outcome.flags, flag)]:
            yield Difference("flags", f"with {' '.join(missing)}")
        if self.any_flags and not any(_has_flag(outcome.flags, flag) for flag in self.any_flags):
            yield Difference("any_flags", f"with {' or '.join(self.any_flags)}")
        if given := [flag for flag in self.without_flags if _has_flag(outcome.flags, flag)]:
            yield Difference("without_flags", f"without {' '.join(given)}")
        if self.pipelines and not any(fnmatchcase(outcome.pipeline, pattern) for pattern in self.pipelines):
            yield Difference("pipelines", f"in the pipelines {', '.join(self.pipelines)}")
        if not has_features(outcome, self.features):
            yield Difference("features", f"on targets with the features {' '.join(self.features)}")
        if not self._covers_device(outcome):
            yield Difference("device", f"on {self.device}, and this is {outcome.device or 'no device'}")
        if (self.ids or self.where) and outcome.id not in self.ids and not self.selects(outcome.config):
            yield self._difference_of_case(outcome.config)

    def _covers_device(self, outcome: Outcome) -> bool:
        """The emulator stands for every GPU of its back end."""
        return may_be_gpu_of(outcome.target, self.device) if outcome.emulated else self.device in outcome.device

    def selects(self, config: GemmConfig) -> bool:
        configs = [config, *problems(config)] if self.looks_into_groups and config.groups else [config]
        return any(selector.matches(each) for selector in self.where for each in configs)

    def _difference_of_case(self, config: GemmConfig) -> Difference:
        if not self.where:
            return Difference("ids", "for other cases")
        nearest = min((selector.unmet(config) for selector in self.where), key=len)
        others = ", and in other cases less like this one" if len(self.where) > 1 else ""
        return Difference("where", f"where {' and '.join(map(str, nearest))}{others}")


def read_features(table: Table) -> tuple[str, ...]:
    with table.at("features"):
        if not all(feature.startswith(("+", "-")) for feature in table.texts("features")):
            raise InputError("write each feature with a sign, as in '+avx512f' or '-avx512f'")
    return table.texts("features")


def has_features(outcome: Outcome, signed_features: Sequence[str]) -> bool:
    """One with a minus must be absent. Features that were not recorded meet no condition."""
    present = outcome.features
    return all(present is not None and (each[1:] in present) == (each[0] == "+") for each in signed_features)


@cache  # Many entries list the same cases.
def config_of(case_id: str) -> GemmConfig:
    return GemmConfig.parse(case_id.partition(".")[0])


def _has_flag(flags: Sequence[str], wanted: str) -> bool:
    """A flag named without a value stands for any value that does not switch it off."""
    return any(
        flag == wanted or (flag.startswith(f"{wanted}=") and not flag.endswith(("=false", "=0"))) for flag in flags
    )
