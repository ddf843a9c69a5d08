"""A matrix intrinsic of IREE's. Its name says all that a case needs to know of it."""

import re
from dataclasses import dataclass

from generators.element_types import ElementType, find_element_type
from generators.sizes import Shape

_NAME = re.compile(
    r"(?P<family>[A-Z][A-Z0-9_]*?)_(?P<accumulator>B?[FI]\d+)_(?P<m>\d+)x(?P<n>\d+)x(?P<k>\d+)"
    r"(?:x(?P<blocks>\d+)B|x(?P<parts>\d+))?(?:_B(?P<scale_block>\d+))?_(?P<lhs>[A-Z]\w+?)(?:_(?P<rhs>[A-Z]\w+))?"
)


@dataclass(frozen=True, kw_only=True)
class Intrinsic:
    """Such as `MFMA_F32_16x16x32_F8E5M2_F8E4M3FN`. To IREE's name for a scaled one we add its operands."""

    name: str
    family: str  # MFMA, WMMAR3, NV_MMA_SYNC and so on.
    shape: Shape
    lhs: ElementType
    rhs: ElementType
    accumulator: ElementType
    blocks: int | None = None  # Of one that multiplies several pairs of matrices at once.
    parts: int = 1  # Of a virtual one, the sparse instructions that it is made of.
    scale_block: int | None = None  # Of a scaled one, how many k share a scale.

    @classmethod
    def named(cls, name: str) -> "Intrinsic | None":
        """None for a name of another form, or with a type that we lack."""
        if not (match := _NAME.fullmatch(name)):
            return None
        names = match["lhs"], match["rhs"] or match["lhs"], match["accumulator"]
        lhs, rhs, accumulator = map(find_element_type, names)
        if not (lhs and rhs and accumulator):
            return None
        return cls(
            name=name,
            family=match["family"],
            shape=(int(match["m"]), int(match["n"]), int(match["k"])),
            lhs=lhs,
            rhs=rhs,
            accumulator=accumulator,
            blocks=int(match["blocks"]) if match["blocks"] else None,
            parts=int(match["parts"] or 1),
            scale_block=int(match["scale_block"]) if match["scale_block"] else None,
        )

    @classmethod
    def in_attribute(cls, mlir: str) -> list["Intrinsic"]:
        """Those that a target's description or a `compilation_info` names, in order. Others are passed over."""
        return [intrinsic for name in names_in(mlir) if (intrinsic := cls.named(name))]

    @property
    def is_virtual(self) -> bool:
        """Then IREE makes it of other instructions."""
        return self.family.startswith("V")

    @property
    def attribute(self) -> str:
        if not self.scale_block:
            return f"#iree_gpu.{'virtual_mma_layout' if self.is_virtual else 'mma_layout'}<{self.name}>"
        name = self.name.partition(f"_B{self.scale_block}_")[0]
        return (
            f"#iree_gpu.scaled_mma_layout<intrinsic = {name}_B{self.scale_block}, lhs_elem_type = {self.lhs.name}, "
            f"rhs_elem_type = {self.rhs.name}, acc_elem_type = {self.accumulator.name}>"
        )


def names_in(mlir: str) -> list[str]:
    names = []
    for scaled, lhs, rhs, plain in re.findall(
        r"intrinsic = (\w+),\s*lhs_elem_type = (\w+),\s*rhs_elem_type = (\w+)|<([A-Z]\w*_\d+x\d+x\d+\w*)>", mlir
    ):
        names.append(plain or "_".join([scaled, *dict.fromkeys([lhs.upper(), rhs.upper()])]))
    return list(dict.fromkeys(names))
