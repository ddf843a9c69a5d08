"""`gemmcheck list`."""

import argparse

from runner.cli.checking import machine_for, warn
from runner.engine import options
from runner.engine.selection import narrow, select, warn_of_unmatched_only
from runner.engine.settings import Settings
from runner.engine.shards import membership, parse_shard
from runner.engine.sources import read_sources, warn_of_misspelt_targets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With --target, it lists what `run` would take for those targets, with their pinned intrinsics."
    options.add_sources(parser.add_argument)
    options.add_options(parser.add_argument, options.SELECTION, options.named("target", "iree", "cache_dir"))


def execute(arguments: argparse.Namespace) -> int:
    if arguments.target:
        ids = [job.case.id for job in select(machine_for(arguments), arguments.sources).jobs]
    else:
        ids = _for_any_target(arguments)
    print("\n".join(dict.fromkeys(ids)))
    return 0


def _for_any_target(arguments: argparse.Namespace) -> list[str]:
    """It stops short of jobs, and so needs no compiler."""
    settings = Settings.of(vars(arguments))
    sources = read_sources(arguments.sources, warn)
    for source in sources:
        warn_of_misspelt_targets(source, requested=(), warn=warn)
        if source.pins and source.is_named:
            warn(f"{source.name} pins intrinsics, which depend on the target: give --target to list them")
    cases = narrow((case for source in sources for case in source.cases), settings)
    warn_of_unmatched_only(cases, settings, warn)
    is_in_shard = membership(cases, parse_shard(settings.shard))
    return [case.id for case in cases if is_in_shard(case)]
