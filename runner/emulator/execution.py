"""What one interpreted call carries from launch to launch."""

from dataclasses import dataclass, field

from runner.emulator.architectures import Architecture
from runner.emulator.budget import Budget
from runner.emulator.memory.unwritten import UnwrittenReads
from runner.emulator.tape import Tape
from runner.results.failure import Hazard, HazardRule


@dataclass(kw_only=True)
class Execution:
    architecture: Architecture
    budget: Budget
    tape: Tape
    unwritten: UnwrittenReads
    looks_for_races: bool
    hazards: dict[HazardRule, Hazard] = field(default_factory=dict)  # The first that breaks each rule.
    _epoch: int = 0

    def report(self, hazard: Hazard) -> None:
        self.hazards.setdefault(hazard.rule, hazard)

    def new_epoch(self) -> int:
        """A number for the time from one barrier to the next. Each is above all before it."""
        self._epoch += 1
        return self._epoch
