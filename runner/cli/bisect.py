"""`gemmcheck bisect`."""

import argparse
import contextlib
from dataclasses import replace

from generators.errors import InputError, SetupError
from runner.cli.checking import warn
from runner.cli.repro import add_case_arguments
from runner.compiler.cache import default_folder
from runner.engine.machine import Machine
from runner.engine.selection import select
from runner.engine.settings import Settings
from runner.engine.sources import read_sources
from runner.results.failure import Failure
from runner.results.outcome import SkipReason
from runner.results.result import Result, Status
from runner.triage.bisection import narrow_down
from runner.triage.finding import Finder
from runner.triage.releases import environment_of, published, release_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With a good release that is newer than the bad one, it finds the release that has the fix. "
        "It takes no --iree and no bundle, and ignores known failures."
    )
    add_case_arguments(parser)
    parser.add_argument("--good", required=True, metavar="VERSION", help="a release on which the case passes")
    parser.add_argument("--bad", required=True, metavar="VERSION", help="a release on which it fails")


def execute(arguments: argparse.Namespace) -> int:
    settings = replace(Settings.of(vars(arguments)), known_failures=("none",))
    if settings.iree:
        raise InputError("bisect installs the releases itself, so it takes no --iree")
    # Bad input is refused before anything is downloaded.
    if read_sources([arguments.source], warn)[0].bundle:
        raise InputError("a bundle is compiled already; name the case by its ID instead")
    Machine(settings, warn)
    versions = published()
    good, bad = (versions.index(release_named(name, versions)) for name in (arguments.good, arguments.bad))
    if good == bad:
        raise InputError("--good and --bad name the same release")

    failed = _check(arguments.source, versions[bad], settings)
    if (pursued := failed.failure) is None:
        raise InputError(f"the case does not fail on {versions[bad]}, which --bad names")
    settings = replace(settings, target=(failed.target,))

    def is_bad(version: str) -> bool | None:
        try:
            return _shows(_check(arguments.source, version, settings), pursued)
        except (InputError, SetupError) as error:
            print(f"{version}: {error}", flush=True)
            return None

    if is_bad(versions[good]) is not False:
        raise InputError(f"the case does not pass on {versions[good]}, which --good names")
    span = versions[good : bad + 1] if good < bad else versions[bad : good + 1][::-1]
    passing, *silent, failing = narrow_down(span, is_bad)
    if good < bad:
        print(f"First bad release: {' or '.join([*silent, failing])} (last good: {passing})")
    else:
        print(f"First fixed release: {' or '.join([*silent[::-1], passing])} (last bad: {failing})")
    return 0


def _check(source: str, version: str, settings: Settings) -> Result:
    """On the first target where the case fails, or else on the last."""
    environment = environment_of(version, settings.cache_dir or default_folder())
    # That a release lacks the target may be the very failure that is pursued.
    machine = Machine(replace(settings, iree=environment), warn, tries_any_target=True)
    with contextlib.closing(Finder(machine)) as finder:
        _, checked = finder.check_until_failure(select(machine, [source]))[-1]
    result = checked.result
    was_given_up = result.skip and result.skip.reason is SkipReason.NOT_EMULATED
    message = f": {result.message}" if result.failures or was_given_up else ""
    print(f"{version}: {result.shown_as} on {result.place}{message}", flush=True)
    return result


def _shows(result: Result, pursued: Failure) -> bool | None:
    """None if the release cannot tell: it fails in another way, or did not get that far."""
    if any(failure.is_like(pursued) for failure in result.failures):
        return True
    got_far_enough = result.was_called or not pursued.stage.needs_device
    return False if result.status in (Status.VERIFIED, Status.COMPILED) and got_far_enough else None
