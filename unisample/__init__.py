"""One exact, fast input pipeline for PyTorch, MindSpore and JAX.

>>> import unisample as us
>>> data = us.ArrayDataset(x=range(6))
>>> [len(batch["x"]) for batch in us.Loader(data, 4, shuffle=True, seed=0)]
[4, 2]
"""

import lazy_loader
import numpy  # noqa: F401 (a missing NumPy should show here, not at first use)

__version__ = "0.1.0"

# Importing the whole library would double the time that `unisample lookup` takes.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
