"""`gemmcheck fuzz`."""

import argparse
import functools
import itertools
import math
import random
from pathlib import Path

from generators.errors import InputError
from generators.files import write_atomically
from runner.cli.checking import machine_for
from runner.engine import options
from runner.engine.job import InEmulator, Placement
from runner.engine.settings import check_positive
from runner.results.outcome import Skip
from runner.system.outputs import Kind, Output, check_outputs
from runner.triage.fuzz.corpus import Corpus
from runner.triage.fuzz.fuzzer import FINDINGS, TIMEOUT, Fuzzer
from runner.triage.fuzz.summary import count_of_findings, summary_lines, summary_markdown

_LEAST_REDUCE_SECONDS = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    build = options.BUILD | {
        "target": options.BUILD["target"] | {"help": "the one target to fuzz, such as cpu or gfx942"},
        "timeout": options.BUILD["timeout"]
        | {"default": TIMEOUT, "help": f"seconds for one compile or one call (default: {TIMEOUT})"},
    }
    options.add_options(add, build, options.DEVICE, options.named("known_failures", "no_emulate"))
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=60, metavar="S", help="how long to search (default: 60)")
    length.add_argument("--cases", type=int, metavar="N", help="check so many, however long they take")
    add(
        "--reduce-seconds",
        type=float,
        metavar="S",
        help=f"how long to reduce, after the search (default: half as long, and at least {_LEAST_REDUCE_SECONDS})",
    )
    add("--corpus", type=Path, metavar="DIR", help="go on from what is kept here, and add to it")
    add("--markdown", type=Path, metavar="FILE", help="also write a summary in Markdown")
    add("--seed", type=int, metavar="N", help="gives the same cases again (default: a random one)")
    add("--out", type=Path, metavar="DIR", help="for the findings (default: a new fuzz-TARGET-SEED)")


def execute(arguments: argparse.Namespace) -> int:
    check_positive("--seconds", arguments.seconds)
    check_positive("--cases", arguments.cases)
    check_positive("--reduce-seconds", arguments.reduce_seconds)
    if len(arguments.target or ()) != 1:
        raise InputError("fuzz takes exactly one --target")
    machine = machine_for(arguments)
    (target,) = machine.targets
    seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
    folder = arguments.out or _new_folder(f"fuzz-{target.file_name}-{seed}")
    if (folder / FINDINGS).exists():
        raise InputError(f"{folder / FINDINGS}: holds earlier findings; choose another --out")
    corpus = Corpus.open(arguments.corpus, target) if arguments.corpus else Corpus(target)
    outputs = [
        Output("--out", folder / FINDINGS, Kind.RESULTS),
        Output("--corpus", corpus.path, Kind.REPORT),
        Output("--markdown", arguments.markdown, Kind.REPORT),
    ]
    check_outputs(outputs, machine.settings.input_files)
    fuzzer = Fuzzer(machine, target, seed=seed, folder=folder, corpus=corpus, say=functools.partial(print, flush=True))
    title = f"Fuzzing {target} with seed {seed}{_without_device(fuzzer.placement)}"
    print(title, flush=True)

    def summarize() -> None:
        if arguments.markdown:
            write_atomically(arguments.markdown, summary_markdown(fuzzer, title))
        print("\n".join([*summary_lines(fuzzer), f"{count_of_findings(fuzzer)}, in {folder / FINDINGS}"]))

    try:
        fuzzer.run(
            seconds=math.inf if arguments.cases else arguments.seconds,
            most_cases=arguments.cases or math.inf,
            reduce_seconds=arguments.reduce_seconds or max(arguments.seconds / 2, _LEAST_REDUCE_SECONDS),
        )
    except KeyboardInterrupt:
        summarize()
        raise
    summarize()
    return 1 if fuzzer.bugs.all else 0


def _without_device(placement: Placement) -> str:
    if isinstance(placement, InEmulator):
        return f", emulating and not executing: {placement.no_device.text}"
    return f", not executing: {placement.text}" if isinstance(placement, Skip) else ""


def _new_folder(stem: str) -> Path:
    names = itertools.chain([stem], (f"{stem}.{number}" for number in itertools.count(1)))
    return next(path for path in map(Path, names) if not path.exists())
