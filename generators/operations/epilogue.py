"""Operations on the finished sums. All but the last work in the accumulator's type, before the one truncation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from generators.errors import InputError
from generators.operations.operation import Operation

if TYPE_CHECKING:
    from generators.config import GemmConfig
    from generators.mlir.builder import Elementwise, Tensors, Value
    from generators.operand_types import Types
    from generators.signature import Declarations


class _Scalar(Operation):
    """A factor of BLAS. In an ID, -0.5 is `m0p5`."""

    metavar = "X"

    def convert(self, value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if value is True or not math.isfinite(number):
            raise InputError(f"must be a finite number, not {value!r}")
        return number + 0.0  # One zero, so one ID.

    def spell(self, value: float) -> str:
        return repr(value).removesuffix(".0").replace("+", "").replace("-", "m").replace(".", "p")

    def unspell(self, text: str) -> str:
        return text.replace("m", "-").replace("p", ".")

    def check(self, config: GemmConfig, types: Types) -> None:
        if config.accumulate:
            raise InputError("accumulate starts the sum from C, so it takes neither alpha nor beta")
        value, accumulator = self.value(config), types.accumulator
        if value and not 2.0**accumulator.min_exponent <= abs(value) <= accumulator.largest:
            raise InputError(f"{self.field} = {value} is outside the normal range of {accumulator.name}")
        if not accumulator.is_float and value != int(value):
            raise InputError(f"{self.field} = {value} must be a whole number for an integer accumulator")


class Alpha(_Scalar):
    field = "alpha"
    word = "alpha"
    help = "multiply the product by this"
    default = 1.0
    fuzz_odds = 0.12
    fuzz_values = (2, -1, 0.5, 3, 0.1)

    def check(self, config: GemmConfig, types: Types) -> None:
        super().check(config, types)
        if config.alpha == 0:
            raise InputError("alpha = 0 leaves no product to check")

    def emit_epilogue(self, sums: Elementwise, config: GemmConfig) -> None:
        sums.value = sums.multiply("scaled", sums.constant("alpha", config.alpha), sums.value)


class Beta(_Scalar):
    field = "beta"
    word = "beta"
    help = "add this times an input C"
    default = None
    fuzz_odds = 0.12
    fuzz_values = (0, 1, -2, 0.5)

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.add("c", axes="BMN", element=tensors.types.result)

    def emit_epilogue(self, sums: Elementwise, config: GemmConfig) -> None:
        if not config.beta:  # C is never read, so a NaN in it cannot spread.
            return
        addend = sums.read_widened("c")
        if config.beta != 1:
            addend = sums.multiply("c_scaled", sums.constant("beta", config.beta), addend)
        sums.value = sums.add("with_c", sums.value, addend)


class Accumulate(Operation):
    field = "accumulate"
    word = "accumulate"
    help = "accumulate into an input C, passed as `outs`"
    outs = "c"
    fuzz_odds = 0.05

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.add("c", axes="BMN", element=tensors.types.accumulator)


class Bias(Operation):
    field = "bias"
    word = "bias"
    help = "add a vector of N values to every row"
    fuzz_odds = 0.15
    axis = "N"

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.add(self.field, axes=self.axis, element=tensors.types.result)

    def emit_epilogue(self, sums: Elementwise, config: GemmConfig) -> None:
        sums.value = sums.add(f"with_{self.field}", sums.value, sums.read_widened(self.field))


class RowBias(Bias):
    field = "row_bias"
    word = "rowbias"
    help = "add one of M values to each row"
    fuzz_odds = 0.08
    axis = "M"


class Relu(Operation):
    field = "relu"
    word = "relu"
    help = "clamp negative sums to zero"
    fuzz_odds = 0.12

    def emit_epilogue(self, sums: Elementwise, config: GemmConfig) -> None:
        sums.value = sums.arithmetic("rectified", sums.value, sums.zero(), floats="maximumf", integers="maxsi")


class Causal(Operation):
    field = "causal"
    word = "causal"
    help = "zero the result above its diagonal"
    fuzz_odds = 0.12

    def emit_epilogue(self, sums: Elementwise, config: GemmConfig) -> None:
        zero = sums.zero()
        row, column = sums.index("row", "M"), sums.index("column", "N")
        visible = sums.let("visible", f"arith.cmpi uge, {row}, {column} : index")
        sums.value = sums.select("masked", visible, sums.value, zero)


class TransposedResult(Operation):
    """It comes last, so C, the biases and the mask are as they are without it."""

    field = "transposed_result"
    word = "resultT"
    help = "return the result as N by M"
    fuzz_odds = 0.1

    def check(self, config: GemmConfig, types: Types) -> None:
        if config.vector:
            raise InputError("a result that is a vector cannot be transposed")

    def declare(self, tensors: Declarations, config: GemmConfig) -> None:
        tensors.result_axes = "BNM"

    def emit_result(self, code: Tensors, result: Value) -> Value:
        return code.transpose("transposed", result)


EPILOGUE_OPERATIONS = (Alpha(), Beta(), Accumulate(), Bias(), RowBias(), Relu(), Causal(), TransposedResult())
