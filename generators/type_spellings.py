"""A GEMM's types as users write them: `f16`, `f16xi8/f32/f16`, `mxfp4`."""

import re
from typing import Any

from generators.element_types import (
    ANY_F8,
    MX_BLOCK,
    MX_FORMATS,
    MX_SCALE,
    element_type,
    find_element_type,
    plain_spelling,
)
from generators.errors import InputError


def type_fields(spelling: object) -> dict[str, Any]:
    """The config fields for `operand[xrhs][/accumulator[/result]]`. An MX format also sets its operand's scales."""
    parts = spelling.split("/") if isinstance(spelling, str) else []
    if not 1 <= len(parts) <= 3:
        raise InputError(f"malformed types {spelling!r}: write f16, f16/f32/f32 or f16xi8/f32/f16")
    lhs, rhs = _operand_names(parts[0])
    fields: dict[str, Any] = {"operand_element_type": _element_of(lhs)}
    for role, name in zip(("accumulator", "result"), parts[1:], strict=False):
        fields[f"{role}_element_type"] = element_type(name).name
    if rhs is not None:
        fields["rhs_element_type"] = _element_of(rhs)
    for field, name in (("lhs_scale", lhs), ("rhs_scale", rhs or lhs)):
        if plain_spelling(name) in MX_FORMATS:
            fields |= {field: MX_BLOCK, "scale_element_type": MX_SCALE}
    return fields


def _operand_names(text: str) -> tuple[str, str | None]:
    """A name may have an x of its own. So that of `mx` divides nothing, and another only if one side is known."""
    halves = [(text[: x.start()], text[x.end() :]) for x in re.finditer("(?<=[^mM])[xX×]", text)]
    if not _is_known(text):
        for is_enough in (all, any):
            for lhs, rhs in halves:
                if is_enough(map(_is_known, (lhs, rhs))):
                    return lhs, rhs
    return text, None


def _is_known(name: str) -> bool:
    return plain_spelling(name) in (*MX_FORMATS, *ANY_F8) or find_element_type(name) is not None


def _element_of(name: str) -> str:
    return MX_FORMATS.get(plain_spelling(name)) or element_type(name, others=MX_FORMATS).name
