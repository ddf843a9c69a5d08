"""Finds races between waves, whatever the order in which a GPU would run them.

Lockstep is just one of the possible orders, and mostly a lucky one. So each access is compared with the earlier
ones that nothing orders before it. Those are the accesses of other waves of its workgroup since the last barrier,
and in global memory all accesses of other workgroups. Two of them race if one changes what the other touches.
Writing the bits that are already there changes nothing.

Both comparisons are the same but for who counts as another party, so each is a `_Watch`. For each cell of memory,
it keeps only the lowest and the highest thread that read it, and that wrote it: if any was of another party, one of
those two is.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from runner.emulator.errors import OverBudget
from runner.emulator.llvm.instruction import Instruction
from runner.emulator.memory.access import Access, piece_dtype
from runner.emulator.memory.spans import Spans
from runner.emulator.memory.storage import LARGEST_PIECE, Space
from runner.emulator.tape import Array
from runner.emulator.workgroups import Launch, Workgroups, quoted
from runner.results.failure import HazardRule

_INSTRUCTION_BITS = 20
_MOST_CELLS = 2**22
_MOST_WAITING_CELLS = 2**21
_CELLS_PER_VISIT = 2**12  # What each counts for at least.


@dataclass(frozen=True, eq=False)
class _Visit:
    """An access, as a `_Watch` sees it. Each array has an entry for each cell that it touches."""

    pieces: Spans
    instruction: int
    threads_per_workgroup: int
    epochs: Array  # By workgroup. Accesses are compared only within one.
    read_epochs: Array  # The same, for a write and an earlier read. Every barrier orders those.
    first_thread: int | None  # Of these workgroups in the launch. None to count threads within each.

    @property
    def among_readers(self) -> "_Visit":
        return self if np.array_equal(self.epochs, self.read_epochs) else replace(self, epochs=self.read_epochs)

    @property
    def cells(self) -> Array:
        return self.pieces.indices

    @cached_property
    def threads(self) -> Array:
        lanes = self.pieces.lanes
        return lanes % self.threads_per_workgroup if self.first_thread is None else lanes + self.first_thread

    @cached_property
    def epoch(self) -> Array:
        if self.epochs.min() == self.epochs.max():
            return self.epochs[:1]
        return self.epochs.take(self.pieces.lanes // self.threads_per_workgroup)


class _Visitors(NamedTuple):
    """For each cell of a visit, two earlier visitors: each is a thread, with an instruction in its low bits."""

    is_present: Array
    lowest: Array
    highest: Array


class _Log:
    """The readers or the writers of each cell.

    An entry has the epoch in its high bits and the visitor below, so that the greatest entry is that of the latest
    epoch. Visits wait until someone asks, since those of an epoch that has passed by then need not be entered.
    """

    def __init__(self, cells: int, thread_bits: int) -> None:
        self._visitor_bits = thread_bits + _INSTRUCTION_BITS
        self._all_ones = (1 << self._visitor_bits) - 1
        self._highest = np.zeros(cells, np.int64)
        self._lowest = np.zeros(cells, np.int64)  # With the visitor's bits inverted.
        self._waiting: list[_Visit] = []
        self._waiting_cells = 0
        self._latest_epoch = 0

    def add(self, visit: _Visit) -> None:
        self._latest_epoch = max(self._latest_epoch, visit.epochs.max())
        self._waiting.append(visit)
        self._waiting_cells += max(len(visit.pieces), _CELLS_PER_VISIT)
        if self._waiting_cells > _MOST_WAITING_CELLS:
            self._enter_waiting(since=visit.epochs.min())

    def before(self, visit: _Visit) -> _Visitors | None:
        self._enter_waiting(since=visit.epochs.min())
        if self._latest_epoch < visit.epochs.min():
            return None
        highest = self._highest.take(visit.cells)
        is_present = highest >> self._visitor_bits == visit.epoch
        if not is_present.any():
            return None
        return _Visitors(is_present, ~self._lowest.take(visit.cells) & self._all_ones, highest & self._all_ones)

    def split_cells(self, parts: int) -> None:
        self._enter_waiting(since=0)
        if self._latest_epoch:
            self._highest, self._lowest = self._highest.repeat(parts), self._lowest.repeat(parts)
        else:  # Zeros take no memory until they are touched.
            self._highest, self._lowest = np.zeros((2, len(self._highest) * parts), np.int64)

    def _enter_waiting(self, since: int) -> None:
        self._waiting_cells = 0
        while self._waiting:
            visit = self._waiting.pop()
            if visit.epochs.max() >= since:
                entries = visit.threads << _INSTRUCTION_BITS | (visit.epoch << self._visitor_bits | visit.instruction)
                np.maximum.at(self._highest, visit.cells, entries)
                np.maximum.at(self._lowest, visit.cells, entries ^ self._all_ones)


class _Clash(NamedTuple):
    piece: int  # Of the later access.
    thread: int  # The rest is of the earlier one.
    instruction: int
    verb: str


class _Watch:
    def __init__(self, cells: int, *, threads_per_party: int, thread_bits: int) -> None:
        self._threads_per_party = threads_per_party
        self._readers = _Log(cells, thread_bits)
        self._writers = _Log(cells, thread_bits)
        self._last_change = np.zeros(cells, np.int32)  # Its epoch.

    def read(self, visit: _Visit) -> _Clash | None:
        """Where several parties wrote the same bits, any of them may read those. So may, wrongly, one in between."""
        self._readers.add(visit.among_readers)
        if (writers := self._writers.before(visit)) is None:
            return None
        party = visit.threads // self._threads_per_party
        is_no_writer = (party < self._party(writers.lowest)) | (party > self._party(writers.highest))
        has_changed = self._last_change.take(visit.cells) == visit.epoch
        return _first_clash(writers.is_present & has_changed & is_no_writer, writers.lowest, "writes")

    def write(self, visit: _Visit, changes: Array) -> _Clash | None:
        clash = self._clash(visit, changes, self._writers, "writes")
        clash = clash or self._clash(visit.among_readers, changes, self._readers, "reads")
        self._writers.add(visit)
        self._last_change[visit.cells[changes]] = visit.epoch if len(visit.epoch) == 1 else visit.epoch[changes]
        return clash

    def split_cells(self, parts: int) -> None:
        self._readers.split_cells(parts)
        self._writers.split_cells(parts)
        self._last_change = self._last_change.repeat(parts)

    def _clash(self, visit: _Visit, changes: Array, log: _Log, verb: str) -> _Clash | None:
        if (earlier := log.before(visit)) is None:
            return None
        party = visit.threads // self._threads_per_party
        other = np.where(self._party(earlier.lowest) != party, earlier.lowest, earlier.highest)
        return _first_clash(earlier.is_present & changes & (self._party(other) != party), other, verb)

    def _party(self, visitors: Array) -> Array:
        return visitors // (self._threads_per_party << _INSTRUCTION_BITS)


def _first_clash(clashes: Array, visitors: Array, verb: str) -> _Clash | None:
    if not clashes.any():
        return None
    piece = int(clashes.argmax())
    thread, instruction = divmod(int(visitors[piece]), 1 << _INSTRUCTION_BITS)
    return _Clash(piece, thread, instruction, verb)


class RaceDetector:
    """For one storage, in one launch. Its cells are as large as the smallest piece of any access so far."""

    def __init__(self, launch: Launch, space: Space, size: int) -> None:
        self._rule = HazardRule.GLOBAL_RACE if space is Space.GLOBAL else HazardRule.SHARED_RACE
        self._space = space
        self._size = size
        self._cell_size = LARGEST_PIECE
        self._instructions: dict[Instruction, int] = {}
        cells = size // LARGEST_PIECE
        self._among_waves: _Watch | None = None
        self._among_workgroups: _Watch | None = None
        if launch.threads > launch.wave_size:
            self._among_waves = _Watch(cells, threads_per_party=launch.wave_size, thread_bits=10)
        if space is Space.GLOBAL and launch.grid != (1, 1, 1):
            self._among_workgroups = _Watch(cells, threads_per_party=launch.threads, thread_bits=40)

    def read(self, groups: Workgroups, access: Access) -> None:
        if self._rule not in groups.execution.hazards:
            self._visit(groups, self._in_cells(access), changes=None)

    def write(self, groups: Workgroups, access: Access, *, old: Array, new: Array, stored: Array) -> None:
        """Given each piece as it was, as the lane writes it, and as it is once all lanes have."""
        if self._rule in groups.execution.hazards:
            return
        access = self._in_cells(access)
        if (is_lost := _differs(new, stored, self._cell_size)).any():
            self._report_within_store(groups, access, loser=int(is_lost.argmax()))
        self._visit(groups, access, changes=_differs(old, new, self._cell_size))

    def _in_cells(self, access: Access) -> Access:
        size = access.pieces.size
        if size < self._cell_size:
            if self._size // size > _MOST_CELLS:
                raise OverBudget(f"{access.target.name} is too large for the emulator to look for races in")
            for watch in filter(None, (self._among_waves, self._among_workgroups)):
                watch.split_cells(self._cell_size // size)
            self._cell_size = size
        return access if size == self._cell_size else Access(access.target, access.pieces.split(self._cell_size))

    def _visit(self, groups: Workgroups, access: Access, changes: Array | None) -> None:
        instruction = self._instructions.setdefault(groups.instruction, len(self._instructions))
        self._compare(groups, access, changes, instruction)
        if groups.since_signal is not None:
            groups.since_signal.append(partial(self._compare_again, groups, access, changes, instruction))

    def _compare_again(self, groups: Workgroups, access: Access, changes: Array | None, instruction: int) -> None:
        """The cells may have been split since."""
        parts = access.pieces.size // self._cell_size
        self._compare(groups, self._in_cells(access), None if changes is None else changes.repeat(parts), instruction)

    def _compare(self, groups: Workgroups, access: Access, changes: Array | None, instruction: int) -> None:
        threads = groups.launch.threads

        def clash_in(watch: _Watch, epochs: Array, first_thread: int | None) -> _Clash | None:
            groups.execution.budget.spend(len(access.pieces), in_every_call=not groups.tape.is_recording)
            read_epochs = groups.epochs[Space.SHARED] if first_thread is None else epochs
            visit = _Visit(access.pieces, instruction, threads, epochs, read_epochs, first_thread)
            return watch.read(visit) if changes is None else watch.write(visit, changes)

        verb = "reads" if changes is None else "writes"
        if self._among_workgroups and (clash := clash_in(self._among_workgroups, _ONE_EPOCH, groups.first * threads)):
            other = groups.launch.thread_name(*divmod(clash.thread, threads))
            self._report(groups, access, verb, clash, other, "nothing orders two workgroups")
        if self._among_waves and (clash := clash_in(self._among_waves, groups.epochs[self._space], None)):
            workgroup = int(access.pieces.lanes[clash.piece]) // threads
            other = groups.thread_name(workgroup * threads + clash.thread)
            self._report(groups, access, verb, clash, other, "no barrier lies between them")

    def _report(self, groups: Workgroups, access: Access, verb: str, clash: _Clash, other: str, why: str) -> None:
        thread = groups.thread_name(access.pieces.lanes[clash.piece])
        earlier = quoted(list(self._instructions)[clash.instruction])
        text = f"{thread} {verb} {access.place(clash.piece)}, which {other} {clash.verb} at `{earlier}`, and {why}"
        groups.report(self._rule, text)

    def _report_within_store(self, groups: Workgroups, access: Access, loser: int) -> None:
        winner = np.flatnonzero(access.pieces.indices == access.pieces.indices[loser])[-1]
        threads = " and ".join(groups.thread_name(access.pieces.lanes[piece]) for piece in (loser, winner))
        groups.report(self._rule, f"{threads} write different values to {access.place(loser)} at once")


_ONE_EPOCH = np.ones(1, np.int64)


def _differs(first: Array, second: Array, cell_size: int) -> Array:
    """For each cell."""
    word = piece_dtype(min(cell_size, 8))
    by_word: Array = first.view(word) != second.view(word)
    return by_word if cell_size <= 8 else by_word.view(piece_dtype(cell_size // 8)) != 0
