"""`Pending`: an image whose pixels are made later, where no user's code can see it meanwhile.

The transforms run on it as on any image, and so draw in torchvision's order. What they leave is a
list of steps, which needs only a part of a JPEG, and can run on any thread.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from PIL import Image

from unisample.dialects.torchvision.host import Host
from unisample.dialects.torchvision.kernels import moving
from unisample.dialects.torchvision.kernels.values import planes_of
from unisample.parallel import in_parallel
from unisample.trees import Array
from unisample.vision.buffers import Buffers
from unisample.vision.resampling import to_pil

Form = Literal["pil", "uint8", "float"]
Kernel = Callable[..., Any] | None
Arithmetic = tuple[tuple[np.ufunc, tuple[float, ...]], ...]
"""Operations in float32, each with one number or one for each channel."""

_CACHED_BYTES = 1 << 19  # so many stay in the processor's cache from one operation to the next
_BUFFERS = Buffers()


class Pending:
    """It stands for a PIL image at first, and may go on to a uint8 and a float32 tensor.

    `source` is uint8 (channels, height, width), or a function that gives at least as many of its
    first rows as it is asked for. A step changes the object, which has one holder at a time.
    """

    form: Form = "pil"
    arithmetic: Arithmetic = ()
    is_image = False
    """Whether the tensor is what v2's `ToImage` gives."""

    def __init__(
        self, host: Host, source: Array | Callable[[int], Array], shape: Sequence[int]
    ) -> None:
        self.host, self.source = host, source
        self.channels, self.height, self.width = shape
        self._rows = self.height
        self._steps: list[tuple[Kernel, Kernel, tuple[Any, ...]]] = []

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    def then(self, for_pil: Kernel, for_array: Kernel, *arguments: Any) -> "Pending":
        """Add a step. Of two kernels, which must agree, it takes the one that saves converting."""
        self._steps.append((for_pil, for_array, arguments))
        return self

    def sized(self, height: int, width: int) -> "Pending":
        """Note the size that the last step gives."""
        self.height, self.width = height, width
        return self

    def crop(self, top: int, left: int, height: int, width: int) -> "Pending":
        if not self._steps:
            self._rows = min(max(top + height, 1), self._rows)
        box = top, left, height, width
        return self.then(moving.crop_pil, moving.crop, *box).sized(height, width)

    def compute(self, operation: np.ufunc, operands: tuple[float, ...]) -> "Pending":
        self.form, self.arithmetic = "float", (*self.arithmetic, (operation, operands))
        return self

    def planes(self) -> Array:
        """The pixels before any arithmetic. They may be a view of the dataset's."""
        return _as_planes(self._pixels())

    def picture(self) -> Image.Image:
        return _as_picture(self._pixels())

    def values(self) -> Array:
        """The tensor's values, in memory of their own."""
        values = self.planes().astype(np.float32 if self.form == "float" else np.uint8, "C")
        _evaluate(self.arithmetic, values)
        return values

    def _pixels(self) -> Array | Image.Image:
        pixels = self.source(self._rows) if callable(self.source) else self.source
        for for_pil, for_array, arguments in self._steps:
            if for_pil and not (for_array and isinstance(pixels, np.ndarray)):
                pixels = for_pil(_as_picture(pixels), *arguments)
            elif for_array:
                pixels = for_array(_as_planes(pixels), *arguments)
        return pixels


def _as_planes(pixels: Array | Image.Image) -> Array:
    return pixels if isinstance(pixels, np.ndarray) else planes_of(pixels)


def _as_picture(pixels: Array | Image.Image) -> Image.Image:
    return to_pil(pixels.transpose(1, 2, 0)) if isinstance(pixels, np.ndarray) else pixels


def stacked(images: Sequence[Pending | Array], sent: bool) -> "Array | _Levels | None":
    """Float32 images of one shape, each written straight into one array. None for any others.

    If it is to be `sent` to another process, the array may come into being only there.
    """
    waiting = [image for image in images if isinstance(image, Pending)]
    if (
        len({image.shape for image in images}) != 1
        or any(image.form != "float" for image in waiting)
        or any(image.dtype != np.float32 for image in images if not isinstance(image, Pending))
    ):
        return None
    shape = len(images), *images[0].shape
    alike = len(waiting) == len(images) and len({image.arithmetic for image in waiting}) == 1
    if alike and sent:
        levels = _BUFFERS.empty(shape, np.uint8)
        for row, image in enumerate(waiting):
            levels[row] = image.planes()
        return _Levels(levels, waiting[0].arithmetic)
    batch = _BUFFERS.empty(shape, np.float32)
    together = _cached_rows(batch) if alike else 1

    def write(rows: slice) -> None:
        for first in range(rows.start, rows.stop, together):
            last = min(first + together, rows.stop)
            for row in range(first, last):
                image = images[row]
                batch[row] = image.planes() if isinstance(image, Pending) else image
            if isinstance(image, Pending):
                _evaluate(image.arithmetic, batch[first:last])

    decodes = any(callable(image.source) for image in waiting)  # the rest would hold the GIL
    in_parallel(write, len(images), batch.nbytes if decodes else 0)
    return batch


class _Levels:
    """A batch before its arithmetic, a quarter of the size. It unpickles as the finished array."""

    def __init__(self, levels: Array, arithmetic: Arithmetic) -> None:
        self._parts = levels, arithmetic

    def __reduce__(self) -> tuple[Any, ...]:
        return _finished, self._parts


def _finished(levels: Array, arithmetic: Arithmetic) -> Array:
    batch = _BUFFERS.empty(levels.shape, np.float32)
    for first in range(0, len(batch), together := _cached_rows(batch)):
        rows = slice(first, first + together)
        batch[rows] = levels[rows]
        _evaluate(arithmetic, batch[rows])
    return batch


def _cached_rows(batch: Array) -> int:
    return max(_CACHED_BYTES // max(batch.strides[0], 1), 1)


def _evaluate(arithmetic: Arithmetic, values: Array) -> None:
    for operation, operands in arithmetic:
        operation(values, _per_channel(operands), values)


@lru_cache(maxsize=64)
def _per_channel(operands: tuple[float, ...]) -> Array:
    return np.array(operands, np.float32).reshape(-1, 1, 1)
