"""A part of a JPEG, with the pixels that libjpeg gives when it decodes that part alone.

Where colour is stored at half the width, libjpeg takes the part's sides for the image's, and mixes
in no colour from beyond them. Its Python bindings do not crop, so such parts are finished here.
"""

from functools import cache

import numpy as np
import simplejpeg

from unisample.datasets.image_rows import MAX_PIXELS
from unisample.dialects.mindspore.vision.kinds import Box, single
from unisample.dialects.mindspore.vision.opencv import cv2
from unisample.trees import Array
from unisample.vision.jpeg import _UNREAD_DATA, ImageError, Jpeg

_BLOCK = 16
_NAMES_COLOURS = (b"\xff\xe0", b"\xff\xee")
_UNCONVERTED = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_MIX = single([1, 2, 1])
_UPSAMPLING = {"420": (_MIX, (8, 7)), "422": (single([4]), (4, 8))}
"""The weights of the rows, and the sixteenths that round an even column and an odd one."""


class CroppedJpeg(Jpeg):
    def __init__(self, data: bytes) -> None:
        super().__init__(data, keep_grey=False)
        if self.height * self.width > MAX_PIXELS:
            raise ImageError(
                f"the image has {self.width} x {self.height} pixels, past the limit of "
                f"{MAX_PIXELS:,}"
            )

    def part(self, box: Box) -> Array:
        top, left, height, width = box
        bottom, right = top + height, left + width
        # libjpeg starts at a whole block. Even columns mix leftwards, and odd ones rightwards.
        at_block = left % _BLOCK == 0
        cut = (left > 0 and at_block) or (right < self.width and right % 2 == 0)
        if not cut or (subsampling := self._subsampling()) not in _UPSAMPLING:
            return self.decode(bottom)[0][top:bottom, left:right]
        above, start = max(top - 1, 0), left if at_block else (left - 1) // 2 * 2
        stored = self._stored(min(bottom + 2, self.height))[above : bottom + 1, start:right]
        return _in_rgb(stored, subsampling)[top - above : bottom - above, left - start :]

    def _subsampling(self) -> str | None:
        try:
            *_, colours, subsampling = simplejpeg.decode_jpeg_header(self._file(self.height))
        except ValueError:  # an unusual layout, or damage that decoding will name
            return None
        return subsampling if colours == "YCbCr" and self.width > 4 else None

    def _stored(self, rows: int) -> Array:
        """Some rows of Y, Cb and Cr, unmixed. Told that they are RGB, libjpeg leaves them be."""
        rows = rows if self._top_to_bottom else self.height
        start, *tables = original = self._tables
        self._tables = [start, _UNCONVERTED, *(t for t in tables if t[:2] not in _NAMES_COLOURS)]
        file, self._tables = self._file(rows), original
        stored = np.empty((rows, self.width, 3), np.uint8)
        try:
            simplejpeg.decode_jpeg(file, fastupsample=True, buffer=stored)
        except ValueError as error:
            if not (self._top_to_bottom and _UNREAD_DATA.search(str(error))):
                self.decode(rows)  # which tells damage from a harmless oddity
                simplejpeg.decode_jpeg(file, fastupsample=True, buffer=stored, strict=False)
        return stored


def _in_rgb(stored: Array, subsampling: str) -> Array:
    """From Y, Cb and Cr that start at an even column, with each colour repeated and not mixed."""
    opencv, (down, rounding) = cv2(), _UPSAMPLING[subsampling]
    planes = list(np.empty((3, *stored.shape[:2]), np.uint8))  # much faster than OpenCV's own
    brightness, *colours = opencv.split(stored, planes)
    mixed = opencv.sepFilter2D(
        opencv.merge(colours), opencv.CV_16S, _MIX, down, borderType=opencv.BORDER_REPLICATE
    )
    mixed += np.resize(np.array(rounding, np.int16).repeat(2), mixed.shape[1:])
    mixed >>= 4
    offsets = opencv.remap(_offsets(), mixed, None, opencv.INTER_NEAREST)
    rgb: Array = opencv.add(opencv.merge([brightness] * 3), offsets, dtype=opencv.CV_8U)
    return rgb


@cache
def _offsets() -> Array:
    """By Cr and Cb, what R, G and B have over Y: ITU-T T.871 in libjpeg's 16-bit fixed point."""
    shares = np.array([[1.402, -0.71414, 0], [0, -0.34414, 1.772]])
    colours = np.moveaxis(np.indices((256, 256)), 0, -1) - 128
    offsets: Array = colours @ np.round(shares * 2**16).astype(np.int64) + 2**15 >> 16
    return offsets.astype(np.int16)
