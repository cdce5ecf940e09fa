"""From an image in any of the forms that datasets hold, to (height, width, channels) pixels."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.datasets.image_rows import MAX_PIXELS, EncodedImage
from unisample.trees import Array
from unisample.vision import jpeg
from unisample.vision.jpeg import ImageError, Jpeg
from unisample.vision.orientation import orientation_in
from unisample.vision.resampling import from_pil, interleaved

__all__ = ["MAX_PIXELS", "ImageError", "decode", "is_stored_image", "open_image", "open_mask"]

# Not EPS, for which Pillow would run Ghostscript.
_FORMATS = ("PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "JPEG2000", "AVIF")
_DEEP = re.compile(";16[BLN]")  # in Pillow's raw modes
_BITS_PER_SAMPLE, _PHOTOMETRIC, _PLANAR, _SAMPLE_FORMAT = 258, 262, 284, 339  # TIFF's tags
_WHITE_IS_ZERO, _SEPARATE_PLANES, _SIGNED = 0, 2, 2
_CODESTREAM, _FIRST_DEPTH = b"\xff\x4f\xff\x51", 42  # JPEG 2000's SIZ, from ITU-T T.800, A.5.1


def decode(image: Any, *, max_pixels: int | None = None) -> Array:
    """A file's bytes or its path as upright RGB pixels: uint8, (height, width, 3)."""
    pixels = in_colour(_whole(open_image(image, max_pixels)))
    return np.require(interleaved(pixels), requirements=["C", "W"])


def _whole(opened: Jpeg | Array) -> Array:
    if isinstance(opened, Jpeg):
        return opened.orientation.apply(opened.decode(opened.height)[0])
    return opened


def open_image(value: Any, max_pixels: int | None) -> Jpeg | Array:
    """uint8 pixels with 1 or 3 channels, which may be the caller's; or a JPEG yet to be decoded."""
    if isinstance(value, Image.Image):
        return _colours(value, keep_grey=True)
    encoded = _encoded(value)
    if encoded is None:
        return checked_pixels(np.asarray(to_numpy(value)))
    if encoded.data.startswith(jpeg.SIGNATURE):
        opened = Jpeg(encoded.data, encoded.keep_grey)
        _check_size(opened.width, opened.height, _limit(encoded, max_pixels))
        return opened
    image = _load(encoded.data, _limit(encoded, max_pixels))
    return _upright(_colours(image, encoded.keep_grey), image)


def open_mask(value: Any, max_pixels: int | None) -> Array:
    """The values as they are stored: a palette's indices, and not its colours."""
    if isinstance(value, Image.Image):
        return np.asarray(value)
    encoded = _encoded(value)
    if encoded is not None and encoded.data.startswith(jpeg.SIGNATURE):
        pixels = _whole(open_image(replace(encoded, keep_grey=True), max_pixels))
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels
    if encoded is not None:
        image = _load(encoded.data, _limit(encoded, max_pixels), is_mask=True)
        return _upright(np.asarray(image), image)
    mask = np.asarray(to_numpy(value))
    if mask.ndim not in (2, 3) or mask.dtype.kind not in "biuf":
        raise TypeError(f"a mask must be an image or an array of numbers, got {show(value)}")
    return mask


def in_colour(pixels: Array) -> Array:
    return pixels.repeat(3, -1) if pixels.shape[-1] == 1 else pixels


def is_stored_image(value: Any) -> bool:
    """Whether it is Hugging Face's form of an image, as also found in its Parquet files."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def checked_pixels(pixels: Array) -> Array:
    if pixels.dtype.kind in "OUS":
        raise TypeError(
            "an image must be encoded bytes, a path, an array or a PIL image, got "
            f"{show(pixels.tolist())}"
        )
    if pixels.dtype != np.uint8:
        raise TypeError(
            f"an image array must be uint8, from 0 to 255, got {pixels.dtype}; convert it first, "
            "and keep Normalize in the same Compose as the other transforms"
        )
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,)) or not pixels.size:
        raise ValueError(
            "an image array must have the shape (height, width), or (height, width, channels) "
            f"with 1 or 3 channels, got {pixels.shape}; move the channels last, and drop alpha"
        )
    return np.atleast_3d(pixels)


def _encoded(value: Any) -> EncodedImage | None:
    if isinstance(value, EncodedImage):
        return value if isinstance(value.data, bytes) else replace(value, data=_read(value.data))
    if is_stored_image(value):
        value = value["path"] if value["bytes"] is None else value["bytes"]
    if isinstance(value, bytes | bytearray | memoryview):
        return EncodedImage(bytes(value))
    if isinstance(value, str | os.PathLike):
        return EncodedImage(_read(value))
    if (
        getattr(value, "ndim", None) == 1
        and (flat := np.asarray(to_numpy(value))).dtype == np.uint8
    ):
        return EncodedImage(flat.tobytes())
    return None


def _read(path: Any) -> bytes:
    return Path(path).read_bytes()


def _limit(encoded: EncodedImage, max_pixels: int | None) -> int:
    """The lower of those that the user has given, to the dataset and to the transform."""
    return min(filter(None, (encoded.max_pixels, max_pixels)), default=MAX_PIXELS)


def _check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise ImageError(
            f"the image has {width} x {height} pixels, past the limit of {max_pixels:,}; if that "
            "is right, raise max_pixels"
        )


class _File(io.BytesIO):
    """Many programs tell Pillow to fill cut images with black. That must not reach these."""

    must_hold_more = False

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._length = len(data)

    def read(self, size: int | None = -1, /) -> bytes:
        # Whatever the size: from 13.1, Pillow asks for no more than the file has left.
        if self.must_hold_more and self.tell() >= self._length:
            raise ImageError(f"the image is cut short: it ends after {self._length:,} bytes")
        return super().read(size)


def _load(data: bytes, max_pixels: int, *, is_mask: bool = False) -> Image.Image:
    Image.init()
    try:
        image = Image.open(file := _File(data), formats=[*filter(Image.OPEN.get, _FORMATS)])
        _check_size(*image.size, max_pixels)
        if reads_to_the_end := image.format == "JPEG2000":
            _check_depth(image, data)
        elif image.format == "TIFF":
            _widen_planes(image)
        if is_mask and _loses_low_bits(image):
            raise ImageError(
                "a mask with several channels must have 8 bits in each, as Pillow drops the rest; "
                "save it as 16-bit grey, or pass it as an array"
            )
        file.must_hold_more = ImageFile.LOAD_TRUNCATED_IMAGES and not reads_to_the_end
        image.load()
    except UnidentifiedImageError:
        raise ImageError(
            f"the {len(data):,} bytes are not an image in JPEG, {', '.join(_FORMATS)}: they begin "
            f"with {data[:16]!r}"
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(
            f"the image has too many pixels; if that is right, raise max_pixels and "
            f"PIL.Image.MAX_IMAGE_PIXELS. {error}"
        ) from None
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # each of Pillow's decoders has types of its own
        raise ImageError(f"the image is cut short or damaged: {error}") from error
    return image


def _check_depth(image: Image.Image, data: bytes) -> None:
    """Pillow rounds deep JPEG 2000 colour to 8 bits with an overflow, so that white turns black."""
    bits = (data[data.index(_CODESTREAM) + _FIRST_DEPTH] & 0x7F) + 1
    if bits > 8 and image.mode != "I;16":
        raise ImageError(
            f"JPEG 2000 in colour must have 8 bits a channel, got {bits}; convert it to PNG or "
            "TIFF, or decode it in a function of your own, as with OpenCV"
        )


def _loses_low_bits(image: Any) -> bool:
    """Whether a file that is yet to be loaded holds 16-bit colour, by its decoders' arguments."""
    return len(image.getbands()) > 1 and any(
        tile.args[-1] > 255 if tile.codec_name.startswith("ppm") else _DEEP.search(str(tile.args))
        for tile in image.tile
    )


def _widen_planes(image: Any) -> None:
    """Before 13.1, Pillow takes an uncompressed TIFF's separate 16-bit planes for 8-bit ones."""
    tags = image.tag_v2
    if tags.get(_PLANAR) == _SEPARATE_PLANES and tags.get(_BITS_PER_SAMPLE, (1,))[0] == 16:
        depth = ";16B" if tags.prefix == b"MM" else ";16" if image.mode == "I;16" else ";16L"
        image.tile = [
            tile._replace(args=(tile.args[0] + depth, *tile.args[1:]))
            if tile.codec_name == "raw" and ";" not in tile.args[0]
            else tile
            for tile in image.tile
        ]


def _upright(pixels: Array, image: Image.Image) -> Array:
    if image.format == "TIFF":  # Pillow has turned it already
        return pixels
    exif = image.info.get("exif") or b""
    if not exif and (text := image.info.get("Raw profile type exif")):  # as ImageMagick writes it
        with suppress(ValueError):  # as in viewers, an invalid one turns nothing
            exif = bytes.fromhex("".join(text.split("\n")[3:]))
    return orientation_in(exif, image.info.get("xmp") or b"").apply(pixels)


def _colours(image: Image.Image, keep_grey: bool) -> Array:
    is_signed = _SIGNED in getattr(image, "tag_v2", {}).get(_SAMPLE_FORMAT, ())
    if image.mode.startswith("I") or image.mode == "F" or is_signed:
        pixels = np.atleast_3d(_eight_bits(image))
        return pixels if keep_grey else in_colour(pixels)
    mode = "L" if keep_grey and image.mode in ("1", "L", "LA") else "RGB"
    if image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")  # the same colours, without Pillow's warning
    return from_pil(image if image.mode == mode else image.convert(mode))


def _eight_bits(image: Image.Image) -> Array:
    """Deep grey by its high bits, as Pillow reads deep colour. Its `convert` would clip."""
    if not (image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")):
        raise ImageError(
            f"the image holds 32-bit or signed values (mode {image.mode}), which have no set "
            "range; scale them to uint8 in a function of your own"
        )
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(_BITS_PER_SAMPLE, (16,))[0]
    pixels: Array = (np.asarray(image) >> (bits - 8)).astype(np.uint8)
    return ~pixels if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else pixels
