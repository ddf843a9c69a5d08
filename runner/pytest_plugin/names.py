"""A test's name, and which tests share a batch.

xdist's controller sees only names, so the batches are told from those alone, and the workers do
the same. Marks for `--dist=loadgroup` would put the batch into each name, and `--lf` would lose track.
"""

import re
from collections.abc import Iterable

from generators.config import GemmConfig
from runner.engine.job import JobKey
from runner.engine.plan import chunk

_NODE_ID = re.compile(r"(?:\.gemm\.toml|\.gemm\.json|\.zip|^)::(?P<config>\d+x\w+)(?P<way>(?:\.\w+)?-[\w:.+-]+)$")


def item_name(job: JobKey) -> str:
    return f"{job.id}-{job.target}"


def batch_of_each(nodeids: Iterable[str]) -> dict[str, str]:
    """A name for the batch of each test. Tests that are not GEMM cases are left out."""
    by_way: dict[str, dict[str, GemmConfig]] = {}  # A way is a pipeline and a target.
    for nodeid in nodeids:
        if match := _NODE_ID.search(nodeid):
            by_way.setdefault(match["way"], {})[nodeid] = GemmConfig.parse(match["config"])
    return {
        nodeid: f"{way} {number}"
        for way, configs in by_way.items()
        for number, batch in enumerate(chunk(list(configs), configs.__getitem__, processes=1, is_executed=True))
        for nodeid in batch
    }
