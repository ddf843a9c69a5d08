"""What all matrix instructions share: gather the operands from a wave, multiply, and deal the result out.

Products are summed in f64 and rounded once, with the addend. That is exact for integers, and at least as precise as
any GPU.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from runner.emulator.errors import Unsupported
from runner.emulator.instructions.layouts import Layout
from runner.emulator.instructions.threads import parted_lanes
from runner.emulator.llvm.instruction import Argument
from runner.emulator.numbers import DType, bits_of, rounded, widened
from runner.emulator.tape import Array, Operand
from runner.emulator.values import Numbers
from runner.emulator.workgroups import Workgroups
from runner.results.failure import HazardRule

_F64 = np.dtype(np.float64)
_TF32_BITS = 0xFFFFE000


@dataclass(frozen=True)
class Factor:
    """How an instruction takes A or B."""

    layout: Layout
    dtype: DType
    is_tf32: bool = False  # Then the bits that tf32 lacks are ignored.

    def matrices(self, groups: Workgroups, arguments: Sequence[Argument], value: Numbers) -> Operand:
        """One for each wave. A block uses the same registers in several instructions, so they are kept."""
        key = self, *(argument.register or argument for argument in arguments)
        if key not in groups.kept_in_block:
            groups.kept_in_block[key] = groups.apply(partial(self._gathered, groups.shape[1:]), value)
        return groups.kept_in_block[key]

    def _gathered(self, lanes: tuple[int, ...], value: Array) -> Array:
        layout = self.layout
        by_wave = by_lane(value, lanes).view(self.dtype).reshape(-1, layout.lanes * layout.elements)
        cells = bits_of(by_wave).take(layout.slots, axis=1)
        if self.is_tf32:
            cells &= _TF32_BITS
        return widened(cells.view(self.dtype), _F64).reshape(-1, *layout.shape)


def by_lane(value: Array, lanes: tuple[int, ...]) -> Array:
    """With the axes workgroups, threads and elements, and each lane spelled out."""
    if value.shape[1:] != lanes:
        value = np.broadcast_to(value, (len(value), *lanes))
    return np.ascontiguousarray(value.transpose(1, 2, 0))


def require_whole_waves(groups: Workgroups, wave_size: int | None = None) -> None:
    launch = groups.launch
    if wave_size not in (None, launch.wave_size):
        raise Unsupported(f"{groups.instruction.callee} in waves of {launch.wave_size}")
    if launch.threads % launch.wave_size:
        raise Unsupported(f"{groups.instruction.callee} in a wave that is not full")
    if parted := parted_lanes(groups, launch.wave_size):
        groups.report(HazardRule.DIVERGENT_WAVE, parted)


def multiply_add(groups: Workgroups, layout: Layout, a: Operand, b: Operand, addend: Numbers) -> Operand:
    require_whole_waves(groups, layout.lanes)
    return add_products(groups, layout, groups.apply(partial(_products, layout.shape[1]), a, b), addend)


def _products(n: int, a: Array, b: Array) -> Array:
    """Block by block."""
    b = b.reshape(-1, n, b.shape[2])
    products: Array = a.reshape(len(b), -1, a.shape[2]) @ b.transpose(0, 2, 1)
    return products


def add_products(groups: Workgroups, layout: Layout, products: Operand, addend: Numbers) -> Operand:
    return groups.apply(partial(_sums, layout, groups.shape[1:]), products, addend)


def _sums(layout: Layout, lanes: tuple[int, ...], products: Array, addend: Array) -> Array:
    dealt = products.reshape(-1, len(layout.cells)).take(layout.cells, axis=1).reshape(*lanes, -1).transpose(2, 0, 1)
    if addend.dtype.kind == "u":
        wrapped_sums: Array = addend + dealt.astype(np.int64).astype(addend.dtype)
        return wrapped_sums
    dealt += widened(addend, _F64) if addend.itemsize == 2 else addend
    return rounded(dealt, addend.dtype)
