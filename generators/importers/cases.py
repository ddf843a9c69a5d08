"""Turns readings into distinct configs."""

from generators.config import GemmConfig
from generators.errors import InputError
from generators.importers.flags import Flags
from generators.importers.reading import Fields, Reading
from generators.suite import product


class Cases:
    """The configs of one file, in the order in which they first occur."""

    def __init__(self, flags: Flags) -> None:
        self.configs: dict[GemmConfig, None] = {}
        self._flags = flags

    def add(self, reading: Reading) -> tuple[str, ...]:
        """Keep what GemmConfig accepts, and return the reading's notes with one for each refusal."""
        accepted = False
        refusals: list[str] = []
        for said in reading.gemms:
            for completed in self._flags.complete(said):
                accepted |= self._keep(said, completed, refusals)
        notes = refusals if refusals and not accepted else reading.notes + refusals
        return tuple(dict.fromkeys(notes)) if notes else ()

    def _keep(self, said: Fields, completed: Fields, refusals: list[str]) -> bool:
        """Whether it gave a case. `said` is what the file has, and `completed` is that with the flags."""
        try:
            self.configs[self._flags.config(said, completed)] = None
        except InputError as error:
            file_groups_it = bool(said.get("groups")) and completed["groups"] is said["groups"]
            if not file_groups_it:
                refusals.append(f"skipped a GEMM that cannot be a case: {error}")
                return False
            accepted = self._keep_ungrouped(said, completed, refusals)
            if accepted:
                refusals.append(f"dropped the grouping, so each problem is a case of its own: {error}")
            return accepted
        if len(self.configs) > product.MAX_CASES:
            raise InputError(f"it gives more than the limit of {product.MAX_CASES:,} distinct cases")
        return True

    def _keep_ungrouped(self, said: Fields, completed: Fields, refusals: list[str]) -> bool:
        accepted = False
        first_shape = (said["M"], said["N"], said["K"])
        for shape in (first_shape, *said["groups"]):
            alone = completed | product.shape_fields(shape) | {"groups": ()}
            accepted |= self._keep(said | {"groups": ()}, alone, refusals)
        return accepted
