"""Turns the repository's variables into the nightly workflow's matrices, as `name=value` lines."""

import json
import os
import re

HOSTED = ["ubuntu-24.04"]
HOSTED_ARM = ["ubuntu-24.04-arm"]
ARM_TARGET = "cpu:aarch64+dotprod+i8mm+bf16+fp16fml+sve128"  # The Neoverse N2 of the hosted runners has these.
CHANNELS = {"released": "", "nightly": "https://iree.dev/pip-release-links.html"}  # Where else pip looks.
GPUS = {"cuda": "sm_80", "rocm": "gfx942", "vulkan": "rdna3"}
WITHOUT_RUNNER = {"cuda": "", "rocm": "", "vulkan": "--compile-only"}


def labels_of(name: str) -> list[str]:
    return [label.strip() for label in os.environ.get(f"{name}_RUNNER", "").split(",") if label.strip()]


shards = int(os.environ.get("SHARDS") or 2)
arm_target = (os.environ.get("ARM_TARGET") or ARM_TARGET).lower()
arm_labels = labels_of("ARM") or HOSTED_ARM
# One hosted runner builds and another executes, so the CPU target cannot be `host`.
lanes = [
    {"target": "cpu:x86-64-v3", "labels": HOSTED, "mode": "--require-device", "bench": True},
    {"target": arm_target, "labels": arm_labels, "mode": "--require-device", "bench": False},
    {"target": "vmvx", "labels": HOSTED, "mode": "--require-device", "bench": False},
    {"target": "vulkan:lavapipe", "labels": HOSTED, "mode": "--require-device", "bench": False},
]
idle = []
for backend, default in GPUS.items():
    target = f"{backend}:{os.environ.get(f'{backend.upper()}_ARCH') or default}".lower()
    labels = labels_of(backend.upper())
    # With no runner, a hosted one emulates the kernels or reports the compile results, and no job waits for a GPU.
    mode = "--require-device" if labels else WITHOUT_RUNNER[backend]
    lanes.append({"target": target, "labels": labels or HOSTED, "mode": mode, "bench": bool(labels)})
    idle += [] if labels else [backend]

builds = [
    {
        **lane,
        "channel": channel,
        "links": links,
        "pip": f"--pre --find-links {links}" if links else "",
        "name": f"{channel}-{re.sub('[:+]', '-', str(lane['target']))}",
    }
    for channel, links in CHANNELS.items()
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
