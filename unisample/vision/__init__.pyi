# The public names. `__init__.py` imports each from its module when it is first used.

from .affine import RandomAffine, RandomRotation
from .color import ColorJitter, GaussianBlur, Grayscale, RandomGrayscale
from .compose import Compose, Lambda, RandomApply, RandomChoice
from .decoding import MAX_PIXELS, ImageError, decode
from .erasing import RandomErasing
from .geometry import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
)
from .grid import show
from .mixing import CutMix, MixUp
from .normalize import Normalize
from .randaugment import RandAugment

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
    "show",
]
