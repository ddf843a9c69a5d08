"""The things that are timed. Each runs on the cores that this process may use."""

import io
import os
import random
import resource
import statistics
import subprocess
import sys
import tarfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from generators import GemmConfig, emit_mlir
from generators.config import kernel_name
from generators.signature import signature
from generators.suite.suite_file import suite_text
from runner.backends.targets import Target
from runner.compiler.toolchain import BuildSpec
from runner.engine.machine import Machine
from runner.engine.settings import Settings
from runner.oracle.contract import Contract
from runner.oracle.numbers import encode
from runner.oracle.trials import Trials
from runner.system.host import cores

FIRST_RELEASE = "c6396bc"
MACHINE = Machine(Settings(), print)
VERSION = MACHINE.compiler.version


def target_flags(target):
    return MACHINE.builder(BuildSpec(Target.parse(target))).toolchain.flags


def small_cases(count):
    rng, configs = random.Random(0), {}
    while len(configs) < count:
        config = GemmConfig(*(rng.randint(4, 96) for _ in "MNK"), *rng.choice(["NN", "NT", "TN", "TT"]))
        configs[config] = None
    return list(configs)


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def call(*words, status=0, **keywords):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **keywords)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-2000:]


def on_all_cores(work, items):
    def run():
        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(work, items))

    return timed(run)


def compile_module(folder, configs, target, *flags):
    source = folder / f"{kernel_name(configs[0])}.mlir"
    source.write_text("".join(map(emit_mlir, configs)))
    call(MACHINE.compiler.binary, source, *target_flags(target), *flags, "-o", source.with_suffix(".vmfb"))
    return source.with_suffix(".vmfb")


def baseline(folder, configs):
    """A compile and a run for each case, a case per core, checking nothing. The tools are those on a user's PATH."""
    compiler, runner = (f"{os.path.dirname(sys.executable)}/iree-{name}" for name in ("compile", "run-module"))

    def one(config):
        source = folder / f"{kernel_name(config)}.mlir"
        source.write_text(emit_mlir(config))
        call(compiler, source, *target_flags("cpu"), "-o", source.with_suffix(".vmfb"))
        inputs = [f"--input={'x'.join(map(str, tensor.shape))}xf16=1" for tensor in signature(config).arguments]
        call(runner, "--device=local-task", f"--module={source.with_suffix('.vmfb')}", *inputs, "--output=")

    return on_all_cores(one, configs)


def floor(folder, configs, target):
    """Nothing but the compiles, in the quickest arrangement found: 16 functions a module, a module per core."""
    modules = [configs[start : start + 16] for start in range(0, len(configs), 16)]
    return on_all_cores(lambda module: compile_module(folder, module, target, "--mlir-disable-threading"), modules)


def gemmcheck(folder, configs, target, cache, status=0, one_core=False):
    (folder / "cases.gemm.toml").write_text(suite_text(configs, "The benchmark."))
    words = (
        "run",
        folder / "cases.gemm.toml",
        "--target",
        target,
        "--cache-dir",
        folder / cache,
        "--known-failures=none",
        "--no-emulate",
    )
    pin = (lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) if one_core else None
    return timed(lambda: call(sys.executable, "-m", "runner", *words, status=status, preexec_fn=pin))


def quick_tier(folder, target):
    """Seconds to compile it, seconds to emulate it from the cache, and the bytes that the largest process then has."""
    words = sys.executable, "-m", "runner", "run", f"--target={target}", f"--cache-dir={folder / 'tier'}"
    compiling = timed(lambda: call(*words, "--no-emulate", cwd=folder))
    started = time.perf_counter()
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output[-2000:]
    assert "run in the emulator" in output, f"this machine has a device for {target}"
    return compiling, time.perf_counter() - started, usage.ru_maxrss * 1024


def one_warm_case(folder):
    """CPU seconds for it, and for what it cannot do without: starting Python with numpy and IREE's runtime."""

    def cpu_seconds(*words):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        call(sys.executable, *words, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    run = "-m", "runner", "run", "4x4x4_NN_f32_f32_f32", "--target=cpu", f"--cache-dir={folder / 'one'}"
    cpu_seconds(*run)
    pairs = [(cpu_seconds(*run), cpu_seconds("-c", "import numpy.random, iree.runtime")) for _ in range(9)]
    return tuple(map(statistics.median, zip(*pairs, strict=True)))


def listing(folder, count, collect):
    path = folder / f"list{count}.gemm.toml"
    sizes = list(range(1, 101))
    path.write_text(f"[[cases]]\nM = {sizes}\nN = {sizes}\nK = {sizes[: count // 10000]}")
    words = ("pytest", "--collect-only", "-q", "--gemm-target=cpu", path) if collect else ("runner", "list", path)
    return timed(lambda: call(sys.executable, "-m", *words, cwd=folder))


def small_checks(folder, configs):
    """CPU seconds of `verify` on these cases, now and in the first release. Each is the least of five runs."""
    root, released = Path(__file__).parents[2], folder / "released"
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "generators", "runner"], cwd=root)
    with tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        sources.extractall(released, filter="data")

    def seconds(sources):
        words = sys.executable, Path(__file__).with_name("check_cost.py"), *(config.id for config in configs)
        environment = os.environ | {"PYTHONPATH": str(sources), "OPENBLAS_NUM_THREADS": "1"}
        return [float(line) for line in subprocess.check_output(words, env=environment).split()]

    return np.min([(seconds(root), seconds(released)) for _ in range(5)], axis=0).sum(axis=1)


def large_check():
    """Seconds to make operands and compare every element: for the first call, and for a call of the slowest pattern.

    Then those of numpy's product, and the peak memory over the tensors'.
    """
    config = GemmConfig(8192, 8192, 8192)

    trials = Trials(config, Contract.of(config))

    def check(stream):
        started = time.perf_counter()
        if (trial := next(stream, None)) is None:
            return None
        making = time.perf_counter() - started
        (part,) = trial.parts
        table = encode(part.expected.value[0], part.pool.contract.result)
        result = table.take(part.assignment.columns, axis=1).take(part.assignment.rows, axis=0)  # A kernel's stand-in.
        comparisons = []
        seconds = making + timed(lambda: comparisons.extend(trial.compare([result])))
        assert not comparisons[0].mistakes
        return seconds

    with np.errstate(all="ignore"):
        first = check(trials.of("dense"))
        slowest = max(statistics.mean(iter(partial(check, trials.of(name)), None)) for name in trials.patterns)
        tracemalloc.start()
        check(trials.of("dense"))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    a = np.random.default_rng(0).standard_normal((8192, 8192), np.float32)
    b = a.copy()
    return first, slowest, timed(lambda: a @ b), peak / signature(config).nbytes
