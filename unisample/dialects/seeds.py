"""What a ported `manual_seed` or `set_seed` call reaches."""

import sys

from unisample import backends, init


def seed_models(seed: int, backend: str) -> None:
    """Seed `unisample.init`, the backend, and any other framework that unported code has loaded.

    What the program has seeded in NumPy or `random` stays as it is.
    """
    init.seed(seed)
    for name in backends.FRAMEWORKS:
        if name == backend or sys.modules.get(name):
            getattr(backends.adapter(name), "seed_globally", lambda seed: None)(seed)
