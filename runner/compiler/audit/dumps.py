"""Finds each kernel's code among the files that the compiler dumps for a batch."""

import re
from collections.abc import Mapping, Sequence

from runner.backends.instruction_set import InstructionSet, Listing
from runner.compiler.audit.evidence import HASH_LENGTH, Dispatch, Evidence
from runner.compiler.audit.sums import sum_types
from runner.compiler.cache import digest
from runner.compiler.calls import Call

# The dispatches that pack an operand or fill a buffer are named otherwise, and hold no arithmetic.
_DISPATCH = re.compile(r"(?P<executable>.*_dispatch_\d+)_?(?P<summary>.*)")


def read_evidence(
    isa: InstructionSet, dumps: Mapping[str, str], functions: Sequence[str], calls: Mapping[str, Sequence[Call]]
) -> dict[str, Evidence]:
    code = _functions(dumps, isa.code)
    hashed = code if isa.hashed_code == isa.code else _functions(dumps, isa.hashed_code)
    by_executable: dict[str, list[Dispatch]] = {}
    for name, body in code.items():
        if parts := _DISPATCH.fullmatch(name):
            dispatch = read_dispatch(isa, parts["summary"], body, hashed.get(name, body))
            by_executable.setdefault(_plain(parts["executable"]), []).append(dispatch)

    def evidence_for(function: str) -> Evidence:
        if function not in calls:
            return Evidence(unreadable=f"the compiler did not show which dispatches {function} calls")
        exports = (_DISPATCH.fullmatch(call.export) for call in calls[function])
        called = list(dict.fromkeys(_plain(parts["executable"]) for parts in exports if parts))
        if missing := [name for name in called if name not in by_executable]:
            return Evidence(unreadable=f"the compiler dumped no {isa.code.suffix} code for {missing[0]}")
        return Evidence(tuple(dispatch for name in called for dispatch in by_executable[name]))

    return {function: evidence_for(function) for function in functions}


def _plain(name: str) -> str:
    """As PTX spells it."""
    return name.replace("$", "_")


def _functions(dumps: Mapping[str, str], listing: Listing) -> dict[str, str]:
    """Each function's body, without its own name."""
    texts = [text for file, text in dumps.items() if file.endswith(listing.suffix)]
    found = [match for text in texts for match in re.findall(listing.function, text, re.DOTALL)]
    return {name: body.replace(name, "") for name, body in found}


def read_dispatch(isa: InstructionSet, name: str, body: str, hashed: str = "") -> Dispatch:
    def first(pattern: str) -> str:
        match = re.search(pattern, body)
        return re.sub(r" %\w+ :", "", match[0]) if match else ""  # Without SPIR-V's name for the operand.

    matrix_texts = {match[0] for match in re.finditer(isa.matrix, body)}
    without_comments = re.sub(r"(?://|; ).*", "", hashed)
    stable = "".join(re.sub(isa.labels, "", without_comments).split())
    return Dispatch(
        name=name,
        code_hash=digest(stable.encode())[:HASH_LENGTH],
        matrix=tuple(sorted({isa.read_matrix(text) for text in matrix_texts})),
        multiplies_f64=bool(first(isa.multiplies_f64)),
        narrows_f64=first(isa.narrows_f64),
        narrows_f32=first(isa.narrows_f32),
        sums=sum_types(isa.read_steps(hashed)),
        computes_in_f16=bool(isa.computes_in_f16 and first(isa.computes_in_f16)),
        lines=body.count("\n"),
    )
