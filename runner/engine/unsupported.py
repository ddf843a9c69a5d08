"""Why a compiler's refusal of a case may be no bug: its back end lacks a type, or its release lacks a type or an op.

Such a case is compiled all the same, and is checked if that works.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from generators.config import GemmConfig, types_of
from generators.suite.versions import in_range
from runner.backends.backend import MX_TYPES
from runner.compiler.diagnostics import says_target_lacks_type
from runner.engine.job import Job
from runner.results.failure import Diagnostic
from runner.results.outcome import Skip, SkipReason

_RELEASES_WITH_MX = ">=3.7"


class _Op(NamedTuple):
    name: str
    releases: str  # Those that have it.
    is_used_by: Callable[[GemmConfig], bool]


def _uses_int_mm(config: GemmConfig) -> bool:
    is_plain = config.batch is None and not config.vector and config.rhs_element_type is None
    return config.dialect == "torch" and config.operand_element_type == "i8" and is_plain


_LATER_OPS = (
    _Op("TOSA 1.0", ">=3.3", lambda config: config.dialect == "tosa"),
    _Op("iree_linalg_ext.gather", ">=3.5", lambda config: config.gathered_rhs is not None),
    _Op("torch.aten._int_mm", ">=3.13", _uses_int_mm),
)


class _Lack(NamedTuple):
    name: str
    reason: SkipReason
    refusal: str = ""  # A pattern for the errors that it explains.


def _lacks(job: Job, version: str) -> list[_Lack]:
    config, lacks = job.case.config, []
    for element in types_of(config).elements:
        if element.name in job.target.lacks_types:
            lacks.append(_Lack(element.name, SkipReason.TARGET_LACKS_TYPE, job.target.backend.refusal_of_type))
        elif element.name in MX_TYPES and not in_range(version, _RELEASES_WITH_MX):
            lacks.append(_Lack(element.name, SkipReason.TARGET_LACKS_TYPE))
    ops = (op for op in _LATER_OPS if op.is_used_by(config) and not in_range(version, op.releases))
    return lacks + [_Lack(op.name, SkipReason.RELEASE_LACKS_OP) for op in ops]


def may_be_unsupported(job: Job, version: str) -> bool:
    return bool(_lacks(job, version))


def why_unsupported(job: Job, version: str, error: Diagnostic) -> Skip | None:
    if says_target_lacks_type(error):
        return Skip(SkipReason.TARGET_LACKS_TYPE, error.message)
    for lack in _lacks(job, version):
        if re.search(lack.refusal, error.text):
            return Skip(lack.reason, f"IREE {version} has no {lack.name} for {job.target}: {error.message}")
    return None
