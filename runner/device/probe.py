"""The process in which a GPU driver is asked for its devices, as a broken one can crash whoever loads it."""

from runner.backends.drivers import NoDevice
from runner.backends.targets import BACKENDS
from runner.system.servers import Channel


def serve(channel: Channel) -> None:
    """Answers a back end's name with its devices, or with the reason that it has none."""
    gpus = BACKENDS[channel.receive()].gpus
    try:
        channel.send(gpus.probe() if gpus else [])
    except NoDevice as error:
        channel.send(str(error))
