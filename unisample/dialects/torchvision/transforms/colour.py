"""Transforms of an image's colours."""

from collections.abc import Sequence
from typing import Any

from unisample.dialects.torchvision.images import dimensions
from unisample.dialects.torchvision.options import kernel_size_of
from unisample.dialects.torchvision.transforms import functional as F
from unisample.dialects.torchvision.transforms.base import Params, Sometimes, Step
from unisample.vision.color import jitter_range
from unisample.vision.options import interval, listed

Range = Sequence[float] | None

_ADJUSTMENTS = {
    "brightness_factor": F.adjust_brightness,
    "contrast_factor": F.adjust_contrast,
    "saturation_factor": F.adjust_saturation,
    "hue_factor": F.adjust_hue,
}


class ColorJitter(Step):
    """Four random changes, in a random order. Each argument is a largest change, or a range."""

    def __init__(
        self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
    ) -> None:
        self.brightness = jitter_range("brightness", brightness, 1, 0)
        self.contrast = jitter_range("contrast", contrast, 1, 0)
        self.saturation = jitter_range("saturation", saturation, 1, 0)
        self.hue = jitter_range("hue", hue, 0, -0.5, 0.5)

    @classmethod
    def get_params(
        cls, brightness: Range, contrast: Range, saturation: Range, hue: Range
    ) -> tuple[Any, ...]:
        """The order, and the four factors. A factor is None where its range is."""
        host, ranges = cls._host(), (brightness, contrast, saturation, hue)
        order = host.tensor(host.draws.permutation(4))
        return order, *(None if ends is None else host.uniform(*ends) for ends in ranges)

    def _draw_params(self, img: Any) -> Params:
        drawn = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        return dict(zip(("fn_idx", *_ADJUSTMENTS), drawn, strict=True))

    def _apply_params(self, img: Any, params: Params) -> Any:
        adjustments = list(_ADJUSTMENTS.items())
        for number in params["fn_idx"]:
            name, adjust = adjustments[number]
            img = img if params[name] is None else adjust(img, params[name])
        return img


class Grayscale(Step):
    """Grey, in one channel or repeated in three."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = num_output_channels

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.rgb_to_grayscale(img, self.num_output_channels)


class RandomGrayscale(Sometimes):
    """Grey, with probability `p`, in as many channels as before."""

    def __init__(self, p: float = 0.1) -> None:
        self.p = p

    def _draw_params(self, img: Any) -> Params:
        return {"num_input_channels": dimensions(img)[0]}

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.rgb_to_grayscale(img, params["num_input_channels"])


class GaussianBlur(Step):
    """Blur. `kernel_size` is odd, or an odd (width, height); `sigma` is fixed, or a range."""

    def __init__(self, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> None:
        self.kernel_size, ends = kernel_size_of(kernel_size), listed("sigma", sigma, 1, 2)
        self.sigma = interval("sigma", (ends[0], ends[-1]), 1e-30)

    @classmethod
    def get_params(cls, sigma_min: float, sigma_max: float) -> float:
        return cls._host().uniform(sigma_min, sigma_max)

    def _draw_params(self, img: Any) -> Params:
        return {"sigma": [self.get_params(*self.sigma)] * 2}

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.gaussian_blur(img, self.kernel_size, params["sigma"])


class _Levels(Sometimes):
    _compares_in_tensor = False


class RandomInvert(_Levels):
    """The negative, with probability `p`."""

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.invert(img)


class RandomAutocontrast(_Levels):
    """Stretch each channel from its darkest value to its lightest, with probability `p`."""

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.autocontrast(img)


class RandomEqualize(_Levels):
    """Flatten each channel's histogram, with probability `p`."""

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.equalize(img)


class RandomPosterize(_Levels):
    """Keep the highest `bits` of each value, with probability `p`."""

    def __init__(self, bits: int, p: float = 0.5) -> None:
        self.bits, self.p = bits, p

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.posterize(img, self.bits)


class RandomSolarize(_Levels):
    """Invert the values from `threshold` up, with probability `p`."""

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        self.threshold, self.p = threshold, p

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.solarize(img, self.threshold)


class RandomAdjustSharpness(_Levels):
    """With probability `p`. A factor of 0 blurs, 1 changes nothing, and 2 sharpens."""

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        self.sharpness_factor, self.p = sharpness_factor, p

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.adjust_sharpness(img, self.sharpness_factor)
