"""Waits for the nightly workflow's shards, but not for a runner that is offline.

The report cannot simply depend on the shards' jobs. One that no runner takes stays queued for a day,
which `timeout-minutes` does not count, and by then the next night has cancelled the run. Nor may the
workflow's token ask which runners are online. It may list the jobs of its own run, so we watch those.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence

POLL_SECONDS = 60
DEFAULT_QUEUE_MINUTES = 60
MOST_MINUTES = 340  # GitHub ends a hosted job after 360.

RUNNING = "in_progress"
NOT_STARTED = "not started"


def job_states() -> dict[str, str] | None:
    """By name: running, not started, or a conclusion such as `success`. None if GitHub does not answer."""
    path = f"repos/{os.environ['GITHUB_REPOSITORY']}/actions/runs/{os.environ['GITHUB_RUN_ID']}/jobs?per_page=100"
    command = ["gh", "api", "--paginate", "--slurp", path]
    try:
        pages = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    except (subprocess.SubprocessError, ValueError) as error:
        print(f"Cannot list the jobs: {error}", flush=True)
        return None
    return {
        job["name"]: job["conclusion"] or (RUNNING if job["status"] == RUNNING else NOT_STARTED)
        for page in pages
        for job in page["jobs"]
    }


def await_shards(names: Sequence[str], queue_minutes: float) -> dict[str, str]:
    """Returns the shards' last states.

    One runner may take several shards in turn, so a shard's own time in the queue tells nothing.
    We give up only when no shard at all has run for `queue_minutes`.
    """
    states = dict.fromkeys(names, NOT_STARTED)
    started = last_activity = time.monotonic()
    while True:
        listed, now = job_states(), time.monotonic()
        if listed is not None:
            earlier, states = states, {name: listed.get(name, NOT_STARTED) for name in names}
            if states != earlier or RUNNING in states.values():
                last_activity = now
        has_ended = not {RUNNING, NOT_STARTED} & set(states.values())
        if has_ended or now - last_activity >= 60 * queue_minutes or now - started >= 60 * MOST_MINUTES:
            return states
        time.sleep(POLL_SECONDS)


def main() -> int:
    """Fails with any shard, so that "Re-run failed jobs" makes the report wait again."""
    names = [run["job"] for run in json.loads(os.environ["RUNS"])]
    states = await_shards(names, float(os.environ.get("QUEUE_MINUTES") or DEFAULT_QUEUE_MINUTES))
    for name, state in states.items():
        if state == NOT_STARTED:
            print(f"::error::No runner took `{name}`, so the report lacks it. Is its runner offline?")
        elif state == RUNNING:
            print(f"::error::`{name}` has not ended, so the report lacks it.")
        else:
            print(f"{name}: {state}")
    return int(set(states.values()) != {"success"})


if __name__ == "__main__":
    sys.exit(main())
