"""The data API of `mindspore.dataset`, with its seeded orders. See docs/dialect-mindspore.md.

This module yields MindSpore's tensors. `on_torch`, `on_jax` and `on_numpy` have the same names.

>>> from unisample.dialects.mindspore import on_numpy as ds
>>> list(ds.NumpySlicesDataset([1, 2, 3], shuffle=False).batch(2))
[[array([1, 2])], [array([3])]]
"""

import lazy_loader

from unisample.dialects.mindspore.dataset import Dataset, zip
from unisample.dialects.mindspore.own_samplers import IterSampler, Sampler
from unisample.dialects.mindspore.pk import PKSampler
from unisample.dialects.mindspore.ranks import Communication
from unisample.dialects.mindspore.readers.image_folder import ImageFolderDataset
from unisample.dialects.mindspore.readers.small_images import (
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    KMnistDataset,
    MnistDataset,
)
from unisample.dialects.mindspore.readers.text import CSVDataset, TextFileDataset
from unisample.dialects.mindspore.samplers import (
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
)
from unisample.dialects.mindspore.settings import Config, DatasetCache
from unisample.dialects.mindspore.sources import GeneratorDataset, NumpySlicesDataset, PaddedDataset
from unisample.dialects.mindspore.weighted import WeightedRandomSampler

__all__ = [
    "CSVDataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "FashionMnistDataset",
    "GeneratorDataset",
    "ImageFolderDataset",
    "IterSampler",
    "KMnistDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PKSampler",
    "PaddedDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TextFileDataset",
    "WeightedRandomSampler",
    "config",
    "set_seed",
    "zip",
]

__getattr__ = lazy_loader.attach(__name__, ["text", "transforms", "vision"])[0]

communication = Communication("mindspore")
config = Config("mindspore")
set_seed = config.set_global_seed
