"""`gemmcheck fuzz`."""

import argparse
import functools
import itertools
import math
import random
from pathlib import Path

from generators.errors import InputError
from runner.cli.checking import machine_for
from runner.engine import options
from runner.engine.job import InEmulator, Placement
from runner.engine.settings import check_positive
from runner.results.outcome import Skip
from runner.triage.fuzz import FINDINGS, Fuzzer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_options(add, options.BUILD, options.DEVICE, options.named("known_failures", "no_emulate"))
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=60, metavar="S", help="how long to draw cases (default: 60)")
    length.add_argument("--cases", type=int, metavar="N", help="draw so many, however long they take")
    add("--seed", type=int, metavar="N", help="gives the same cases again (default: a random one)")
    add("--out", type=Path, metavar="DIR", help="for the findings (default: a new fuzz-TARGET-SEED)")


def execute(arguments: argparse.Namespace) -> int:
    check_positive("--seconds", arguments.seconds)
    check_positive("--cases", arguments.cases)
    if len(arguments.target or ()) != 1:
        raise InputError("fuzz takes exactly one --target")
    machine = machine_for(arguments)
    (target,) = machine.targets
    seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
    folder = arguments.out or _new_folder(f"fuzz-{str(target).replace(':', '-')}-{seed}")
    if (folder / FINDINGS).exists():
        raise InputError(f"{folder / FINDINGS}: holds earlier findings; choose another --out")
    fuzzer = Fuzzer(machine, target, seed=seed, folder=folder, say=functools.partial(print, flush=True))
    print(f"Fuzzing {target} with seed {seed}{_without_device(fuzzer.placement)}", flush=True)
    try:
        fuzzer.run(math.inf if arguments.cases else arguments.seconds, arguments.cases)
    except KeyboardInterrupt:
        _summarize(fuzzer, folder)
        raise
    _summarize(fuzzer, folder)
    return 1 if fuzzer.bugs else 0


def _without_device(placement: Placement) -> str:
    if isinstance(placement, InEmulator):
        return f", emulating and not executing: {placement.no_device.text}"
    return f", not executing: {placement.text}" if isinstance(placement, Skip) else ""


def _new_folder(stem: str) -> Path:
    names = itertools.chain([stem], (f"{stem}.{number}" for number in itertools.count(1)))
    return next(path for path in map(Path, names) if not path.exists())


def _summarize(fuzzer: Fuzzer, folder: Path) -> None:
    counts = ", ".join(f"{count} {name}" for name, count in fuzzer.tried.most_common())
    print(f"{fuzzer.tried.total()} cases: {counts}")
    for bug in fuzzer.bugs:
        print(f"{bug.hits:4} × {bug.result.id}{'' if bug.is_reduced else ' (not reduced)'}: {bug.result.kind}")
    print(f"{len(fuzzer.bugs)} new findings, in {folder / FINDINGS}")
