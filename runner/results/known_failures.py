"""Known failures: data that says which cases fail, where, how and why."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from generators.config import GemmConfig
from generators.errors import InputError, unknown
from generators.suite.case import target_matches
from generators.suite.selector import Selector
from generators.suite.suite_file import BUILT_IN_FOLDER
from generators.suite.tables import Table
from generators.suite.versions import in_range
from runner.backends.targets import backend_of_pattern, target_names
from runner.results.failure import INPUTS_PATTERN, Failure, Stage
from runner.results.outcome import Outcome

FORMAT = 1
BUILT_IN_FILE = BUILT_IN_FOLDER / "known-failures.toml"

PATTERNS = (
    "dense",
    "cancelling",
    "selection",
    "accumulator",
    "operand-range",
    "result-range",
    "non-finite",
    "integers",
    "realistic",
    INPUTS_PATTERN,
)

_SIGNATURE_KEYS = ("stage", "diagnostic", "patterns")
_SCOPE_KEYS = ("targets", "device", "features", "iree", "flags", "without_flags", "where", "ids")


@dataclass(frozen=True, kw_only=True)
class KnownFailure:
    """A condition that is left empty always holds."""

    name: str
    reason: str
    place: str = ""  # The file and the line.

    # How it fails.
    stage: Stage
    diagnostic: str = ""
    patterns: tuple[str, ...] = ()

    # Which cases do.
    ids: frozenset[str] = frozenset()
    where: tuple[Selector, ...] = ()

    # And in which setting.
    targets: tuple[str, ...] = ()
    device: str = ""
    features: tuple[str, ...] = ()  # Each with a sign.
    iree: str = ""
    flags: tuple[str, ...] = ()
    without_flags: tuple[str, ...] = ()

    def covers(self, outcome: Outcome) -> bool:
        """Whether the entry claims that this case fails."""
        return self.device in outcome.device and self.covers_on_some_device(outcome)

    def covers_on_some_device(self, outcome: Outcome) -> bool:
        return self._lists_case(outcome) and self._holds_in_setting(outcome)

    def excuses(self, failure: Failure) -> bool:
        return (
            failure.stage is self.stage
            and self.diagnostic in failure.message
            and (not self.patterns or failure.pattern in self.patterns)
        )

    def _lists_case(self, outcome: Outcome) -> bool:
        if not self.ids and not self.where:
            return True
        return outcome.id in self.ids or any(selector.matches(outcome.config) for selector in self.where)

    def _holds_in_setting(self, outcome: Outcome) -> bool:
        return (
            (not self.targets or target_matches(self.targets, target_names(outcome.target)))
            and all(_has_flag(outcome.flags, flag) for flag in self.flags)
            and not any(_has_flag(outcome.flags, flag) for flag in self.without_flags)
            and all(_meets(outcome.features, signed) for signed in self.features)
            and in_range(outcome.iree, self.iree)
        )


def _has_flag(flags: Sequence[str], wanted: str) -> bool:
    """A flag named without a value stands for any value that does not switch it off."""
    return any(
        flag == wanted or (flag.startswith(f"{wanted}=") and not flag.endswith(("=false", "=0"))) for flag in flags
    )


def _meets(features: Sequence[str] | None, signed_feature: str) -> bool:
    sign, feature = signed_feature[0], signed_feature[1:]
    return features is not None and (feature in features) == (sign == "+")


def read_known_failures(paths: Iterable[Path]) -> tuple[KnownFailure, ...]:
    entries: list[KnownFailure] = []
    for path in paths:
        file = Table.read(path, FORMAT)
        file.allow_keys(("format", "failure"))
        names = set()
        for table in file.tables("failure"):
            entry = _entry(table)
            if entry.name in names:
                raise InputError(f"{table.place('name')}: the name {entry.name!r} is used twice")
            names.add(entry.name)
            entries.append(entry)
    return tuple(entries)


def _entry(table: Table) -> KnownFailure:
    table.allow_keys(("name", "reason", *_SIGNATURE_KEYS, *_SCOPE_KEYS))
    with table.at():
        for key in ("name", "reason", "stage"):
            if not table.text(key).strip():
                raise InputError(f"a known failure needs a {key}")
    with table.at("name"):
        if not re.fullmatch(r"[\w.-]+", table.text("name")):
            raise InputError("a name has only letters, digits, '-', '_' and '.'")
    _check_signature(table)
    _check_scope(table)
    return KnownFailure(
        name=table.text("name"),
        reason=" ".join(table.text("reason").split()),
        place=table.place(),
        stage=Stage(table.text("stage")),
        diagnostic=table.text("diagnostic"),
        patterns=table.texts("patterns"),
        ids=frozenset(table.texts("ids")),
        where=tuple(map(Selector.read, table.tables("where"))),
        targets=table.texts("targets"),
        device=table.text("device"),
        features=table.texts("features"),
        iree=table.versions("iree"),
        flags=table.texts("flags"),
        without_flags=table.texts("without_flags"),
    )


def _check_signature(table: Table) -> None:
    stage, stages = table.text("stage"), [each.value for each in Stage]
    with table.at("stage"):
        if stage not in stages:
            raise unknown("stage", stage, stages)
        # Without these, an entry would excuse any new failure at its stage.
        needed = "patterns" if stage == Stage.CHECK else "diagnostic"
        if not table.values.get(needed):
            raise InputError(f"a known failure at stage {stage} needs `{needed}`")
    with table.at("patterns"):
        for pattern in set(table.texts("patterns")) - set(PATTERNS):
            raise unknown("pattern", pattern, PATTERNS)
        if table.texts("patterns") and stage != Stage.CHECK:
            raise InputError("only stage check has patterns")


def _check_scope(table: Table) -> None:
    with table.at("targets"):
        for pattern in table.texts("targets"):
            backend_of_pattern(pattern)
    with table.at("features"):
        if not all(feature.startswith(("+", "-")) for feature in table.texts("features")):
            raise InputError("write each feature with a sign, as in '+avx512f' or '-avx512f'")
    with table.at("ids"):
        for id in table.texts("ids"):
            _check_id(id)
        if table.values.get("ids") == [] and not table.values.get("where"):
            raise InputError("ids is empty; leave it out to match every case")


@cache  # Many entries list the same cases.
def _check_id(id: str) -> None:
    GemmConfig.parse(id.partition(".")[0])
