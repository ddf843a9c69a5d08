"""What an executor and its worker say to each other."""

from typing import Any, NamedTuple


class RawTensor(NamedTuple):
    shape: list[int]
    hal_type: int
    data: Any  # Sent as a `PickleBuffer`, and received as a `bytearray`.


class Invocation(NamedTuple):
    function: str
    arguments: list[RawTensor]


class Returned(NamedTuple):
    results: list[RawTensor]
    changed: list[int]  # The positions of the arguments that the call overwrote.


class Refusal(NamedTuple):
    """IREE's runtime reported an error, or the module is not what the case describes."""

    text: str
