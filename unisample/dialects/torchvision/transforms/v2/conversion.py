"""v2's transforms of an image's form and scale."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.dialects.torch.tensors.dtypes import numpy_type
from unisample.dialects.torchvision.images import (
    is_marked,
    is_pil,
    is_tensor,
    option_for,
    unmarked,
)
from unisample.dialects.torchvision.transforms import conversion as v1
from unisample.dialects.torchvision.transforms.base import Params
from unisample.dialects.torchvision.transforms.functional.conversion import FLOAT
from unisample.dialects.torchvision.transforms.v2 import functional as F
from unisample.dialects.torchvision.transforms.v2.base import Transform


class ToTensor(Transform, v1.ToTensor):
    _transformed_types = (is_pil, np.ndarray)


class PILToTensor(Transform, v1.PILToTensor):
    _transformed_types = (is_pil,)


class ToPILImage(Transform, v1.ToPILImage):
    _transformed_types = (is_tensor, np.ndarray)


class Normalize(Transform, v1.Normalize):
    pass


class ConvertImageDtype(Transform, v1.ConvertImageDtype):
    _transformed_types = (is_tensor,)

    def __init__(self, dtype: Any = FLOAT) -> None:
        super().__init__(dtype)


class ToImage(Transform):
    """PIL images, tensors, and arrays with their channels last, as tensors. Nothing is scaled."""

    _transformed_types = (is_pil, F.is_pure_tensor, np.ndarray)
    _makes_tensor = True

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.as_image(self._host(), inpt)


class ToPureTensor(Transform):
    """`ToImage`'s tensors, as any other."""

    _transformed_types = (is_marked,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return unmarked(inpt)


class ToDtype(Transform):
    """To another type, and with `scale` to that type's scale."""

    _transformed_types = (is_tensor,)

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        if not isinstance(dtype, dict):
            numpy_type(dtype)
        self.dtype, self.scale = dtype, scale

    def transform(self, inpt: Any, params: Params) -> Any:
        dtype = option_for(inpt, self.dtype)
        return inpt if dtype is None else F.to_dtype(inpt, dtype, self.scale)


class RGB(Transform):
    """Three channels for a grey image."""

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.grayscale_to_rgb(inpt)


class Identity(Transform):
    """Changes nothing."""

    def transform(self, inpt: Any, params: Params) -> Any:
        return inpt


class Lambda(Transform):
    """A function, applied to the inputs of the given classes, or else to all."""

    _transformed_types = (object,)

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        self.lambd, self.types = lambd, types or (object,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return self.lambd(inpt) if isinstance(inpt, self.types) else inpt

    def _is_closed(self) -> bool:
        return False
