"""Runs cases in a seeded random order and stops early, so that whatever has run is a fair sample."""

import math
import random
import time
from collections import Counter

import pytest

from outside_suite.verdicts import Tally


class Sampler:
    def __init__(self, config: pytest.Config, tally: Tally) -> None:
        self.options = config.option
        self.tally = tally
        self.deadline = time.monotonic() + (self.options.seconds or math.inf)
        self.stopped = False
        self.options.maxschedchunk = 1  # pytest-xdist would give each worker a long run of cases ahead.

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # A case's place depends on its name alone, so leaving out a file does not change the rest of the sample.
        items.sort(key=lambda item: random.Random(f"{self.options.seed} {item.nodeid}").random())
        if self.options.spread:
            taken: Counter[str] = Counter()

            def turn(item: pytest.Item) -> int:
                group = item.nodeid.partition("::" if self.options.spread == "file" else "[")[0]
                taken[group] += 1
                return taken[group]

            items.sort(key=turn)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self) -> None:
        config = self.session.config
        is_full = self.tally.counted >= (self.options.sample or math.inf)
        if not hasattr(config, "workerinput") and (is_full or time.monotonic() > self.deadline):
            self.stopped = True
            runner = config.pluginmanager.get_plugin("dsession") or self.session
            runner.shouldstop = "the sample is complete" if is_full else "the time is up"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.stopped:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED if session.testsfailed else pytest.ExitCode.OK
