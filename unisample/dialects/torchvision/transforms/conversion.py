"""Transforms of an image's form and scale."""

from typing import Any

from unisample.dialects.torch.tensors.dtypes import numpy_type
from unisample.dialects.torchvision.transforms.base import Params, Step
from unisample.dialects.torchvision.transforms.functional import conversion


class ToTensor(Step):
    """A PIL image or a (height, width, channels) array, channels first. uint8 is scaled to 0-1."""

    _makes_tensor = True

    def __init__(self) -> None:
        pass

    def forward(self, pic: Any) -> Any:
        return self._apply_params(pic, {})

    def _apply_params(self, img: Any, params: Params) -> Any:
        return conversion.as_scaled_tensor(self._host(), img)


class PILToTensor(Step):
    """A PIL image as (channels, height, width), with its values as they are."""

    _makes_tensor = True

    def __init__(self) -> None:
        pass

    def _apply_params(self, img: Any, params: Params) -> Any:
        return conversion.as_plain_tensor(self._host(), img)


class ToPILImage(Step):
    """From a tensor with its channels first, or an array with its channels last."""

    def __init__(self, mode: str | None = None) -> None:
        self.mode = mode

    def _apply_params(self, img: Any, params: Params) -> Any:
        return conversion.to_pil_image(img, self.mode)


class ConvertImageDtype(Step):
    """To another type, and to that type's scale."""

    def __init__(self, dtype: Any) -> None:
        numpy_type(dtype)
        self.dtype = dtype

    def _apply_params(self, img: Any, params: Params) -> Any:
        return self._functional.convert_image_dtype(img, self.dtype)


class Normalize(Step):
    """`(tensor - mean) / std`, each with one value or one for each channel."""

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        self.mean, self.std, self.inplace = mean, std, inplace

    def forward(self, tensor: Any) -> Any:
        return self._apply_params(tensor, {})

    def _apply_params(self, img: Any, params: Params) -> Any:
        return self._functional.normalize(img, self.mean, self.std, self.inplace)
