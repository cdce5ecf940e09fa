"""`torchvision.io`: image files as tensors of (channels, height, width)."""

import os
from enum import Enum
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from unisample.arguments import choice
from unisample.backends import to_numpy
from unisample.dialects.torchvision.host import Host, per_backend
from unisample.files.opening import naming
from unisample.trees import Array
from unisample.vision import jpeg
from unisample.vision.resampling import interleaved

__all__ = ["ImageReadMode", "decode_image", "decode_jpeg", "decode_png", "read_file", "read_image"]


class ImageReadMode(Enum):
    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


_AS_STORED = ImageReadMode.UNCHANGED
_GREY_WEIGHTS = np.array([9794, 19234, 3740], np.uint32)  # libpng's for 0.2989 and 0.587, in 2^-15


@per_backend
def read_file(host: Host, path: Any) -> Any:
    """The file's bytes as a uint8 tensor."""
    return host.tensor(np.fromfile(path, np.uint8))


@per_backend
def decode_image(
    host: Host, input: Any, mode: Any = _AS_STORED, apply_exif_orientation: bool = False
) -> Any:
    """A JPEG, PNG, WebP or still GIF, from its path or from a tensor of its bytes."""
    return host.tensor(_decoded(input, mode, apply_exif_orientation))


@per_backend
def read_image(
    host: Host, path: Any, mode: Any = _AS_STORED, apply_exif_orientation: bool = False
) -> Any:
    """`decode_image` of a path."""
    return host.tensor(_decoded(path, mode, apply_exif_orientation))


@per_backend
def decode_png(
    host: Host, input: Any, mode: Any = _AS_STORED, apply_exif_orientation: bool = False
) -> Any:
    """`decode_image` of a PNG's bytes."""
    return host.tensor(_decoded(input, mode, apply_exif_orientation))


@per_backend
def decode_jpeg(
    host: Host,
    input: Any,
    mode: Any = _AS_STORED,
    device: Any = "cpu",
    apply_exif_orientation: bool = False,
) -> Any:
    """`decode_image` of a JPEG's bytes, or of each in a list."""
    choice("device", str(device), ("cpu",))
    if isinstance(input, list):
        return [host.tensor(_decoded(one, mode, apply_exif_orientation)) for one in input]
    return host.tensor(_decoded(input, mode, apply_exif_orientation))


def _decoded(source: Any, mode: Any, upright: bool) -> Array:
    name = mode.upper() if isinstance(mode, str) else mode.name
    channels = ImageReadMode[choice("mode", name, tuple(ImageReadMode.__members__))].value
    is_path = isinstance(source, str | os.PathLike)
    with naming(source if is_path else "the image"):
        data = Path(source).read_bytes() if is_path else to_numpy(source).tobytes()
        decode = _jpeg if data.startswith(jpeg.SIGNATURE) else _other
        pixels = decode(data, channels, upright)
    return np.require(interleaved(pixels), requirements=["C", "W"]).transpose(2, 0, 1)


def _jpeg(data: bytes, channels: int, upright: bool) -> Array:
    if channels in (2, 4):
        raise ValueError("a JPEG has no alpha; use the mode UNCHANGED, GRAY or RGB")
    opened = jpeg.Jpeg(data, keep_grey=channels != 3)
    if opened.components == 4 and channels != 3:
        raise ValueError("it is a CMYK image; use the mode RGB")
    opened.channels = channels or opened.channels
    pixels = opened.decode(opened.height)[0]
    return opened.orientation.apply(pixels) if upright else pixels


def _other(data: bytes, channels: int, upright: bool) -> Array:
    image: Image.Image = Image.open(BytesIO(data), formats=["PNG", "WEBP", "GIF"])
    kind = image.format
    if getattr(image, "is_animated", False) or (
        kind == "PNG" and data[24] == 16 and image.mode != "I;16"
    ):
        raise ValueError("it is animated, or has colour of 16 bits; decode it with another library")
    if kind == "PNG" and upright:
        image = ImageOps.exif_transpose(image)
    if kind == "GIF":
        channels = 3
    elif kind == "WEBP" and channels not in (3, 4):
        channels = len(image.getbands())
    if image.mode == "I;16":
        if channels in (2, 4):
            raise ValueError("it has 16 bits and no alpha; use the mode UNCHANGED, GRAY or RGB")
        return np.asarray(image)[..., None].repeat(channels or 1, -1)
    if not channels or image.mode == (None, "L", "LA", "RGB", "RGBA")[channels]:
        return np.atleast_3d(np.asarray(image.convert("L") if image.mode == "1" else image))
    pixels = np.asarray(image.convert("RGBA"))
    if channels >= 3:
        return pixels[..., :channels]
    grey = (pixels[..., :3] @ _GREY_WEIGHTS >> 15).astype(np.uint8)
    return np.dstack([grey, pixels[..., 3]][:channels])
