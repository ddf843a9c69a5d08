"""What the compiler decided for a case, and what it could have chosen on a target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """For one dispatch. A field is None where a target, or this dispatch, has no such thing."""

    pipeline: str | None = None  # Without the back end's prefix, which releases before 3.12 have.
    intrinsic: str | None = None
    workgroup_size: tuple[int, ...] | None = None
    tile_sizes: dict[str, tuple[int, ...]] | None = field(default=None, hash=False)  # Of its main op, by level.
    registers: int | None = None  # Vector registers of a thread.
    spills: int | None = None  # Vector and scalar registers.
    shared_memory: int | None = None  # Bytes.

    @property
    def path(self) -> str:
        return " with ".join(filter(None, (self.pipeline, self.intrinsic)))

    @property
    def facts(self) -> dict[str, str]:
        """In words, by what each is called."""
        tiles = {f"{level} tile": _spelled(sizes) for level, sizes in (self.tile_sizes or {}).items()}
        counts = {"registers": self.registers, "spills": self.spills, "shared memory": self.shared_memory}
        facts = {
            "pipeline": self.pipeline,
            "intrinsic": self.intrinsic,
            "workgroup size": self.workgroup_size and _spelled(self.workgroup_size),
            **tiles,
            **{name: str(count) for name, count in counts.items() if count is not None},
        }
        return {name: value for name, value in facts.items() if value}

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.facts.items())


@dataclass(frozen=True)
class Repertoire:
    """All that a compiler says it has for a target."""

    pipelines: tuple[str, ...] = ()
    intrinsics: tuple[str, ...] = ()

    def __or__(self, other: "Repertoire") -> "Repertoire":
        return Repertoire(
            tuple(dict.fromkeys(self.pipelines + other.pipelines)),
            tuple(dict.fromkeys(self.intrinsics + other.intrinsics)),
        )


def _spelled(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def spills(dispatches: Sequence[Decisions]) -> int | None:
    """Of all together. None if the target does not say."""
    counts = [dispatch.spills for dispatch in dispatches if dispatch.spills is not None]
    return sum(counts) if counts else None


def changed_facts(old: Sequence[Decisions], new: Sequence[Decisions]) -> Iterator[str]:
    """As in `spills 0 -> 851`. Dispatches are paired by their order, if there are as many as before."""
    if len(old) != len(new):
        yield f"dispatches {len(old)} -> {len(new)}"
        yield from _differences(_overall(old), _overall(new))
        return
    for number, (before, after) in enumerate(zip(old, new, strict=True), 1):
        if found := ", ".join(_differences(before.facts, after.facts)):
            yield f"dispatch {number}: {found}" if len(old) > 1 else found


def _overall(dispatches: Sequence[Decisions]) -> dict[str, str]:
    """Each fact's distinct values."""
    values: dict[str, list[str]] = {}
    for dispatch in dispatches:
        for name, value in dispatch.facts.items():
            values.setdefault(name, []).append(value)
    return {name: " and ".join(dict.fromkeys(each)) for name, each in values.items()}


def _differences(before: dict[str, str], after: dict[str, str]) -> Iterator[str]:
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"{name} {before.get(name, 'none')} -> {after.get(name, 'none')}"
