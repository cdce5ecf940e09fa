"""JPEG files: their size without decoding, and decoding no more of them than is needed."""

import io
import re
import struct
from contextlib import suppress

import numpy as np
import simplejpeg
import xxhash
from PIL import Image, JpegImagePlugin

from unisample.trees import Array
from unisample.vision.orientation import UPRIGHT, orientation_in
from unisample.vision.resampling import from_pil

SIGNATURE = b"\xff\xd8\xff"
REDUCTIONS = (8, 4, 2)
"""The factors by which libjpeg can shrink an image while it decodes, at a real saving."""
_MAX_SCANS = 500  # encoders write about ten; each takes a pass over all pixels, but few bytes
_COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}

# Markers, from ITU-T T.81, table B.1.
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])(..)", re.DOTALL)  # of a segment, with length
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_START_OF_SCAN, _RESTART_INTERVAL, _APP0, _APP1, _APP14 = 0xDA, 0xDD, 0xE0, 0xE1, 0xEE
_TABLES = (0xC4, 0xCC, 0xDB, _RESTART_INTERVAL, _APP14)  # the last names the colour space
_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
_XMP = b"http://ns.adobe.com/xap/1.0/"
_ALL_COEFFICIENTS = b"\0\x3f\0"  # how a sequential scan's header ends

# libjpeg's messages, from its jerror.h. After the first kind it makes pixels up.
_LOST_PIXELS = re.compile(
    r"[Pp]remature end|bad (Huffman|arithmetic) code|instead of RST|Inconsistent progression"
    r"|extraneous bytes before marker 0xd[0-7]"
)
_UNREAD_DATA = re.compile(r"(\d+) extraneous bytes before marker 0xd9")

_SOUND = np.zeros(1 << 21, np.uint64)
"""The hashes of files that were decoded whole without fault. A new one may take another's place."""


class ImageError(ValueError):
    """An image's file is damaged, too large, or not an image."""


class Jpeg:
    """A JPEG file whose header has been read. Its size is as stored, before `orientation`.

    The decoder tells only its first warning. So it gets a clean header, and a harmless oddity
    there cannot hide damage in the data.
    """

    def __init__(self, data: bytes, keep_grey: bool) -> None:
        self.orientation, self._tables, self._restarts = UPRIGHT, [_START_OF_IMAGE], False
        self._frame, self._scan, start = self._read_segments(data)
        self.height, self.width, self.components = struct.unpack_from(">HHB", self._frame, 5)
        if not (self.height and self.width):
            raise ImageError(f"the JPEG's header gives it {self.width} x {self.height} pixels")
        # The compressed data cannot hold this marker.
        if data.rfind(_END_OF_IMAGE, start) < 0:
            raise ImageError(f"the JPEG is cut short: it has no end after {len(data):,} bytes")
        self.channels = 1 if keep_grey and self.components == 1 else 3
        self._data, self._compressed = data, memoryview(data)[start:]
        if sequential := self._frame[1] in _SEQUENTIAL_FRAMES:
            self._scan = self._scan[:-3] + _ALL_COEFFICIENTS
        self._one_scan = sequential and self._scan[4] == self.components
        self._top_to_bottom = self._one_scan and not self._restarts
        if not self._one_scan and data.count(b"\xff\xda", start) >= _MAX_SCANS:
            _check_scans(data, start)

    def decode(self, rows: int, reduction: int = 1) -> tuple[Array, int]:
        """At least the first `rows`, shrunk by `reduction` if that can be; and the factor used.

        Most damage shows only at the data's end, so this may miss it, as other loaders do.
        """
        reduction = self._usable(reduction)
        pixels = self._by_turbo(rows, reduction)
        return (self._by_pillow(), 1) if pixels is None else (self._in_rgb(pixels), reduction)

    def decode_checked(self, rows: int, reduction: int) -> tuple[Array, int]:
        """`decode`, but whether it fails does not depend on `rows`: the first time, it does all."""
        if not self._one_scan:
            return self.decode(self.height, reduction)
        key, reduction = xxhash.xxh3_64_intdigest(self._data), self._usable(reduction)
        if int(_SOUND[place := key % len(_SOUND)]) == key:
            pixels = self._room(height := self._height_for(rows, reduction), reduction)
            with suppress(ValueError):  # of the data that is left over after the last row
                self._decode_into(pixels, height)
            return self._in_rgb(pixels), reduction
        whole = self._by_turbo(self.height, reduction)
        if whole is None:
            return self._by_pillow(), 1
        _SOUND[place] = key
        return self._in_rgb(whole), reduction

    def _read_segments(self, data: bytes) -> tuple[bytes, bytes, int]:
        """The frame's header, the first scan's, and where the compressed data starts."""
        position, frame, exif, xmp = 2, None, b"", b""
        while (found := _MARKER.search(data, position)) is not None:
            marker, length = found[1][0], int.from_bytes(found[2])
            position = found.start() + 2 + max(length, 2)
            if position > len(data):
                break
            segment = data[found.start() : position]
            if marker in _TABLES:
                self._tables.append(segment)
                self._restarts |= marker == _RESTART_INTERVAL and any(segment[4:])
            elif marker in _FRAMES and frame is None and length >= 8:
                frame = segment
            elif marker == _APP0 and segment.startswith(b"JFIF\0", 4):
                self._tables.append(_JFIF)
            elif marker == _APP1 and segment.startswith(b"Exif\0", 4):
                exif = exif or segment[4:]
            elif marker == _APP1 and segment.startswith(_XMP, 4):
                xmp = segment
            elif marker == _START_OF_SCAN and frame is not None and length >= 8:
                self.orientation = orientation_in(exif, xmp)
                return frame, segment, position
        raise ImageError(f"the JPEG is cut short or damaged: its {len(data):,} bytes hold no image")

    def _file(self, height: int) -> bytes:
        """Told that the image ends at `height`, the decoder stops there."""
        frame = self._frame[:5] + height.to_bytes(2) + self._frame[7:]
        return b"".join([*self._tables, frame, self._scan, self._compressed])

    def _usable(self, reduction: int) -> int:
        return reduction if self.width >= 8 else 1  # a smaller size would not tell the factor

    def _height_for(self, rows: int, reduction: int) -> int:
        """Colour is stored at half the resolution, so a row draws on those just below it."""
        return min(rows + 2 * reduction, self.height)

    def _room(self, height: int, reduction: int) -> Array:
        channels = 4 if self.components == 4 else self.channels
        return np.empty((-(-height // reduction), -(-self.width // reduction), channels), np.uint8)

    def _decode_into(self, pixels: Array, height: int) -> None:
        rows, columns, channels = pixels.shape
        file, colours = self._file(height), _COLOUR_SPACES[channels]
        simplejpeg.decode_jpeg(file, colours, min_height=rows, min_width=columns, buffer=pixels)

    def _in_rgb(self, pixels: Array) -> Array:
        """CMYK is inverted, as Adobe writes it and as Pillow assumes."""
        if self.components != 4:
            return pixels
        size = pixels.shape[1], pixels.shape[0]
        return from_pil(Image.frombytes("CMYK", size, pixels.data, "raw", "CMYK;I").convert("RGB"))

    def _by_turbo(self, rows: int, reduction: int) -> Array | None:
        """None for a file with an oddity that libjpeg-turbo's simple interface does not take."""
        height = self._height_for(rows, reduction) if self._top_to_bottom else self.height
        pixels = self._room(height, reduction)
        try:
            self._decode_into(pixels, height)
        except ValueError as error:
            if _LOST_PIXELS.search(str(error)):
                raise ImageError(f"the JPEG is cut short or damaged: {error}") from None
            unread = _UNREAD_DATA.search(str(error))
            if unread and self._restarts:
                return self._without_padding(int(unread[1]), rows, reduction)
            if not (unread and self._top_to_bottom):  # that warning comes after the last row
                return None
        return pixels

    def _without_padding(self, count: int, rows: int, reduction: int) -> Array | None:
        """Unread bytes may also stand where restart markers are due. Without them, that shows."""
        end = bytes(self._compressed).index(_END_OF_IMAGE)
        self._compressed = memoryview(
            bytes(self._compressed[: max(end - count, 0)]) + _END_OF_IMAGE
        )
        return self._by_turbo(rows, reduction)

    def _by_pillow(self) -> Array:
        try:
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(self._file(self.height)))
            return from_pil(image.convert("RGB" if self.channels == 3 else "L"))
        except (OSError, SyntaxError) as error:
            raise ImageError(f"the JPEG cannot be decoded: {error}") from error


def _check_scans(data: bytes, position: int) -> None:
    """From the first scan's data on. What follows the image, such as a video, does not count."""
    scans = 1
    while (found := _MARKER.search(data, position)) and not found[0].startswith(_END_OF_IMAGE):
        position = found.start() + 2 + max(int.from_bytes(found[2]), 2)
        if (scans := scans + (found[1][0] == _START_OF_SCAN)) > _MAX_SCANS:
            raise ImageError(f"the JPEG is past the limit of {_MAX_SCANS} scans; save it again")
