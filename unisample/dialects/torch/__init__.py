"""`torch.utils.data` and torch's seeded orders, yielding torch tensors. See docs/dialect-torch.md.

`on_mindspore`, `on_jax` and `on_numpy` have the same names, bound to those backends.

>>> from unisample.dialects.torch.on_numpy import DataLoader, Generator
>>> list(DataLoader(range(5), 3, shuffle=True, generator=Generator().manual_seed(0)))
[array([3, 1, 0]), array([4, 2])]
"""

from unisample.dialects.torch.datasets import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    StackDataset,
    Subset,
    TensorDataset,
)
from unisample.dialects.torch.functions import functions_of
from unisample.dialects.torch.generators import Generator, default_of
from unisample.dialects.torch.loader import DataLoader
from unisample.dialects.torch.ranks import distributed_of
from unisample.dialects.torch.samplers import (
    BatchSampler,
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from unisample.dialects.torch.splitting import bind_split
from unisample.dialects.torch.worker import get_worker_info

__all__ = [
    "BatchSampler",
    "ChainDataset",
    "ConcatDataset",
    "DataLoader",
    "Dataset",
    "DistributedSampler",
    "Generator",
    "IterableDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "StackDataset",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "default_convert",
    "default_generator",
    "delivers",
    "get_worker_info",
    "initial_seed",
    "manual_seed",
    "multinomial",
    "randint",
    "random_split",
    "randperm",
]

_functions = functions_of("torch")
default_collate = _functions.default_collate
default_convert = _functions.default_convert
delivers = _functions.delivers
initial_seed = _functions.initial_seed
manual_seed = _functions.manual_seed
multinomial = _functions.multinomial
randint = _functions.randint
randperm = _functions.randperm
default_generator = default_of("torch")
distributed = distributed_of("torch")
random_split = bind_split("torch", __name__)
