"""Stands for the `dataset.vision.py_transforms` of older MindSpore: the forms for PIL images."""

from typing import Any

import numpy as np
from PIL import Image

from unisample.dialects.mindspore import vision
from unisample.dialects.mindspore.transforms.chance import python_chance
from unisample.dialects.mindspore.transforms.one_form import in_one_form
from unisample.dialects.mindspore.vision import HWC2CHW, Border, Inter, ToPIL, ToType
from unisample.dialects.mindspore.vision.kinds import check_pil

_ON_PIL = """AdjustGamma AutoContrast CenterCrop Equalize FiveCrop Grayscale Invert Pad
    RandomColor RandomColorAdjust RandomCrop RandomErasing RandomGrayscale RandomHorizontalFlip
    RandomResizedCrop RandomRotation RandomVerticalFlip Resize TenCrop ToTensor"""

__all__ = ["HWC2CHW", "Border", "Decode", "Inter", "Normalize", "RandomAffine", "ToPIL", "ToType"]
__all__ += _ON_PIL.split()

globals().update({n: in_one_form(getattr(vision, n), __name__, True) for n in _ON_PIL.split()})


class Decode(vision.Decode):
    """To a PIL image."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(vision.Normalize):
    """For arrays of the shape (C, H, W)."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean, std, is_hwc=False)


class RandomAffine(vision.RandomAffine):
    """It draws only for the arguments that are given."""

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        *others: Any,
        **named: Any,
    ) -> None:
        super().__init__(degrees, translate, scale, shear, *others, **named)
        self.python = True
        given = [one is not None for one in (degrees, translate, translate, scale, shear)]
        self._is_drawn = [*given, np.ndim(shear) > 0]

    def on_python(self, image: Any) -> Image.Image:
        picture, uniform = check_pil(image), python_chance().uniform
        ranges = zip(self._ranges(picture), self._is_drawn, strict=True)
        drawn = [uniform(*ends) if is_drawn else ends[0] for ends, is_drawn in ranges]
        return self._on_pil(picture, drawn)
