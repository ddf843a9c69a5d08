"""The shell command that runs one job again, on the same terms."""

import shlex
from collections.abc import Iterable

from runner.backends.targets import serves
from runner.engine.job import Job
from runner.engine.settings import Settings

_DEFAULTS = Settings()


def rerun_command(job: Job, settings: Settings) -> str:
    case = job.case
    words = ["gemmcheck", "run"]
    if case.origin and (case.needs_origin or job.bundle):
        words += [f"./{case.origin}" if case.origin.startswith("-") else case.origin, "--only"]
    words += [case.id, "--target", str(job.target)]
    if not job.bundle:
        words += [f"--compile-flag={flag}" for flag in job.flags[len(case.pipeline.flags) :]]

    def repeat(option: str, values: Iterable[object]) -> None:
        for value in values:
            words.extend([option, str(value)])

    def unless_default(option: str, value: object, default: object) -> None:
        if value != default:
            repeat(option, value if isinstance(value, tuple) else [value])

    unless_default("--iree", settings.iree, _DEFAULTS.iree)
    repeat("--allow", settings.allow)
    repeat("--device", [uri for uri in settings.device if serves(job.target.backend, uri)])
    unless_default("--reference", settings.reference, _DEFAULTS.reference)
    unless_default("--repeat", settings.repeat, _DEFAULTS.repeat)
    unless_default("--timeout", settings.timeout, _DEFAULTS.timeout)
    unless_default("--memory-budget", settings.memory_budget, _DEFAULTS.memory_budget)
    unless_default("--known-failures", settings.known_failures, _DEFAULTS.known_failures)
    switches = {
        "--no-batch": settings.no_batch,
        "--require-device": settings.require_device,
        "--compile-only": settings.compile_only,
        "--no-emulate": settings.no_emulate,
    }
    return shlex.join(words + [option for option, is_given in switches.items() if is_given])
