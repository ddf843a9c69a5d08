"""Puts a function's blocks in an order in which lanes that have parted meet again as early as they can."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.emulator.errors import Unsupported

Successors = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Loop:
    header: str
    labels: frozenset[str]  # Of all its blocks, those of inner loops too.
    body: "list[str | Loop]"


def nested_order(successors: Successors) -> list[str | Loop]:
    """Each block comes after all that branch to it, except along a loop's way back. The entry is the first key."""
    order = _reverse_postorder(successors)
    return _nested(order, _loops(order, successors), own_header=None)


def enclosing_loops(order: Sequence[str | Loop], outer: tuple[Loop, ...] = ()) -> dict[str, tuple[Loop, ...]]:
    """By label, in the same order."""
    loops: dict[str, tuple[Loop, ...]] = {}
    for item in order:
        loops |= enclosing_loops(item.body, (*outer, item)) if isinstance(item, Loop) else {item: outer}
    return loops


def _reverse_postorder(successors: Successors) -> list[str]:
    """Without recursion, since an unrolled kernel has thousands of blocks."""
    entry = next(iter(successors))
    path, seen, finished = [entry], {entry}, []
    while path:
        following = next((label for label in successors[path[-1]] if label not in seen), None)
        if following is None:
            finished.append(path.pop())
        else:
            seen.add(following)
            path.append(following)
    return finished[::-1]


def _loops(order: list[str], successors: Successors) -> dict[str, set[str]]:
    """By header: the blocks from which a branch back to it is reached without passing it."""
    position = {label: number for number, label in enumerate(order)}
    predecessors: dict[str, list[str]] = {label: [] for label in order}
    for label in order:
        for successor in successors[label]:
            predecessors[successor].append(label)
    loops = {}
    for header in order:
        waiting = [label for label in predecessors[header] if position[label] >= position[header]]
        if waiting:
            loops[header] = {header}
        while waiting:
            label = waiting.pop()
            if position[label] < position[header]:
                raise Unsupported("loops with several entries")
            if label not in loops[header]:
                loops[header].add(label)
                waiting += predecessors[label]
    return loops


def _nested(order: list[str], loops: Mapping[str, set[str]], own_header: str | None) -> list[str | Loop]:
    items: list[str | Loop] = []
    in_inner_loops: set[str] = set()
    for label in order:
        if label in in_inner_loops:
            continue
        if label in loops and label != own_header:
            members = [each for each in order if each in loops[label]]
            items.append(Loop(label, frozenset(members), _nested(members, loops, own_header=label)))
            in_inner_loops.update(members)
        else:
            items.append(label)
    return items
