"""All the cases that the fuzzer can draw for a target."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from generators.config import GemmConfig, multiply_adds
from generators.errors import InputError
from generators.operations.dialect import Dialect
from generators.suite.case import Case, Pipeline
from generators.suite.pin_block import Offer, PinnedId
from generators.suite.pins import Pin, Tiling
from runner.engine.plan import BATCH_SIZE
from runner.triage.fuzz.configs import drawn_config, mutant, with_other_options

# A way through the compiler is one of these two, or the name of a pipeline that has flags.
DEFAULT = "default"
PINNED = "a pin"

_DIALECT = Dialect()
_SHARE_OF_PINS = 0.15
_ODDS_OF_A_MUTANT = 0.3  # A mutant shares most of its decisions with its parent.
_ODDS_OF_A_SUITES_PIN = 0.1
_SUBGROUP_COUNTS = (1, 1, 2, 2, 4)
_TILE_COUNTS = (1, 1, 2, 2, 3, 4)
_STEP_COUNTS = (1, 1, 2, 3)  # Of workgroups along an axis, and of steps along K.
_MOST_TRIES = 50
# A pin states the least shared memory that it needs. The compiler pads that, and may keep operands several times.
_MARGIN_FOR_OPERANDS = 4
_MARGIN_FOR_C = 2


class Route(NamedTuple):
    """Cases that share it compile as one module."""

    way: str
    dialect: str = "linalg"


@dataclass(frozen=True, kw_only=True)
class Space:
    most_multiply_adds: int
    pipelines: Sequence[Pipeline] = ()  # Those with flags.
    offer: Offer = field(default_factory=Offer)
    pinned_by_suites: Sequence[Case] = ()  # Their `compilation_info` suits only their own sizes and types.

    @property
    def ways(self) -> dict[str, float]:
        """With the odds of each. The default has as much as all the pipelines together."""
        odds = {DEFAULT: 0.5} | {each.name: 0.5 / len(self.pipelines) for each in self.pipelines}
        return odds | ({PINNED: _SHARE_OF_PINS} if self.offer.intrinsics or self.pinned_by_suites else {})

    def batch(self, rng: random.Random) -> list[Case]:
        route = self.route(rng)
        return [self.case(rng, route) for _ in range(BATCH_SIZE)]

    def route(self, rng: random.Random) -> Route:
        (way,) = rng.choices(list(self.ways), list(self.ways.values()))
        has_dialect = way != PINNED and rng.random() < _DIALECT.fuzz_odds
        return Route(way, rng.choice(_DIALECT.fuzz_values) if has_dialect else "linalg")

    def case(self, rng: random.Random, route: Route, parents: Sequence[Case] = ()) -> Case:
        """It may be a mutant of one of the parents, of which the last are the likeliest."""
        parent = None
        if rng.random() < _ODDS_OF_A_MUTANT:
            alike = [each for each in parents if bool(each.pipeline.pin) == (route.way == PINNED)]
            parent = alike[int(len(alike) * rng.random() ** 0.5)] if alike else None
        if route.way == PINNED:
            return self._pinned(rng, parent)
        pipeline = next((each for each in self.pipelines if each.name == route.way), Pipeline())
        if parent:
            return Case(mutant(rng, parent.config, route.dialect, self.most_multiply_adds), pipeline)
        return Case(drawn_config(rng, route.dialect, self.most_multiply_adds), pipeline)

    def case_named(self, id: str) -> Case:
        """With its pin, but without a pipeline's flags."""
        config_id, _, name = id.partition(".")
        config = GemmConfig.parse(config_id)
        with contextlib.suppress(InputError):  # This compiler may lack the pin.
            if (pinned := PinnedId.named(config, name)) and (cases := pinned.cases(self.offer, ())):
                return cases[0]
        return Case(
            config, next((each.pipeline for each in self.pinned_by_suites if each.pipeline.name == name), Pipeline())
        )

    def _pinned(self, rng: random.Random, parent: Case | None) -> Case:
        if self.pinned_by_suites and (not self.offer.intrinsics or rng.random() < _ODDS_OF_A_SUITES_PIN):
            model = rng.choice(self.pinned_by_suites)
            return Case(with_other_options(rng, model.config), model.pipeline)
        for _ in range(_MOST_TRIES):
            if case := self._case_of(rng, self._pin(rng, parent.pipeline.pin if parent else None), parent):
                return case
        return Case(drawn_config(rng, "linalg", self.most_multiply_adds))

    def _pin(self, rng: random.Random, like: Pin | None) -> Pin | None:
        """A mutant keeps either the intrinsic or the tiling."""
        rows, columns = rng.choices(_SUBGROUP_COUNTS, k=2)
        m, n, k = rng.choices(_TILE_COUNTS, k=3)
        tiling = Tiling((rows, columns), (m, n, k))
        if like and rng.random() < 0.5:
            return replace(like, tiling=tiling)
        pins = list(self.offer.pins(like.tiling if like else tiling))
        return rng.choice(pins) if pins else None

    def _case_of(self, rng: random.Random, pin: Pin | None, parent: Case | None) -> Case | None:
        """None where the compiler would be right to refuse it."""
        offer = self.offer
        if not pin or pin.threads > offer.most_threads:
            return None
        sizes: dict[str, Any] = {name: tile * rng.choice(_STEP_COUNTS) for name, tile in pin.workgroup_tile.items()}
        config = with_other_options(rng, replace(pin.config(), **sizes), parent.config if parent else None)
        shared_bytes = _MARGIN_FOR_OPERANDS * pin.shared_bytes + _MARGIN_FOR_C * pin.shared_bytes_for_c(config)
        if pin.misfit(config) or shared_bytes > offer.shared_bytes or multiply_adds(config) > self.most_multiply_adds:
            return None
        return Case(config, offer.pipeline_of(pin, config.id))
