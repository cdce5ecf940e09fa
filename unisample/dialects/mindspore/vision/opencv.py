"""OpenCV, which MindSpore's operators on arrays are made of. It is imported on first use."""

import importlib
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from unisample.trees import Array

_TYPES = frozenset(map(np.dtype, ["u1", "i1", "u2", "i2", "i4", "f4", "f8"]))


@cache
def cv2() -> Any:
    try:
        return importlib.import_module("cv2")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "No module named 'cv2'; for MindSpore's image operators, pip install "
            "'unisample[opencv]'"
        ) from error


def call(function: Callable[..., Array], image: Array, *arguments: Any, **options: Any) -> Array:
    """One of OpenCV's functions on an image, or on each frame if it has more than three axes."""
    if image.ndim > 3:
        return np.stack([call(function, frame, *arguments, **options) for frame in image])
    if image.dtype not in _TYPES:
        raise TypeError(
            f"an image must hold float32, float64, int32 or integers of 8 or 16 bits, got "
            f"{image.dtype}; cast it first"
        )
    result = function(image, *arguments, **options)
    return result[..., None] if result.ndim < image.ndim else result


def without_ipp(function: Callable[..., Array], image: Array, *arguments: Any) -> Array:
    """Intel's routines round in their own way, and MindSpore's OpenCV is built without them."""
    ipp = cv2().ipp
    before = ipp.useIPP()  # a setting of this thread
    ipp.setUseIPP(False)
    try:
        return call(function, image, *arguments)
    finally:
        ipp.setUseIPP(before)


def warped(image: Array, matrix: Array, size: tuple[int, int], **options: Any) -> Array:
    if not cv2().__version__.startswith("4."):
        warnings.warn(
            f"OpenCV {cv2().__version__} rotates and shears with other rounding than MindSpore, so "
            "pixels differ by several grey levels; for the same ones, install OpenCV 4",
            stacklevel=1,
        )
    return call(cv2().warpAffine, image, matrix, size, **options)
