"""Which targets a compiler can build for. It is asked, since each release has others."""

from collections.abc import Callable, Iterable

from generators.errors import InputError
from runner.backends.targets import Target, likely_meant
from runner.compiler import diagnostics
from runner.compiler.builder import Builder
from runner.compiler.toolchain import TRIVIAL_KERNEL, BuildSpec


class TargetSupport:
    """`builder_for` raises InputError for a target that the compiler refuses outright."""

    def __init__(self, builder_for: Callable[[BuildSpec], Builder]) -> None:
        self._builder_for = builder_for

    def require(self, spec: BuildSpec) -> None:
        """Raises InputError, which names a target that would do, if we know of one."""
        if not (refusal := self._refusal(spec)):
            return
        if older := self.first_supported(spec.target.older, spec.flags):
            raise InputError(f"{refusal}. Use {older}, which runs on the same GPU")
        similar = [] if spec.target.features else likely_meant(str(spec.target))
        if spec.target not in similar and (meant := self.first_supported(similar, spec.flags)):
            raise InputError(f"{refusal}. Did you mean {meant}?")
        if spec.target.backend.implied_by and not spec.target.features:
            raise InputError(f"{refusal}. A CPU of another kind is named by its features, as in cpu:aarch64+i8mm")
        raise InputError(refusal)

    def first_supported(self, targets: Iterable[Target], flags: tuple[str, ...] = ()) -> Target | None:
        return next((target for target in targets if not self._refusal(BuildSpec(target, flags))), None)

    def _refusal(self, spec: BuildSpec) -> str:
        """Empty if the compiler has the target.

        It takes some names that it has no description for, and then fails every kernel. But a missing
        description may also be one that we cannot read, so a kernel decides.
        """
        try:
            builder = self._builder_for(spec)
        except InputError as error:
            return str(error)
        if builder.needs is not None and not spec.target.features:
            return ""
        finished = builder.toolchain.compile(TRIVIAL_KERNEL).finished
        if unknown := [each for each in diagnostics.unknown_features(finished) if each in spec.target.features]:
            feature = spec.target.as_typed(unknown[0])
            return f"unknown feature {feature!r} in target {spec.target.typed!r}: IREE's LLVM has none of that name"
        if not diagnostics.is_lasting_error(finished):
            return ""
        said = diagnostics.symptom_of(finished, builder.toolchain.timeout).message.rpartition("error: ")[2]
        return (
            f"the compiler refuses target {spec.target}: IREE {builder.iree_version} builds no kernel for it ({said})"
        )
