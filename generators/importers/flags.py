"""How the command line's flags combine with what a file says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from generators.config import GemmConfig
from generators.importers.reading import Fields
from generators.suite import product


@dataclass
class Flags:
    """Types and transposes fill in what a file leaves open. Operations apply to every GEMM.

    `used` collects the flags that filled something in, so that the others can be pointed out.
    """

    dtypes: product.Axis = ()
    accumulator: str | None = None
    result: str | None = None
    raw_accumulators: bool = False
    variants: product.Axis = ()
    tokens: Sequence[int] = ()
    operations: Sequence[product.Axis] = ()
    used: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        axes = [self.dtypes, self.variants, [{"M": count} for count in self.tokens], *self.operations]
        product.check_count(product.count([axis for axis in axes if axis]))

    def unused(self) -> list[str]:
        given = {
            "--dtype": self.dtypes,
            "--acc-type": self.accumulator,
            "--result-type": self.result,
            "--raw-accumulators": self.raw_accumulators,
            "--variant": self.variants,
            "--tokens": self.tokens,
        }
        return [flag for flag, value in given.items() if value and flag not in self.used]

    def complete(self, said: Fields) -> Iterator[Fields]:
        """Each combination of the flags with one GEMM of a file."""
        open_axes: list[product.Axis] = []
        if self.dtypes and "operand_element_type" not in said:
            self.used.add("--dtype")
            open_axes.append(self.dtypes)
        if self.accumulator and "accumulator_element_type" not in said:
            self.used.add("--acc-type")
            open_axes.append([{"accumulator_element_type": self.accumulator}])
        if self.result and "result_element_type" not in said:
            self.used.add("--result-type")
            open_axes.append([{"result_element_type": self.result}])
        if self.variants and not ("tA" in said and "tB" in said):
            self.used.add("--variant")
            open_axes.append(self.variants)
        if not open_axes and not self.operations:
            return iter((said,))
        # Later axes win: the file over the types and transposes, and the operations over the file.
        return product.combinations([*open_axes, [said], *self.operations])

    def config(self, said: Fields, completed: Fields) -> GemmConfig:
        config = GemmConfig(**completed)
        if self.raw_accumulators and "result_element_type" not in said:
            self.used.add("--raw-accumulators")
            return replace(config, result_element_type=config.accumulator_element_type)
        return config
