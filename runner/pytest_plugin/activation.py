"""Registers the plugins that do the work, once there is some."""

import contextlib

import pytest

from runner.pytest_plugin.driver import Driver
from runner.pytest_plugin.reporter import Reporter
from runner.system.interrupts import stop_on_signals


def activate(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin(Driver.NAME):
        return
    driver = Driver(config)
    config.pluginmanager.register(driver, Driver.NAME)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config, driver))
        signals = contextlib.ExitStack()
        signals.enter_context(stop_on_signals())
        config.add_cleanup(signals.close)
