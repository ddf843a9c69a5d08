"""Keeps each batch on one xdist worker. `_split_scope` is private to xdist, so a test pins it."""

from functools import cached_property

from xdist.scheduler import LoadGroupScheduling

from runner.pytest_plugin.names import batch_of_each


class BatchScheduling(LoadGroupScheduling):  # type: ignore[misc]
    @cached_property
    def _batches(self) -> dict[str, str]:
        return batch_of_each(self.collection)

    def _split_scope(self, nodeid: str) -> str:
        return self._batches.get(nodeid) or str(super()._split_scope(nodeid))
