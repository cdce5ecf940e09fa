"""torchvision's transforms and datasets, on torch tensors. See docs/dialect-torchvision.md.

`on_mindspore`, `on_jax` and `on_numpy` have the same modules, and need no torch.

>>> from unisample.dialects.torchvision.on_numpy import datasets, transforms
>>> steps = transforms.Compose([transforms.RandomCrop(8), transforms.ToTensor()])
>>> datasets.FakeData(image_size=(3, 10, 10), transform=steps)[0][0].shape
torch.Size([3, 8, 8])
"""

from unisample.vision.packages import require_packages

require_packages()

from unisample.dialects.torch_backend import loaded_torch  # noqa: E402
from unisample.dialects.torchvision import datasets, io, ops, transforms  # noqa: E402

__all__ = ["__version__", "_is_tracing", "datasets", "get_image_backend", "io", "ops", "transforms"]

__version__ = "0.29.0"
"""Of the torchvision that the dialect follows. Data code chooses its calls by that."""


def get_image_backend() -> str:
    return "PIL"


def _is_tracing() -> bool:
    """Whether torch is tracing a model, which may share a function with data code."""
    torch = loaded_torch()
    return torch is not None and bool(torch.call("torch.jit.is_tracing", [], {}))
