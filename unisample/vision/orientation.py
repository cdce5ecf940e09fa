"""How stored pixels must be turned to stand upright."""

import re
import struct
from typing import NamedTuple

from unisample.trees import Array

_ORIENTATION_TAG = 0x0112
_SHORT, _LONG = 3, 4
_XMP_TAG = re.compile(rb'tiff:Orientation(?:="|>)([0-9])')


class Orientation(NamedTuple):
    """First swap the axes if `transposed`, then reverse the rows and the columns."""

    transposed: bool = False
    upside_down: bool = False
    mirrored: bool = False

    def apply(self, pixels: Array) -> Array:
        """A view of (height, width, channels) pixels."""
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]


UPRIGHT = Orientation()
_BY_EXIF_VALUE = {
    2: Orientation(mirrored=True),
    3: Orientation(upside_down=True, mirrored=True),
    4: Orientation(upside_down=True),
    5: Orientation(transposed=True),
    6: Orientation(transposed=True, mirrored=True),
    7: Orientation(transposed=True, upside_down=True, mirrored=True),
    8: Orientation(transposed=True, upside_down=True),
}


def orientation_in(exif: bytes, xmp: bytes) -> Orientation:
    """By the EXIF tag, or else by its copy in XMP. As in viewers, an invalid one turns nothing."""
    value = _exif_value(exif)
    if value is None and (found := _XMP_TAG.search(xmp)):
        value = int(found[1])
    return _BY_EXIF_VALUE.get(value or 0, UPRIGHT)


def _exif_value(exif: bytes) -> int | None:
    tiff = exif.removeprefix(b"Exif\0\0")
    order = {b"II": "<", b"MM": ">"}.get(tiff[:2])
    if order is None or len(tiff) < 8:
        return None
    (first,) = struct.unpack_from(f"{order}I", tiff, 4)
    count = int.from_bytes(tiff[first : first + 2], "little" if order == "<" else "big")
    for entry in range(first + 2, min(first + 2 + 12 * count, len(tiff) - 11), 12):
        tag, kind = struct.unpack_from(f"{order}HH", tiff, entry)
        if tag == _ORIENTATION_TAG and kind in (_SHORT, _LONG):
            (value,) = struct.unpack_from(order + ("H" if kind == _SHORT else "I"), tiff, entry + 8)
            return int(value)
    return None
