"""Turns the repository's variables into the nightly workflow's matrices, as `name=value` lines."""

import json
import os

HOSTED = ["ubuntu-24.04"]
CHANNELS = {"released": "", "nightly": "--pre --find-links https://iree.dev/pip-release-links.html"}
GPUS = {"cuda": "sm_80", "rocm": "gfx942", "vulkan": "rdna3"}
WITHOUT_RUNNER = {"cuda": "", "rocm": "", "vulkan": "--compile-only"}

shards = int(os.environ.get("SHARDS") or 2)
# One hosted runner builds and another executes, so the CPU target cannot be `host`.
lanes = [
    {"target": "cpu:x86-64-v3", "labels": HOSTED, "mode": "--require-device", "bench": True},
    {"target": "vulkan:lavapipe", "labels": HOSTED, "mode": "--require-device", "bench": False},
]
idle = []
for backend, default in GPUS.items():
    target = f"{backend}:{os.environ.get(f'{backend.upper()}_ARCH') or default}".lower()
    labels = [label.strip() for label in os.environ.get(f"{backend.upper()}_RUNNER", "").split(",") if label.strip()]
    # With no runner, a hosted one emulates the kernels or reports the compile results, and no job waits for a GPU.
    mode = "--require-device" if labels else WITHOUT_RUNNER[backend]
    lanes.append({"target": target, "labels": labels or HOSTED, "mode": mode, "bench": bool(labels)})
    idle += [] if labels else [backend]

builds = [
    {**lane, "channel": channel, "pip": pip, "name": f"{channel}-{str(lane['target']).replace(':', '-')}"}
    for channel, pip in CHANNELS.items()
    for lane in lanes
]
runs = [
    {**build, "part": part, "shard": f"{part}/{shards}", "job": f"run {build['name']} {part}/{shards}"}
    for build in builds
    for part in range(1, shards + 1)
]
expectations = [
    f"--expect-shards={shards}",
    *(f"--expect-target={lane['target']}" for lane in lanes),
    *(f"--not-executed={backend}" for backend in idle),
]
print(f"builds={json.dumps(builds)}\nruns={json.dumps(runs)}\nexpectations={' '.join(expectations)}")
