"""`gemmcheck list`."""

import argparse

from runner.cli.checking import warn
from runner.engine import options
from runner.engine.selection import narrow, warn_of_unmatched_only
from runner.engine.settings import Settings
from runner.engine.shards import membership, parse_shard
from runner.engine.sources import read_sources, warn_of_misspelt_targets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser.add_argument)
    options.add_options(parser.add_argument, options.SELECTION)


def execute(arguments: argparse.Namespace) -> int:
    """It stops short of jobs, since those need targets and a compiler."""
    settings = Settings.of(vars(arguments))
    sources = read_sources(arguments.sources, warn)
    for source in sources:
        warn_of_misspelt_targets(source, requested=(), warn=warn)
    cases = narrow((case for source in sources for case in source.cases), settings)
    warn_of_unmatched_only(cases, settings, warn)
    is_in_shard = membership(cases, parse_shard(settings.shard))
    print("\n".join(dict.fromkeys(case.id for case in cases if is_in_shard(case))))
    return 0
