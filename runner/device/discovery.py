"""Which devices are present. Having none is an answer; being unable to tell is a broken set-up."""

import contextlib
import re
from dataclasses import replace
from typing import NamedTuple

from generators.errors import InputError, SetupError
from runner.backends.backend import Backend, Device, Gpus
from runner.system import host
from runner.system.installation import Installation
from runner.system.processes import ending, run_command
from runner.system.servers import Server, ServerDied

_PROBE_SECONDS = 60


class Present(NamedTuple):
    devices: tuple[Device, ...]  # Real GPUs come first.
    why_none: str = ""


def find_devices(backend: Backend, installation: Installation) -> Present:
    if (gpus := backend.gpus) is None:
        return Present((_host_cpu(backend),))
    probed = _ask_driver(backend)
    if not probed.devices:
        return Present((), f"no {gpus.noun}: {probed.why_none}")
    driver = backend.drivers[0]
    tool = installation.required_runtime.tools / "iree-run-module"
    listing = run_command([tool, f"--list_devices={driver}"], timeout=_PROBE_SECONDS)
    if listing.status not in (0, 1):
        raise _cannot_tell(backend, f"`iree-run-module --list_devices` {ending(listing.status)}")
    listed = re.findall(rf"^{driver}://\S*", listing.output, re.MULTILINE)
    by_uri: dict[str, Device] = {}  # A URI opens the first device that has it, so no later one may claim it.
    for position, device in enumerate(probed.devices):
        if uri := gpus.uri_of(device, position, listed):
            by_uri.setdefault(uri, replace(device, uri=uri))
    if not by_uri:
        return Present((), _why_unlisted(gpus, probed.devices[0], driver))
    return Present(tuple(sorted(by_uri.values(), key=lambda device: device.is_software)))


def _why_unlisted(gpus: Gpus, device: Device, driver: str) -> str:
    advice = gpus.if_unlisted or f"Try `iree-run-module --list_devices={driver}`"
    return f"no {gpus.noun} for IREE: its runtime does not see {device.name}. {advice}"


def chosen_device(backend: Backend, present: Present, uri: str) -> Device:
    """The device that the user names: by its URI, its number as in `cuda://1`, or its driver alone."""
    if backend.gpus is None:
        return replace(present.devices[0], uri=uri)
    path = uri.partition("://")[2]
    for number, device in enumerate(present.devices):
        if uri == device.uri or path in ("", str(number)):
            return device
    others = ", ".join(device.uri for device in present.devices)
    raise InputError(f"--device {uri}: {present.why_none or f'those present are {others}'}")


def _host_cpu(backend: Backend) -> Device:
    return Device(
        name=host.cpu_name(),
        architecture=host.machine(),
        uri=backend.drivers[0],
        features=host.cpu_features(),
        most_multiply_adds=backend.most_multiply_adds,
    )


def _ask_driver(backend: Backend) -> Present:
    with contextlib.closing(Server("runner.device.probe")) as server:
        try:
            server.send(backend.name, _PROBE_SECONDS)
            answer = server.receive()
        except TimeoutError:
            raise _cannot_tell(backend, f"its driver did not answer in {_PROBE_SECONDS} s") from None
        except ServerDied as death:
            raise _cannot_tell(backend, f"its driver {death}") from None
    if isinstance(answer, str) or not answer:
        return Present((), answer or "its driver finds none")
    return Present(tuple(answer))


def _cannot_tell(backend: Backend, why: str) -> SetupError:
    return SetupError(
        f"cannot tell which {backend.name} devices there are: {why}. "
        "Mend that, or choose other targets with --target, or give --compile-only"
    )
