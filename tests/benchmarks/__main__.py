"""Prints a Markdown table. Each figure is a ratio of two times from this one run."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from generators import GemmConfig
from runner.system import host
from tests.benchmarks import fuzzing, measure


def row(work, times, figure, target, met):
    print(
        f"| {work} | {times} | {figure} | {target} | {'' if not target else 'yes' if met else '**no**'} |", flush=True
    )


def at_most(work, ours, theirs, name, limit):
    row(
        work,
        f"{ours:.2f} s; {name} {theirs:.2f} s",
        f"{ours / theirs:.2f}×",
        f"at most {limit}×",
        ours <= limit * theirs,
    )


def at_least(work, ours, theirs, name, goal):
    row(
        work, f"{ours:.2f} s; {name} {theirs:.2f} s", f"{theirs / ours:.2f}× as fast", f"{goal}×", theirs >= goal * ours
    )


def cpu(folder, cases):
    count = len(cases)
    cold, warm = (measure.gemmcheck(folder, cases, "cpu", "cpu") for _ in range(2))
    at_most(f"{count} cases, cold", cold, measure.floor(folder, cases, "cpu"), "floor", 1.2)
    baseline = measure.baseline(folder, cases)
    at_least(f"{count} cases, cold", cold, baseline, "baseline", 3)
    at_least(f"{count} cases, warm", warm, baseline, "baseline", 25)
    # A crash has no location, so its culprit costs the most to find.
    spoiled = [*cases[:5], GemmConfig(8, 8, 0), *cases[6:]]
    at_most("One crashes the compiler", measure.gemmcheck(folder, spoiled, "cpu", "bad", status=1), cold, "clean", 1.3)
    at_least("Two cores", cold, measure.gemmcheck(folder, cases, "cpu", "one", one_core=True), "one core", 1.8)


def few(folder, cases):
    ours = measure.gemmcheck(folder, cases[:32], "cpu", "few")
    at_most("32 cases, cold", ours, measure.floor(folder, cases[:32], "cpu"), "floor", 1.3)


def start(folder, _):
    at_most("One case, warm, in CPU time", *measure.one_warm_case(folder), "imports", 3)


def gpu(folder, cases):
    for target in ("cuda:sm_80", "rocm:gfx942"):
        ours = measure.gemmcheck(folder, cases, target, "gpu")
        at_most(f"{len(cases)} cases, `{target}`", ours, measure.floor(folder, cases, target), "floor", 1.2)


def emulator(folder, _):
    compiling, emulating, peak = measure.quick_tier(folder, "rocm:gfx942")
    at_most("Emulating the quick tier on `rocm:gfx942`", emulating, compiling, "compiling it", 2)
    row("Its largest process", "", f"{peak / 2**30:.2f} GiB", "under 1 GiB", peak < 2**30)


def check(folder, cases):
    at_most(f"`verify` on {len(cases)} cases", *measure.small_checks(folder, cases), "release 0.1", 1.5)
    fused = [replace(case, alpha=3, bias=True, relu=True) for case in cases[:32]]
    now, released = measure.small_checks(folder, fused)
    row(
        "On 32 with alpha, bias and ReLU",
        f"{now:.2f} s; release 0.1 {released:.2f} s",
        f"{now / released:.2f}×",
        "",
        True,
    )


def large(*_):
    first, slowest, numpy, memory = measure.large_check()
    at_most("8192³ f16, the first call", first, numpy, "numpy", 0.1)
    at_most("8192³ f16, a call of the slowest pattern", slowest, numpy, "numpy", 0.1)
    row("8192³ f16, memory", "peak over the tensors' size", f"{memory:.2f}×", "at most 2×", memory <= 2)


def lists(folder, _):
    for verb, collect in (("Listing", False), ("Collecting", True)):
        many, fewer = (measure.listing(folder, count, collect) for count in (100_000, 10_000))
        at_most(f"{verb} 100,000 cases", many, fewer, "10,000", 12)
    seconds = max(
        measure.timed(lambda: measure.call(sys.executable, "-m", *words, "--help"))  # noqa: B023
        for words in (["runner"], ["runner", "run"], ["generators"])
    )
    row("`--help`", "the slowest of three commands", f"{seconds:.2f} s", "under 0.3 s", seconds < 0.3)


def fuzz(folder, _):
    for target in ("rocm:gfx942", "cpu"):
        guided, unguided = fuzzing.both(folder, target, arguments.fuzz_seconds)
        ratio = guided.decisions / unguided.decisions
        row(f"Fuzzing `{target}`", f"{guided}; unguided {unguided}", f"{ratio:.2f}× as many", "2×", ratio >= 2)
        seen = guided.screened_decisions
        row(
            "The same, with those that were only screened",
            f"{seen} decisions",
            f"{seen / unguided.decisions:.2f}×",
            "",
            True,
        )


PARTS = {part.__name__: part for part in (cpu, few, start, gpu, emulator, check, large, lists, fuzz)}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
parser.add_argument("--cases", type=int, default=256)
parser.add_argument("--fuzz-seconds", type=float, default=600, help="for each fuzzer, on one core")
arguments = parser.parse_args()
print(f"{host.cpu_name()}, {host.cores()} cores, IREE {measure.VERSION}\n")
print("| Work | Times | Figure | Target | Met |\n|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as name:
    for part in arguments.part or PARTS:
        PARTS[part](Path(name), measure.small_cases(arguments.cases))
