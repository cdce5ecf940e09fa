"""Functions that move pixels. Each takes a PIL image or a tensor, and gives the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

from unisample.arguments import integer
from unisample.dialects.torchvision.images import (
    dimensions,
    is_pil,
    on_either,
    on_either_later,
    on_tensor,
    realized,
    waits,
)
from unisample.dialects.torchvision.kernels import moving, resizing, warping
from unisample.dialects.torchvision.options import (
    InterpolationMode,
    fill_of,
    mode_of,
    padding_of,
    two_sides,
)
from unisample.trees import Array
from unisample.vision.options import listed, padding_mode_of

NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


def get_dimensions(img: Any) -> list[int]:
    """[channels, height, width]."""
    return list(dimensions(img))


def get_image_size(img: Any) -> list[int]:
    """[width, height]."""
    return list(dimensions(img)[:0:-1])


def get_image_num_channels(img: Any) -> int:
    return dimensions(img)[0]


def hflip(img: Any) -> Any:
    if waits(img):
        return img.then(moving.mirror_pil, moving.mirror)
    return on_either(img, moving.mirror_pil, moving.mirror)


def vflip(img: Any) -> Any:
    if waits(img):
        return img.then(moving.upend_pil, moving.upend)
    return on_either(img, moving.upend_pil, moving.upend)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """What lies outside the image is zero."""
    if waits(img):
        return img.crop(top, left, height, width)
    return on_either(img, moving.crop_pil, moving.crop, top, left, height, width)


def center_crop(img: Any, output_size: Any) -> Any:
    """An image that is too small is padded with zeros."""
    height, width = two_sides("output_size", output_size)
    _, rows, columns = dimensions(img)
    top, left = (
        round(spare / 2) if spare >= 0 else -(-spare // 2)
        for spare in (rows - height, columns - width)
    )
    return crop(img, top, left, height, width)


def five_crop(img: Any, size: Any) -> tuple[Any, ...]:
    """Top left, top right, bottom left, bottom right and centre."""
    img, (height, width) = realized(img), two_sides("size", size)
    _, rows, columns = dimensions(img)
    if height > rows or width > columns:
        raise ValueError(f"size must fit in the image's {(rows, columns)}, got {(height, width)}")
    corners = [(top, left) for top in (0, rows - height) for left in (0, columns - width)]
    return *(crop(img, *corner, height, width) for corner in corners), center_crop(img, size)


def ten_crop(img: Any, size: Any, vertical_flip: bool = False) -> tuple[Any, ...]:
    """`five_crop` of the image, and of the flipped image."""
    img = realized(img)
    return five_crop(img, size) + five_crop(vflip(img) if vertical_flip else hflip(img), size)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """`padding` is one width, (sides, top and bottom), or (left, top, right, bottom)."""
    widths, mode = padding_of(padding), padding_mode_of(padding_mode)
    if waits(img) and all(0 <= level <= 255 for level in fill_of(fill, img.channels)):
        left, top, right, bottom = widths
        size = top + img.height + bottom, left + img.width + right
        return img.then(None, moving.pad, widths, fill, mode).sized(*size)
    return on_either(img, moving.pad_pil, moving.pad, widths, fill, mode)


def resize(
    img: Any,
    size: Any,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    """To (height, width), or so that the shorter side is `size`. Pillow always antialiases."""
    return resize_by(resizing.in_floats, img, size, interpolation, max_size, antialias)


def resize_by(
    kernel: Callable[..., Array],
    img: Any,
    size: Any,
    interpolation: Any,
    max_size: int | None,
    antialias: bool | None,
) -> Any:
    """`resize`, with the kernel for tensors of v1 or of v2."""
    before, mode = dimensions(img)[1:], mode_of(interpolation).value
    if (after := _resized(*before, size, max_size)) == before:
        return img
    for_array = partial(kernel, antialias=bool(antialias))
    img = on_either_later(img, resizing.resize_pil, for_array, after, mode)
    return img.sized(*after) if waits(img) else img


def resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = BILINEAR,
    antialias: bool | None = True,
) -> Any:
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def rotate(
    img: Any,
    angle: float,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> Any:
    """Counter-clockwise, in degrees."""
    mode = mode_of(interpolation).value
    if is_pil(img):
        how = angle, mode, expand, center, fill
        if waits(img) and not expand:
            return img.then(warping.rotate_pil, None, *how)
        return warping.rotate_pil(realized(img), *how)
    entries = warping.inverse_affine(_from_middle(img, center), -angle, (0, 0), 1, (0, 0))
    return on_tensor(img, warping.affine, entries, mode, fill, expand)


def affine(
    img: Any,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: Any = NEAREST,
    fill: Any = None,
    center: Any = None,
) -> Any:
    """Shear, scale and turn clockwise about `center`, then shift by (x, y)."""
    if scale <= 0:
        raise ValueError(f"scale must be above 0, got {scale}")
    slants = listed("shear", shear, 1, 2)
    slants = [slants[0], slants[-1] if isinstance(shear, list | tuple) else 0]
    if not is_pil(img):
        center = _from_middle(img, center)
    elif center is None:
        center = [length / 2 for length in get_image_size(img)]
    entries = warping.inverse_affine(
        center, angle, listed("translate", translate, 2), scale, slants
    )
    return on_either_later(
        img, warping.warp_pil, warping.affine, entries, mode_of(interpolation).value, fill
    )


def perspective(
    img: Any, startpoints: Any, endpoints: Any, interpolation: Any = BILINEAR, fill: Any = None
) -> Any:
    """Take four corners, each (x, y), to four others."""
    return project(img, warping.homography(startpoints, endpoints), interpolation, fill)


def project(img: Any, coefficients: Any, interpolation: Any, fill: Any) -> Any:
    entries, mode = listed("coefficients", coefficients, 8), mode_of(interpolation).value
    return on_either_later(img, warping.warp_pil, warping.perspective, entries, mode, fill)


def _from_middle(img: Any, center: Any) -> list[float]:
    if center is None:
        return [0.0, 0.0]
    pairs = zip(listed("center", center, 2), get_image_size(img), strict=True)
    return [place - length / 2 for place, length in pairs]


def _resized(height: int, width: int, size: Any, max_size: int | None) -> tuple[int, int]:
    short, long = sorted((height, width))
    if size is None:
        longer = integer("max_size, as size is None,", max_size, 1)
        shorter = int(longer * short / long)
    else:
        sides = [integer("size", side, 1) for side in listed("size", size, 1, 2)]
        if max_size is not None and (len(sides) == 2 or max_size <= sides[0]):
            raise ValueError(
                f"max_size must be above a size of one number, got {max_size} and {size}"
            )
        if len(sides) == 2:
            return sides[0], sides[1]
        shorter, longer = sides[0], int(sides[0] * long / short)
        if max_size is not None and longer > max_size:
            shorter, longer = int(max_size * shorter / longer), max_size
    return (longer, shorter) if width <= height else (shorter, longer)
