"""Asks the compiler which matrix intrinsics a target has."""

import re
import sys
from collections.abc import Callable, Sequence

from generators.suite.intrinsic import Intrinsic, names_in
from generators.suite.pin_block import Offer
from runner.backends.backend import first_group
from runner.compiler.builder import Builder
from runner.compiler.toolchain import Toolchain

# No target lists its virtual intrinsics. But the error for one that does not exist names all that do.
_ASKS_FOR_VIRTUAL_ONES = "func.func @nothing() attributes {a = #iree_gpu.virtual_mma_layout<X>} {\n  return\n}\n"


def offer_of(builder: Builder, warn: Callable[[str], None]) -> Offer:
    toolchain, target = builder.toolchain, builder.toolchain.spec.target
    if not target.backend.codegens or builder.needs is None:
        return Offer(str(target))
    description = toolchain.description()
    if unread := [name for name in names_in(description) if Intrinsic.named(name) is None]:
        warn(f"{target} has intrinsics that gemmcheck cannot make a case for: {', '.join(unread)}")
    real = Intrinsic.in_attribute(description)
    virtual = [each for each in _virtual_intrinsics(toolchain) if _can_be_made(each, real)] if real else []
    return Offer(
        target=str(target),
        intrinsics=[*real, *virtual],
        codegens=target.backend.codegens,
        subgroup_size=builder.needs.subgroup_sizes[0],
        most_threads=int(first_group(r"max_thread_count_per_workgroup = (\d+)", description) or sys.maxsize),
        shared_bytes=int(first_group(r"max_workgroup_memory_bytes = (\d+)", description) or sys.maxsize),
    )


def _virtual_intrinsics(toolchain: Toolchain) -> list[Intrinsic]:
    key = toolchain.key("virtual intrinsics")
    if (output := toolchain.recall(key)) is None:
        output = toolchain.compile(_ASKS_FOR_VIRTUAL_ONES)
        if output.finished.status == 1:
            toolchain.remember(key, output)
    listed = re.search(r"to be one of: (.*)", output.finished.output)
    return [each for name in (listed[1].split(", ") if listed else []) if (each := Intrinsic.named(name))]


def _can_be_made(virtual: Intrinsic, real: Sequence[Intrinsic]) -> bool:
    """A VMFMA is a few MFMAs along K. A VDMFMA is sparse ones, each twice as deep as a dense one of its GPU."""
    _, n, k = virtual.shape
    depths = [
        each.shape[2]
        for each in real
        if (each.family, each.blocks, each.shape[1]) == ("MFMA", None, n)
        and (each.lhs, each.rhs, each.accumulator) == (virtual.lhs, virtual.rhs, virtual.accumulator)
    ]
    if virtual.family == "VDMFMA":
        return any(2 * depth >= k // virtual.parts for depth in depths)
    return any(k % depth == 0 for depth in depths)
