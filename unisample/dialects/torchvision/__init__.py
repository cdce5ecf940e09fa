"""torchvision's transforms and datasets, on torch tensors. See docs/dialect-torchvision.md.

`on_mindspore`, `on_jax` and `on_numpy` have the same modules, and need no torch.

>>> from unisample.dialects.torchvision.on_numpy import datasets, transforms
>>> steps = transforms.Compose([transforms.RandomCrop(8), transforms.ToTensor()])
>>> datasets.FakeData(image_size=(3, 10, 10), transform=steps)[0][0].shape
torch.Size([3, 8, 8])
"""

from unisample.vision.packages import require_packages

require_packages()

from unisample.dialects.torchvision import datasets, io, transforms  # noqa: E402

__all__ = ["datasets", "io", "transforms"]
