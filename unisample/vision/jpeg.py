"""JPEG files: their size without decoding, and decoding no more of them than is needed."""

import io
import re
import struct

import numpy as np
import simplejpeg
from PIL import JpegImagePlugin

from unisample.trees import Array
from unisample.vision.orientation import UPRIGHT, from_exif

SIGNATURE = b"\xff\xd8\xff"
REDUCTIONS = (8, 4, 2)
"""The factors by which libjpeg can shrink an image while it decodes, at a real saving."""

# Markers, from ITU-T T.81, table B.1.
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])(..)", re.DOTALL)  # of a segment, with length
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_START_OF_SCAN, _RESTART_INTERVAL, _APP1 = 0xDA, 0xDD, 0xE1
_END_OF_IMAGE = b"\xff\xd9"

# libjpeg's messages, from its jerror.h. After the first kind it makes pixels up.
_LOST_PIXELS = re.compile(
    r"[Pp]remature end|bad (Huffman|arithmetic) code|instead of RST|Inconsistent progression"
)
_UNREAD_DATA = re.compile(r"\d+ extraneous bytes before marker 0xd9")


class ImageError(ValueError):
    """An image's file is damaged, too large, or not an image."""


class Jpeg:
    """A JPEG file whose header has been read. Its size is as stored, before `orientation`."""

    def __init__(self, data: bytes, keep_grey: bool) -> None:
        self._data, self.orientation = data, UPRIGHT
        frame, scan, restarts = self._read_segments()
        self.height, self.width, self._components = struct.unpack_from(">xHHB", data, frame + 4)
        if not (self.height and self.width):
            raise ImageError(f"the JPEG's header gives it {self.width} x {self.height} pixels")
        # The compressed data cannot hold this marker.
        if data.rfind(_END_OF_IMAGE, scan) < 0:
            raise ImageError(f"the JPEG is cut short: it has no end after {len(data):,} bytes")
        self.channels = 1 if keep_grey and self._components == 1 else 3
        one_scan = data[frame + 1] in _SEQUENTIAL_FRAMES and data[scan + 4] == self._components
        self._top_to_bottom, self._height_at = one_scan and not restarts, frame + 5

    def decode(self, rows: int, reduction: int = 1) -> tuple[Array, int]:
        """At least the first `rows`, shrunk by `reduction` if that can be; and the factor used."""
        if self._components in (1, 3):
            # Below a width of 8, the size does not tell libjpeg-turbo which factor is meant.
            reduction = reduction if self.width >= 8 else 1
            pixels = self._by_turbo(rows, reduction)
            if pixels is not None:
                return pixels, reduction
        return self._by_pillow(), 1

    def _read_segments(self) -> tuple[int, int, bool]:
        """Where the frame's and the first scan's headers are; and whether the data restarts."""
        data, position = self._data, 2
        frame, restarts, has_exif = None, False, False
        while (found := _MARKER.search(data, position)) is not None:
            start, marker, length = found.start(), found[1][0], int.from_bytes(found[2])
            position = start + 2 + max(length, 2)
            if position > len(data):
                break
            if marker in _FRAMES and frame is None and length >= 8:
                frame = start
            elif marker == _RESTART_INTERVAL:
                restarts = any(data[start + 4 : position])
            elif marker == _APP1 and not has_exif and data.startswith(b"Exif\0", start + 4):
                self.orientation, has_exif = from_exif(data[start + 4 : position]), True
            elif marker == _START_OF_SCAN and frame is not None and length > 2:
                return frame, start, restarts
        raise ImageError(f"the JPEG is cut short or damaged: its {len(data):,} bytes hold no image")

    def _by_turbo(self, rows: int, reduction: int) -> Array | None:
        """None for a file with an oddity that libjpeg-turbo's simple interface does not take."""
        data: bytes | bytearray = self._data
        # Colour is stored at half the resolution, so a row draws on those just below it.
        height = min(rows + 2 * reduction, self.height) if self._top_to_bottom else self.height
        if height < self.height:  # told that the image ends there, the decoder stops there
            data = bytearray(data)
            struct.pack_into(">H", data, self._height_at, height)
        shape = -(-height // reduction), -(-self.width // reduction), self.channels
        pixels = np.empty(shape, np.uint8)
        try:
            simplejpeg.decode_jpeg(
                data,
                "RGB" if self.channels == 3 else "GRAY",
                min_height=shape[0],
                min_width=shape[1],
                buffer=pixels,
            )
        except ValueError as error:
            if _LOST_PIXELS.search(str(error)):
                raise ImageError(f"the JPEG is cut short or damaged: {error}") from None
            # Only the first warning is told. This one comes after the last row is written.
            if not (self._top_to_bottom and _UNREAD_DATA.search(str(error))):
                return None
        return pixels

    def _by_pillow(self) -> Array:
        try:
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(self._data))
            if image.size != (self.width, self.height):
                raise SyntaxError("it has two headers that disagree")
            return np.atleast_3d(image.convert("RGB" if self.channels == 3 else "L"))
        except (OSError, SyntaxError) as error:
            raise ImageError(f"the JPEG cannot be decoded: {error}") from error
