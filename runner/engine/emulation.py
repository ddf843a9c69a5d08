"""The emulator as a kernel that the oracle can call."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from generators.config import GemmConfig, kernel_name
from generators.element_types import ELEMENT_TYPES
from generators.signature import Tensor, signature
from runner.compiler.build import Module
from runner.device.tensors import Array, from_bytes, hal_type, to_bytes
from runner.emulator import program
from runner.emulator.errors import NeverEnds, NoVerdict, Refused
from runner.oracle.kernel import Call, CallError
from runner.results.failure import Diagnostic, Hazard, Timeout


class Emulator:
    """Keeps the module that it was last given."""

    def __init__(self, architecture: str, timeout: float) -> None:
        self.timeout = timeout
        self._architecture = architecture
        self._loaded: tuple[Module, program.Program] | None = None

    def function(self, module: Module, name: str) -> program.Function:
        if self._loaded is None or self._loaded[0] != module:
            if (code := module.code) is None:
                raise NoVerdict("the compiler did not write out the module's host code")
            loaded = program.Program(
                host=code.host, kernels=code.kernels, architecture=self._architecture, seconds=self.timeout
            )
            self._loaded = module, loaded
        return self._loaded[1].function(name)


class EmulatedKernel:
    """Once the emulator has given up, every call raises CallError. That one is no failure of the module's."""

    def __init__(self, emulator: Emulator, module: Module, config: GemmConfig) -> None:
        self.why_given_up: Diagnostic | None = None
        self._emulator = emulator
        self._module = module
        self._name = kernel_name(config)
        self._tensors = signature(config)
        self._function: program.Function | None = None

    @property
    def hazards(self) -> list[Hazard]:
        return self._function.hazards if self._function else []

    def __call__(self, arguments: Sequence[Array]) -> Call:
        if self.why_given_up:
            raise CallError(self.why_given_up)
        given = [
            program.Tensor(to_bytes(array, tensor.element), tensor.as_passed.shape, tensor.as_passed.element.mlir)
            for tensor, array in zip(self._tensors.arguments, arguments, strict=True)
        ]
        with self._errors_as_symptoms():
            self._function = self._function or self._emulator.function(self._module, self._name)
            returned = self._function.call(given)
        pairs = enumerate(zip(given, returned.arguments, strict=True))
        return Call(
            results=[_as_array(result, self._tensors.results) for result in returned.results],
            changed=[position for position, (before, after) in pairs if not np.array_equal(before.data, after)],
        )

    @contextmanager
    def _errors_as_symptoms(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            raise CallError(refusal.symptom) from None
        except NeverEnds:
            raise CallError(Timeout(seconds=self._emulator.timeout)) from None
        except Exception as error:
            self.why_given_up = Diagnostic(str(error) if isinstance(error, NoVerdict) else _own_fault(error))
            raise CallError(self.why_given_up) from None


def _own_fault(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    said = f"{type(error).__name__}: {error}, at {Path(place.filename).name}:{place.lineno}"
    return f"the emulator failed, which is a bug of gemmcheck's ({said})"


def _as_array(result: program.Tensor, due: Sequence[Tensor]) -> Array:
    """MLIR has one name for some types that we tell apart."""
    candidates = [*(tensor.element for tensor in due), *ELEMENT_TYPES.values()]
    element = next((each for each in candidates if each.mlir == result.element_type), None)
    return from_bytes(result.data.data, list(result.shape), hal_type(element)) if element else result.data
