"""The function around a config's problems, in any dialect."""

from generators.config import GemmConfig, kernel_name, problems
from generators.errors import InputError
from generators.mlir.builder import Value, argument
from generators.mlir.emitter import Emitter
from generators.mlir.linalg import Linalg
from generators.mlir.onnx import Onnx
from generators.mlir.stablehlo import StableHlo
from generators.mlir.torch import Torch
from generators.mlir.tosa import Tosa
from generators.signature import Tensor, signature, signatures

_EMITTERS: dict[str, type[Emitter]] = {
    "linalg": Linalg,
    "torch": Torch,
    "onnx": Onnx,
    "stablehlo": StableHlo,
    "tosa": Tosa,
}


def emit_mlir(config: GemmConfig, *, compilation_info: str | None = None) -> str:
    """The MLIR function for a config. `compilation_info` is an attribute to attach to its matmul."""
    if compilation_info and config.dialect != "linalg":
        raise InputError(f"{config.id}: only the dialect linalg can carry a compilation_info")
    dialect = _EMITTERS[config.dialect]

    def suffix(problem: int) -> str:
        return f"_{problem}" if config.groups else ""

    def as_argument(tensor: Tensor) -> Value:
        return argument(tensor.as_passed, config.dynamic, suffix(tensor.problem))

    results: list[Value] = []
    lines: list[str] = []
    for number, (problem, tensors) in enumerate(zip(problems(config), signatures(config), strict=True)):
        inputs = {tensor.name: as_argument(tensor) for tensor in tensors.inputs}
        emitter = dialect(problem, tensors, inputs, suffix(number), compilation_info)
        results.append(emitter.emit())
        lines += emitter.code.lines
    arguments = map(as_argument, signature(config).arguments)
    parameters = ",\n".join(f"    {value.name}: {dialect.type(value)}" for value in arguments)
    types = ", ".join(map(dialect.type, results))
    lines.append(f"return {', '.join(value.name for value in results)} : {types}")
    body = "".join(f"  {line}\n" for line in lines)
    returned = f"({types})" if config.groups else types
    return f"func.func @{kernel_name(config)}(\n{parameters}) -> {returned}{dialect.function_attributes} {{\n{body}}}\n"
