"""The names that differ from one backend's module to another's."""

from functools import partial
from typing import Any

from unisample.dialects.bound import bound_class
from unisample.dialects.torch.functions import NAMES, functions_of
from unisample.dialects.torch.generators import Generator, default_of
from unisample.dialects.torch.loader import DataLoader
from unisample.dialects.torch.ranks import distributed_of
from unisample.dialects.torch.samplers import (
    DistributedSampler,
    RandomSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from unisample.dialects.torch.splitting import bind_split


def bind(backend: str, module: str) -> dict[str, Any]:
    """Classes and functions for `backend`, which pickle as members of `module`."""
    subclass = partial(bound_class, backend, module)
    plain = Generator, RandomSampler, SubsetRandomSampler, WeightedRandomSampler, DistributedSampler
    classes = {base.__name__: subclass(base) for base in plain}
    return {
        **classes,
        **{name: getattr(functions_of(backend), name) for name in NAMES},
        "DataLoader": subclass(DataLoader, _shuffler=classes["RandomSampler"]),
        "default_generator": default_of(backend),
        "distributed": distributed_of(backend),
        "random_split": bind_split(backend, module),
    }
