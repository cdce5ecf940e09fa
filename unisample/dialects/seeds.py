"""The global seeds: what a ported `manual_seed` or `set_seed` call reaches, and saving them."""

import sys
from collections.abc import Callable

from unisample import backends, init

Restore = Callable[[], object]

savers: list[Callable[[], Restore]] = []
"""Each dialect that is in use adds what saves its global seeds."""


def seed_models(seed: int, backend: str) -> None:
    """Seed `unisample.init`, the backend, and any other framework that unported code has loaded.

    The global generators of NumPy and `random` stay as they are.
    """
    init.seed(seed)
    for name in backends.FRAMEWORKS:
        if name == backend or sys.modules.get(name):
            backends.adapter(name).seed_globally(seed)


def saved_seeds() -> list[Restore]:
    """What puts back the global generators of each framework and dialect that is loaded."""
    hooks = [framework.save_seeds for framework in backends.loaded_frameworks()]
    return [save() for save in (*hooks, *savers)]
