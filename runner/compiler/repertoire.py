"""Asks the compiler which pipelines and matrix intrinsics a target has."""

import re
import sys
from collections.abc import Callable, Sequence

from generators.suite.intrinsic import Intrinsic, names_in
from generators.suite.pin_block import Offer
from generators.suite.versions import in_range
from runner.backends.backend import Needs, first_group
from runner.compiler.decisions.configured import plain_pipeline
from runner.compiler.toolchain import Toolchain
from runner.results.codegen import Repertoire


def repertoire_of(toolchain: Toolchain) -> Repertoire:
    listed = names_in(toolchain.description())
    virtual = [each.name for each in _virtual_intrinsics(toolchain)]
    return Repertoire(_pipelines(toolchain), (*listed, *virtual))


def offer_of(toolchain: Toolchain, needs: Needs | None, warn: Callable[[str], None]) -> Offer:
    target = toolchain.spec.target
    if not target.backend.codegens or needs is None:
        return Offer(str(target))
    description = toolchain.description()
    if unread := [name for name in names_in(description) if Intrinsic.named(name) is None]:
        warn(f"{target} has intrinsics that gemmcheck cannot make a case for: {', '.join(unread)}")
    return Offer(
        target=str(target),
        intrinsics=[*Intrinsic.in_attribute(description), *_virtual_intrinsics(toolchain)],
        codegens=target.backend.codegens,
        subgroup_size=needs.subgroup_sizes[0],
        most_threads=int(first_group(r"max_thread_count_per_workgroup = (\d+)", description) or sys.maxsize),
        shared_bytes=int(first_group(r"max_workgroup_memory_bytes = (\d+)", description) or sys.maxsize),
    )


def _pipelines(toolchain: Toolchain) -> tuple[str, ...]:
    """Before 3.12, one list has those of all back ends."""
    names = toolchain.spec.target.backend.pipeline_names
    if in_range(toolchain.compiler.version, "<3.12"):
        everything = _members(toolchain, "#iree_codegen.translation_info<pipeline = X>")
        return tuple(plain_pipeline(name) for name in everything if name.startswith(names.old_prefixes))
    return tuple(_members(toolchain, f"{names.attribute}<X>")) if names.attribute else ()


def _members(toolchain: Toolchain, attribute: str) -> list[str]:
    """Of an enumeration. Nothing lists them, but for the error about a member that does not exist."""
    key = toolchain.key("members", attribute)
    if (output := toolchain.recall(key)) is None:
        output = toolchain.compile(f"func.func @nothing() attributes {{a = {attribute}}} {{\n  return\n}}\n")
        if output.finished.status == 1:
            toolchain.remember(key, output)
    return re.findall(r"\w+", first_group(r"to be one of: (.*)", output.finished.output))


def _virtual_intrinsics(toolchain: Toolchain) -> list[Intrinsic]:
    """No target lists its own."""
    real = [each for each in Intrinsic.in_attribute(toolchain.description()) if each.family == "MFMA"]
    names = _members(toolchain, "#iree_gpu.virtual_mma_layout<X>") if real else []
    return [each for name in names if (each := Intrinsic.named(name)) and _can_be_made(each, real)]


def _can_be_made(virtual: Intrinsic, mfmas: Sequence[Intrinsic]) -> bool:
    """A VMFMA is a few MFMAs along K. A VDMFMA is sparse ones, each twice as deep as a dense one of its GPU."""
    _, n, k = virtual.shape
    depths = [
        each.shape[2]
        for each in mfmas
        if (each.blocks, each.shape[1]) == (None, n)
        and (each.lhs, each.rhs, each.accumulator) == (virtual.lhs, virtual.rhs, virtual.accumulator)
    ]
    if virtual.family == "VDMFMA":
        return any(2 * depth >= k // virtual.parts for depth in depths)
    return any(k % depth == 0 for depth in depths)
