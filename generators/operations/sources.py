"""Operations that say where an operand comes from, and what is known of its size. None changes a value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from generators.element_types import ELEMENT_TYPES
from generators.errors import InputError
from generators.operations.operation import Count, Operation
from generators.sizes import Shape, ShapeError, ceil_div

if TYPE_CHECKING:
    from generators.config import GemmConfig
    from generators.mlir.builder import Tensors
    from generators.operand_types import Types
    from generators.signature import Declarations

MAX_CONSTANT_BYTES = 64 << 20
MAX_ASSUMED_SIZE = 1 << 20


class ConstantRhs(Operation):
    """`generators.constant` has its values."""

    field = "constant_rhs"
    word = "constB"
    help = "B is a constant in the module"
    fuzz_odds = 0.12

    def check(self, config: GemmConfig, types: Types) -> None:
        if dynamic := [axis for axis in config.dynamic if axis in _axes_of_rhs(config)]:
            raise ShapeError(f"a constant B has a static {dynamic[0]}")
        if (config.symmetric or "").startswith("right"):
            raise InputError("a constant B is stored whole, and not as a symmetric one's triangle")
        margins, shapes = 2 * (config.sliced_rhs or 0), [(config.M, config.N, config.K), *config.groups]
        matrices = config.gathered_rhs or (1 if config.shared_rhs or config.batch is None else config.batch)
        values = matrices * sum((n + margins) * (k + margins) for _, n, k in shapes)
        if values * ceil_div(types.rhs.bits, 8) > MAX_CONSTANT_BYTES:
            raise ShapeError(f"a constant B of {values:,} values is past the limit of {MAX_CONSTANT_BYTES >> 20} MiB")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.constants.add("rhs")

    def fit(self, fields: dict[str, Any]) -> None:
        fields["dynamic"] = "M" if "M" in fields.get("dynamic", "") else ""


def _axes_of_rhs(config: GemmConfig) -> str:
    return "NK" if config.shared_rhs or config.gathered_rhs else "BNK"


class Sliced(Count):
    metavar = "MARGIN"
    fuzz_odds = 0.08
    fuzz_values = (1, 3, 4, 16)

    def __init__(self, operand: str, *, word: str, help: str) -> None:
        self.operand = operand
        self.field = f"sliced_{operand}"
        self.word = word
        self.help = help

    def check_shape(self, config: GemmConfig, shape: Shape) -> None:
        if config.batch == 0 and "B" not in config.dynamic:
            raise ShapeError("MLIR takes no slice of a batch whose static size is 0")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.margins[self.operand] = self.value(config)

    def emit_source(self, code: Tensors, config: GemmConfig) -> None:
        whole, margin = code.inputs[self.operand], self.value(config)
        offsets = [margin if axis in "MNK" else 0 for axis in whole.axes]
        sizes = []
        for (axis, size), offset in zip(whole.size_of.items(), offsets, strict=True):
            if size == "?":
                name = f"{self.operand}_slice_{axis}"
                outer = code.dim(f"{name}_outer", whole, axis)
                margins = code.let(f"{name}_margins", f"arith.constant {2 * offset} : index")
                sizes.append(code.let(name, f"arith.subi {outer}, {margins} : index"))
            else:
                sizes.append(str(int(size) - 2 * offset))
        part = whole._replace(sizes=tuple(size if size.isdigit() else "?" for size in sizes))
        where = f"{offsets} [{', '.join(sizes)}] {[1] * len(sizes)}"
        operation = f"tensor.extract_slice {whole.name}{where}\n    : {whole.type} to {part.type}"
        code.inputs[self.operand] = part._replace(name=code.let(f"{self.operand}_slice", operation))


class GatheredRhs(Count):
    """B's scales and zero points are tables too."""

    field = "gathered_rhs"
    word = "gatherB"
    help = "each of the batch picks its B from a table of this many, by an index"
    metavar = "ENTRIES"
    fuzz_odds = 0.3
    fuzz_values = (1, 2, 4, 9)

    def check(self, config: GemmConfig, types: Types) -> None:
        if config.batch is None or config.shared_rhs:
            raise InputError("gathered_rhs needs a batch, and no shared_rhs")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.sizes["E"] = config.gathered_rhs
        tensors.batch_axes["rhs"] = "E"
        tensors.add("rhs_index", axes="B", element=ELEMENT_TYPES["i32"])

    def emit_source(self, code: Tensors, config: GemmConfig) -> None:
        index = code.inputs["rhs_index"]
        for name, table in code.inputs.items():
            if table.axes.startswith("E"):
                picked = table._replace(axes="B" + table.axes[1:], sizes=index.sizes + table.sizes[1:])
                empty = code.empty(f"{name}_picked", picked, table.element, source=table)
                operation = (
                    "iree_linalg_ext.gather dimension_map = [0]\n"
                    f"    ins({table.name}, {index.name} : {table.type}, {index.type})\n"
                    f"    outs({empty.name} : {empty.type}) -> {empty.type}"
                )
                code.inputs[name] = picked._replace(name=code.let(f"{name}_picked", operation))

    def fit(self, fields: dict[str, Any]) -> None:
        if "batch" not in fields or "shared_rhs" in fields:
            del fields[self.field]


class AssumedMultiple(Count):
    field = "assumed_multiple"
    word = "assume"
    help = "tell the compiler that every dynamic size is a multiple of this"
    metavar = "N"
    fuzz_odds = 0.3
    fuzz_values = (1, 4, 16, 32)

    def check(self, config: GemmConfig, types: Types) -> None:
        if not config.dynamic:
            raise InputError("assumed_multiple needs a dynamic size")

    def check_shape(self, config: GemmConfig, shape: Shape) -> None:
        multiple = self.value(config)
        for axis, size in zip("BMNK", (config.batch or 0, *shape), strict=True):
            if axis in config.dynamic and (size % multiple or not 0 < size <= MAX_ASSUMED_SIZE):
                raise ShapeError(
                    f"{axis} = {size} is assumed to be a multiple of {multiple}, from that up to {MAX_ASSUMED_SIZE}"
                )

    def emit_source(self, code: Tensors, config: GemmConfig) -> None:
        multiple = self.value(config)
        for axis in config.dynamic:
            code.assume(axis, f"umin = {multiple}, umax = {MAX_ASSUMED_SIZE // multiple * multiple}, udiv = {multiple}")
        for name, value in code.inputs.items():
            code.inputs[name] = code.tie_shape(f"{name}_tied", value)

    def fit(self, fields: dict[str, Any]) -> None:
        dynamic = [axis for axis in fields.get("dynamic", "") if axis != "B" or "batch" in fields]
        if not dynamic or "groups" in fields:
            del fields[self.field]
            return
        for name in ("batch" if axis == "B" else axis for axis in dynamic):
            fields[name] = max(ceil_div(fields[name], fields[self.field]), 1) * fields[self.field]


SOURCE_OPERATIONS = (
    ConstantRhs(),
    Sliced("lhs", word="sliceA", help="A is the inside of a larger tensor, with this margin all round"),
    Sliced("rhs", word="sliceB", help="B is the inside of a larger tensor, with this margin all round"),
    GatheredRhs(),
    AssumedMultiple(),
)
