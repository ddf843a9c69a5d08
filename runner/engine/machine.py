"""This machine, as the settings ask to use it: its compiler, its cache and its devices."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property

from generators.errors import InputError, SetupError, unknown
from generators.suite.case import Case
from generators.suite.pin_block import Offer
from generators.suite.versions import in_range
from runner.backends.backend import Backend, Device, Needs
from runner.backends.drivers import NoDevice
from runner.backends.targets import BACKENDS, Target, backend_of_uri, serves
from runner.compiler.builder import Builder
from runner.compiler.cache import Cache, default_folder
from runner.compiler.repertoire import offer_of
from runner.compiler.toolchain import TRIVIAL_KERNEL, BuildSpec, Compiler, Toolchain
from runner.device import qemu
from runner.device.discovery import Present, chosen_device, find_devices
from runner.engine.job import InEmulator, Job, OnDevices, Placement
from runner.engine.settings import Settings
from runner.engine.target_support import TargetSupport
from runner.oracle.allowances import REFERENCES, allowance_names
from runner.results.known_failures import read_known_failures
from runner.results.outcome import Skip, SkipReason
from runner.system import host
from runner.system.installation import locate

_TRIAL_LOAD_SECONDS = 60


class Machine:
    """Bad settings are refused here, before any work. `warn` hears each warning once.

    So is a target that the compiler builds no kernel for. With `tries_any_target`, its cases fail instead.
    """

    def __init__(self, settings: Settings, warn: Callable[[str], None], *, tries_any_target: bool = False) -> None:
        self.settings = settings
        self.processes = settings.jobs or host.cores()
        self.requested = [Target.parse(name) for name in settings.target]
        self._targets_of_devices = [Target(backend_of_uri(uri).name) for uri in settings.device]
        if self.requested:
            self.check_devices_are_for(self.requested, "no --target")
        allowance_names(settings.allow)
        if settings.reference not in REFERENCES:
            raise unknown("reference", settings.reference, REFERENCES)
        self.known_failures = read_known_failures(settings.known_failure_files)
        self.installation = locate(settings.iree)
        self._tries_any_target = tries_any_target
        self._support = TargetSupport(self.builder)
        self._warn = warn
        self._warned: set[str] = set()
        self._builders: dict[BuildSpec, Builder] = {}
        self._present: dict[str, Present] = {}
        self._offers: dict[Target, Offer] = {}
        self._under_qemu: dict[Needs, OnDevices | Skip] = {}

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)

    @cached_property
    def compiler(self) -> Compiler:
        return Compiler.at(self.installation.required_compiler, self.cache)

    @cached_property
    def cache(self) -> Cache:
        return Cache.open(self.settings.cache_dir or default_folder())

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """To compile for."""
        for target in self.requested:
            if target.architecture and not self._tries_any_target:
                self._support.require(BuildSpec(target, self.settings.compile_flag))
        defaults = [Target(backend.name) for backend in BACKENDS.values() if backend.is_default]
        return tuple(dict.fromkeys(map(self.resolve, self.requested or self._targets_of_devices or defaults)))

    def check_devices_are_for(self, targets: Collection[Target], none_of_them: str) -> None:
        for uri in self.settings.device:
            if not any(serves(target.backend, uri) for target in targets):
                raise InputError(f"--device names a {backend_of_uri(uri).name} device, but {none_of_them} is for one")

    def job(self, case: Case, target: Target) -> Job | None:
        """None if the case is not for this target, or its pipeline not for this compiler."""
        if not case.is_for(target.names) or not in_range(self.compiler.version, case.pipeline.iree):
            return None
        return Job(case, target, flags=case.pipeline.flags + self.settings.compile_flag, allow=self.settings.allow)

    def builder(self, spec: BuildSpec) -> Builder:
        """Raises InputError if the compiler refuses the target or the flags."""
        if spec not in self._builders:
            toolchain = Toolchain(compiler=self.compiler, spec=spec, cache=self.cache, timeout=self.settings.timeout)
            self._builders[spec] = Builder(toolchain, toolchain.describe_target(), self.settings.dump_dir)
            if toolchain.why_uncached:
                self.warn(f"builds are not cached: {toolchain.why_uncached}")
        return self._builders[spec]

    def offer(self, target: Target) -> Offer:
        """The intrinsics that can be pinned on it."""
        if target not in self._offers:
            builder = self.builder(BuildSpec(target, self.settings.compile_flag))
            self._offers[target] = offer_of(builder.toolchain, builder.needs, self.warn)
        return self._offers[target]

    def trim_cache(self) -> None:
        if self._builders:
            self.cache.trim()

    def devices(self, backend: Backend) -> Present:
        """Those that `--device` names, or else all, the best first."""
        if backend.name not in self._present:
            present = find_devices(backend, self.installation)
            if uris := [uri for uri in self.settings.device if serves(backend, uri)]:
                present = Present(tuple(chosen_device(backend, present, uri) for uri in uris))
            else:
                best_first = sorted(present.devices, key=lambda device: (device.is_software, device.is_integrated))
                present = present._replace(devices=tuple(best_first))
            self._present[backend.name] = present
        return self._present[backend.name]

    def resolve(self, target: Target) -> Target:
        """A bare back end means the best GPU that the compiler has a target for, or else its default."""
        backend = target.backend
        if target.architecture or backend.gpus is None:
            return target
        default = Target(backend.name, backend.default_architecture)
        try:
            present = self.devices(backend).devices
        except SetupError as error:
            if not self.settings.compile_only:
                raise
            self.warn(f"{backend.name} means {default}: {error}")
            return default
        for device in present:
            candidates = [Target(backend.name, each) for each in backend.gpus.architectures_for(device)]
            if supported := self._support.first_supported(candidates):
                return supported
            lack = f"the compiler has no target for {device.name} ({device.architecture})"
            if any(serves(backend, uri) for uri in self.settings.device):
                raise InputError(f"--device {device.uri}: {lack}")
            self.warn(f"{lack}, so nothing runs on it")
        return default

    def placement(self, target: Target, needs: Needs | None) -> Placement:
        placement = self._on_devices(target, needs)
        lacks_device = isinstance(placement, Skip) and placement.reason is SkipReason.NO_DEVICE
        if isinstance(placement, Skip) and lacks_device and target.backend.is_emulated and self.settings.emulates:
            return InEmulator(needs.architecture if needs else target.architecture, no_device=placement)
        return placement

    def _on_devices(self, target: Target, needs: Needs | None) -> OnDevices | Skip:
        if self.settings.compile_only:
            return Skip(SkipReason.COMPILE_ONLY, "only compiling was asked for")
        backend = target.backend
        present = self.devices(backend)
        if not present.devices:
            return Skip(SkipReason.NO_DEVICE, present.why_none)
        if needs is None:
            return Skip(SkipReason.TARGET_UNDESCRIBED, "the compiler does not say what the target needs of a device")
        if qemu.can_stand_in(needs, host=present.devices[0]):
            if needs not in self._under_qemu:
                self._under_qemu[needs] = self._place_under_qemu(target, needs)
            return self._under_qemu[needs]
        misfits = {device: self._misfit(backend, device, needs) for device in present.devices}
        fitting = [device for device, misfit in misfits.items() if not misfit]
        is_for_a_gpu = target.architecture != backend.default_architecture
        if not fitting and is_for_a_gpu and all(device.is_software for device in present.devices):
            return Skip(SkipReason.NO_DEVICE, f"no GPU: only {present.devices[0].name}, which does not fit")
        if not fitting:
            return Skip(SkipReason.NO_DEVICE, f"no device fits {target}: {misfits[present.devices[0]]}")
        one_model = tuple(device for device in fitting if device.name == fitting[0].name)
        return OnDevices(self.installation.required_runtime, one_model)

    def _place_under_qemu(self, target: Target, needs: Needs) -> OnDevices | Skip:
        cache_root = self.settings.cache_dir or default_folder()
        try:
            runtime, device = qemu.find_guest(needs, self.installation.required_runtime, cache_root)
        except NoDevice as error:
            return Skip(SkipReason.NO_DEVICE, f"no Arm CPU: {error}")
        if misfit := target.backend.misfit(device, needs):
            return Skip(SkipReason.NO_DEVICE, f"no device fits {target}: under {device.name}, {misfit}")
        return OnDevices(runtime, (device,))

    def _misfit(self, backend: Backend, device: Device, needs: Needs) -> str:
        """Linux omits some features of a CPU. The compiler asks the CPU itself, so its word counts too."""
        misfit = backend.misfit(device, needs)
        if not misfit or backend.gpus or self.installation.compiler is None:
            return misfit
        seen_by_compiler = self.builder(BuildSpec(Target(backend.name))).needs
        more_features = seen_by_compiler.features if seen_by_compiler else ()
        return backend.misfit(replace(device, features=device.features + more_features), needs)

    def placement_for(self, builder: Builder) -> Placement:
        """For modules of this machine's own compiler, which its runtime has to be able to load."""
        placement = self.placement(builder.toolchain.spec.target, builder.needs)
        if isinstance(placement, OnDevices) and self._runtime_mismatch:
            raise SetupError(self._runtime_mismatch)
        return placement

    @cached_property
    def _runtime_mismatch(self) -> str:
        """Unless both are of one release, try a trivial module on the host's CPU."""
        runtime = self.installation.required_runtime
        if runtime.version == self.compiler.version:
            return ""
        from runner.device.executor import DeviceError, open_executor  # It needs numpy, which planning does without.

        backend = next(backend for backend in BACKENDS.values() if backend.gpus is None)
        spec = BuildSpec(Target(backend.name))
        toolchain = Toolchain(compiler=self.compiler, spec=spec, cache=self.cache, timeout=self.settings.timeout)
        if (module := toolchain.compile(TRIVIAL_KERNEL).product) is None:
            return ""
        try:
            with contextlib.closing(open_executor(runtime, backend.drivers[0], _TRIAL_LOAD_SECONDS)) as executor:
                executor.load(module)
        except DeviceError as error:
            return (
                f"the runtime ({runtime.version or runtime.tools}) cannot load the modules of this compiler "
                f"({self.compiler.version}). Give --iree an environment or a build that has both, or give "
                f"--compile-only. The runtime says: {error}"
            )
        return ""
