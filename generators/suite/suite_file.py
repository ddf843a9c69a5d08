"""Reads and writes `*.gemm.toml`: lists to multiply, IDs to include, conditions to exclude."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from generators.config import GemmConfig
from generators.errors import InputError, unknown
from generators.files import read_text, write_atomically
from generators.operations.dialect import DialectError
from generators.options import OPTIONS, shape, size
from generators.suite import product
from generators.suite.case import TIERS, Case, Pipeline, RequiredInstruction
from generators.suite.pin_block import PinBlock
from generators.suite.pins import MOST_TILES, Codegen, Tiling
from generators.suite.selector import Selector, variant
from generators.suite.tables import Table, toml_string
from generators.type_spellings import type_fields

FORMAT = 1
SUFFIX = ".gemm.toml"
BUILT_IN_FOLDER = Path(__file__).resolve().parents[2] / "suites"

_INNERMOST_BRACKETS = re.compile(r"<[^][<>(){}]*>|\[[^][<>(){}]*\]|\([^][<>(){}]*\)|\{[^][<>(){}]*\}")


def _single(field: str, normalize: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    return lambda value: {field: normalize(value)}


_AXES: dict[str, Callable[[Any], dict[str, Any]]] = {
    "types": type_fields,
    "shapes": lambda value: product.shape_fields(shape(value)),
    **{name: _single(name, size) for name in "MNK"},
    "variants": lambda value: product.variant_fields(variant(value)),
    **{option.field: _single(option.field, option.normalize) for option in OPTIONS},
}
_PIN_SETTINGS = ("reason", "tier", "targets", "compile_only", "names", "codegen", "subgroups", "tiles")
_OPEN_TO_PINS = ("variants", "accumulate", "bias", "relu")
_SETTINGS = (
    "reason",
    "tier",
    "ids",
    "exclude",
    "pipelines",
    "targets",
    "compile_only",
    "require_instructions",
)


class TargetMention(NamedTuple):
    """A pattern for targets, for whoever knows the back ends to check."""

    pattern: str
    place: str  # The file and the line.
    needs_audit: bool


class Suite(NamedTuple):
    cases: list[Case]
    mentions: list[TargetMention]
    pin_blocks: list[PinBlock]


def built_in_suites() -> dict[str, Path]:
    return {path.name.removesuffix(SUFFIX): path for path in sorted(BUILT_IN_FOLDER.glob(f"*{SUFFIX}"))}


def read_suite(path: Path) -> Suite:
    """Every case of every tier. The size is checked before anything is expanded."""
    suite = Table.read(path, FORMAT)
    suite.allow_keys(("format", "description", "pipelines", "cases", "intrinsics"))
    pipelines = _pipelines(suite)
    built_in = path.resolve().parent == BUILT_IN_FOLDER and path.name.endswith(SUFFIX)
    origin = path.name.removesuffix(SUFFIX) if built_in else str(path)
    blocks = [(block, _axes(block)) for block in suite.tables("cases")]
    pin_blocks = [_pin_block(block, origin) for block in suite.tables("intrinsics")]
    if not blocks and not pin_blocks:
        raise InputError(f"{path}:1: the suite has no [[cases]] and no [[intrinsics]]")
    total = 0
    for block, axes in blocks:
        configs = (product.count(axes) if axes else 0) + len(block.list_of("ids"))
        total += configs * max(1, len(block.list_of("pipelines")))
        with block.at():
            product.check_count(total)
    cases = [case for block, axes in blocks for case in _cases(block, axes, pipelines, origin)]
    return Suite(cases, list(_mentions(suite)), pin_blocks)


def read_pipelines(path: Path) -> dict[str, Pipeline]:
    return _pipelines(Table.read(path, FORMAT))


def built_in_pipelines() -> dict[str, Pipeline]:
    return {name: each for path in built_in_suites().values() for name, each in read_pipelines(path).items()}


def suite_text(configs: Iterable[GemmConfig], reason: str) -> str:
    ids = "".join(f'    "{config.id}",\n' for config in configs)
    return f"format = {FORMAT}\n\n[[cases]]\nreason = {toml_string(reason)}\nids = [\n{ids}]\n"


def write_suite(path: Path, configs: Iterable[GemmConfig]) -> None:
    """Replaces only a file that this wrote, and that nobody has changed since."""

    def signed(body: str) -> str:
        return f"# gemmcheck {hashlib.sha256(body.encode()).hexdigest()[:16]}\n{body}"

    if path.exists() and (old := read_text(path)) != signed(old.partition("\n")[2]):
        raise InputError(f"{path}: gemmcheck did not write this file as it is; move it, or choose another --out")
    write_atomically(path, signed(suite_text(configs, "Written by python -m generators.")))


def _pipelines(suite: Table) -> dict[str, Pipeline]:
    pipelines = {"default": Pipeline()}
    tables = suite.table("pipelines")
    for name in tables.values:
        table = tables.table(name)
        table.allow_keys(("reason", "flags", "compilation_info", "targets", "iree"))
        with table.at():
            if not re.fullmatch(r"[A-Za-z0-9_]{1,40}", name) or name == "default":
                raise InputError(f"pipeline name {name!r} must be letters, digits and _, and not 'default'")
        with table.at("flags"):
            if wrong := [flag for flag in table.texts("flags") if not flag.startswith("-") or "\0" in flag]:
                raise InputError(f"{wrong[0]!r} is not a compiler flag")
        with table.at("compilation_info"):
            attribute = _attribute(table.text("compilation_info"))
        pipelines[name] = Pipeline(
            name=name,
            flags=table.texts("flags"),
            compilation_info=attribute,
            targets=table.texts("targets"),
            iree=table.versions("iree"),
        )
    return pipelines


def _mentions(suite: Table) -> Iterator[TargetMention]:
    pipelines = suite.table("pipelines")
    for table in [*map(pipelines.table, pipelines.values), *suite.tables("cases"), *suite.tables("intrinsics")]:
        for key in ("targets", "compile_only"):
            for pattern in table.texts(key):
                yield TargetMention(pattern, table.place(key), needs_audit=False)
        for pattern in table.table("require_instructions").values:
            yield TargetMention(pattern, table.place("require_instructions"), needs_audit=True)


def _attribute(text: str) -> str | None:
    """One MLIR attribute and nothing more, so that it cannot reach into the function around it."""
    if not text:
        return None
    skeleton = re.sub(r'"[^"\\\n]*"|->', "", text.strip())
    while (shorter := _INNERMOST_BRACKETS.sub("", skeleton)) != skeleton:
        skeleton = shorter
    if skeleton != "#iree_codegen.compilation_info" or "//" in text:
        raise InputError("compilation_info must be one #iree_codegen.compilation_info<...> attribute")
    return text.strip()


def _axes(block: Table) -> list[product.Axis]:
    block.allow_keys((*_AXES, *_SETTINGS))
    given = [key for key in _AXES if key in block.values]
    sizes = [key for key in given if key in ("shapes", "M", "N", "K")]
    with block.at():
        if sizes not in (["shapes"], ["M", "N", "K"]) and (given or "ids" not in block.values):
            raise InputError("a [[cases]] block needs `shapes`, or all of `M`, `N` and `K`, or only `ids`")
    return _listed(block, given)


def _listed(block: Table, keys: Iterable[str]) -> list[product.Axis]:
    axes: list[product.Axis] = []
    for key in (key for key in keys if key in block.values):
        with block.at(key):
            if not block.list_of(key):
                raise InputError(f"{key} is empty, which would leave no case")
            axes.append([_AXES[key](value) for value in block.list_of(key)])
    return axes


def _tier(block: Table) -> str:
    with block.at("tier"):
        if (tier := block.text("tier", "quick")) not in TIERS:
            raise unknown("tier", tier, TIERS)
    return tier


def _pin_block(block: Table, origin: str) -> PinBlock:
    block.allow_keys((*_PIN_SETTINGS, *_OPEN_TO_PINS))
    with block.at("codegen"):
        codegens = tuple(map(Codegen.named, block.texts("codegen")))
    (rows, columns), (m, n, k) = _counts(block, "subgroups", "MN"), _counts(block, "tiles", "MNK")
    template = Case(
        GemmConfig(1, 1, 1),
        origin=origin,
        tier=_tier(block),
        targets=block.texts("targets"),
        compile_only=block.texts("compile_only"),
    )
    return PinBlock(
        place=block.place(),
        names=block.texts("names") or ("*",),
        tiling=Tiling((rows, columns), (m, n, k)),
        codegens=codegens or tuple(Codegen),
        variations=list(product.combinations(_listed(block, _OPEN_TO_PINS))),
        template=template,
    )


def _counts(block: Table, key: str, axes: str) -> list[int]:
    counts = block.list_of(key) if key in block.values else [1] * len(axes)
    with block.at(key):
        if len(counts) != len(axes) or not all(type(count) is int and 1 <= count <= MOST_TILES for count in counts):
            raise InputError(f"{key} needs a number from 1 to {MOST_TILES} for each of {', '.join(axes)}")
    return counts


def _sayable(combinations: Iterable[dict[str, Any]]) -> list[GemmConfig]:
    """Without those that their dialect cannot say, unless that leaves none."""
    configs, refusal = [], None
    for fields in combinations:
        try:
            configs.append(GemmConfig(**fields))
        except DialectError as error:
            refusal = refusal or error
    if refusal and not configs:
        raise refusal
    return configs


def _cases(block: Table, axes: list[product.Axis], pipelines: dict[str, Pipeline], origin: str) -> Iterator[Case]:
    tier = _tier(block)
    with block.at("pipelines"):
        names = block.texts("pipelines") or ("default",)
        for name in set(names) - pipelines.keys():
            raise unknown("pipeline", name, pipelines)
    required = block.table("require_instructions")
    instructions = tuple(RequiredInstruction(key, text) for key in required.values for text in required.texts(key))
    with block.at("ids"):
        configs = [GemmConfig.parse(id) for id in block.texts("ids")]
    excluded = [Selector.read(table) for table in block.tables("exclude")]
    with block.at():
        configs += _sayable(product.combinations(axes)) if axes else ()
    configs = [config for config in configs if not any(selector.matches(config) for selector in excluded)]
    targets, compile_only = block.texts("targets"), block.texts("compile_only")
    for name in names:
        with block.at("pipelines"):
            if pipelines[name].compilation_info and any(config.dialect != "linalg" for config in configs):
                raise InputError(f"{name} has a compilation_info, which only the dialect linalg can carry")
        for config in configs:
            yield Case(
                config,
                pipelines[name],
                origin=origin,
                tier=tier,
                targets=targets,
                compile_only=compile_only,
                required_instructions=instructions,
            )
