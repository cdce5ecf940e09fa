"""One exact, fast input pipeline for PyTorch, MindSpore and JAX.

>>> import unisample as us
>>> data = us.ArrayDataset(x=range(6))
>>> [len(batch["x"]) for batch in us.Loader(data, 4, shuffle=True, seed=0)]
[4, 2]
"""

import importlib
from typing import TYPE_CHECKING, Any

import numpy  # noqa: F401 (a missing NumPy should show here, not at first use)

__version__ = "0.1.0"

if TYPE_CHECKING:
    from unisample.public import *  # noqa: F403
else:
    # Importing the whole library would double the time that `unisample lookup` takes.

    def __getattr__(name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(f"module 'unisample' has no attribute {name!r}")
        if name in ("init", "tables", "backends"):
            return importlib.import_module(f"unisample.{name}")
        public = importlib.import_module("unisample.public")
        globals().update({key: getattr(public, key) for key in ("__all__", *public.__all__)})
        if name not in globals():
            raise AttributeError(f"module 'unisample' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
