"""A Python function as a kernel. It is called as a program would call it, so that state it keeps can show."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from generators.config import GemmConfig
from generators.constant import stored_values
from generators.signature import signature
from runner.oracle.kernel import Call, CallError
from runner.oracle.numbers import Array
from runner.results.failure import Diagnostic


class _Returned(NamedTuple):
    array: Array  # The function's own.
    content: bytes  # As it was returned.


class PythonKernel:
    """Every other set of operands is written into the arrays of the set before, and the others get new ones.

    So neither an address nor the lack of a new one says anything of the values. `repeat` calls make one set.
    A constant B is passed too, with the same values in every call.
    """

    def __init__(self, config: GemmConfig, function: Callable[..., Any], repeat: int = 1) -> None:
        self._function = function
        inputs = enumerate(signature(config).inputs)
        self._constants = {position: stored_values(config, tensor) for position, tensor in inputs if tensor.is_constant}
        self._is_grouped = bool(config.groups)
        self._repeat = repeat
        self._calls = 0
        self._buffers: list[Array] = []
        self._first_results: list[_Returned] = []
        self._last_results: list[_Returned] = []

    def __call__(self, arguments: Sequence[Array]) -> Call:
        self._fill_buffers(arguments)
        inputs = list(self._buffers)
        for position, constant in self._constants.items():
            inputs.insert(position, constant.copy())
        try:
            returned = self._function(*inputs)
            arrays = [np.asarray(result) for result in (returned if self._is_grouped else [returned])]
        except Exception as error:
            raise CallError(Diagnostic(f"the kernel raised {type(error).__name__}: {error}")) from error
        if any(array.tobytes() != content for array, content in self._first_results + self._last_results):
            raise CallError(Diagnostic("the call overwrote the result of an earlier call"))
        # One that is a view of an argument will change when the next operands are written.
        self._last_results = [_Returned(array, array.tobytes()) for array in arrays if not self._is_in_buffers(array)]
        self._first_results = self._first_results or self._last_results
        changed = [
            position for position, pair in enumerate(zip(arguments, self._buffers, strict=True)) if _differ(*pair)
        ]
        return Call(results=arrays, changed=changed)

    def _fill_buffers(self, arguments: Sequence[Array]) -> None:
        if self._calls % (2 * self._repeat) == 0:
            self._buffers = [argument.copy() for argument in arguments]
        else:
            for buffer, argument in zip(self._buffers, arguments, strict=True):
                buffer.setflags(write=True)  # A library that borrows an array may have locked it.
                buffer[...] = argument
        self._calls += 1

    def _is_in_buffers(self, array: Array) -> bool:
        return any(np.may_share_memory(array, buffer) for buffer in self._buffers)


def _differ(first: Array, second: Array) -> bool:
    return first.tobytes() != second.tobytes()
