"""The names that differ from one backend's module to another's."""

import types
from typing import Any

from unisample.dialects.torch.functions import NAMES, functions_of
from unisample.dialects.torch.generators import Generator, default_of
from unisample.dialects.torch.loader import DataLoader
from unisample.dialects.torch.samplers import (
    DistributedSampler,
    RandomSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from unisample.dialects.torch.splitting import bind_split


def bind(backend: str, module: str) -> dict[str, Any]:
    """Classes and functions for `backend`, which pickle as members of `module`."""

    def subclass(base: Any, **more: Any) -> type:
        members = {"_backend": backend, "__module__": module, "__doc__": base.__doc__, **more}
        parameters = getattr(base, "__parameters__", ())
        bases = (base[parameters] if parameters else base,)
        return types.new_class(base.__name__, bases, {}, lambda body: body.update(members))

    plain = Generator, RandomSampler, SubsetRandomSampler, WeightedRandomSampler, DistributedSampler
    classes = {base.__name__: subclass(base) for base in plain}
    return {
        **classes,
        **{name: getattr(functions_of(backend), name) for name in NAMES},
        "DataLoader": subclass(DataLoader, _shuffler=classes["RandomSampler"]),
        "default_generator": default_of(backend),
        "random_split": bind_split(backend, module),
    }
