"""Ctrl-C, SIGTERM and a closed terminal all end a run in the same orderly way."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

# Supervisors often send a second signal at once. It must not cut short the saving that the first one began.
_SECONDS_TO_WIND_UP = 10


@contextlib.contextmanager
def stop_on_signals() -> Iterator[None]:
    """Each of the signals raises KeyboardInterrupt."""
    deaf_until = 0.0

    def stop(*_: object) -> None:
        nonlocal deaf_until
        if time.monotonic() > deaf_until:
            deaf_until = time.monotonic() + _SECONDS_TO_WIND_UP
            raise KeyboardInterrupt

    with _handled_by(stop):
        yield


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For saving results, after which a command ends anyway."""
    with _handled_by(lambda *_: None):
        yield


@contextlib.contextmanager
def _handled_by(handler: Callable[..., Any]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays ignored."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    restore.callback(signal.signal, number, signal.signal(number, handler))
        yield
