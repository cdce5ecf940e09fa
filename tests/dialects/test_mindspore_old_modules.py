"""`c_transforms` and `py_transforms`, which the installed MindSpore no longer has."""

import io
import pickle
import random

import numpy as np
import pytest
from mindspore.dataset import vision as theirs
from mindspore.dataset.vision import py_transforms_util
from PIL import Image

from unisample.comparing.isolation import global_generators_kept
from unisample.dialects.mindspore import on_numpy as ds
from unisample.dialects.mindspore.transforms.py_transforms import Compose, RandomApply
from unisample.dialects.mindspore.vision import c_transforms, py_transforms

PIXELS = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)


def mapped(*operations):
    PICTURE.save(file := io.BytesIO(), "PNG")
    rows = ds.GeneratorDataset([np.frombuffer(file.getvalue(), np.uint8)], ["image"])
    ((image,),) = rows.map(pickle.loads(pickle.dumps([*operations])), num_parallel_workers=1)
    return image


def test_python_operators_stay_on_pil_after_a_function():
    steps = py_transforms.Resize(9), py_transforms.ToTensor(), py_transforms.Normalize([0], [0.5])
    got = mapped(
        py_transforms.Decode(), RandomApply([Image.Image.copy], 1), Image.Image.copy, *steps
    )
    np.testing.assert_array_equal(got, theirs.ToTensor()(theirs.Resize(9)(PICTURE)) * 2)


def test_c_operators_take_the_array_form_of_a_pil_image():
    resize, expected = c_transforms.Resize(9), theirs.Resize(9)(PIXELS)
    np.testing.assert_array_equal(resize(PICTURE), expected)
    np.testing.assert_array_equal(mapped(py_transforms.Decode(), resize), expected)


def test_the_argument_of_decode_is_rgb():
    PICTURE.save(file := io.BytesIO(), "PNG")
    assert type(c_transforms.Decode(True)(file.getvalue())) is np.ndarray
    with pytest.raises(ValueError, match="rgb must be True"):
        c_transforms.Decode(False)


def test_a_python_compose_always_gives_a_tuple():
    assert Compose([abs])(-1) == (1,)


@pytest.mark.parametrize(
    ("translate", "scale", "shear", "shears"),
    [
        (None, None, None, None),
        ((0.1, 0.2), None, 5, (-5, 5)),
        (None, (0.8, 1.2), (1, 9), (1, 9, 0, 0)),
    ],
)
def test_random_affine_draws_for_what_is_given(translate, scale, shear, shears):
    ours = py_transforms.RandomAffine(20, translate, scale, shear)
    arguments = (-20, 20), translate, scale, shears, Image.Resampling.NEAREST
    with global_generators_kept():
        random.seed(1)
        expected = py_transforms_util.random_affine(PICTURE, *arguments), random.random()
        random.seed(1)
        assert (ours(PICTURE), random.random()) == expected
