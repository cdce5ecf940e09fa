"""Stands for `mindspore.dataset.vision`. See docs/dialect-mindspore-vision.md.

Install `unisample[opencv]`.

>>> import numpy as np
>>> HWC2CHW()(Resize(4)(np.zeros((8, 12, 3), np.uint8))).shape
(3, 4, 6)
"""

import lazy_loader

from unisample.dialects.mindspore.vision.augmenting import (
    AutoAugment,
    AutoAugmentPolicy,
    RandAugment,
    TrivialAugmentWide,
)
from unisample.dialects.mindspore.vision.color import (
    AdjustBrightness,
    AdjustContrast,
    AdjustHue,
    AdjustSaturation,
    AdjustSharpness,
    ConvertColor,
    GaussianBlur,
    Grayscale,
    RandomColor,
    RandomColorAdjust,
    RandomSharpness,
)
from unisample.dialects.mindspore.vision.cropping import (
    CenterCrop,
    Crop,
    FiveCrop,
    HorizontalFlip,
    Pad,
    RandomCrop,
    TenCrop,
    VerticalFlip,
)
from unisample.dialects.mindspore.vision.decoding import Decode
from unisample.dialects.mindspore.vision.erasing import CutOut, RandomErasing
from unisample.dialects.mindspore.vision.kinds import Border, ConvertMode, Inter
from unisample.dialects.mindspore.vision.levels import (
    HWC2CHW,
    Normalize,
    Rescale,
    ToNumpy,
    ToPIL,
    ToTensor,
    ToType,
)
from unisample.dialects.mindspore.vision.resizing import (
    RandomCropDecodeResize,
    RandomResize,
    RandomResizedCrop,
    Resize,
    ResizedCrop,
)
from unisample.dialects.mindspore.vision.sometimes import (
    RandomAdjustSharpness,
    RandomAutoContrast,
    RandomEqualize,
    RandomGrayscale,
    RandomHorizontalFlip,
    RandomInvert,
    RandomSelectSubpolicy,
    RandomVerticalFlip,
)
from unisample.dialects.mindspore.vision.tone import (
    AdjustGamma,
    AutoContrast,
    Equalize,
    Invert,
    Posterize,
    RandomPosterize,
    RandomSolarize,
    Solarize,
)
from unisample.dialects.mindspore.vision.warping import Affine, RandomAffine, RandomRotation, Rotate

__all__ = [
    "HWC2CHW",
    "AdjustBrightness",
    "AdjustContrast",
    "AdjustGamma",
    "AdjustHue",
    "AdjustSaturation",
    "AdjustSharpness",
    "Affine",
    "AutoAugment",
    "AutoAugmentPolicy",
    "AutoContrast",
    "Border",
    "CenterCrop",
    "ConvertColor",
    "ConvertMode",
    "Crop",
    "CutOut",
    "Decode",
    "Equalize",
    "FiveCrop",
    "GaussianBlur",
    "Grayscale",
    "HorizontalFlip",
    "Inter",
    "Invert",
    "Normalize",
    "Pad",
    "Posterize",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutoContrast",
    "RandomColor",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSelectSubpolicy",
    "RandomSharpness",
    "RandomSolarize",
    "RandomVerticalFlip",
    "Rescale",
    "Resize",
    "ResizedCrop",
    "Rotate",
    "Solarize",
    "TenCrop",
    "ToNumpy",
    "ToPIL",
    "ToTensor",
    "ToType",
    "TrivialAugmentWide",
    "VerticalFlip",
]

__getattr__ = lazy_loader.attach(__name__, ["c_transforms", "py_transforms"])[0]

OTHER_VALUES: frozenset[str] = frozenset()
"""The operators whose random values are not MindSpore's, where those can be repeated."""
