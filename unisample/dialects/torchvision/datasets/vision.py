"""`VisionDataset`, and reading rows of an image and a target."""

import os
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from PIL import Image

from unisample.dialects.torch.datasets import Dataset
from unisample.dialects.torchvision import pending
from unisample.dialects.torchvision.host import host_of
from unisample.dialects.torchvision.images import array_of, is_tensor, realized
from unisample.dialects.torchvision.pending import Pending
from unisample.dialects.torchvision.transforms.base import takes_pending
from unisample.dialects.whole_batches import BatchReader
from unisample.trees import Array

__all__ = ["StandardTransform", "VisionDataset"]

T_co = TypeVar("T_co", covariant=True)
Function = Callable[..., Any] | None


class StandardTransform:
    """A transform of the input and one of the target, as one function of both."""

    def __init__(self, transform: Function = None, target_transform: Function = None) -> None:
        self.transform, self.target_transform = transform, target_transform

    def __call__(self, input: Any, target: Any) -> tuple[Any, Any]:
        return applied(self.transform, input), applied(self.target_transform, target)

    def __repr__(self) -> str:
        parts = {"Transform": self.transform, "Target transform": self.target_transform}
        lines = [f"{title}: {part!r}" for title, part in parts.items() if part is not None]
        return "\n".join([type(self).__name__, *lines])


class VisionDataset(Dataset[T_co]):
    """It keeps a root and transforms. A subclass defines `__getitem__` and `__len__`."""

    _backend = "torch"

    def __init__(
        self,
        root: Any = None,
        transforms: Function = None,
        transform: Function = None,
        target_transform: Function = None,
    ) -> None:
        separate = transform is not None or target_transform is not None
        if separate and transforms is not None:
            raise ValueError("transforms replaces transform and target_transform; pass it or them")
        self.root: Any = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform
        self.transforms = StandardTransform(transform, target_transform) if separate else transforms

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}"]
        lines += [] if self.root is None else [f"Root location: {self.root}"]
        lines += self.extra_repr().splitlines()
        lines += [] if getattr(self, "transforms", None) is None else [repr(self.transforms)]
        return f"Dataset {type(self).__name__}\n" + textwrap.indent("\n".join(lines), "    ")

    def extra_repr(self) -> str:
        return ""


class Pairs(VisionDataset[Any], BatchReader):
    """Rows of an image and a target. The image's pixels wait, where no user's code could tell."""

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image, target = self._stored_row(index, takes_pending(self.transform))
        return realized(applied(self.transform, image)), applied(self.target_transform, target)

    def _stored_row(self, index: Any, may_wait: bool) -> tuple[Any, Any]:
        """The image and the target, before their transforms."""
        raise NotImplementedError

    def _from_pixels(self, pixels: Array, may_wait: bool) -> Any:
        """The image of (height, width) or (height, width, channels) pixels."""
        if not (may_wait and pixels.dtype == "u1" and pixels.shape[2:] in ((), (3,))):
            return Image.fromarray(pixels)
        planes = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
        return Pending(host_of(self._backend), planes, planes.shape)

    def _reads_batches(self) -> bool:
        unchanged = type(self).__getitem__ is Pairs.__getitem__
        return unchanged and self.target_transform is None and takes_pending(self.transform)

    def _read_batch(self, indices: Sequence[Any], collator: Any, sent: bool) -> Any:
        images, targets = [], []
        for index in indices:
            image, target = self._stored_row(index, True)
            images.append(applied(self.transform, image))
            targets.append(target)
        batch = None
        if all(map(is_tensor, images)):
            batch = pending.stacked(
                [one if type(one) is Pending else array_of(one) for one in images], sent
            )
        if batch is None:
            return collator.collate(list(zip(map(realized, images), targets, strict=True)))
        return [batch if sent else collator.stacked(batch), *collator.collate(list(zip(targets)))]


def applied(function: Function, value: Any) -> Any:
    return value if function is None else function(value)
