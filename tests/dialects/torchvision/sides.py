"""Running one piece of code on torchvision and on the dialect, from the same seed."""

import importlib
import random
import warnings

import numpy as np
import torch
import torchvision.transforms.v2
from PIL import Image

from unisample.dialects.torch import on_numpy, tensors

PREFIX = "unisample.dialects.torchvision"


class Side:
    """A package with torchvision's layout, and the tensors and the generator that go with it."""

    def __init__(self, package):
        self.package = package
        self.own = package.__name__.endswith("on_numpy")
        self.torch = tensors if self.own else torch
        self.generator = on_numpy.default_generator if self.own else torch.default_generator
        self.datasets, self.io = package.datasets, package.io

    def transforms(self, version):
        return self.package.transforms.v2 if version == "v2" else self.package.transforms

    def image(self, form, height=37, width=50):
        """`form` is a PIL mode, or the name of a tensor's type."""
        pixels = photo(height, width)
        if form == "uint8":
            return self.torch.from_numpy(pixels.transpose(2, 0, 1).copy())
        if form == "float32":
            return self.torch.from_numpy(pixels.transpose(2, 0, 1).astype("f4", "C") / 255)
        return Image.fromarray(pixels).convert(form)

    def run(self, code, seed=0):
        """What `code(self)` gives, and where it leaves the generators."""
        self.generator.manual_seed(seed)
        random.seed(seed)
        with warnings.catch_warnings():
            if self is ORIGINAL:
                warnings.simplefilter("ignore")
            result = plain(code(self))
        state = np.asarray(self.generator.get_state())
        next_words = torch.randint(
            2**20, (3,), generator=torch.Generator().set_state(torch.tensor(state))
        )
        return result, [next_words.tolist(), random.random()]


ORIGINAL = Side(torchvision)
DIALECTS = {
    "torch": Side(importlib.import_module(PREFIX)),
    "numpy": Side(importlib.import_module(f"{PREFIX}.on_numpy")),
}


def photo(height, width, seed=0):
    """Smooth, with noise, and neither black nor white."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(30, 210, (5, 6, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR))
    return smooth + rng.integers(0, 30, smooth.shape, dtype=np.uint8)


def plain(value):
    """Each image as a pair of its form and its values."""
    if isinstance(value, Image.Image):
        return [value.mode, np.asarray(value), value.getpalette()]
    if hasattr(value, "__array__"):
        return np.array(value.numpy() if hasattr(value, "numpy") else value)
    if isinstance(value, dict):
        return {key: plain(one) for key, one in value.items()}
    return [plain(one) for one in value] if isinstance(value, list | tuple) else value


def assert_close(ours, theirs, levels=0, share=0.0):
    """Equal, but for `levels` of 255 in uint8 or 1e-5 in floats, and a `share` that is anything."""
    if isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        allowed = levels if theirs.dtype.kind in "iub" else levels * 1e-5
        gaps = np.abs(ours.astype(float) - theirs.astype(float))
        assert (gaps > allowed).sum() <= share * gaps.size, (
            f"up to {gaps.max()}, in {(gaps > allowed).mean()}"
        )
    elif isinstance(theirs, list | dict):
        assert len(ours) == len(theirs)
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_close(ours[key], theirs[key], levels, share)
    else:
        assert (type(ours), ours) == (type(theirs), theirs)


def assert_same(code, levels=0, share=0.0, seed=0):
    expected, state = ORIGINAL.run(code, seed)
    for side in DIALECTS.values():
        result, own_state = side.run(code, seed)
        assert_close(result, expected, levels, share)
        assert own_state == state
