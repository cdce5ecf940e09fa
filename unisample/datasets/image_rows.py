"""What the datasets of images share: their `transform=`, and rows that are still encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from unisample.arguments import show
from unisample.datasets.sources.base import Source
from unisample.datasets.transforms import OwnTransform, row_map
from unisample.trees import Array

MAX_PIXELS = 89_478_485
"""The default limit on an encoded image: as RGB, 256 MiB. It is where Pillow begins to warn."""


@dataclass(frozen=True, slots=True)
class EncodedImage:
    """What a source gives in place of pixels, for a column in `RowUse.encoded`."""

    data: Any
    """The file's bytes, or its path."""
    max_pixels: int | None = None
    """The dataset's own limit."""
    keep_grey: bool = False
    """Whether the dataset would have given a grey file one channel."""


def with_transform(source: Source, transform: Any) -> Source:
    """One of ours is mapped over the images. Any other gets a PIL image, as in torchvision."""
    if transform is None:
        return source
    if isinstance(transform, OwnTransform):
        return row_map(source, transform, None, random=transform.random)
    if not callable(transform):
        raise TypeError(f"transform must be callable or None, got {show(transform)}")
    return row_map(source, partial(_on_pil_image, transform), "image", random=False)


def _on_pil_image(transform: Callable[[Any], Any], pixels: Array) -> Any:
    from PIL import Image

    return transform(Image.fromarray(pixels))
