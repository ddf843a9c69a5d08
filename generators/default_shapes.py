"""What `python -m generators` writes when it is given no shape."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from generators.options import shape
from generators.suite.product import shape_fields, variant_fields


@dataclass(frozen=True)
class _ShapeSet:
    shapes: tuple[str, ...]
    variants: tuple[str, ...] = ("NN",)
    options: dict[str, Any] = field(default_factory=dict)


_SETS = (
    # Sizes of 1 and 0, which compilers fold away on paths of their own.
    _ShapeSet(("1x1x1", "7x5x1", "0x8x8", "8x0x8")),
    # Each side of an MMA instruction, and of a workgroup's tile.
    _ShapeSet(("15x17x16", "16x16x16", "17x15x33", "64x64x64", "126x132x65", "128x128x128")),
    # Primes divide by no tile, in any layout.
    _ShapeSet(("13x23x41",), variants=("NN", "NT", "TN", "TT")),
    _ShapeSet(("64x96x128",), variants=("NT", "TN", "TT")),
    # Matrix-vector products, skinny shapes and a deep K.
    _ShapeSet(("1x256x512", "256x1x512", "4x520x256"), variants=("NT",)),
    _ShapeSet(("8x8x4099",)),
    _ShapeSet(("20x24x40",), variants=("NN", "NT"), options={"batch": 3}),
    # One kernel, called with three sizes.
    _ShapeSet(("1x1x1", "33x17x65", "64x64x64"), options={"dynamic": "MNK"}),
    # Linear layers: BERT-base's attention, GPT-2's decode step, Llama-3-8B's decode and prefill.
    _ShapeSet(("128x768x768", "1x2304x768", "1x4096x4096", "512x4096x4096"), variants=("NT",)),
)


def default_fields(with_variants: bool, with_options: bool) -> list[dict[str, Any]]:
    """The set, without its own layouts or options where the user has chosen those."""
    cases = []
    for shape_set in _SETS:
        for text, variant in itertools.product(shape_set.shapes, shape_set.variants):
            fields = shape_fields(shape(text))
            if with_variants:
                fields |= variant_fields(variant)
            if with_options:
                fields |= shape_set.options
            cases.append(fields)
    return cases
