"""Ranges of IREE releases, as in `>=3.4, <3.9`.

`packaging` would do this, but a GPU host needs only the runtime, numpy and ml_dtypes.
"""

import operator
import re

from generators.errors import InputError

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_CLAUSE = re.compile(r"(?P<comparison>>=|<=|==|!=|>|<)?(?P<bound>\d{1,6}(?:\.\d{1,6}){0,2})")
_NEWER_THAN_ALL = (10**6, 0, 0)  # A bound has at most six digits.


def release(version: str) -> tuple[int, ...]:
    """`3.14.0rc20261115` is (3, 14, 0). A build without a number counts as newer than all."""
    match = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", version)
    if not match:
        return _NEWER_THAN_ALL
    return tuple(int(part) for part in match.groups(default="0"))


def in_range(version: str, versions: str) -> bool:
    """Each bound is compared to as many places as it has, so `<=3.6` includes 3.6.1."""
    verdicts = []  # No early return: a malformed clause is refused whatever the version.
    for clause in filter(None, versions.replace(" ", "").split(",")):
        match = _CLAUSE.fullmatch(clause)
        if not match:
            raise InputError(f"malformed version range {versions!r}: write it like '>=3.4, <3.9'")
        compare = _COMPARISONS[match["comparison"] or "=="]
        bound = tuple(int(part) for part in match["bound"].split("."))
        verdicts.append(compare(release(version)[: len(bound)], bound))
    return all(verdicts)
