"""What the emitters of all dialects have in common."""

from abc import ABC, abstractmethod

from generators.config import GemmConfig, types_of
from generators.mlir.builder import Code, Value, argument
from generators.signature import Signature


class Emitter(ABC):
    """Writes one problem into `code`. `inputs` are as a kernel takes them, and a constant is yet to be defined."""

    function_attributes = ""

    def __init__(
        self,
        config: GemmConfig,
        tensors: Signature,
        inputs: dict[str, Value],
        suffix: str,
        compilation_info: str | None,
    ) -> None:
        self.config = config
        self.types = types_of(config)
        self.tensors = tensors
        self.code = Code(inputs, suffix)
        self.compilation_info = compilation_info
        result = argument(tensors.results[0], config.dynamic, suffix)
        # The axes and the sizes of A·B. Only they are of use, since nothing defines this value.
        self.product = result.with_axes("".join(axis for axis in "BMN" if axis in result.axes))

    @staticmethod
    def type(value: Value) -> str:
        return value.type

    def emit(self) -> Value:
        for tensor in self.tensors.inputs:
            if tensor.is_constant:
                from generators.mlir.literal import dense  # Nothing else here needs numpy.

                self.constant(tensor.as_passed.name, dense(self.config, tensor), self.code.inputs[tensor.name])
        return self.gemm()

    @abstractmethod
    def constant(self, name: str, literal: str, like: Value) -> Value: ...

    @abstractmethod
    def gemm(self) -> Value:
        """The result."""
