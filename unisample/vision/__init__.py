"""Image transforms with torchvision's meanings, for any backend. Install `unisample[vision]`.

>>> import numpy as np
>>> pipeline = Compose([RandomResizedCrop(8), RandomHorizontalFlip(), Normalize(0.5, 0.25)])
>>> pipeline(np.zeros((30, 40, 3), np.uint8), np.random.default_rng(0)).shape
(3, 8, 8)
"""

from importlib.util import find_spec

if not (find_spec("PIL") and find_spec("simplejpeg")):
    raise ModuleNotFoundError("images need the vision extra: pip install 'unisample[vision]'")

from unisample.vision.affine import RandomAffine, RandomRotation
from unisample.vision.color import ColorJitter, GaussianBlur, Grayscale, RandomGrayscale
from unisample.vision.compose import Compose, Lambda, RandomApply, RandomChoice
from unisample.vision.decoding import MAX_PIXELS, ImageError, decode
from unisample.vision.erasing import RandomErasing
from unisample.vision.geometry import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
)
from unisample.vision.mixing import CutMix, MixUp
from unisample.vision.normalize import Normalize
from unisample.vision.randaugment import RandAugment

__all__ = [
    "MAX_PIXELS",
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "CutMix",
    "GaussianBlur",
    "Grayscale",
    "ImageError",
    "Lambda",
    "MixUp",
    "Normalize",
    "Pad",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "decode",
]
