"""MixUp (Zhang and others, 2018) and CutMix (Yun and others, 2019): transforms of whole batches."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from unisample.arguments import choice, integer, show
from unisample.datasets.collate.batchifiers import batchify
from unisample.datasets.collate.records import copy_columns
from unisample.datasets.transforms import Blame, OwnTransform
from unisample.order.keys import Words
from unisample.trees import Array, Tree, children, is_branch, keys, name_of, rebuild
from unisample.vision.options import number
from unisample.vision.transform import described, key_from


class Mix(OwnTransform):
    """Give one to `loader.map`, or call it: `mix(batch, rng)`."""

    random = True
    releases_gil = True

    @abstractmethod
    def mix(self, batch: Tree, rng: np.random.Generator) -> Tree:
        """It may edit the batch's arrays."""

    def __call__(self, batch: Tree, rng: np.random.Generator | None = None) -> Tree:
        return self.mix(copy_columns(batch), np.random.default_rng(key_from(self, rng)))

    def decodes(self, columns: Sequence[Any] | None) -> Iterable[Any]:
        return ()

    def apply_to_batch(
        self, records: Tree, columns: Sequence[Any] | None, keys: Words | None, blame: Blame
    ) -> Tree:
        if columns is not None:
            raise TypeError(f"{type(self).__name__} needs whole batches; leave out columns=")
        assert keys is not None
        return self.mix(batchify(records), np.random.default_rng(int(keys[0])))

    def __repr__(self) -> str:
        return described(self)


class MixChoice(Mix):
    """What `RandomChoice` makes of several of these."""

    def __init__(self, transforms: Sequence[Any], p: list[float]) -> None:
        if not all(isinstance(one, Mix) for one in transforms):
            raise TypeError("RandomChoice takes transforms of batches or of images, but not both")
        self.transforms, self.p = list(transforms), p

    def mix(self, batch: Tree, rng: np.random.Generator) -> Tree:
        return self.transforms[rng.choice(len(self.p), p=self.p)].mix(batch, rng)


class _Pairing(Mix):
    """Each image is mixed with the one before it, in a share drawn from Beta(alpha, alpha)."""

    def __init__(
        self,
        *,
        num_classes: int | None = None,
        alpha: float = 1.0,
        image: Any = None,
        label: Any = None,
    ) -> None:
        self.num_classes = None if num_classes is None else integer("num_classes", num_classes, 1)
        self.alpha = number("alpha", alpha, 1e-6)
        self.image, self.label = image, label

    @abstractmethod
    def _mix_images(self, images: Array, share: float, rng: np.random.Generator) -> float:
        """Edit the images. Returns the share that each has kept of itself."""

    def mix(self, batch: Tree, rng: np.random.Generator) -> Tree:
        fields = batch if is_branch(batch) else None
        usual = ("image", "label") if isinstance(batch, Mapping) else (0, 1)
        image = name_of(fields, usual[0] if self.image is None else self.image, "image=")
        label = name_of(fields, usual[1] if self.label is None else self.label, "label=")
        columns = dict(zip(keys(batch), children(batch), strict=True))
        images, weights = columns[image], self._weights(np.asarray(columns[label]))
        if not isinstance(images, np.ndarray) or images.ndim < 3:
            raise TypeError(f"{image!r} must be a batch of images of one size, got {show(images)}")
        share = self._mix_images(images, rng.beta(self.alpha, self.alpha), rng)
        columns[label] = share * weights + (1 - share) * np.roll(weights, 1, 0)
        return rebuild(batch, columns.values())

    def _weights(self, labels: Array) -> Array:
        """A float32 for each row and class."""
        if labels.ndim == 2 and self.num_classes in (None, labels.shape[1]):
            return labels.astype(np.float32)
        if labels.ndim != 1 or labels.dtype.kind not in "iu" or self.num_classes is None:
            raise ValueError(
                "labels must be integers, with num_classes=, or have a weight for each class; got "
                f"{labels.dtype}{list(labels.shape)} and num_classes={self.num_classes}"
            )
        if not 0 <= labels.min() <= labels.max() < self.num_classes:
            raise ValueError(
                f"labels must be from 0 to {self.num_classes - 1}, got {labels.min()} to "
                f"{labels.max()}"
            )
        return np.array(labels[:, None] == np.arange(self.num_classes), np.float32)


class MixUp(_Pairing):
    """Blend each normalised image with another. Labels become a float32 weight for each class.

    `image` and `label` name the columns: by default "image" and "label", or a tuple's first two.
    """

    def _mix_images(self, images: Array, share: float, rng: np.random.Generator) -> float:
        if images.dtype.kind != "f":
            raise TypeError(f"MixUp needs floats, got {images.dtype}; apply Normalize first")
        previous = (1 - share) * images[-1]
        for image in images:  # one at a time, they stay in the cache
            own = (1 - share) * image
            image *= share
            image += previous
            previous = own
        return share


class CutMix(_Pairing):
    """Paste a rectangle of another image into each. Labels and keywords are as for `MixUp`.

    `layout`, "CHW" or "HWC", is needed only where the images' shape does not tell it.
    """

    def __init__(self, *, layout: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.layout = None if layout is None else choice("layout", layout, ("CHW", "HWC"))

    def _mix_images(self, images: Array, share: float, rng: np.random.Generator) -> float:
        pixels = channels_last(images, self.layout)
        height, width = pixels.shape[1:3]

        def span(side: int) -> slice:
            middle, half = int(rng.integers(side)), int(side * math.sqrt(1 - share) / 2)
            return slice(max(middle - half, 0), middle + half)

        part = pixels[:, span(height), span(width)]
        part[...] = np.roll(part, 1, 0)
        return float(1 - part.shape[1] * part.shape[2] / (height * width))


def channels_last(images: Array, layout: str | None) -> Array:
    """A view of a batch: (images, height, width, channels)."""
    if images.ndim == 3:
        return images[..., None]
    if layout is None:
        first, last = images.shape[1] in (1, 3), images.shape[-1] in (1, 3)
        if first == last or images.ndim != 4:
            raise ValueError(
                f"images of the shape {images.shape[1:]} do not show where their channels are; "
                "pass layout='CHW' or 'HWC'"
            )
        layout = "CHW" if first else "HWC"
    return np.moveaxis(images, 1, -1) if layout == "CHW" else images
