"""`torchvision.transforms.v2.functional`: v1's functions, and those where v2 differs."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unisample.backends import to_numpy
from unisample.dialects.torch.tensors.dtypes import numpy_type
from unisample.dialects.torchvision.handover import hand_over
from unisample.dialects.torchvision.host import Host, per_backend
from unisample.dialects.torchvision.images import (
    array_of,
    dimensions,
    is_marked,
    is_pil,
    is_tensor,
    like,
    marked,
    on_either,
    on_tensor,
    realized,
)
from unisample.dialects.torchvision.kernels import colour, resizing, values
from unisample.dialects.torchvision.pending import Pending
from unisample.dialects.torchvision.transforms import functional as v1
from unisample.dialects.torchvision.transforms.functional import (
    InterpolationMode,
    conversion,
    geometry,
    pil_to_tensor,
    to_pil_image,
)
from unisample.dialects.torchvision.transforms.functional.conversion import FLOAT
from unisample.dialects.torchvision.transforms.functional.geometry import BILINEAR, NEAREST
from unisample.trees import Array

__all__ = [
    "InterpolationMode",
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "adjust_sharpness",
    "affine",
    "autocontrast",
    "center_crop",
    "convert_image_dtype",
    "crop",
    "equalize",
    "erase",
    "five_crop",
    "gaussian_blur",
    "get_dimensions",
    "get_image_num_channels",
    "get_image_size",
    "get_num_channels",
    "get_size",
    "grayscale_to_rgb",
    "hflip",
    "horizontal_flip",
    "invert",
    "is_pure_tensor",
    "normalize",
    "pad",
    "permute_channels",
    "perspective",
    "pil_to_tensor",
    "posterize",
    "resize",
    "resized_crop",
    "rgb_to_grayscale",
    "rotate",
    "solarize",
    "ten_crop",
    "to_dtype",
    "to_grayscale",
    "to_image",
    "to_pil_image",
    "to_tensor",
    "vertical_flip",
    "vflip",
]


def _with_inpt(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, with v2's name for the image."""

    @functools.wraps(function)
    def renamed(inpt: Any, *args: Any, **options: Any) -> Any:
        return function(inpt, *args, **options)

    signature = inspect.signature(function)
    first, *others = signature.parameters.values()
    vars(renamed)["__signature__"] = signature.replace(
        parameters=[first.replace(name="inpt"), *others]
    )
    renamed.__module__ = __name__
    return renamed


adjust_brightness = _with_inpt(v1.adjust_brightness)
adjust_contrast = _with_inpt(v1.adjust_contrast)
adjust_gamma = _with_inpt(v1.adjust_gamma)
adjust_hue = _with_inpt(v1.adjust_hue)
adjust_saturation = _with_inpt(v1.adjust_saturation)
adjust_sharpness = _with_inpt(v1.adjust_sharpness)
affine = _with_inpt(v1.affine)
autocontrast = _with_inpt(v1.autocontrast)
center_crop = _with_inpt(v1.center_crop)
crop = _with_inpt(v1.crop)
equalize = _with_inpt(v1.equalize)
erase = _with_inpt(v1.erase)
five_crop = _with_inpt(v1.five_crop)
gaussian_blur = _with_inpt(v1.gaussian_blur)
get_dimensions = _with_inpt(v1.get_dimensions)
get_image_size = _with_inpt(v1.get_image_size)
get_num_channels = get_image_num_channels = _with_inpt(v1.get_image_num_channels)
horizontal_flip = hflip = _with_inpt(v1.hflip)
invert = _with_inpt(v1.invert)
normalize = _with_inpt(v1.normalize)
pad = _with_inpt(v1.pad)
posterize = _with_inpt(v1.posterize)
rgb_to_grayscale = to_grayscale = _with_inpt(v1.rgb_to_grayscale)
solarize = _with_inpt(v1.solarize)
ten_crop = _with_inpt(v1.ten_crop)
vertical_flip = vflip = _with_inpt(v1.vflip)


def is_pure_tensor(inpt: Any) -> bool:
    """Whether it is a tensor, and not one that `to_image` gave."""
    return is_tensor(inpt) and not is_marked(inpt)


def get_size(inpt: Any) -> list[int]:
    """[height, width]."""
    return list(dimensions(inpt)[1:])


def resize(
    inpt: Any,
    size: Any,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    """As v1's, but a uint8 tensor is resized in fixed point."""
    return geometry.resize_by(resizing.in_bytes, inpt, size, interpolation, max_size, antialias)


def resized_crop(
    inpt: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = BILINEAR,
    antialias: bool | None = True,
) -> Any:
    return resize(v1.crop(inpt, top, left, height, width), size, interpolation, None, antialias)


def rotate(
    inpt: Any,
    angle: float,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> Any:
    """As v1's, but a tensor's right angles are exact."""
    if is_tensor(inpt):
        quarters, rest = divmod(angle := angle % 360, 90)
        fits = expand or quarters % 2 == 0 or len(set(get_size(inpt))) == 1
        if center is None and not rest and fits:
            return on_tensor(inpt, lambda array: np.rot90(array, int(quarters), (-2, -1)).copy())
    return v1.rotate(inpt, angle, interpolation, expand, center, fill)


def perspective(
    inpt: Any,
    startpoints: Any,
    endpoints: Any,
    interpolation: Any = BILINEAR,
    fill: Any = None,
    coefficients: Any = None,
) -> Any:
    if coefficients is None:
        return v1.perspective(inpt, startpoints, endpoints, interpolation, fill)
    if startpoints is not None or endpoints is not None:
        raise ValueError("coefficients replace startpoints and endpoints; pass None for both")
    return geometry.project(inpt, coefficients, interpolation, fill)


def grayscale_to_rgb(inpt: Any) -> Any:
    if dimensions(inpt)[0] >= 3 and (type(inpt) is Pending or not is_pil(inpt)):
        return inpt
    return on_either(
        inpt, lambda image: image.convert("RGB"), functools.partial(colour.grey, channels=3)
    )


def permute_channels(inpt: Any, permutation: Sequence[int]) -> Any:
    order = np.asarray(to_numpy(permutation))
    if len(order) != (channels := dimensions(inpt)[0]):
        raise ValueError(f"permutation must list {channels} channels, got {order.tolist()}")

    def permuted(array: Array) -> Array:
        return array.take(order, -3)

    return on_either(inpt, values.through_array(permuted), permuted)


def as_image(host: Host, inpt: Any) -> Any:
    if is_pil(inpt):
        return marked(conversion.as_plain_tensor(host, inpt))
    if isinstance(inpt, np.ndarray):
        return marked(host.tensor(np.array(np.atleast_3d(inpt).transpose(2, 0, 1), order="C")))
    if type(inpt) is Pending:
        return marked(inpt)
    array = array_of(inpt)
    return marked(like(inpt, array.reshape(*array.shape[:-3], *dimensions(inpt))))


@per_backend
def to_image(host: Host, inpt: Any) -> Any:
    """A PIL image, a tensor, or an array with its channels last, as a tensor. Nothing is scaled."""
    return as_image(host, inpt)


@per_backend
def to_tensor(host: Host, inpt: Any) -> Any:
    """`to_image` and a scaling `to_dtype`, with v1's rounding."""
    return conversion.as_scaled_tensor(host, inpt)


def to_dtype(inpt: Any, dtype: Any = FLOAT, scale: bool = False) -> Any:
    """To another type, and with `scale` to that type's scale."""
    if scale:
        return conversion.rescaled(inpt, dtype, by_reciprocal=True)
    array = array_of(inpt := realized(inpt))
    return inpt if array.dtype == (kind := numpy_type(dtype)) else like(inpt, array.astype(kind))


def convert_image_dtype(image: Any, dtype: Any = FLOAT) -> Any:
    return to_dtype(image, dtype, scale=True)


hand_over(globals())
