"""Functions that change colours. Each takes a PIL image or a tensor, and gives the same."""

from typing import Any

from PIL import ImageOps

from unisample.arguments import integer
from unisample.dialects.torchvision.images import on_either_later, waits
from unisample.dialects.torchvision.kernels import colour, colour_pil
from unisample.dialects.torchvision.kernels.values import through_array
from unisample.dialects.torchvision.options import kernel_size_of
from unisample.vision.options import listed, number


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    return on_either_later(img, colour_pil.brightness, colour.brightness, brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    return on_either_later(img, colour_pil.contrast, colour.contrast, contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    return on_either_later(img, colour_pil.saturation, colour.saturation, saturation_factor)


def adjust_sharpness(img: Any, sharpness_factor: float) -> Any:
    return on_either_later(img, colour_pil.sharpness, colour.sharpness, sharpness_factor)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the hue by a share of the full circle."""
    return on_either_later(
        img, colour_pil.hue, colour.hue, number("hue_factor", float(hue_factor), -0.5, 0.5)
    )


def adjust_gamma(img: Any, gamma: float, gain: float = 1) -> Any:
    return on_either_later(
        img, colour_pil.gamma, colour.gamma, number("gamma", float(gamma), 0), float(gain)
    )


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3, got {num_output_channels}")
    if waits(img):
        img.channels = num_output_channels
    return on_either_later(img, colour_pil.grey, colour.grey, num_output_channels)


to_grayscale = rgb_to_grayscale


def invert(img: Any) -> Any:
    return on_either_later(img, ImageOps.invert, colour.invert)


def posterize(img: Any, bits: int) -> Any:
    return on_either_later(img, ImageOps.posterize, colour.posterize, integer("bits", bits, 0, 8))


def solarize(img: Any, threshold: float) -> Any:
    return on_either_later(img, ImageOps.solarize, colour.solarize, threshold)


def autocontrast(img: Any) -> Any:
    return on_either_later(img, ImageOps.autocontrast, colour.autocontrast)


def equalize(img: Any) -> Any:
    return on_either_later(img, ImageOps.equalize, colour.equalize)


def gaussian_blur(img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    """Both are one number, or (along x, along y)."""
    sizes = kernel_size_of(kernel_size)
    spreads = (
        [size * 0.15 + 0.35 for size in sizes] if sigma is None else listed("sigma", sigma, 1, 2)
    )
    if min(spreads) <= 0:
        raise ValueError(f"sigma must be above 0, got {sigma}")
    return on_either_later(
        img, through_array(colour.blur), colour.blur, sizes, (spreads[0], spreads[-1])
    )
