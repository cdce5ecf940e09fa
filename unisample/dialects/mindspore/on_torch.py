"""The MindSpore-shaped dialect, yielding torch's tensors."""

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

config = settings.Config("torch")
set_seed = config.set_global_seed


class GeneratorDataset(sources.GeneratorDataset):
    _backend = "torch"


class NumpySlicesDataset(sources.NumpySlicesDataset, GeneratorDataset):
    pass
