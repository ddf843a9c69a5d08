"""Runs the workflow's own commands, with a smaller suite."""

import importlib.util
import json
import os
import sys

import pytest
import yaml

from generators.suite.suite_file import built_in_suites
from tests.support import ROOT, f32

WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())

ARM = "cpu:aarch64+dotprod+i8mm+bf16+fp16fml+sve128"

# The built-in known failures cover the nightly tier on these. Any other lane would be red from its first night.
COVERED_TARGETS = {
    *("cpu", "cpu:x86-64-v3", "vulkan:lavapipe", "vulkan:rdna3", "vulkan:ampere", "cuda:sm_80", "cuda:sm_89"),
    *("rocm:gfx90a", "rocm:gfx942", "rocm:gfx950", "rocm:gfx1100", "rocm:gfx1201"),
    *("vmvx", ARM),
}


def commands(job):
    scripts = [step.get("run", "") for step in WORKFLOW["jobs"][job]["steps"]]
    return [script for script in scripts if any(line.startswith("gemmcheck ") for line in script.splitlines())]


@pytest.fixture
def plan(shell):
    def run(**variables):
        lines = shell(sys.executable, ROOT / ".github/scripts/nightly_matrix.py", env=variables).out.splitlines()
        outputs = dict(line.split("=", 1) for line in lines)
        return json.loads(outputs["builds"]), json.loads(outputs["runs"]), outputs["expectations"]

    return run


def test_it_takes_every_suite_and_every_job_has_a_timeout():
    assert set(WORKFLOW["env"]["SUITES"].split()) == built_in_suites().keys()
    assert all("timeout-minutes" in job for job in WORKFLOW["jobs"].values())


def test_only_runners_that_are_named_are_waited_for(plan):
    _, runs, expectations = plan(CUDA_RUNNER="self-hosted, h100", CUDA_ARCH="sm_89")
    lanes = {run["target"]: (run["labels"], run["mode"]) for run in runs}
    assert lanes["cuda:sm_89"] == (["self-hosted", "h100"], "--require-device")
    assert lanes["rocm:gfx942"] == (["ubuntu-24.04"], "")
    assert "--not-executed=rocm" in expectations and "--not-executed=cuda" not in expectations


def test_every_default_lane_has_known_failures(plan):
    builds, _, _ = plan()
    assert builds and {build["target"] for build in builds} <= COVERED_TARGETS
    assert set(WORKFLOW["jobs"]["fuzz"]["strategy"]["matrix"]["target"]) <= COVERED_TARGETS


def test_the_fuzzers_findings_reach_the_summary_and_only_its_own_trouble_fails_the_job(
    shell, wrapped_compiler, tmp_path
):
    *_, cache, fuzz, publish, _ = WORKFLOW["jobs"]["fuzz"]["steps"]
    compiler = wrapped_compiler('echo "x: error: planted"; exit 1')
    script = fuzz["run"].replace("gemmcheck fuzz", f"gemmcheck fuzz --iree {compiler}") + publish["run"]
    variables = {"TARGET": "cuda:sm_80", "FUZZ_SECONDS": "1", "GITHUB_STEP_SUMMARY": "page.md"}
    assert shell("bash", "-ec", fuzz["run"], env=variables | {"TARGET": "nothing"}).status != 0
    assert shell("bash", "-ec", script, env=variables).status == 0
    assert "planted" in (tmp_path / "page.md").read_text()
    assert "planted" in (tmp_path / cache["with"]["path"] / "cuda-sm_80.corpus").read_text()


def test_the_report_depends_on_hosted_jobs_alone():
    def with_all_it_needs(name):
        needs = WORKFLOW["jobs"][name].get("needs", [])
        return {name}.union(*map(with_all_it_needs, [needs] if isinstance(needs, str) else needs))

    assert {WORKFLOW["jobs"][name]["runs-on"] for name in with_all_it_needs("report")} == {"ubuntu-24.04"}
    assert "await-shards" in with_all_it_needs("report")
    assert "!cancelled()" in WORKFLOW["jobs"]["report"]["if"]  # Or it would be skipped when that job fails.


@pytest.mark.parametrize("is_online", [True, False])
def test_the_shards_that_no_runner_took_are_named(plan, shell, tmp_path, is_online):
    _, runs, _ = plan(ROCM_RUNNER="self-hosted, mi300")
    assert WORKFLOW["jobs"]["run"]["name"] == "${{ matrix.job }}"
    done, queued = {"status": "completed", "conclusion": "success"}, {"status": "queued", "conclusion": None}
    jobs = [{"name": run["job"], **(done if is_online or "mi300" not in run["labels"] else queued)} for run in runs]
    jobs.append({"name": "await-shards", "status": "in_progress", "conclusion": None})
    (tmp_path / "pages.json").write_text(json.dumps([{"jobs": jobs[:7]}, {"jobs": jobs[7:]}]))
    (tmp_path / "gh").write_text('#!/bin/sh\ncase "$*" in *" repos/a/b/actions/runs/7/jobs"*) cat pages.json;; esac\n')
    (tmp_path / "gh").chmod(0o755)
    (tmp_path / ".github").symlink_to(ROOT / ".github")
    variables = {"GITHUB_REPOSITORY": "a/b", "GITHUB_RUN_ID": "7", "RUNS": json.dumps(runs), "QUEUE_MINUTES": "0"}
    script = WORKFLOW["jobs"]["await-shards"]["steps"][-1]["run"]
    ran = shell("bash", "-ec", script, env=variables | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    errors = [line for line in ran.out.splitlines() if line.startswith("::error::No runner took")]
    assert (ran.status, len(errors)) == ((0, 0) if is_online else (1, 4)), ran.out + ran.err
    assert all("rocm-gfx942" in line for line in errors)


class Night:
    """Stands in for the clock and for GitHub. Each shard runs from one minute to another."""

    def __init__(self, spans, outage):
        self.minute, self.spans, self.outage = 0, spans, outage

    def monotonic(self):
        return 60 * self.minute

    def sleep(self, seconds):
        self.minute += seconds // 60

    def job_states(self):
        if self.minute in self.outage:
            return None
        started = {name: end for name, (start, end) in self.spans.items() if start <= self.minute}
        return {name: "success" if end <= self.minute else "in_progress" for name, end in started.items()}


NEVER = (9999, 9999)


@pytest.mark.parametrize(
    ("gpu_shards", "outage", "report_starts"),
    [
        pytest.param([(2, 30), (2, 40)], (), 40, id="two runners"),
        pytest.param([(2, 85), (86, 170)], (), 170, id="one runner takes both in turn"),
        pytest.param([(70, 80), (80, 90)], (), 90, id="a runner that comes late"),
        pytest.param([NEVER, NEVER], (), 20 + 60, id="offline"),
        pytest.param([(2, 30), NEVER], (), 30 + 60, id="offline after one shard"),
        pytest.param([(2, 30), (2, 9999)], (), 340, id="a shard that never ends"),
        pytest.param([(2, 30), (2, 40)], range(10), 40, id="GitHub does not answer at first"),
        pytest.param([(2, 30), (2, 40)], range(9999), 60, id="GitHub never answers"),
    ],
)
def test_when_the_report_starts(gpu_shards, outage, report_starts):
    spec = importlib.util.spec_from_file_location("await_shards", ROOT / ".github/scripts/await_shards.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    night = Night({"hosted": (1, 20), "gpu 1/2": gpu_shards[0], "gpu 2/2": gpu_shards[1]}, outage)
    script.time, script.job_states = night, night.job_states
    script.await_shards(list(night.spans), script.DEFAULT_QUEUE_MINUTES)
    assert night.minute == report_starts < WORKFLOW["jobs"]["await-shards"]["timeout-minutes"]


def test_two_nights(plan, shell, tmp_path, lavapipe, arm):
    builds, runs, expectations = plan()
    suites = {"SUITES": " ".join(f32("4x6x8", "8x8x8")), "BENCH_SUITES": f32("4x6x8")[0], "EXPECTATIONS": expectations}

    def step(script, **variables):
        return shell("bash", "-ec", script, env=WORKFLOW["env"] | suites | {"CHANNEL": "released"} | variables).status

    for build in (build for build in builds if build["channel"] == "released"):
        for script in commands("bundle")[: 1 + build["bench"]]:
            assert step(script, TARGET=build["target"]) == 0
        for run in (run for run in runs if run["name"] == build["name"]):
            for script in commands("run")[: 1 + (run["bench"] and run["part"] == 1)]:
                assert step(script, NAME=f"{run['name']}-{run['part']}", SHARD=run["shard"], MODE=run["mode"]) == 0
    assert [step(script) for script in commands("report")] == [0, 0, 0]
    merged = json.loads((tmp_path / "out/merged.json").read_text())["results"]
    assert {r["target"] for r in merged if r["status"] == "verified"} == {
        "cpu:x86-64-v3",
        "vulkan:lavapipe",
        "vmvx",
        ARM,
    }
    assert {r["target"] for r in merged if r["emulated"]} == {"cuda:sm_80", "rocm:gfx942"}
    assert "cuda was not executed" in (tmp_path / "out/summary-1.md").read_text()
    # The next night, a runner is named for ROCm, and is offline.
    assert shell("cp", "-r", "out", "previous").status == 0
    for results in tmp_path.glob("out/results/released-rocm-*"):
        results.unlink()
    assert step(commands("report")[0], EXPECTATIONS=plan(ROCM_RUNNER="self-hosted")[2]) == 1
    for report in ("out/summary-1.md", "out/report.html"):
        assert "There are no results for rocm:gfx942" in (tmp_path / report).read_text()
    # The night after, one shard is lost.
    assert shell("cp", "-r", "previous/results", "out").status == 0
    (tmp_path / "out/results/released-vulkan-lavapipe-2.json").unlink()
    assert [step(script) for script in commands("report")] == [1, 1, 0]
