"""The dialect's modules: their names, signatures and pickles, under each prefix."""

import importlib
import inspect
import pickle
import subprocess
import sys
from types import ModuleType

import pytest
import torchvision.transforms.v2

from tests.dialects.torchvision.sides import PREFIX

pytestmark = pytest.mark.slow
prefixes = pytest.mark.parametrize(
    "prefix", [PREFIX, *(f"{PREFIX}.on_{name}" for name in ("jax", "mindspore", "numpy"))]
)


def members(ours, theirs):
    for name in ours.__all__:
        value, original = getattr(ours, name), getattr(theirs, name)
        if isinstance(value, ModuleType):
            assert importlib.import_module(f"{ours.__name__}.{name}") is value
            yield from members(value, original)
        else:
            yield f"{ours.__name__}.{name}", value, original


@prefixes
def test_every_name_is_torchvisions_with_its_parameters_and_pickles(prefix):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [
            (one.name, one.kind, one.default is one.empty) for one in found if one.name != "args"
        ]

    seen = list(members(importlib.import_module(prefix), torchvision))
    assert len(seen) > 200
    for name, value, original in seen:
        if callable(value):
            assert pickle.loads(pickle.dumps(value)) is value, name
            if not name.endswith(("Mode", "Policy")):
                assert parameters(value) == parameters(original), name


@prefixes
def test_classes_are_related_within_a_prefix(prefix):
    package = importlib.import_module(prefix)
    datasets, v2 = package.datasets, package.transforms.v2
    assert issubclass(datasets.ImageFolder, datasets.DatasetFolder)
    assert issubclass(datasets.FashionMNIST, datasets.MNIST)
    assert issubclass(datasets.CIFAR100, datasets.VisionDataset)
    assert issubclass(v2.Compose, v2.Transform)
    assert datasets.folder.ImageFolder is datasets.ImageFolder


def test_it_runs_without_any_framework():
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "jax", "mindspore"]))
from {PREFIX}.on_jax.transforms.v2.functional import InterpolationMode
import {PREFIX}.on_mindspore.datasets.folder
import {PREFIX}.transforms
import {PREFIX}.on_numpy.transforms as T
from {PREFIX}.on_numpy import datasets
from unisample.dialects.torch.on_numpy import DataLoader

class Own(T.RandomCrop):
    pass

steps = T.Compose([Own(8), T.v2.RandAugment(), T.functional.to_tensor, lambda image: image])
data = datasets.FakeData(4, (3, 9, 9), transform=steps)
((images, labels),) = DataLoader(data, 4, num_workers=1, multiprocessing_context="spawn")
assert images.shape == (4, 3, 8, 8) and images.dtype == "float32"
"""
    subprocess.run([sys.executable, "-c", program], check=True)
