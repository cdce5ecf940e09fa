"""`DatasetFolder` and `ImageFolder`. As in torchvision, hidden files count and EXIF does not."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PIL import Image

from unisample.arguments import show
from unisample.dialects.torchvision.datasets.vision import Function, Pairs
from unisample.dialects.torchvision.host import Host, host_of
from unisample.dialects.torchvision.kernels.values import planes_of
from unisample.dialects.torchvision.pending import Pending
from unisample.trees import Array
from unisample.vision.jpeg import SIGNATURE, ImageError, Jpeg

__all__ = [
    "IMG_EXTENSIONS",
    "DatasetFolder",
    "ImageFolder",
    "default_loader",
    "find_classes",
    "has_file_allowed_extension",
    "is_image_file",
    "make_dataset",
    "pil_loader",
]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")

Extensions = str | Sequence[str] | None
Filter = Callable[[str], bool] | None


def has_file_allowed_extension(filename: str, extensions: str | Sequence[str]) -> bool:
    suffixes = (extensions,) if isinstance(extensions, str) else tuple(extensions)
    return filename.lower().endswith(suffixes)


def is_image_file(filename: str) -> bool:
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def pil_loader(path: Any) -> Image.Image:
    """The file as an RGB image."""
    with Image.open(path) as image:
        return image.convert("RGB")


def default_loader(path: Any) -> Image.Image:
    """The file as an RGB image."""
    return pil_loader(path)


def find_classes(directory: Any) -> tuple[list[str], dict[str, int]]:
    """The subfolders' names in order, and each one's number."""
    with os.scandir(directory) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir())
    if not names:
        raise FileNotFoundError(
            f"root must have a subfolder for each class, but {directory} has none"
        )
    return names, dict(zip(names, range(len(names)), strict=True))


def make_dataset(
    directory: Any,
    class_to_idx: Mapping[str, int] | None = None,
    extensions: Extensions = None,
    is_valid_file: Filter = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """Each file's path and class: by class name, then by folder, then by file name."""
    top = os.path.expanduser(directory)
    labels = find_classes(top)[1] if class_to_idx is None else class_to_idx
    if not labels:
        raise ValueError("class_to_idx must name at least one class, got none")
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("exactly one of extensions and is_valid_file must be given")
    wanted = is_valid_file or partial(has_file_allowed_extension, extensions=extensions or ())
    files = {
        name: list(filter(wanted, _files_in(os.path.join(top, name)))) for name in sorted(labels)
    }
    if not allow_empty and (empty := [name for name, paths in files.items() if not paths]):
        rule = "passes is_valid_file" if extensions is None else f"ends in one of {extensions}"
        raise FileNotFoundError(
            f"each class folder must hold a file that {rule}, but in {top} there is none in "
            f"{show(empty)}. Remove a folder that is no class, or pass allow_empty=True"
        )
    return [(path, labels[name]) for name, paths in files.items() for path in paths]


def _files_in(top: str) -> list[str]:
    found = {
        os.path.join(folder, ""): (folder, names)
        for folder, _, names in os.walk(top, followlinks=True)
    }
    return [
        prefix + name
        for prefix in sorted(found, key=found.__getitem__)
        for name in sorted(found[prefix][1])
    ]


class DatasetFolder(Pairs):
    """A folder with a subfolder for each class. Rows are `(loader(path), label)`."""

    def __init__(
        self,
        root: Any,
        loader: Callable[[str], Any],
        extensions: Extensions = None,
        transform: Function = None,
        target_transform: Function = None,
        is_valid_file: Filter = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        classes, labels = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root,
            class_to_idx=labels,
            extensions=extensions,
            is_valid_file=is_valid_file,
            allow_empty=allow_empty,
        )
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = classes, labels
        self.targets = [sample[1] for sample in self.samples]

    def find_classes(self, directory: Any) -> tuple[list[str], dict[str, int]]:
        return find_classes(directory)

    @staticmethod
    def make_dataset(
        directory: Any,
        class_to_idx: Mapping[str, int],
        extensions: Extensions = None,
        is_valid_file: Filter = None,
        allow_empty: bool = False,
    ) -> list[tuple[str, int]]:
        return make_dataset(directory, class_to_idx, extensions, is_valid_file, allow_empty)

    def __len__(self) -> int:
        return len(self.samples)

    def _stored_row(self, index: Any, may_wait: bool) -> tuple[Any, Any]:
        path, target = self.samples[index]
        if may_wait and self._has_own_loader():
            return _pending(host_of(self._backend), path) or pil_loader(path), target
        return self.loader(path), target

    def _has_own_loader(self) -> bool:
        return self.loader in (default_loader, pil_loader)

    def _reads_batches(self) -> bool:
        return self._has_own_loader() and super()._reads_batches()


class ImageFolder(DatasetFolder):
    """A `DatasetFolder` of images, which are given to `transform` as RGB PIL images."""

    def __init__(
        self,
        root: Any,
        transform: Function = None,
        target_transform: Function = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Filter = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples


def _pending(host: Host, path: Any) -> Pending | None:
    """None for all but a sound JPEG. What becomes of the others is Pillow's to say."""
    with open(path, "rb", buffering=0) as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            return None
        data = SIGNATURE + file.readall()
    try:
        jpeg = Jpeg(data, keep_grey=False)
    except ImageError:
        return None
    if jpeg.width * jpeg.height > (Image.MAX_IMAGE_PIXELS or float("inf")):
        return None
    return Pending(host, partial(_first_rows, jpeg, path), (3, jpeg.height, jpeg.width))


def _first_rows(jpeg: Jpeg, path: Any, rows: int) -> Array:
    try:
        return jpeg.decode(rows)[0].transpose(2, 0, 1)
    except ImageError:  # Pillow makes the lost pixels up, and the original's batches have those
        return planes_of(pil_loader(path))
