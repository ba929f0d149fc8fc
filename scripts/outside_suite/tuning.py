"""Lets each autotuner try only a few of its configs, other ones for each case."""

import contextlib
import os
import random
from typing import Any

import tilework
from tilework.runtime.autotuner import Autotuner


def limit_configs(count: int, seed: int) -> None:
    prune = Autotuner._prune

    def few(self: Autotuner, named: Any, keywords: Any, grid: Any) -> list[tilework.Config]:
        configs = list(prune(self, named, keywords, grid))
        random.Random(f"{seed} {os.environ.get('PYTEST_CURRENT_TEST')}").shuffle(configs)
        # Tuning would pass over a config that is too large, so it must not be the only one left.
        fitting = []
        for config in configs:
            with contextlib.suppress(tilework.OutOfResources, tilework.StaticAssertionError):
                arguments = named | config.all_kwargs()
                if config.pre_hook:
                    config.pre_hook(arguments)
                self.fn.run(grid=grid, warmup=True, **arguments)
                fitting.append(config)
            if len(fitting) == count:
                return fitting
        return fitting or configs

    Autotuner._prune = few
