"""Image transforms with torchvision's meanings, for any backend. Install `unisample[vision]`.

>>> import numpy as np
>>> from unisample import vision
>>> pipeline = vision.Compose([vision.RandomResizedCrop(8), vision.Normalize(0.5, 0.25)])
>>> pipeline(np.zeros((30, 40, 3), np.uint8), np.random.default_rng(0)).shape
(3, 8, 8)
"""

from typing import Any

import lazy_loader

from unisample.vision.packages import require_packages

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in ("ToTensor", "ToImage", "ToDtype", "PILToTensor"):
        raise AttributeError(
            f"{name} is not needed: Normalize takes uint8, and the Loader makes tensors"
        )
    if name in __all__:
        require_packages()
    globals()[name] = found = _load(name)
    return found
