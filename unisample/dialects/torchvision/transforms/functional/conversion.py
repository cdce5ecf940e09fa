"""Functions that change an image's form or its scale."""

from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.dialects.torch.tensors.dtypes import DTYPES, FLOAT32, numpy_type
from unisample.dialects.torchvision.host import Host, per_backend
from unisample.dialects.torchvision.images import (
    array_of,
    is_pil,
    is_tensor,
    like,
    on_either,
    on_tensor,
    realized,
)
from unisample.dialects.torchvision.kernels import values
from unisample.dialects.torchvision.pending import Pending

FLOAT = DTYPES["float32"]


def as_scaled_tensor(host: Host, pic: Any) -> Any:
    if type(pic) is Pending and pic.form == "pil" and host.float_type == FLOAT32:
        return pic.compute(np.divide, (255.0,))
    pic = realized(pic)
    if isinstance(pic, Image.Image):
        planes = values.levels_of(pic)
    elif isinstance(pic, np.ndarray) and pic.ndim in (2, 3):
        planes = np.atleast_3d(pic).transpose(2, 0, 1)
    else:
        raise _unfit(pic, "a PIL image, or an array with two or three axes")
    if planes.dtype == np.uint8:
        return host.tensor(values.rescale(planes, host.float_type))
    return host.tensor(np.array(planes, order="C"))


def as_plain_tensor(host: Host, pic: Any) -> Any:
    if not is_pil(pic):
        raise _unfit(pic, "a PIL image")
    if type(pic) is Pending:
        pic.form = "uint8"
        return pic
    # The channels stay last in memory, as torchvision leaves them, and as resizing wants them.
    return host.tensor(np.atleast_3d(np.array(pic)).transpose(2, 0, 1))


@per_backend
def to_tensor(host: Host, pic: Any) -> Any:
    """A PIL image or a (height, width, channels) array, channels first. uint8 is scaled to 0-1."""
    return as_scaled_tensor(host, pic)


@per_backend
def pil_to_tensor(host: Host, pic: Any) -> Any:
    """(channels, height, width), with the values as they are."""
    return as_plain_tensor(host, pic)


def to_pil_image(pic: Any, mode: str | None = None) -> Image.Image:
    """From a tensor with its channels first, or an array with its channels last."""
    if is_tensor(pic := realized(pic)):
        pic = to_numpy(pic)
        pic = pic.transpose(1, 2, 0) if pic.ndim == 3 else pic
    if not isinstance(pic, np.ndarray):
        raise _unfit(pic, "a tensor or an array")
    return values.image_of(pic, mode)


def convert_image_dtype(image: Any, dtype: Any = FLOAT) -> Any:
    """To another type, and to that type's scale."""
    return rescaled(image, dtype, by_reciprocal=False)


def rescaled(image: Any, dtype: Any, by_reciprocal: bool) -> Any:
    kind = numpy_type(dtype)
    if type(image) is Pending and image.form == "uint8" and kind in (np.uint8, FLOAT32):
        scaling: Any = (np.multiply, (1 / 255,)) if by_reciprocal else (np.divide, (255.0,))
        return image.compute(*scaling) if kind == FLOAT32 else image
    array = array_of(image := realized(image))
    return image if array.dtype == kind else like(image, values.rescale(array, kind, by_reciprocal))


def normalize(tensor: Any, mean: Any, std: Any, inplace: bool = False) -> Any:
    """`(tensor - mean) / std`, each with one value or one for each channel."""
    if type(tensor) is Pending and tensor.form == "float":
        shifts, scales = _numbers(mean), _numbers(std)
        if {len(shifts), len(scales)} <= {1, tensor.channels} and all(scales):
            return tensor.compute(np.subtract, shifts).compute(np.divide, scales)
    return on_tensor(tensor, values.normalize, mean, std, inplace)


def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Put `v` into the box whose top is `i` and whose left is `j`."""
    return on_either(img, values.through_array(values.erase), values.erase, i, j, h, w, v, inplace)


def _numbers(given: Any) -> tuple[float, ...]:
    """One number or a row of them. Empty for any other shape."""
    if isinstance(given, list | tuple) and all(isinstance(one, float | int) for one in given):
        return tuple(given)
    array = np.asarray(to_numpy(given))
    return tuple(array.ravel().tolist()) if array.ndim < 2 else ()


def _unfit(pic: Any, wanted: str) -> TypeError:
    pic = realized(pic)
    return TypeError(f"pic must be {wanted}, got {show(pic)} of type {type(pic).__name__}")
