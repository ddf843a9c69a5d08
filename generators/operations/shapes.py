"""Operations that change which axes the tensors have, or how many problems a call solves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from generators.errors import InputError
from generators.operations.operation import Operation
from generators.sizes import Shape, ShapeError, shape, size

if TYPE_CHECKING:
    from generators.config import GemmConfig
    from generators.operand_types import Types
    from generators.signature import Declarations

DIMENSIONS = "BMNK"
MAX_GROUPS = 15


class Batch(Operation):
    field = "batch"
    word = "batch"
    help = "a leading batch dimension of this size"
    metavar = "B"
    default = None
    fuzz_odds = 0.25
    fuzz_values = (1, 2, 3, 5, 0)

    def convert(self, value: Any) -> int:
        return size(value)

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.sizes["B"] = config.batch


class SharedRhs(Operation):
    field = "shared_rhs"
    word = "sharedB"
    help = "the whole batch uses one B"
    fuzz_odds = 0.3

    def check(self, config: GemmConfig, types: Types) -> None:
        if config.batch is None:
            raise InputError("shared_rhs needs a batch")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.batch_axes["rhs"] = ""

    def fit(self, fields: dict[str, Any]) -> None:
        if "batch" not in fields:
            del fields[self.field]


class SharedLhs(Operation):
    field = "shared_lhs"
    word = "sharedA"
    help = "the whole batch, and every problem of a group, uses one A"
    fuzz_odds = 0.3

    def check(self, config: GemmConfig, types: Types) -> None:
        if config.batch is None and not config.groups:
            raise InputError("shared_lhs needs a batch or groups")
        if config.shared_rhs:
            raise InputError("with shared_lhs and shared_rhs, the whole batch would be one product")

    def check_shape(self, config: GemmConfig, shape: Shape) -> None:
        m, n, k = shape
        if (m, k) != (config.M, config.K):
            raise ShapeError(f"problems that share A need M = {config.M} and K = {config.K}, unlike {m}x{n}x{k}")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.batch_axes["lhs"] = ""

    def fit(self, fields: dict[str, Any]) -> None:
        if "shared_rhs" in fields or not ("batch" in fields or "groups" in fields):
            del fields[self.field]
        elif "groups" in fields:
            fields["groups"] = [(fields["M"], n, fields["K"]) for _, n, _ in fields["groups"]]


class Dynamic(Operation):
    field = "dynamic"
    word = "dyn"
    help = "dimensions whose size is known only at run time"
    metavar = DIMENSIONS
    default = ""
    fuzz_odds = 0.3
    fuzz_values = ("B", "M", "N", "K", "BM", "MN", "MK", "NK", "BMNK")

    def convert(self, value: Any) -> str:
        if value is True or value == "all":
            return DIMENSIONS
        if isinstance(value, Iterable):
            letters = "".join(map(str, value)).upper().replace("BATCH", "B").replace(",", "")
            if set(letters) <= set(DIMENSIONS):
                return in_order(letters)
        raise InputError(f"must be letters out of {DIMENSIONS}, not {value!r}")

    def implies(self, config: GemmConfig) -> dict[str, str]:
        return {"dynamic": config.dynamic.replace("B", "")} if config.batch is None else {}


def in_order(dimensions: str) -> str:
    return "".join(letter for letter in DIMENSIONS if letter in dimensions)


class Groups(Operation):
    """The rest of the generator sees its problems one at a time. The fuzzer draws it with the sizes."""

    field = "groups"
    word = "group"
    help = "more problems in the same call"
    metavar = "MxNxK,..."
    default = ()

    def convert(self, value: Any) -> tuple[Shape, ...]:
        shapes = [part for part in value.split(",") if part] if isinstance(value, str) else value
        if not isinstance(shapes, list | tuple):
            raise InputError(f"must be shapes, as in '8x8x4,0x8x4', not {value!r}")
        if len(shapes) > MAX_GROUPS:
            raise InputError(f"at most {MAX_GROUPS} more problems fit in one call, not {len(shapes)}")
        return tuple(map(shape, shapes))

    def spell(self, value: tuple[Shape, ...]) -> str:
        return "and".join(f"{m}x{n}x{k}" for m, n, k in value)

    def unspell(self, text: str) -> str:
        return text.replace("and", ",")


AXIS_OPERATIONS = (Batch(), SharedRhs(), SharedLhs(), Dynamic())
