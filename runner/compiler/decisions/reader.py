"""Gathers the decisions for each kernel of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.backends.instruction_set import InstructionSet, Resources
from runner.compiler.build import Decided
from runner.compiler.calls import Call
from runner.compiler.decisions.choices import choices_of
from runner.compiler.decisions.configured import functions_in
from runner.compiler.dumping import CONFIGURED, PRESET


def read_decisions(
    isa: InstructionSet | None, dumps: Mapping[str, str], calls: Mapping[str, Sequence[Call]]
) -> dict[str, Decided]:
    """By function. One is left out if the compiler did not dump all of its dispatches."""
    resources = isa.read_resources(dumps) if isa else {}

    def decided(own: Sequence[Call]) -> Decided:
        executables = list(dict.fromkeys(call.executable for call in own))
        functions = [function for name in executables for function in functions_in(dumps[CONFIGURED + name])]
        return Decided(
            dispatches=tuple(
                replace(function.decisions, **resources.get(function.name, Resources())._asdict())
                for function in functions
            ),
            choices=frozenset().union(*map(choices_of, functions)),
            is_preset=any("translation_info" in dumps.get(PRESET + name, "") for name in executables),
        )

    return {
        function: decided(own)
        for function, own in calls.items()
        if all(CONFIGURED + call.executable in dumps for call in own)
    }
