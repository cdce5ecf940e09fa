"""Decoding as MindSpore does: always to RGB, and whatever the file says about orientation."""

import io
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from unisample.arguments import flag, show
from unisample.dialects.mindspore.transforms.operator import Operator
from unisample.dialects.mindspore.vision.jpeg import CroppedJpeg
from unisample.dialects.mindspore.vision.kinds import Box
from unisample.dialects.mindspore.vision.opencv import cv2
from unisample.trees import Array
from unisample.vision.jpeg import SIGNATURE, ImageError


class Decode(Operator):
    costly = True

    def __init__(self, to_pil: bool = False) -> None:
        self.python = self.to_pil = flag("to_pil", to_pil)

    def __call__(self, *values: Any) -> Any:
        self.check_count(len(values))
        return self.on_python(*values) if self.to_pil else self.apply(*values)

    def apply(self, array: Array) -> Array:
        return decoded(array)

    def on_python(self, image: Any) -> Image.Image:
        return _opened(_bytes_of(image)).convert("RGB")


def decoded(file: Any, box: Box | None = None) -> Array:
    """A file's pixels, or those in the box."""
    data = _bytes_of(file)
    if data.startswith(SIGNATURE):
        jpeg = CroppedJpeg(data)
        return jpeg.decode(jpeg.height)[0] if box is None else jpeg.part(box)
    stored_size(data)
    flags = cv2().IMREAD_COLOR | cv2().IMREAD_IGNORE_ORIENTATION
    if (pixels := cv2().imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise ImageError(f"the image of {len(data):,} bytes is cut short or damaged")
    if box is not None:
        pixels = pixels[box[0] : box[0] + box[2], box[1] : box[1] + box[3]]
    rgb: Array = cv2().cvtColor(pixels, cv2().COLOR_BGR2RGB)
    return rgb


def stored_size(file: Any) -> tuple[int, int]:
    """The height and width, from the header."""
    data = _bytes_of(file)
    image = CroppedJpeg(data) if data.startswith(SIGNATURE) else _opened(data)
    return image.height, image.width


def _bytes_of(file: Any) -> bytes:
    if isinstance(file, bytes):
        return file
    if isinstance(file, np.ndarray) and (
        (file.ndim == 1 and file.dtype == np.uint8) or (file.size == 1 and file.dtype.kind == "S")
    ):
        return file.tobytes()
    found = f"{file.dtype}{list(file.shape)}" if isinstance(file, np.ndarray) else show(file)
    raise TypeError(
        f"an encoded image must be bytes or a flat uint8 array, got {found}; if it is decoded "
        "already, leave out decode=True or this operator"
    )


def _opened(data: bytes) -> Image.Image:
    Image.init()
    formats = [name for name in Image.ID if name != "EPS"]  # for which Pillow would run Ghostscript
    try:
        return Image.open(io.BytesIO(data), formats=formats)
    except UnidentifiedImageError:
        raise ImageError(
            f"the {len(data):,} bytes are not an image: they begin with {data[:16]!r}"
        ) from None
