"""The MindSpore-shaped dialect, yielding NumPy arrays."""

from unisample.dialects.mindspore import (
    Dataset,
    DistributedSampler,
    IterSampler,
    PKSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
    settings,
    sources,
    zip,
)

__all__ = [
    "Dataset",
    "DistributedSampler",
    "GeneratorDataset",
    "IterSampler",
    "NumpySlicesDataset",
    "PKSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
    "config",
    "set_seed",
    "zip",
]

config = settings.Config("numpy")
set_seed = config.set_global_seed


class GeneratorDataset(sources.GeneratorDataset):
    _backend = "numpy"


class NumpySlicesDataset(sources.NumpySlicesDataset, GeneratorDataset):
    pass
