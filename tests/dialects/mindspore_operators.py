"""Running the same operators as MindSpore's and as the dialect's."""

import io
from types import SimpleNamespace

import mindspore
import mindspore.dataset
import numpy as np
import pytest
from PIL import Image, ImageFilter

from unisample.dialects.mindspore import dtype, on_numpy, settings, transforms, vision

THEIRS = SimpleNamespace(
    ds=mindspore.dataset,
    v=mindspore.dataset.vision,
    t=mindspore.dataset.transforms,
    dtype=mindspore.dtype,
)
OURS = SimpleNamespace(ds=on_numpy, v=vision, t=transforms, dtype=dtype)


@pytest.fixture(autouse=True)
def default_settings():
    workers, tuning = THEIRS.ds.config.get_num_parallel_workers(), dict(settings.tuning)
    yield
    THEIRS.ds.config.set_num_parallel_workers(workers)
    settings.tuning.clear()
    settings.tuning.update(tuning)
    OURS.ds.config.set_seed(5489)


def built(code, side):
    """An expression in which operators and enumerations have their bare names."""
    return eval(code, {"np": np, **vars(side.t), **vars(side.v), "dtype": side.dtype})


def photo(height, width, seed=0):
    """Noise that is smooth enough for JPEG, and stays clear of some levels."""
    noise = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return np.array(Image.fromarray(noise).filter(ImageFilter.GaussianBlur(0.6)))


def encoded(pixels, kind="JPEG", mode="RGB", **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), kind, **options)
    return np.frombuffer(file.getvalue(), np.uint8)


def assert_same(ours, theirs, tolerance=0):
    assert type(ours) is type(theirs)
    if isinstance(ours, tuple | list):
        assert len(ours) == len(theirs)
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other, tolerance)
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    if theirs.dtype.kind in "US":
        assert ours.tolist() == theirs.tolist()
    else:
        assert ours.dtype == theirs.dtype
        assert np.abs(ours.astype(float) - theirs).max(initial=0) <= tolerance
