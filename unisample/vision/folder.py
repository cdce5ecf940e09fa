"""`ImageFolder`."""

import copy
import os
from functools import partial
from typing import Any

from unisample import vision
from unisample.arguments import Ints, integer
from unisample.datasets.classes import Labelling
from unisample.datasets.collate.records import Collect, FreshRows, RowUse, copy_rows
from unisample.datasets.formats.class_folders import ClassFolders
from unisample.datasets.formats.labelled_images import ImageView
from unisample.datasets.image_rows import EncodedImage, with_transform
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source, each_row
from unisample.trees import Tree

SUFFIXES = (
    *("jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff"),
    *("gif", "ppm", "pgm", "pbm", "jp2", "avif"),
)


class ImageFolder(ImageView):
    """A folder with a subfolder for each class. Its classes and order are torchvision's.

    Rows are `{"image", "label"}`. The image is upright RGB: uint8, (height, width, 3).

    Args:
        root: The folder.
        transform: One of `unisample.vision`'s, or a function that takes a PIL image.
        allow_empty: Give a label to a class with no image, which is otherwise an error.
        max_pixels: A larger image is refused before it is decoded; by default `vision.MAX_PIXELS`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Any = None,
        *,
        allow_empty: bool = False,
        max_pixels: int | None = None,
    ) -> None:
        limit = None if max_pixels is None else integer("max_pixels", max_pixels, 1)
        self._files = files = _ImageFiles(root, allow_empty, limit)
        self.root, self.classes = files.root, files.classes
        self._labelling = Labelling(files.classes, partial(getattr, files, "labels"))
        super().__init__(with_transform(files, transform), Selection(files.size))

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    @property
    def labels(self) -> Ints:
        """Each row's class, as a read-only array."""
        return self._files.labels

    def path(self, index: int) -> str:
        """The file of a row."""
        return self._files.path(index)


class _ImageFiles(ClassFolders):
    def __init__(
        self, root: str | os.PathLike[str], allow_empty: bool, max_pixels: int | None
    ) -> None:
        self._decode, self._decodes, self._max_pixels = vision.decode, True, max_pixels
        super().__init__(root, SUFFIXES, allow_empty=allow_empty)

    def for_pass(self, use: RowUse) -> Source:
        source = copy.copy(self)
        source._decodes = "image" not in use.encoded
        return source

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        records = super().read(indices, context)
        images: Any = [EncodedImage(data, self._max_pixels) for data in records["image"]]
        if self._decodes:
            images = each_row(self._decode, images, indices)
        return records | {"image": FreshRows(images)}
