"""The names that differ from one backend's module to another's."""

from functools import partial
from typing import Any

from unisample.dialects.bound import bound_class
from unisample.dialects.mindspore.settings import Config
from unisample.dialects.mindspore.sources import GeneratorDataset, NumpySlicesDataset


def bind(backend: str, module: str) -> dict[str, Any]:
    """The sources and settings for `backend`. The classes pickle as members of `module`."""
    subclass = partial(bound_class, backend, module)
    config, generated = Config(backend), subclass(GeneratorDataset)
    return {
        "GeneratorDataset": generated,
        "NumpySlicesDataset": subclass(NumpySlicesDataset, generated),
        "config": config,
        "set_seed": config.set_global_seed,
    }
