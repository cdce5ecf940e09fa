"""Decoding as MindSpore does: always to RGB, and whatever the file says about orientation."""

import io
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from unisample.arguments import flag, show
from unisample.datasets.image_rows import MAX_PIXELS
from unisample.dialects.mindspore.transforms.operator import Operator
from unisample.dialects.mindspore.vision.opencv import cv2
from unisample.trees import Array
from unisample.vision.jpeg import SIGNATURE, ImageError, Jpeg

Box = tuple[int, int, int, int]
"""Top, left, height and width."""

_BLOCK = 16
_NAMES_COLOURS = (b"\xff\xe0", b"\xff\xee")
_UNCONVERTED = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
# From ITU-T T.871, section 7, in the 16-bit fixed point of libjpeg: Cb's share and Cr's.
_TO_RGB = np.round(np.array([[0, -0.34414, 1.772], [1.402, -0.71414, 0]]) * 2**16).astype(np.int64)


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
        jpeg = _Jpeg(data)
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
    image = _Jpeg(data) if data.startswith(SIGNATURE) else _opened(data)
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


class _Jpeg(Jpeg):
    def __init__(self, data: bytes) -> None:
        super().__init__(data, keep_grey=False)
        if self.height * self.width > MAX_PIXELS:
            raise ImageError(
                f"the image has {self.width} x {self.height} pixels, past the limit of "
                f"{MAX_PIXELS:,}"
            )

    def part(self, box: Box) -> Array:
        """MindSpore has libjpeg decode the box alone. Where colour is stored at half the width,
        libjpeg then takes the box's sides for the image's, and mixes in no colour from beyond.
        """
        top, left, height, width = box
        bottom, right = top + height, left + width
        pixels = self.decode(bottom)[0][top:bottom, left:right]
        # On the left it starts at a whole block. A column of even number mixes leftwards.
        sides = [left] * (left > 0 and left % _BLOCK == 0)
        sides += [right - 1] * (right < self.width and right % 2 == 0)
        if sides and (header := self._header())[2:] in (("YCbCr", "420"), ("YCbCr", "422")):
            stored = self._stored(min(bottom + 2, self.height))
            pixels = np.require(pixels, requirements="W")
            for side in sides:
                column = _unmixed(stored[:, side], header[3] == "420", side % 2)
                pixels[:, side - left] = column[top:bottom]
        return pixels

    def _header(self) -> tuple[Any, ...]:
        return tuple(simplejpeg.decode_jpeg_header(self._file(self.height), strict=False))

    def _stored(self, rows: int) -> Array:
        """At least some rows of Y, Cb and Cr. Told that they are RGB, libjpeg leaves them be."""
        start, *tables = self._tables
        kept = [table for table in tables if not table.startswith(_NAMES_COLOURS)]
        self._tables = [start, _UNCONVERTED, *kept]
        file = self._file(rows if self._top_to_bottom else self.height)
        stored: Array = simplejpeg.decode_jpeg(file, fastupsample=True, strict=False)
        return stored


def _unmixed(stored: Array, half_height: bool, odd: int) -> Array:
    """One column in RGB, with its colour interpolated only from above and below."""
    colour = stored[:, 1:].astype(np.int64)
    if half_height:
        rows = np.arange(len(colour))
        farther = colour.take(rows + 2 * (rows % 2) - 1, 0, mode="clip")
        colour = (12 * colour + 4 * farther + 8 - odd) >> 4
    rgb: Array = stored[:, :1] + ((colour - 128) @ _TO_RGB + 2**15 >> 16)
    return rgb.clip(0, 255)
