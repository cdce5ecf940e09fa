"""What a ported `manual_seed` or `set_seed` call reaches."""

import sys

from unisample import backends, init


def seed_models(seed: int, backend: str) -> None:
    """Seed `unisample.init`, the backend, and any other framework that unported code has loaded.

    The global generators of NumPy and `random` stay as they are.
    """
    init.seed(seed)
    for name in backends.FRAMEWORKS:
        if name == backend or name in sys.modules:
            getattr(backends.adapter(name), "seed_globally", lambda seed: None)(seed)
