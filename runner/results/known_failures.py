"""Known failures: an entry for each bug, with its signature, its scope and examples that must fail.

An entry without examples is strict, as all of format 1 are: every case in its scope must fail.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from generators.errors import InputError
from generators.suite.suite_file import BUILT_IN_FOLDER
from generators.suite.tables import Table
from runner.backends.targets import Target
from runner.results import scope, signature
from runner.results.outcome import Outcome
from runner.results.scope import Scope, config_of, has_features, read_features
from runner.results.signature import Signature

FORMAT = 2
BUILT_IN_FILE = BUILT_IN_FOLDER / "known-failures.toml"
MOST_EXAMPLES = 3


@dataclass(frozen=True, kw_only=True)
class Example:
    id: str
    target: str  # Just this one: `cpu` is the host's, and no other CPU.
    flags: tuple[str, ...] = ()  # All of them, a pipeline's too.
    features: tuple[str, ...] = ()  # For `cpu`: the hosts on which it must fail.
    emulated: bool = False  # Whether it must fail in the emulator, and not on a device.

    def __str__(self) -> str:
        return " ".join([self.id, "on", self.target, *self.flags]) + (", emulated" if self.emulated else "")

    def is_tried_by(self, outcome: Outcome) -> bool:
        """A pipeline that has flags is told by those, whatever a suite calls it."""
        return (
            self.id in (outcome.id, outcome.config_id if outcome.flags else None)
            and (self.target, self.flags) == (outcome.target, outcome.flags)
            and has_features(outcome, self.features)
        )


@dataclass(frozen=True, kw_only=True)
class KnownFailure:
    name: str
    reason: str
    upstream: str = ""  # A link to its report.
    place: str = ""  # The file and the line.
    signature: Signature
    scope: Scope
    examples: tuple[Example, ...] = ()

    @property
    def is_strict(self) -> bool:
        return not self.examples

    def must_show_in(self, outcome: Outcome) -> bool:
        """Of an outcome that is in its scope. A device and the emulator each see faults that the other does not."""
        return not self._rests_on_emulator(outcome) if self.is_strict else bool(self.examples_tried_by(outcome))

    def examples_tried_by(self, outcome: Outcome) -> list[Example]:
        is_emulated = self._rests_on_emulator(outcome)
        return [each for each in self.examples if each.is_tried_by(outcome) and each.emulated == is_emulated]

    def _rests_on_emulator(self, outcome: Outcome) -> bool:
        return outcome.emulated and self.signature.stage.needs_device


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


def list_files(names: Iterable[str]) -> list[Path]:
    """Those that the values of `--known-failures` stand for."""
    return [BUILT_IN_FILE if name == "built-in" else Path(name) for name in names if name != "none"]


def _entry(table: Table) -> KnownFailure:
    table.allow_keys(("name", "reason", "upstream", *signature.KEYS, *scope.KEYS, "examples"))
    with table.at():
        for key in ("name", "reason", "stage"):
            if not table.text(key).strip():
                raise InputError(f"a known failure needs a {key}")
    with table.at("name"):
        if not re.fullmatch(r"[\w.-]+", table.text("name")):
            raise InputError("a name has only letters, digits, '-', '_' and '.'")
    is_strict = "examples" not in table.values
    entry = KnownFailure(
        name=table.text("name"),
        reason=" ".join(table.text("reason").split()),
        upstream=" ".join(table.text("upstream").split()),
        place=table.place(),
        signature=Signature.read(table, is_strict=is_strict),
        scope=Scope.read(table, is_strict=is_strict),
        examples=tuple(map(_example, table.tables("examples"))),
    )
    with table.at("examples"):
        if not is_strict and not 1 <= len(entry.examples) <= MOST_EXAMPLES:
            raise InputError(f"an entry has 1 to {MOST_EXAMPLES} examples, not {len(entry.examples)}")
    for example, its_table in zip(entry.examples, table.tables("examples"), strict=True):
        with its_table.at():
            _check_is_in_scope(example, entry.scope)
            if example.emulated and not entry.signature.stage.needs_device:
                raise InputError(f"nothing is emulated at stage {entry.signature.stage}")
    with table.at("no_model"):
        has_traits = entry.scope.where and all(selector.is_selective for selector in entry.scope.where)
        if entry.signature.no_model and not is_strict and not (entry.scope.device.strip() and has_traits):
            raise InputError("a bug without a fault model must be limited by both `device` and `where`")
    return entry


def _example(table: Table) -> Example:
    table.allow_keys(("id", "target", "flags", "features", "emulated"))
    with table.at():
        if not table.text("id") or not table.text("target"):
            raise InputError("an example needs an id and a target")
        _, dot, pipeline = table.text("id").partition(".")
        id = config_of(table.text("id")).id + dot + pipeline
        target = Target.parse(table.text("target"))
        if target.backend.gpus and not target.architecture:
            raise InputError(f"an example needs one target, such as {target}:{target.backend.default_architecture}")
    with table.at("emulated"):
        emulated = table.values.get("emulated", False)
        if not isinstance(emulated, bool):
            raise InputError(f"emulated must be true or false, not {emulated!r}")
        if emulated and not target.backend.is_emulated:
            raise InputError(f"{target} is never emulated")
    return Example(
        id=id, target=str(target), flags=table.texts("flags"), features=read_features(table), emulated=emulated
    )


def _check_is_in_scope(example: Example, scope: Scope) -> None:
    """Or it would never be held to its word."""
    for feature in example.features:
        if any(each != feature and each[1:] == feature[1:] for each in scope.features):
            raise InputError(f"the example {example} is out of scope: the entry rules out {feature}")
    for difference in scope.differences(Outcome(id=example.id, target=example.target, flags=example.flags)):
        if difference.key not in ("iree", "features", "device"):
            raise InputError(f"the example {example} is out of scope: the entry holds only {difference.text}")
