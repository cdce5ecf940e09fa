"""`FakeData`."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from unisample.dialects.torch.generators import torch_seed
from unisample.dialects.torchvision.datasets.vision import Function, VisionDataset, applied
from unisample.dialects.torchvision.host import host_of
from unisample.dialects.torchvision.kernels.values import image_of

__all__ = ["FakeData"]


class FakeData(VisionDataset[Any]):
    """Rows of a PIL image of noise and a label. Each follows from its index and `random_offset`."""

    def __init__(
        self,
        size: int = 1000,
        image_size: Sequence[int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Function = None,
        target_transform: Function = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        if index >= len(self):
            raise IndexError(f"index must be below the dataset's {len(self)} rows, got {index}")
        host = host_of(self._backend)
        draws = host.draws.spawn(torch_seed(operator.index(index) + self.random_offset))
        noise = draws.normal(0.0, 1.0, math.prod(self.image_size), host.float_type)
        label = host.tensor(draws.integers(0, self.num_classes, 1).reshape(()))
        planes = noise.reshape(-1, *self.image_size[-2:])
        image = applied(self.transform, image_of(np.moveaxis(planes, 0, -1), None))
        return image, applied(self.target_transform, label).item()

    def __len__(self) -> int:
        return self.size
