"""The global seeds: what a ported `manual_seed` or `set_seed` call reaches, and saving them."""

import sys
from collections.abc import Callable

import numpy as np

from unisample import backends, init

Restore = Callable[[], object]

savers: list[Callable[[], Restore]] = []
"""Each dialect that is in use adds what saves its global seeds."""


def load_backend(backend: str | backends.Backend) -> backends.Backend:
    """`backends.find`. Importing JAX draws from NumPy's global generator, which a program seeds."""
    if backend != "jax" or sys.modules.get("jax"):
        return backends.find(backend)
    state = np.random.get_state(legacy=False)
    try:
        return backends.find(backend)
    finally:
        np.random.set_state(state)


def seed_models(seed: int, backend: str) -> None:
    """Seed `unisample.init`, the backend, and any other framework that unported code has loaded.

    What the program has seeded in NumPy or `random` stays as it is.
    """
    init.seed(seed)
    for name in backends.FRAMEWORKS:
        if name == backend or sys.modules.get(name):
            getattr(load_backend(name), "seed_globally", lambda seed: None)(seed)


def saved_seeds() -> list[Restore]:
    """What puts back the global generators of each framework and dialect that is loaded."""
    loaded = map(backends.adapter, filter(sys.modules.get, backends.FRAMEWORKS))
    hooks = [adapter.save_seeds for adapter in loaded if hasattr(adapter, "save_seeds")]
    return [save() for save in (*hooks, *savers)]
