"""The names that differ from one backend's module to another's."""

from functools import partial
from typing import Any

import unisample.dialects.mindspore as dialect
from unisample.dialects.bound import bound_class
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
from unisample.dialects.mindspore.settings import Config
from unisample.dialects.mindspore.sources import GeneratorDataset, NumpySlicesDataset, PaddedDataset

_READERS = (
    CSVDataset,
    TextFileDataset,
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    ImageFolderDataset,
    KMnistDataset,
    MnistDataset,
)


def bind(backend: str, module: str) -> dict[str, Any]:
    """The sources and settings for `backend`. The classes pickle as members of `module`."""
    subclass = partial(bound_class, backend, module)
    config, generated = Config(backend), subclass(GeneratorDataset)
    return {reader.__name__: subclass(reader) for reader in _READERS} | {
        "GeneratorDataset": generated,
        "NumpySlicesDataset": subclass(NumpySlicesDataset, generated),
        "PaddedDataset": subclass(PaddedDataset, generated),
        "__getattr__": dialect.__getattr__,  # for `text`, `transforms` and `vision`
        "communication": Communication(backend),
        "config": config,
        "set_seed": config.set_global_seed,
    }
