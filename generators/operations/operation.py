"""All that the generator knows of an operation, as attributes and hooks that do nothing by default."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from generators.errors import InputError, unknown
from generators.sizes import size

if TYPE_CHECKING:
    from generators.config import GemmConfig
    from generators.mlir.builder import Elementwise, Tensors, Value
    from generators.operand_types import Types
    from generators.signature import Declarations
    from generators.sizes import Shape


class Operation:
    """A switch, unless it has a `metavar`. The hooks are called only for a config that sets it.

    What its result must be is stated apart, in `runner.oracle.operations`, with no arithmetic in common.
    """

    field: str  # Of GemmConfig. It also names the flag, and the key in suite files.
    word: str  # Stands for it in an ID, followed by its value unless it is a switch.
    help: str
    metavar: str | None = None
    default: Any = False
    outs: str | None = None  # The argument that the sums start from, in place of zeros.
    fuzz_odds: float = 0.0  # How often the fuzzer sets it,
    fuzz_values: Sequence[Any] = (True,)  # and to what.

    def value(self, config: GemmConfig) -> Any:
        return vars(config)[self.field]

    def normalize(self, value: object) -> Any:
        """The one spelling of a value. None and False, as TOML lacks null, mean the default."""
        if value is None or value is False:
            return self.default
        try:
            return self.convert(value)
        except InputError as error:
            raise InputError(f"{self.field}: {error}") from None

    def convert(self, value: Any) -> Any:
        """The field's value for what a user wrote."""
        if value is not True:
            raise InputError(f"must be true or false, not {value!r}")
        return True

    def spell(self, value: Any) -> str:
        """The value as it follows the word in an ID."""
        return str(value) if self.metavar else ""

    def unspell(self, text: str) -> Any:
        """The inverse of `spell`, as far as `convert` needs."""
        return text if self.metavar else True

    def implies(self, config: GemmConfig) -> Mapping[str, Any]:
        """Fields to correct, so that one kernel has one config."""
        return {}

    def check(self, config: GemmConfig, types: Types) -> None:
        """Raise InputError if it does not go with the other fields."""

    def check_shape(self, config: GemmConfig, shape: Shape) -> None:
        """Raise InputError if it does not go with the shape of one of the config's problems."""

    def check_last(self, config: GemmConfig, types: Types, fields: list[str]) -> None:
        """Raise InputError if it does not go with a config that is otherwise right, and that sets these fields."""

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        """Add the arguments that it takes, or change which axes there are."""

    def emit_source(self, code: Tensors, config: GemmConfig) -> None:
        """Replace some of `code.inputs` by the tensors that are taken out of them."""

    def emit_read(self, operand: Elementwise, config: GemmConfig) -> None:
        """Choose which stored element stands for one of A or B. It is called for each of the two."""

    def emit_operand(self, operand: Elementwise, config: GemmConfig) -> None:
        """Change an element of A or B before it is multiplied. It is called for each of the two."""

    def emit_epilogue(self, sums: Elementwise, config: GemmConfig) -> None:
        """Change a finished sum, in the accumulator's type."""

    def emit_result(self, code: Tensors, result: Value) -> Value:
        """Change the whole result, after its truncation."""
        return result

    def fit(self, fields: dict[str, Any]) -> None:
        """Change the fields that the fuzzer drew, where they would seldom pass the checks."""


class Count(Operation):
    """An operation whose value is a whole number from 1 up."""

    default = None

    def convert(self, value: Any) -> int:
        if not (count := size(value)):
            raise InputError("must be at least 1")
        return count


class Choice(Operation):
    """An operation whose value is one of a few names."""

    default: str | None = None

    def __init__(self, spellings: Mapping[str, str]) -> None:
        self.spellings = spellings  # Each value, and what stands for it in an ID.
        self.metavar = "|".join(self.spellings)
        self.fuzz_values = tuple(self.spellings)

    def convert(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.spellings:
            raise unknown("value", value, self.spellings)
        return value

    def spell(self, value: str) -> str:
        return self.spellings[value]

    def unspell(self, text: str) -> str:
        return next((value for value, spelling in self.spellings.items() if spelling == text), text)
